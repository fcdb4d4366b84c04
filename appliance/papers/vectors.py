"""Vectors by name, in Qdrant: its local mode in a folder, or a server. Both answer the same calls."""

import ssl
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from appliance.schema.errors import ApplianceError
from appliance.settings import settings
from appliance.store.store import Store

_PATIENCE_SECONDS = 120


class NoVectors(ApplianceError):
    """The vector store cannot be used now."""


class Vectors:
    """A space holds the vectors of one model. One that does not exist reads as empty."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def spaces(self) -> list[str]:
        return sorted(found.name for found in self._client.get_collections().collections)

    def put(self, space: str, vectors: Mapping[str, Sequence[float]]) -> None:
        from qdrant_client import models

        if vectors and space not in self.spaces():
            shape = models.VectorParams(
                size=len(next(iter(vectors.values()))), distance=models.Distance.COSINE
            )
            try:
                self._client.create_collection(space, vectors_config=shape)
            except Exception:
                # Another process may have been quicker.
                if space not in self.spaces():
                    raise
        points = [
            models.PointStruct(id=_point(name), vector=list(vector), payload={"name": name})
            for name, vector in vectors.items()
        ]
        if points:
            self._client.upsert(space, points)

    def present(self, space: str, names: Iterable[str]) -> set[str]:
        if space not in self.spaces():
            return set()
        return {found.payload["name"] for found in self._client.retrieve(space, list(map(_point, names)))}

    def nearest(self, space: str, vector: Sequence[float], count: int) -> list[str]:
        """By cosine, the nearest first."""
        if space not in self.spaces():
            return []
        return [
            hit.payload["name"] for hit in self._client.query_points(space, list(vector), limit=count).points
        ]

    def remove(self, space: str, names: Iterable[str]) -> None:
        if held := self.present(space, names):
            self._client.delete(space, list(map(_point, held)))

    def drop(self, space: str) -> None:
        self._client.delete_collection(space)


@contextmanager
def opened(store: Store) -> Iterator[Vectors]:
    """Raises `NoVectors`. Keep the block short: a folder serves one caller at a time, and the rest wait."""
    from filelock import FileLock, Timeout
    from qdrant_client import QdrantClient
    from qdrant_client.http.exceptions import ApiException

    # Local mode warns at 20,000 points, and plain HTTP with a key is the user's choice.
    warnings.filterwarnings("ignore", "Local mode is not recommended|Api key is used with")
    url, key, folder = settings().qdrant_url, settings().qdrant_key, store.root / "vectors"
    if not url:
        try:
            with FileLock(folder.with_suffix(".lock"), _PATIENCE_SECONDS), closing(_local(folder)) as client:
                yield Vectors(client)
        except Timeout:
            raise NoVectors(
                f"Another process keeps {folder} to itself. Try again when it has ended."
            ) from None
        return
    trust = ssl.create_default_context()
    options = {"verify": trust, "trust_env": False, "check_compatibility": False, "timeout": 30, "port": None}
    try:
        with closing(QdrantClient(url=url, api_key=key or None, **options)) as client:
            yield Vectors(client)
    except ApiException as error:
        if (status := getattr(error, "status_code", None)) in (401, 403):
            raise NoVectors(f"Qdrant at {url} denies access. Check APPLIANCE_QDRANT_KEY.") from None
        cause = f"answers with HTTP {status}" if status else "does not answer"
        raise NoVectors(f"Qdrant at {url} {cause}. Check that it runs, and APPLIANCE_QDRANT_URL.") from None


def _local(folder: Path) -> Any:
    import sqlite3

    from qdrant_client import QdrantClient

    try:
        return QdrantClient(path=str(folder))
    except (ValueError, KeyError, RuntimeError, sqlite3.DatabaseError):
        raise NoVectors(f"{folder} is damaged. Delete it, and run `appliance papers embed`.") from None


def _point(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
