"""A worker's way to its job's files. Every failure is a `Failed`."""

import base64
import hashlib
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from appliance.evalsets import catalog
from appliance.evalsets.bundle import BundleReader
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Bundle
from appliance.store import locations
from appliance.store.objects import WRITE_HEADERS, Slot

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
    with _failing(missing=Failure.BUNDLE_DAMAGED):
        return locations.read(location, limit)


def upload(location: str, content: bytes, checksum: bool = False) -> None:
    """With `checksum`, an object store checks the SHA-256 and keeps it."""
    headers = dict(WRITE_HEADERS)
    if checksum:
        headers["x-amz-checksum-sha256"] = base64.b64encode(hashlib.sha256(content).digest()).decode()
    slot = Slot(location=location, headers=headers)
    # The job's requests are spent by now, which is worth a short wait.
    for pause in _UPLOAD_PAUSES if locations.is_url(location) else ():
        with suppress(OSError):
            return locations.write(slot, content)
        time.sleep(pause)
    with _failing(missing=Failure.STORAGE):
        return locations.write(slot, content)


def _check_still_there(location: str, held: _Open) -> None:
    """A withdrawn set must stop a run that has it open, too."""
    with _failing(missing=Failure.BUNDLE_DAMAGED):
        if not locations.is_url(location):
            Path(location).stat()
        elif time.monotonic() - held.checked_at >= _RECHECK_SECONDS:
            # A URL that is signed for GET does not allow HEAD.
            locations.request("GET", location, {"Range": "bytes=0-0"}, limit=1)
            held.checked_at = time.monotonic()


def _opened(bundle: Bundle) -> _Open:
    if len(stored := download(bundle.location, MAX_BYTES)) > MAX_BYTES:
        raise Failed(Failure.BUNDLE_DAMAGED)
    try:
        parquet = catalog.decrypted(stored, bundle.manifest, bundle.secret)
    except ApplianceError:
        raise Failed(Failure.BUNDLE_DAMAGED) from None
    return _Open(BundleReader(parquet, bundle.manifest), len(parquet), time.monotonic())


@contextmanager
def _failing(missing: Failure) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failed(missing if isinstance(error, FileNotFoundError) else Failure.STORAGE) from None
