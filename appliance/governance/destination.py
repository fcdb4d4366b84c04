"""Writing a file that a person asked for, at a path that they chose."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from appliance.schema.errors import BadInput
from appliance.store.store import Store
from appliance.system.files import remove_drafts, replacing

_STATE = (
    "audit*",
    "embeddings",
    "evalsets*",
    "keys",
    "locks",
    "packs",
    "papers",
    "policy*",
    "records.db*",
    "routing",
    "rows",
    "runs",
    "snippets",
    "uploads",
    "vectors",
)


@contextmanager
def delivering(store: Store | None, out: Path) -> Iterator[BinaryIO]:
    """A file that becomes `out` once the block has ended well. It never replaces the store's own files."""
    if os.path.lexists(out) and not out.is_file():
        raise BadInput(f"{out} is not a plain file. Give --out the name of a file.")
    target = out.resolve()
    own = [held for pattern in _STATE for held in store.root.resolve().glob(pattern)] if store else []
    if any(target.is_relative_to(held) for held in own):
        raise BadInput(f"{out} is part of the appliance's own store. Give --out a path elsewhere.")
    try:
        with replacing(target) as file:
            yield file
        remove_drafts(target)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise BadInput(f"Cannot write {out}: {error.strerror}. Give --out another path.") from None


def require_empty(folder: Path, flag: str) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is there already. Give {flag} a new or empty folder.")
