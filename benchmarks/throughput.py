"""How a cluster's throughput grows with its endpoints, and where the orchestrator saturates.

Runs go through real Postgres, RabbitMQ and MinIO on loopback, and eight worker processes.
"""

import argparse
import csv
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from amqp import Message
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.accounts.local_user import local_person
from appliance.cluster.stack.minio import MinIO
from appliance.cluster.stack.postgres import Postgres
from appliance.cluster.stack.rabbitmq import RabbitMQ
from appliance.dispatch import link, messages, permissions, service
from appliance.dispatch.broker import BrokerWorkers
from appliance.dispatch.dispatcher import Dispatcher
from appliance.dispatch.lane import Lane
from appliance.dispatch.placement import Work
from appliance.evalsets.request import Layout, Request, Settings
from appliance.governance.grants import job_key
from appliance.governance.keys import read_public_keys
from appliance.registry.datasets import import_bundle
from appliance.runs import lifecycle
from appliance.runs.execute.journal import Cancelled
from appliance.store.s3 import S3Objects
from appliance.store.store import Store
from support import jobs
from support.plans import plan_file
from support.scripted import Scripted
from support.terminal import tickets, until

_WORKERS = 8
_SLOWER = 4
_CHILDREN = multiprocessing.get_context("forkserver")
_CHILDREN.set_forkserver_preload(["appliance.runs.lifecycle", "appliance.dispatch.consumer"])


class Timed(Dispatcher):
    """Times a run from before its first job until its last result is stored, and ends it there."""

    seconds = cpu = 0.0
    jobs = 0

    @contextmanager
    def running(self, lane: Lane, work: Iterable[Work]) -> Iterator[None]:
        started, cpu, sent = time.perf_counter(), time.process_time(), self.statistics().jobs_sent
        with super().running(lane, work):
            yield
        self.seconds, self.cpu = time.perf_counter() - started, time.process_time() - cpu
        self.jobs = self.statistics().jobs_sent - sent
        raise Cancelled


def stand_ins(seconds: Sequence[float], pipe: Connection) -> None:
    servers = [Scripted(lambda request: "billing", seconds=each) for each in seconds]
    pipe.send([server.url for server in servers])
    pipe.recv()


def serve(url: str, key_file: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    service.serve(url, read_public_keys(key_file))


def instant_workers(urls: Sequence[str], key_file: Path) -> None:
    """Each answers a job at once with made-up tallies."""

    def work(url: str) -> None:
        name, key, keys = link.account(url), Ed25519PrivateKey.generate(), read_public_keys(key_file)
        line = link.connection(url)
        channel = line.default_channel

        def send(kind: str, body: bytes | str) -> None:
            channel.basic_publish(Message(body, type=kind, user_id=name), permissions.RESULTS)

        def answer(message: Any) -> None:
            order = messages.unsealed(message.body, keys, jobs.OWN)
            if not isinstance(order, str) and order.job:
                send(messages.RESULT, jobs.signed(key, order.job))
            channel.basic_ack(message.delivery_tag)

        channel.basic_consume(permissions.job_queue(name), callback=answer)
        while True:
            said = messages.Announcement(key=jobs.public(key), recipient=jobs.RECIPIENT, state="ready")
            send(messages.ANNOUNCEMENT, said.model_dump_json())
            due = time.monotonic() + messages.ANNOUNCE_SECONDS
            while time.monotonic() < due:
                link.listen(line, 0.5)

    for url in urls:
        threading.Thread(target=work, args=(url,), daemon=True).start()
    threading.Event().wait()


class Bench:
    def __init__(self, store: Store, dispatcher: Timed, folder: Path) -> None:
        self._store, self._dispatcher, self._folder = store, dispatcher, folder
        self._person, self._runs = local_person(store), 0

    def rate(self, endpoints: Sequence[str], items: int, max_tokens: int = 8) -> float:
        """Items per second of an `eval` run on a new set."""
        self._runs += 1
        name, rows = f"set{self._runs}", tickets(items)
        with (path := self._folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *((row["text"], row["label"]) for row in rows)])
        settings = Settings(name=name, version="1", task="label", requires_approval=False)
        layout = Layout(input="text", target="label")
        import_bundle(self._store, self._person, Request(path=path, layout=layout, settings=settings))
        spec = {
            "mode": "eval",
            "model": f"ollama://small@{endpoints[0]}",
            "endpoints": endpoints[1:],
            "decoding": {"max_tokens": max_tokens},
            "benchmarks": [{"id": name, "source": "internal"}],
            "resources": {"max_parallel_workers": _WORKERS},
        }
        (path := self._folder / "spec.yaml").write_text(json.dumps(spec))
        run = lifecycle.submit(self._store, self._person, plan_file(self._store, self._person, path))
        summary = lifecycle.carry_out(self._store, self._dispatcher, self._person, run.id, lambda news: None)
        if summary.status != "cancelled" or self._dispatcher.statistics().failures:
            sys.exit(f"The run was disturbed: {summary.error or self._dispatcher.statistics().failures}")
        return items / self._dispatcher.seconds


