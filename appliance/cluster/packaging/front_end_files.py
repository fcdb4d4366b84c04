"""What Open WebUI and Flowise import: the function, and flows that are built from `roles/ui_gateway`."""

import json
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from appliance.schema.errors import BadInput
from appliance.system.assets import asset
from appliance.system.files import write_whole

FUNCTION = "appliance_function.py"


class Flow(NamedTuple):
    title: str
    about: str
    fields: dict[str, str]
    """Each one's label, by the name that the flow's script knows it by."""


FLOWS = {
    "compare-models": Flow(
        "Compare Models",
        "Runs models on the same items, for one table.",
        {
            "model": "Baseline model",
            "rivals": "Rival models",
            "benchmarks": "Benchmarks, as NAME or NAME/VERSION",
        },
    ),
    "new-eval-tree": Flow(
        "New Eval Tree",
        "Searches for a better model, prompt or setting.",
        {
            "model": "Baseline model",
            "rivals": "Rival models, or none",
            "benchmarks": "Benchmarks, as NAME or NAME/VERSION",
            "requests": "Most requests",
            "workers": "Workers",
        },
    ),
    "approval": Flow(
        "Approval",
        "Shows the scan, starts the run once it is approved in the console, and then gives its table.",
        {"run": "Run"},
    ),
    "workers": Flow("Workers", "Sets the desired worker count.", {"count": "Workers"}),
    "replication": Flow(
        "Run Replication", "Repeats a run with its seeds.", {"run": "Run", "repeats": "Repeats"}
    ),
    "report": Flow("Generate Report", "Fetches a completed run's report.", {"run": "Run"}),
}


def export(folder: Path) -> list[Path]:
    """Write the function, and a JSON file for each flow."""
    files = {FUNCTION: _source(FUNCTION)} | {
        f"{name}.json": json.dumps(graph(name), indent=2) for name in FLOWS
    }
    try:
        for name, text in files.items():
            write_whole(folder / name, text, mode=0o644)
    except OSError as error:
        raise BadInput(f"Cannot write into {folder}: {error.strerror}. Give another folder.") from None
    return [folder / name for name in files]


def graph(name: str) -> dict[str, Any]:
    """A flow as Flowise's Agentflow: a form, and then a script that calls the API and gives the reply."""
    flow = FLOWS[name]
    form = [{"type": "string", "label": label, "name": field} for field, label in flow.fields.items()]
    values = [{"variableName": field, "variableValue": f"{{{{ $form.{field} }}}}"} for field in flow.fields]
    script = (
        f"{_source('flows/shared.js')}\ntry {{\n{textwrap.indent(_source(f'flows/{name}.js'), '  ')}"
        "} catch (error) {\n  return plain(error.message);\n}\n"
    )
    start = _node(
        ("startAgentflow", 1.4, "Start", "#7EE787", 0),
        _input("startInputType", "Input Type", "string", "formInput"),
        _input("formTitle", "Form Title", "string", flow.title),
        _input("formDescription", "Form Description", "string", flow.about),
        _input("formInputTypes", "Form Input Types", "array", form),
    )
    call = _node(
        ("customFunctionAgentflow", 1.1, flow.title, "#E4B7FF", 240),
        _input("customFunctionInputVariables", "Input Variables", "array", values) | {"acceptVariable": True},
        _input("customFunctionJavascriptFunction", "Javascript Function", "code", script),
    )
    edge = {
        "id": f"{start['id']}-{call['id']}",
        "type": "agentFlow",
        "source": start["id"],
        "sourceHandle": start["data"]["outputAnchors"][0]["id"],
        "target": call["id"],
        "targetHandle": call["id"],
        "data": {"sourceColor": start["data"]["color"], "targetColor": call["data"]["color"]},
    }
    return {"description": flow.about, "nodes": [start, call], "edges": [edge]}


def _node(identity: tuple[str, float, str, str, int], *inputs: dict[str, Any]) -> dict[str, Any]:
    kind, version, label, color, x = identity
    node_id = f"{kind}_0"
    data = {
        "id": node_id,
        "name": kind,
        "version": version,
        "label": label,
        "color": color,
        "category": "Agent Flows",
        "hideInput": not x,
        "inputs": {one["name"]: one.pop("value") for one in inputs},
        "inputParams": [one | {"id": f"{node_id}-input-{one['name']}-{one['type']}"} for one in inputs],
        "inputAnchors": [],
        "outputAnchors": [{"id": f"{node_id}-output-{kind}", "name": kind, "label": label}],
        "outputs": {},
    }
    return {"id": node_id, "type": "agentFlow", "position": {"x": x, "y": 0}, "data": data}


def _input(name: str, label: str, kind: str, value: Any) -> dict[str, Any]:
    described = {"name": name, "label": label, "type": kind, "display": True, "value": value}
    if kind == "array":
        described["array"] = [{"name": key, "label": key, "type": "string"} for key in value[0]]
    return described


def _source(name: str) -> str:
    return (asset("roles") / "ui_gateway" / "files" / name).read_text(encoding="utf-8")
