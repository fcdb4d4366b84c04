"""A worker's way to its job's files. A location is a path, or a signed URL that must not reach a log."""

import base64
import hashlib
import io
import ssl
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx

from appliance.evalsets import catalog
from appliance.evalsets.bundle import BundleReader
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Bundle
from appliance.store.objects import WRITE_HEADERS
from appliance.system.files import write_whole
from appliance.worker.location import is_url

MAX_BYTES = 1024**3
"""Of one fetched bundle, and of all that are kept."""

_OPEN_BUNDLES = 8
_RECHECK_SECONDS = 2.0
_UPLOAD_PAUSES = (0.5, 2.0)


@dataclass
class _Open:
    reader: BundleReader
    size: int
    """The bytes that it holds in memory."""
    checked_at: float


class BundleCache:
    """The bundles that a worker has open. Each is decrypted into memory, and checked against its digest."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, _Open] = OrderedDict()

    def open(self, bundle: Bundle) -> BundleReader:
        key = bundle.manifest.file_digest
        try:
            if key in self._open:
                _check_still_there(bundle.location, self._open[key])
            else:
                self._open[key] = _opened(bundle)
        except Failed as error:
            if error.failure is Failure.BUNDLE_DAMAGED:
                self._open.pop(key, None)
            raise
        self._open.move_to_end(key)
        while len(self._open) > _OPEN_BUNDLES or sum(one.size for one in self._open.values()) > MAX_BYTES:
            self._open.popitem(last=False)
        return self._open[key].reader


def download(location: str, limit: int) -> bytes:
    """A file, or enough of it to show that it has more than `limit` bytes."""
    if not is_url(location):
        try:
            with Path(location).open("rb") as file:
                return file.read(min(limit, Path(location).stat().st_size) + 1)
        except FileNotFoundError:
            raise Failed(Failure.BUNDLE_DAMAGED) from None
        except OSError:
            raise Failed(Failure.STORAGE) from None
    content = io.BytesIO()
    with _answer("GET", location) as response:
        for chunk in response.iter_raw():
            if content.write(chunk) and content.tell() > limit:
                break
    return content.getvalue()


def upload(location: str, content: bytes, checksum: bool = False) -> None:
    """With `checksum`, an object store checks the SHA-256 and keeps it."""
    if not is_url(location):
        try:
            return write_whole(Path(location), content)
        except OSError:
            raise Failed(Failure.STORAGE) from None
    headers = dict(WRITE_HEADERS)
    if checksum:
        headers["x-amz-checksum-sha256"] = base64.b64encode(hashlib.sha256(content).digest()).decode()
    # The job's requests are spent by now, which is worth a short wait.
    for pause in _UPLOAD_PAUSES:
        try:
            return _put(location, content, headers)
        except Failed:
            time.sleep(pause)
    return _put(location, content, headers)


def _check_still_there(location: str, held: _Open) -> None:
    """A withdrawn set must stop a run that has it open, too."""
    if not is_url(location):
        if not Path(location).exists():
            raise Failed(Failure.BUNDLE_DAMAGED)
    elif time.monotonic() - held.checked_at >= _RECHECK_SECONDS:
        # A URL that is signed for GET does not allow HEAD.
        with _answer("GET", location, headers={"Range": "bytes=0-0"}):
            held.checked_at = time.monotonic()


def _opened(bundle: Bundle) -> _Open:
    if len(stored := download(bundle.location, MAX_BYTES)) > MAX_BYTES:
        raise Failed(Failure.BUNDLE_DAMAGED)
    try:
        parquet = catalog.decrypted(stored, bundle.manifest, bundle.secret)
    except ApplianceError:
        raise Failed(Failure.BUNDLE_DAMAGED) from None
    return _Open(BundleReader(parquet, bundle.manifest), len(parquet), time.monotonic())


def _put(url: str, content: bytes, headers: dict[str, str]) -> None:
    with _answer("PUT", url, content=content, headers=headers) as response:
        response.read()


@contextmanager
def _answer(
    method: str, url: str, content: bytes | None = None, headers: dict[str, str] | None = None
) -> Iterator[httpx.Response]:
    try:
        with _client(url.startswith("https:")).stream(
            method, url, content=content, headers=headers
        ) as response:
            if not response.is_success:
                missing = method == "GET" and response.status_code == 404
                raise Failed(Failure.BUNDLE_DAMAGED if missing else Failure.STORAGE)
            yield response
    except (httpx.HTTPError, httpx.InvalidURL):
        raise Failed(Failure.STORAGE) from None


@cache
def _client(secure: bool) -> httpx.Client:
    return httpx.Client(
        # A proxy or a redirect would take items, or the grant, to a host that no policy has allowed.
        trust_env=False,
        follow_redirects=False,
        headers={"Accept-Encoding": "identity"},
        timeout=httpx.Timeout(60, connect=10),
        # Loading the usual certificates takes longer than a job's transfers.
        verify=ssl.create_default_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
