"""Scripted planners and screeners, and stores that hold earlier searches' pairs."""

import json
import re
from datetime import UTC, datetime

from appliance.accounts.local_user import local_person
from appliance.agents import pairs
from appliance.agents.preferences import preferences
from appliance.runs.plan.budget import problem
from appliance.search.tree import search
from appliance.store import run_rows
from support.plans import plan_file
from support.worlds import SimulatedLab


def is_for_agent(request):
    return "## Menu" in request["messages"][-1]["content"]


def menu_of(messages):
    return re.findall(r"^- (.*)$", messages[-1]["content"].partition("## Menu")[2], re.M)


def proposal(messages, change, **fields):
    """A well-formed reply from whichever of the two was asked."""
    pick = {"change": change, "hypothesis": "It will help, I think."} | fields
    tool = "tweak" if "## Node" in messages[-1]["content"] else "propose"
    return json.dumps({"tool": tool, "arguments": {"proposals": [pick]}})


def liking(*words):
    """An agent that picks the first change with one of these words, and cites what it was shown first."""

    def reply(messages):
        menu = [label for label in menu_of(messages) if "your own" not in label]
        liked = [label for word in words for label in menu if word in label]
        cited = re.findall(r"^- \[([\w-]+)\]", messages[-1]["content"], re.M)[:1]
        return proposal(messages, (liked or menu)[0], **({"cites": cited} if cited else {}))

    return reply


def planned(desk, **keys):
    return plan_file(desk.store, local_person(desk.store), desk.spec(**{"mode": "v2"} | keys))


def searched(desk, accuracy, run_id="earlier", **keys):
    """A run that has logged its pairs. Its model is simulated, which takes no worker and no report."""
    plan = planned(desk, **keys)
    run = run_rows.find(desk.store, run_rows.create(desk.store, run_id, "ada", datetime.now(UTC), plan))
    run_rows.update(desk.store, run.id, status="cancelled")
    lab = SimulatedLab(plan.exam, accuracy, plan.spec.search.seed)
    pairs.keep(desk.store, run, preferences(search(problem(plan), lab, history=True).history))
    return run


def retrieval_helps(candidate, benchmark=""):
    """Retrieval gains much, and any temperature loses much."""
    return (0.9 if candidate.retrieval else 0.45) * (0.05 if candidate.decoding.temperature else 1)
