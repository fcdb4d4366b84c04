"""Stores on either back end, and a server in this process with its command line."""

import hashlib
import json
import socket
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
import uvicorn
from typer.testing import CliRunner

from appliance.accounts import tokens
from appliance.cli.app import app
from appliance.evalsets import catalog
from appliance.evalsets.bundle import write_bundle
from appliance.evalsets.item import Item
from appliance.runs.standalone import local_dispatcher
from appliance.schema.identity import User
from appliance.store import identity_rows
from appliance.store.s3 import S3Objects
from appliance.store.store import Store
from appliance.web.app import create_app
from support.terminal import until

BOTH = ["standalone", pytest.param("cluster", marks=pytest.mark.cluster)]


def bucket(minio, **options):
    return S3Objects(minio.url, minio.new_bucket(), minio.access_key, minio.secret_key, **options)


@contextmanager
def store_on(request, root, records=True, objects=True):
    """By the fixture's parameter, a standalone store or one on Postgres and MinIO."""
    parts = {}
    if request.param == "cluster":
        if records:
            parts["database_url"] = request.getfixturevalue("postgres").new_database()
        if objects:
            parts["objects"] = bucket(request.getfixturevalue("minio"))
    store = Store(root, **parts)
    yield store
    if "engine" in vars(store):
        store.engine.dispose()


def built(root, text="question", **fields):
    """The manifest and the encrypted file of a confidential set."""
    stated = {
        "name": "tickets",
        "version": "1",
        "task": "exact",
        "data_classification": "confidential",
        "pii": "unknown",
        "purpose": "evaluation_only",
        "retention_days": 30,
        "allowed_roles": ("eval_worker", "data_steward"),
        "requires_approval": True,
    }
    manifest = write_bundle(root, (Item(f"{text} {n}", "yes") for n in range(20)), **stated | fields)
    return manifest, catalog.dataset_path(root, manifest).read_bytes()


def sha(content):
    return hashlib.sha256(content).hexdigest()


@contextmanager
def serving(store):
    """The server's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(store, local_dispatcher()), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def token_of(store, *roles):
    name = "-".join(roles)
    identity_rows.save_user(
        store, User(name=name, roles=roles, created_at=datetime.now(UTC), created_by="test")
    )
    return tokens.issue(store, name, "login", 1).token


def command(*arguments):
    """What a command prints, parsed if it is JSON. Its error is raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.stdout
