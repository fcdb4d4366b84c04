"""A private folder in which items may lie for a moment: in memory where the system has room, and wiped."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MEMORY = Path("/dev/shm")
_ROOM = 2**30
_PREFIX = "appliance-scratch-"
_INSIDE = "in-use"
_CHUNK = 2**20


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder, wiped however the block ends. What a killed process left is wiped first."""
    roomy = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free >= _ROOM
    parent = _MEMORY if roomy else Path(tempfile.gettempdir())
    for left in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if left.lstat().st_uid == os.getuid() and (left / _INSIDE).exists():
                with _held(left, fcntl.LOCK_NB):
                    _wipe(left)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _held(folder):
        try:
            (folder / _INSIDE).mkdir()
            yield folder / _INSIDE
        finally:
            _wipe(folder)


@contextmanager
def _held(folder: Path, flags: int = 0) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(handle)


def _wipe(folder: Path) -> None:
    try:
        for path in folder.rglob("*"):
            if path.is_file() and not path.is_symlink():
                path.chmod(0o600)
                with path.open("r+b", buffering=0) as file:
                    for left in range(path.stat().st_size, 0, -_CHUNK):
                        file.write(bytes(min(left, _CHUNK)))
                    os.fsync(file.fileno())
    finally:
        shutil.rmtree(folder)
