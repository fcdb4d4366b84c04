"""Checking a judge on replies whose grades are known. They are read and sent on the caller's host alone."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from statistics import mean, median

from appliance.evalsets.known_grades import Known, read_known
from appliance.governance import audit
from appliance.governance.grants import grant
from appliance.governance.policy import check_endpoint, require_role, site_policy
from appliance.ollama.server import local_endpoint
from appliance.runs.plan.pins import check_abilities, pinned
from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed
from appliance.schema.job import Pin
from appliance.schema.judge_check import JudgeCheck
from appliance.schema.person import Person
from appliance.schema.verdict import wilson
from appliance.store import judge_rows
from appliance.store.calls import Call
from appliance.store.store import Store

_PER_GRANT = 20
"""Cases that are judged under one grant, since a long check would outlast it."""


class Granted(Frozen):
    pin: Pin
    grant: str


def judge_for(store: Store, person: Person, model: ModelRef) -> Granted:
    """A judge as it is now, with a grant to ask it."""
    policy, endpoint = site_policy(store), model.endpoint or local_endpoint()
    with audit.refusals(store, person):
        require_role(person, "operator", "check a judge")
        check_endpoint(policy, endpoint, "the replies may be confidential")
    pin = pinned(model.model_copy(update={"endpoint": endpoint}), (), policy.pools, grant(store), [])
    check_abilities(Candidate(model=model), pin)
    return Granted(pin=pin, grant=grant(store, [pin.name]))


def record(store: Store, person: Person, check: JudgeCheck) -> JudgeCheck:
    """Keep a check's figures, which reports then give beside that judge's name."""
    require_role(person, "operator", "check a judge")
    judge_rows.keep(store, check)
    audit.record(
        store, person, "judge.check", judge=check.judge, items=check.items, agreement=check.agreement
    )
    return check


def check(call: Call, path: Path, model: ModelRef, tell: Callable[[int, int], None]) -> JudgeCheck:
    """`tell` hears how many of all the cases are done."""
    from appliance.ollama.client import Client
    from appliance.ollama.room import Room
    from appliance.tasks import judging
    from appliance.worker.answering import each
    from appliance.worker.judging import asking

    cases, rulings = read_known(path), list[tuple[bool, ...]]()
    rooms = cache(Room)

    def ruled(client: Client, pin: Pin, case: Known) -> tuple[bool, ...]:
        ask, replies = (
            asking(model, pin, lambda _: client, partial(rooms, pin)),
            list(map(judging.response, case.replies)),
        )
        if len(replies) == 1:
            return (bool(replies[0]) and judging.is_correct(ask, case.item, replies[0]),)
        return judging.prefers_first(ask, case.item, *replies), not judging.prefers_first(
            ask, case.item, *replies[::-1]
        )

    for start in range(0, len(cases), _PER_GRANT):
        judge = call(judge_for, model=model)
        try:
            with Client(judge.pin.endpoints[0], grant=judge.grant) as client:
                rulings += each(partial(ruled, client, judge.pin), [cases[start : start + _PER_GRANT]], 2)
        except Failed as error:
            raise ApplianceError(f"The judge could not be checked: {error.failure.advice}.") from None
        tell(len(rulings), len(cases))
    return call(record, check=figures(judge.pin, cases, rulings))


def figures(judge: Pin, cases: Sequence[Known], rulings: Sequence[tuple[bool, ...]]) -> JudgeCheck:
    """A ruling is true for a correct reply, or for the first of a pair in the file's order."""
    every = [(case, ruling) for case, own in zip(cases, rulings, strict=True) for ruling in own]
    agreement, pairs = mean(case.grade == ruling for case, ruling in every), len(rulings[0]) == 2
    known, given = mean(case.grade for case, _ in every), mean(ruling for _, ruling in every)
    chance, bounds = known * given + (1 - known) * (1 - given), wilson(agreement, len(cases))
    usual = median(len(case.replies[0]) for case in cases)
    # A reply is longer than the other of its pair, or else than the usual one.
    surplus = [(len(c.replies[0]) - (len(c.replies[1]) if pairs else usual), r - c.grade) for c, r in every]
    leanings = [excess if more > 0 else -excess for more, excess in surplus if more]
    return JudgeCheck(
        judge=judge.name,
        digest=judge.digest,
        checked_at=datetime.now(UTC),
        kind="pairs" if pairs else "replies",
        items=len(cases),
        agreement=agreement,
        low=bounds.low,
        high=bounds.high,
        kappa=(agreement - chance) / (1 - chance) if chance < 1 else None,
        consistent=mean(own[0] == own[1] for own in rulings) if pairs else None,
        position_bias=mean(own[0] + (not own[1]) for own in rulings) / 2 - 0.5 if pairs else None,
        length_bias=mean(leanings) if leanings else None,
    )
