"""The stack's cluster with two people at it, and a tap on its broker."""

import json
import os
import re
import sqlite3
import threading
from contextlib import closing
from functools import partial

import httpx
import psycopg
import yaml
from amqp import Message
from prometheus_client.parser import text_string_to_metric_families

from appliance.accounts import tokens, users
from appliance.dispatch import link, permissions
from appliance.evalsets.request import Layout, Request, Settings
from appliance.governance import approvals
from appliance.registry.datasets import import_through
from appliance.runs import records, submission
from appliance.runs.submission import Submission
from appliance.server import staffing
from appliance.web.client import Client
from appliance.web.operation import PREFIX
from appliance.web.problem import Unavailable
from support.terminal import until

PATIENCE = 600
"""Seconds. It only bounds a test that has already failed."""

_TALLIES = "SELECT series, block, tally FROM tallies WHERE run_id = {} ORDER BY series, block"


class Site:
    """The admin submits runs, and Ada approves them."""

    def __init__(self, cluster, folder):
        self.cluster, self.services, self.folder = cluster, cluster.services, folder
        self.url, self.settings = cluster.orchestrator.url, cluster.orchestrator.settings
        self.home = cluster.orchestrator.folder / "home"
        self.tokens = {"admin": Client(self.url).call(tokens.log_in, code=cluster.invitation.code).token}
        invitation = self.call(users.add, name="ada", roles=("approver",))
        self.tokens["ada"] = Client(self.url).call(tokens.log_in, code=invitation.code).token

    def call(self, function, person="admin", **arguments):
        return Client(self.url, self.tokens[person]).call(function, **arguments)

    def shell(self, person="admin"):
        """The environment of that person's commands."""
        return os.environ | {"APPLIANCE_URL": self.url, "APPLIANCE_TOKEN": self.tokens[person]}

    def bring_in(self, path, name, kind="evalset", **layout):
        settings = Settings(name=name, version="1", **({"task": "label"} if kind == "evalset" else {}))
        import_through(self.call, Request(path=path, kind=kind, layout=Layout(**layout), settings=settings))

    def begin(self, spec):
        """The id of a run that has been approved, and is under way."""
        run = self.call(submission.submit, submission=Submission(spec=yaml.safe_dump(spec)))
        if run.status == "awaiting_approval":
            self.call(approvals.approve, "ada", approval_id=run.approval_id, reason="Read the spec")
            self.call(submission.resume, run_id=run.run_id)
        return run.run_id

    def ended(self, run_id):
        def stopped():
            try:
                news = self.call(records.show, run_id=run_id)
            except Unavailable:
                return None
            return news if news.status != "running" else None

        summary = slowly(stopped)
        assert summary.status == "completed", summary.error
        return summary

    def workers(self, state):
        return [worker for worker in self.call(staffing.workers) if worker.state == state]

    def worker(self, name):
        return next(worker for worker in self.cluster.workers if worker.folder.name == name)

    def metric(self, name, **labels):
        headers = {"Authorization": f"Bearer {self.tokens['admin']}"}
        page = httpx.get(f"{self.url}{PREFIX}/metrics", headers=headers, trust_env=False, timeout=PATIENCE)
        samples = (one for family in text_string_to_metric_families(page.text) for one in family.samples)
        return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())

    def tallies(self, run_id):
        with psycopg.connect(self.settings["APPLIANCE_DATABASE_URL"]) as database:
            return _counts(database.execute(_TALLIES.format("%s"), [run_id]))

    def forget_tries(self):
        """Each test's model is another one, so its verdict would ask for more than the last."""
        with psycopg.connect(self.settings["APPLIANCE_DATABASE_URL"]) as database:
            database.execute("DELETE FROM tries")

    def objects(self):
        """The whole bucket, by key."""
        s3, bucket = self.services.minio.client(), self.settings["APPLIANCE_S3_BUCKET"]
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", ())]
        return {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}

    def results(self, run_id):
        return json.loads((self.home / "runs" / run_id / "metrics.json").read_text())

    def tracked(self, run_id):
        """The run's parent and children in MLflow, and the names of its files there."""
        search = partial(self._mlflow, "runs/search")

        def finished():
            found = self._mlflow("experiments/search", max_results=1000)["experiments"]
            among = [experiment["experiment_id"] for experiment in found]
            ours = f"tags.`appliance.run_id` = '{run_id}' AND attributes.status = 'FINISHED'"
            return search(experiment_ids=among, filter=ours).get("runs")

        (parent,) = slowly(finished)
        info = parent["info"]
        below = f"tags.`mlflow.parentRunId` = '{info['run_id']}'"
        children = search(experiment_ids=[info["experiment_id"]], filter=below).get("runs", [])
        root = self.services.mlflow.folder / "artifacts" / info["artifact_uri"].partition(":/")[2]
        files = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
        return parent, children, files

    def _mlflow(self, route, **body):
        url = f"{self.services.mlflow.url}/api/2.0/mlflow/{route}"
        return httpx.post(url, json=body, trust_env=False, timeout=PATIENCE).raise_for_status().json()


def _counts(rows):
    """Without the cap on replies, which follows the requests that a job happened to have to spare."""
    return sorted((series, block, re.sub(r',"max_tokens":\d+', "", tally)) for series, block, tally in rows)


def standalone_tallies(store, run_id):
    with closing(sqlite3.connect(store.root / "records.db")) as database:
        return _counts(database.execute(_TALLIES.format("?"), [run_id]))


def slowly(condition):
    """`until`, for a condition that costs a server something."""
    return until(lambda: condition() or threading.Event().wait(0.3), PATIENCE)


class Tap:
    """Keeps a copy of every message on the cluster's exchanges. With `echo`, each result is sent again."""

    def __init__(self, cluster):
        self.messages, self.echo = [], False
        self._accounts = {one.folder.name: one.settings["APPLIANCE_BROKER_URL"] for one in cluster.workers}
        vhost = cluster.orchestrator.settings["APPLIANCE_BROKER_URL"].rpartition("/")[2]
        url = cluster.services.rabbitmq.add_account("tap", ".*", ".*", ".*", vhost)
        self._link = link.Link(url, self._begin, partial(link.listen, seconds=0.5), lambda error: None)
        self._bound = threading.Event()

    def __enter__(self):
        self._link.open()
        assert self._bound.wait(PATIENCE)
        return self

    def __exit__(self, *_):
        self._link.close()

    def _begin(self, line):
        channel = line.default_channel
        channel.auto_decode = False
        channel.queue_declare("tap", durable=True, auto_delete=False)
        channel.queue_bind("tap", permissions.RESULTS)
        channel.queue_bind("tap", permissions.DEAD)
        for worker in self._accounts:
            channel.queue_bind("tap", permissions.JOBS, worker)
        channel.basic_consume("tap", no_ack=True, callback=self._keep)
        self._bound.set()

    def _keep(self, message):
        again = any(message.body == earlier.body for earlier in self.messages) if self.echo else True
        self.messages.append(message)
        if not again and message.properties.get("type") == "result":
            with link.connection(self._accounts[message.properties["user_id"]], confirm=True) as line:
                line.default_channel.basic_publish(
                    Message(message.body, **message.properties), exchange=permissions.RESULTS
                )