def scaling(bench: Bench, fast: Sequence[str], slow: str, seconds: float, items: int) -> None:
    bench.rate(fast, 5 * _WORKERS)
    print(f"{'endpoints':<18}items  items/s  times one  of the endpoints' rates")
    one = 0.0
    for label, endpoints, shares in (
        ("1", fast[:1], 1),
        ("3", fast[:3], 3),
        ("8", fast, 8),
        (f"2, and 1 {_SLOWER}x slower", [*fast[:2], slow], 2 + 1 / _SLOWER),
    ):
        rate = bench.rate(endpoints, count := int(items * shares))
        one = one or rate
        print(
            f"{label:<18}{count:5}  {rate:7.1f}  {rate / one:9.2f}  {rate * seconds / shares:.1%}", flush=True
        )


def saturation(bench: Bench, dispatcher: Timed, endpoints: Sequence[str]) -> None:
    print("\nitems per job  jobs  jobs/s  items/s  orchestrator's CPU ms per job")
    for items, max_tokens in ((2_000, 2048), (20_000, 8)):
        rate, jobs = bench.rate(endpoints, items, max_tokens), dispatcher.jobs
        pace = f"{jobs / dispatcher.seconds:6.0f}  {rate:7.0f}  {1000 * dispatcher.cpu / jobs:.1f}"
        print(f"{items / jobs:13.0f}  {jobs:4}  {pace}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="for which a request holds an endpoint")
    parser.add_argument("--items", type=int, default=120, help="per endpoint of full speed")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o711)
        postgres, rabbitmq, minio = (
            stack.enter_context(kind(folder / kind.name)) for kind in (Postgres, RabbitMQ, MinIO)
        )
        objects = S3Objects(minio.url, minio.new_bucket(), minio.access_key, minio.secret_key)
        store = Store(folder / "home", database_url=postgres.new_database(), objects=objects)
        store.tracking_uri = None
        workers = BrokerWorkers(rabbitmq.add_account("server", *permissions.orchestrator()), job_key(store))
        stack.enter_context(dispatcher := Timed(workers))
        bench, key_file = Bench(store, dispatcher, folder), store.root / "keys" / "jobs.pem"

        ours, theirs = _CHILDREN.Pipe()
        paces = [arguments.seconds] * _WORKERS + [arguments.seconds * _SLOWER]
        _start(stack, stand_ins, paces, theirs)
        urls = [rabbitmq.add_account(f"w{n}", *permissions.worker(f"w{n}")) for n in range(_WORKERS)]
        with ExitStack() as real:
            for url in urls:
                _start(real, serve, url, key_file)
            *fast, slow = ours.recv()
            until(lambda: len(workers.names()) == _WORKERS)
            scaling(bench, fast, slow, arguments.seconds, arguments.items)

        keys = set(map(workers.key, workers.known()))
        _start(stack, instant_workers, urls, key_file)
        until(lambda: not keys & set(map(workers.key, workers.known())))
        saturation(bench, dispatcher, fast)


def _apart(function: Any, *arguments: object) -> None:
    """In a session of its own, as the services are: Linux shares the cores out by session."""
    os.setsid()
    function(*arguments)


def _start(stack: ExitStack, function: Any, *arguments: object) -> None:
    process = _CHILDREN.Process(target=_apart, args=(function, *arguments))
    process.start()
    stack.callback(process.kill)


if __name__ == "__main__":
    main()
