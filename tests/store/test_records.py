"""The contract of the records, on SQLite and on Postgres."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from appliance.accounts import tokens
from appliance.governance import audit, auditing
from appliance.schema.approval import Approval
from appliance.schema.candidate import Candidate
from appliance.schema.errors import BadInput
from appliance.schema.exam import Exam, Part
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.spec import Spec
from appliance.schema.tally import Tally
from appliance.store import (
    approval_rows,
    audit_rows,
    drain_rows,
    identity_rows,
    memo_rows,
    read_rows,
    run_rows,
    tally_rows,
)
from appliance.store.outages import is_outage
from appliance.store.store import Store
from appliance.store.tables import metadata
from support.backends import BOTH, store_on, token_of

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ODD = "nul \0, quote ', percent %, and \U0001f600"
ANN = Person(name="ann", roles={"viewer"})
PART = Part(
    id="a",
    task="exact",
    weight=1,
    metric="m",
    metrics=("m",),
    blocks={"size": 1, "count": 9},
    front=9,
    back=0,
)
PLAN = Plan(
    spec=Spec(model="small", benchmarks=[{"id": "a"}]),
    spec_text=ODD,
    baseline=Candidate(model="small"),
    exam=Exam(parts=(PART,)),
    evalsets={},
    pins={},
    requests=9,
)


@pytest.fixture(params=BOTH)
def store(request, home):
    with store_on(request, home, objects=False) as store:
        yield store


def at_once(work, count=6):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def test_the_migrations_build_the_tables(store):
    with store.engine.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_runs_are_kept_found_and_listed(store):
    for number, name in enumerate(("b", "a", "c")):
        run_rows.create(store, name, "ann", NOW + timedelta(microseconds=number), PLAN)
        run_rows.update(store, name, status="completed")
    run_rows.update(store, "a", status="failed", cancel=True, error=ODD + "\udcff")
    run = run_rows.find(store, "a")
    assert (run.plan, run.error) == (PLAN, ODD.replace("\0", "\\x00") + "\\udcff")
    assert [run_rows.cancel_asked(store, name) for name in "abz"] == [True, False, False]
    assert [run.id for run in run_rows.latest(store, 10**30)] == ["c", "a", "b"]
    assert [run.id for run in run_rows.latest(store, 1, "completed")] == ["c"]
    assert run_rows.ids(store, "completed") == ["b", "c"]
    assert run_rows.counts(store) == {"completed": 2, "failed": 1}
    memo_rows.remember(store, "seen/b", ODD)
    assert run_rows.completed_without(store, "seen/") == ["c"]
    assert run_rows.with_memos(store, "seen/", 10**30) == [("c", None), ("a", None), ("b", ODD)]


@pytest.mark.parametrize("name", ["a\0", "\udcff", "%"])
def test_any_unknown_name_is_bad_input(store, name):
    run_rows.create(store, "a", "ann", NOW, PLAN)
    with pytest.raises(BadInput, match="There is no run"):
        run_rows.find(store, name)
    assert approval_rows.latest(store, name) == identity_rows.tokens(store, name) == []


def test_runs_created_at_once_differ_in_more_than_case(store):
    store.engine.connect().close()
    ids = at_once(lambda number: run_rows.create(store, "xX"[number % 2], "ann", NOW, PLAN))
    assert len({each.lower() for each in ids}) == 6


def test_a_job_counts_once_and_a_block_keeps_its_first_tally(store):
    def save(number):
        tallies = dict.fromkeys(range(50), Tally(5, 5, (float(number % 2),)))
        tally_rows.save_job(store, "r", f"job{number % 2}", 250, f"proof{number % 2}", "series", tallies)

    store.engine.connect().close()
    at_once(save)
    held = tally_rows.stored(store, "series", [3, 7, 99])
    assert (sorted(held), held[3]) == ([3, 7], held[7])
    assert held[3].tally.sums == (int(held[3].job_id[-1]),)
    assert [tally_rows.requests_spent(store, run) for run in ("r", "none")] == [500, 0]
    assert list(tally_rows.attestations(store, {"job1", "job0", "none"})) == ["proof0", "proof1"]


def test_reads_are_kept_by_run_and_apart_from_what_was_shown(store):
    first, second = (SimpleNamespace(name="set", version=version) for version in "12")
    for run, manifest, blocks in (("a", first, range(6000)), ("b", first, [1]), ("b", first, [1])):
        read_rows.note(store, run, manifest, list(blocks))
    read_rows.note(store, "c", second, [2], shown=True)
    held = read_rows.by_run(store, "set/1", shown=False)
    assert {run: len(blocks) for run, blocks in held.items()} == {"a": 6000, "b": 1}
    assert [read_rows.bundles(store, shown) for shown in (False, True)] == [["set/1"], ["set/2"]]
    assert read_rows.by_run(store, "set/2", shown=True) == {"c": [2]}


def test_a_memo_keeps_its_first_value_exactly(store):
    for value in (ODD + "\udcff", "later"):
        memo_rows.remember(store, "a_/1", value)
    memo_rows.remember(store, "ab/2", ""), memo_rows.remember(store, "A_/3", "")
    assert memo_rows.under(store, "a_/") == {"1": ODD + "\udcff"}
    memo_rows.forget(store, "a_/1")
    assert [memo_rows.recall(store, key) for key in ("a_/1", "ab/2")] == [None, ""]


def test_one_of_several_decisions_on_an_approval_wins(store):
    asked = {"run_id": "r", "submitter": "ann", "needed_because": (), "subject": {}, "spec": ODD}
    pending = Approval(id="1", requested_at=NOW, subject_digest="d", **asked)
    approval_rows.add(store, pending)
    won = at_once(
        lambda n: approval_rows.replace(store, pending, pending.model_copy(update={"reason": f"{n}\0"}))
    )
    assert won.count(True) == 1
    assert [found.reason for found in approval_rows.latest(store, "d")] == [f"{won.index(True)}\0"]


def test_a_record_of_a_newer_format_asks_for_an_upgrade(store):
    asked = {"run_id": "r", "submitter": "ann", "needed_because": (), "subject": {}, "spec": ""}
    approval = Approval(id="1", requested_at=NOW, subject_digest="d", **asked)
    approval_rows.add(store, approval.model_copy(update={"format": 99}))
    run_rows.create(store, "a", "ann", NOW, PLAN.model_copy(update={"format": 99}))
    for listing in (approval_rows.latest, run_rows.latest):
        with pytest.raises(BadInput, match="newer format"):
            listing(store)


def test_the_audit_chain_holds_under_many_writers(store):
    store.engine.connect().close()
    at_once(lambda number: audit.record(store, ANN, "test", note=ODD))
    assert [entry.detail["note"] for entry in auditing.entries(store, ANN, action="test").entries] == [
        ODD
    ] * 6
    assert auditing.verify(store).ok
    for policy in ("first", "second"):
        audit_rows.set_audited_policy(store.engine, policy)
    assert audit_rows.audited_policy(store.engine) == "second"


def test_users_tokens_and_drains_are_kept(store):
    token_of(store, "operator")
    person = tokens.identify(store, token_of(store, "operator"))
    assert list(identity_rows.users(store)) == [person.name]
    assert at_once(lambda _: identity_rows.revoke(store, person.token, NOW)).count(True) == 1
    for name in ("one", "one", "two"):
        drain_rows.add(store, name)
    drain_rows.remove(store, "two")
    assert drain_rows.drained(store) == ["one"]


def test_a_wrong_query_is_no_outage(store):
    with pytest.raises(sa.exc.DBAPIError) as caught, store.engine.begin() as db:
        db.execute(sa.text("SELECT nothing FROM runs"))
    assert not is_outage(caught.value)


@pytest.mark.cluster
def test_servers_that_start_at_once_migrate_once_and_refuse_a_later_format(postgres, home):
    url = postgres.new_database()
    engines = at_once(lambda _: Store(home, database_url=url).engine)
    with engines[0].begin() as db:
        assert db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'")).rowcount == 1
    for engine in engines:
        engine.dispose()
    with pytest.raises(BadInput, match="Upgrade the appliance"):
        Store(home, database_url=url).engine.connect()


@pytest.mark.cluster
def test_postgres_away_is_an_outage_and_its_return_needs_no_restart(postgres, home):
    store = Store(home, database_url=postgres.new_database())
    memo_rows.remember(store, "key", "kept")
    postgres.kill()
    try:
        with pytest.raises(sa.exc.DBAPIError) as caught:
            memo_rows.recall(store, "key")
    finally:
        postgres.start()
    assert is_outage(caught.value)
    assert postgres.password not in str(caught.value)
    assert memo_rows.recall(store, "key") == "kept"
    store.engine.dispose()
