"""The store that the environment describes. Each part that it leaves out is the standalone one."""

import os
from urllib.parse import urlsplit

from appliance.papers.vectors import VectorServer
from appliance.schema.errors import BadInput
from appliance.store.objects import Objects
from appliance.store.store import Store

_S3 = "APPLIANCE_S3_"


def configured_store() -> Store:
    qdrant = service_url("APPLIANCE_QDRANT_URL", "Qdrant")
    return Store(
        database_url=os.environ.get("APPLIANCE_DATABASE_URL"),
        objects=_objects(),
        vectors=VectorServer(qdrant, os.environ.get("APPLIANCE_QDRANT_KEY") or None) if qdrant else None,
    )


def service_url(name: str, what: str) -> str | None:
    """The URL in an environment variable, if that is set."""
    if url := os.environ.get(name, "").strip():
        _check_url(name, url, what)
    return url.rstrip("/") or None


def _objects() -> Objects | None:
    given = {
        name.removeprefix(_S3): text for name, text in os.environ.items() if name.startswith(_S3) and text
    }
    if not given:
        return None
    # Half a configuration must not put items on this host's disk, nor send boto3 looking for keys.
    if missing := [_S3 + name for name in ("URL", "ACCESS_KEY", "SECRET_KEY") if name not in given]:
        raise BadInput(f"{_S3}{min(given)} is set, so the object store needs {' and '.join(missing)} too.")
    for name in given.keys() & {"URL", "PUBLIC_URL"}:
        _check_url(_S3 + name, given[name], "an object store")
    from appliance.store.s3 import S3Objects

    return S3Objects(
        given["URL"],
        given.get("BUCKET", "appliance"),
        given["ACCESS_KEY"],
        given["SECRET_KEY"],
        public_url=given.get("PUBLIC_URL"),
        region=given.get("REGION", "us-east-1"),
    )


def _check_url(name: str, url: str, what: str) -> None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or "@" in url:
        raise BadInput(f"{name} is not the URL of {what}. Write it as https://HOST:PORT.")
