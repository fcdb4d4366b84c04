"""Whether each listed model runs on an Ollama host, and on its GPU."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from appliance.cluster.doctor.diagnosis import Diagnosis, judged
from appliance.cluster.operations import shell
from appliance.cluster.packaging.models import read_pins
from appliance.cluster.site import Site
from appliance.cluster.topology.flows import OLLAMA_PORT
from appliance.cluster.topology.hosts import Host
from appliance.schema.base import Frozen
from appliance.schema.grant import full_name


class Placement(Frozen):
    state: Literal["runs", "busy", "missing", "other", "refused", "away"]
    on_gpu: float = 0
    said: str = ""


def examined(site: Site, host: Host, may_evict: bool) -> Iterator[Diagnosis]:
    """Without `may_evict`, a model is loaded only while Ollama holds no other in memory."""
    url = host.server.url.rstrip("/") if host.server else f"http://127.0.0.1:{OLLAMA_PORT}"
    pins, source = read_pins(site.folder / "models.json"), Path(__file__).with_name("loading.py").read_text()
    for model in site.cluster.models:
        digest = model.digest or pins.get(model.name, "")
        order = {"url": url, "name": full_name(model.name), "digest": digest, "may_evict": may_evict}
        printed = shell.run(site, host, f"python3 - {shlex.quote(json.dumps(order))}", source)
        try:
            found = Placement.model_validate_json(printed)
        except ValueError:
            raise shell.HostFault(f"{host.name} gave a report that cannot be read.") from None
        yield diagnosis(host, model.name, found)


def diagnosis(host: Host, model: str, found: Placement) -> Diagnosis:
    check, said = f"model {model}", " ".join(found.said.split())
    log = f"Ollama's log on {host.server.host}" if host.server else f"`journalctl -u ollama` on {host.name}"
    supply = (
        f"Run `ollama pull {model}` on {host.server.host}."
        if host.server
        else "Run `ansible-playbook models.yml`."
    )
    match found.state:
        case "busy":
            detail = "loading it could disturb a model that is in use"
            return Diagnosis(host=host.name, check=check, result="skipped", detail=detail)
        case "missing":
            fault, fix = "it is missing", supply
        case "other":
            fault, fix = "it has another digest than the pinned one", supply
        case "away":
            fault, fix = f"Ollama does not answer: {said}", f"Check that it listens, and read {log}."
        case "refused":
            fault, fix = (
                f"it does not load: {said}",
                f"It may need a newer Ollama, or more memory. Read {log}.",
            )
        case "runs" if host.needs_gpu and not found.on_gpu:
            fault, fix = "it runs on the CPU", f"Ollama finds no GPU that it can use. Read {log}."
            fix += "" if host.gpus else " If the machine has none, add `cpu: true` to its entry."
        case "runs" if host.needs_gpu and found.on_gpu < 1:
            fault = f"only {int(found.on_gpu * 100)}% of it is on the GPU"
            fix = "Choose a smaller model or fewer slots, or give the host another GPU."
        case _:
            return judged(host.name, check, None, "", f"it runs on the {'GPU' if found.on_gpu else 'CPU'}")
    return judged(host.name, check, fault, fix)
