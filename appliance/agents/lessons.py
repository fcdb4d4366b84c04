"""Preference pairs as questions to the planner: to train on, and to test with."""

import json
from collections import Counter
from collections.abc import Sequence

from pydantic import create_model

from appliance.agents.agent import Agent, one_of, prompt
from appliance.agents.briefing import MENU_SIZE, planner_view
from appliance.agents.pair_schema import Preferences
from appliance.agents.proposers import proposing
from appliance.agents.tuned import Lesson
from appliance.schema.base import Frozen, digest

_HYPOTHESIS = "It should raise the score."
"""The same on both sides, so that a pair differs in the change alone."""
_CHOICE_TOKENS = 160


def lessons(preferences: Preferences) -> list[Lesson]:
    """One for each pair of two proposals. The planner cannot propose to leave a node as it is."""
    found = []
    for pair in preferences.pairs:
        if pair.better and pair.worse and pair.better.label != pair.worse.label:
            briefing, sides = preferences.briefings[pair.briefing], (pair.better.label, pair.worse.label)
            menu = list(dict.fromkeys((*sides, *briefing.menu)))[:MENU_SIZE]
            # Shuffled, so that no place on the menu gives the answer away.
            menu.sort(key=lambda label: digest([label, sorted(sides)]))
            messages = prompt("planner", planner_view(briefing.model_copy(update={"menu": tuple(menu)})))
            found.append(Lesson(messages=tuple(messages), better=sides[0], worse=sides[1]))
    return found


def reply(label: str) -> str:
    """What the planner says to propose one change."""
    arguments = {"proposals": [{"change": label, "hypothesis": _HYPOTHESIS}]}
    return json.dumps({"tool": "propose", "arguments": arguments}, ensure_ascii=False)


def chooses_well(planner: Agent, lesson: Lesson) -> bool:
    """Whether it proposes the better change, when it is held to the two."""
    sides = one_of(sorted((lesson.better, lesson.worse)))
    tool = proposing(create_model("Choice", __base__=Frozen, change=(sides, ...)), 1)
    called = planner.answer(lesson.messages, {"propose": tool}, _CHOICE_TOKENS)
    return bool(called and called.model_dump()["proposals"][0]["change"] == lesson.better)


def chance_of_lead(leads: Sequence[int]) -> float:
    """The one-sided p-value of one planner's lead, given per run as a difference in right choices.

    A run's pairs share their nodes, so the run is the unit: if neither planner is better, each run's lead
    is as likely to have had the other sign. This counts every way to flip those signs.
    """
    totals = Counter({0: 1})
    for lead in leads:
        flipped: Counter[int] = Counter()
        for total, ways in totals.items():
            flipped[total + lead] += ways
            flipped[total - lead] += ways
        totals = flipped
    return sum(ways for total, ways in totals.items() if total >= sum(leads)) / totals.total()
