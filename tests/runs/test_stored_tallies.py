"""A tally is stored as it arrives, and is used only as its worker signed it."""

import base64
import json
from functools import partial

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.accounts.local_user import local_person
from appliance.dispatch.dispatcher import Dispatcher
from appliance.dispatch.local import LocalWorkers
from appliance.governance import evidence, keys
from appliance.governance.verification import verify_pack
from appliance.runs import lifecycle
from appliance.schema import signing
from appliance.schema.job import JobResult
from appliance.schema.tally import Tally
from appliance.store import tables, tally_rows
from support.plans import plan_file
from support.terminal import tickets, until

T, J = tables.tallies.c, tables.jobs.c


def run(desk, watcher=lambda news: None, **spec):
    store, me = desk.store, local_person(desk.store)
    begun = lifecycle.submit(store, me, plan_file(store, me, desk.spec(**spec)))
    with Dispatcher(LocalWorkers(1)) as dispatcher:
        return lifecycle.carry_out(store, dispatcher, me, begun.id, watcher)


def signed_by_a_stranger(line, tallies):
    key, job = Ed25519PrivateKey.generate(), json.loads(line)
    envelope = signing.sign(JobResult(id="0" * 24, tallies=tallies).statement(), signing.IN_TOTO, key)
    public = base64.b64encode(key.public_key().public_bytes_raw()).decode()
    return json.dumps(job | {"key": public, "envelope": envelope.model_dump()})


def test_tallies_that_were_changed_in_the_database_are_measured_again(desk):
    desk.evalset(rows=tickets(60))
    first = run(desk, model=desk.ollama.uri("large"))
    with desk.store.engine.begin() as db:
        rows = db.execute(sa.select(T.block, T.tally, T.job_id).order_by(T.block)).all()

        def change(block, text):
            db.execute(tables.tallies.update().where(T.block == block).values(tally=text))

        change(0, json.dumps(json.loads(rows[0].tally) | {"sums": [1.0]}))
        change(1, "no tally")
        change(2, next(row.tally for row in rows if row.tally != rows[2].tally))
        last = [row.block for row in rows if row.job_id == rows[-1].job_id]
        for block in last:
            change(block, '{"items":5,"distinct":5,"sums":[0.0]}')
        line = db.scalar(sa.select(J.attestation).where(J.id == rows[-1].job_id))
        forged = signed_by_a_stranger(line, (Tally(5, 5, (0.0,)),) * len(last))
        db.execute(tables.jobs.update().where(J.id == rows[-1].job_id).values(attestation=forged))

    second = run(desk, model=desk.ollama.uri("large"))
    assert (second.baseline, second.requests) == (first.baseline, 5 * (3 + len(last)))
    assert any("did not match their workers' signatures" in notice for notice in second.notices)

    keys.replace_key(desk.store, Ed25519PrivateKey.generate())
    assert run(desk, model=desk.ollama.uri("large")).requests == 0


def test_one_models_tallies_cannot_pass_for_anothers(desk):
    desk.evalset(rows=tickets(20))
    compare = partial(run, desk, mode="v1", change={"model": "large"})
    first = compare()
    with desk.store.engine.begin() as db:
        one, other = db.scalars(sa.select(T.series).distinct())
        for old, new in ((one, "x"), (other, one), ("x", other)):
            db.execute(tables.tallies.update().where(T.series == old).values(series=new))
    second = compare()
    assert (second.delta, second.cache_hits) == (first.delta, 0)


def test_verify_fails_a_pack_with_a_tally_that_no_worker_signed(desk, tmp_path):
    desk.evalset(rows=tickets(20))
    run(desk, run_id="whole")
    # It takes a part of the first run's job.
    assert run(desk, run_id="part", benchmarks=[{"id": "tickets", "limit": 10}]).requests == 0

    def checked():
        evidence.seal(desk.store, "part")
        evidence.export(desk.store, local_person(desk.store), "part", tmp_path / "pack.zip")
        return verify_pack(tmp_path / "pack.zip", keys.describe(desk.store).path)

    assert checked().tallies_signed
    path = desk.store.run_folder("part") / "tallies.jsonl"
    honest = path.read_text()
    *lines, last = honest.splitlines()
    changed = json.loads(last)
    changed["tally"]["sums"][0] += 0.5
    path.write_text("\n".join([*lines, json.dumps(changed)]))
    assert "no worker signed (baseline, tickets, block 1)" in checked().faults[0].message

    path.write_text(honest)
    path.with_name("jobs.jsonl").write_text("")
    assert "no worker signed" in checked().faults[0].message


def test_results_are_stored_while_the_runs_own_thread_is_held_up(desk):
    desk.evalset(rows=tickets(100))

    def held_up(news):
        until(lambda: tally_rows.requests_spent(desk.store, "slow") == 100, seconds=60)

    assert run(desk, held_up, run_id="slow").requests == 100
