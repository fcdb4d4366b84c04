"""Reading a user's file with a clear error, and writing one so that a kill leaves it whole or absent."""

import glob
import hashlib
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from appliance.schema.errors import BadInput

_DESCRIPTORS = Path("/proc/self/fd")


def read_limited(path: Path, limit: int) -> bytes:
    """A file's bytes. One that is missing, unreadable or over `limit` bytes is bad input."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(raw) > limit:
        raise BadInput(f"{path} is larger than {limit // 1024:,} KiB, the limit for such a file.")
    return raw


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def keep_private(path: Path) -> None:
    """Take away what the group and others may do."""
    if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
        path.chmod(mode & ~0o077)


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        nameless = _nameless(path.parent, mode)
        handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode) if nameless is None else nameless
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
            if nameless is not None:
                # Only given a descriptor does Python follow the link in /proc.
                link = partial(os.link, _DESCRIPTORS / str(handle), src_dir_fd=handle)
                with suppress(FileExistsError):
                    link(path)
                    return
                link(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Those that killed writers of `path` have left."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.part"):
        draft.unlink(missing_ok=True)


def _nameless(folder: Path, mode: int) -> int | None:
    """A file of which a kill leaves nothing. macOS and NFS have none."""
    if sys.platform == "linux" and _DESCRIPTORS.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def write_whole(path: Path, content: bytes | str, mode: int = 0o600) -> None:
    with replacing(path, mode) as file:
        file.write(content.encode() if isinstance(content, str) else content)
