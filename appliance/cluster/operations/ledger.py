"""What the admin host remembers of its workers, so that a command which failed can be finished."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, ValidationError

from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError
from appliance.system.files import write_whole


class Busy(ApplianceError):
    """Another command is changing the workers."""


class Entries(Frozen):
    format: Literal[1] = 1
    scaling: tuple[str, ...] = ()
    """Workers whose coming or going has begun and not ended."""
    recycling: dict[str, bool] = {}
    """Workers on their way to the clean image, and whether someone had drained each before."""
    reimaged: frozenset[str] = frozenset()
    """Those of them that have their clean disk, and have yet to be set up."""
    clean_since: dict[str, AwareDatetime] = {}
    violations: dict[str, AwareDatetime] = {}
    """The latest of each worker's violations that a recycling has answered."""
    wish: AwareDatetime | None = None
    """When the latest count from the GUI that was acted on had been set."""


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._path = path = folder / "workers.json"
        try:
            self.entries = Entries.model_validate_json(path.read_bytes()) if path.exists() else Entries()
        except ValidationError:
            raise ApplianceError(
                f"{path} is damaged, or from a newer appliance. Upgrade, or delete it and run "
                "`appliance workers scale` with the number that you want."
            ) from None

    def note(self, **changes: Any) -> None:
        entries = self.entries.model_copy(update=changes)
        if entries != self.entries:
            write_whole(self._path, entries.model_dump_json(indent=1))
            self.entries = entries


@contextmanager
def opened(folder: Path) -> Iterator[Ledger]:
    """For one command at a time."""
    lock = FileLock(folder / "workers.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Busy("Another command is scaling or recycling the workers. Wait for it to end.") from None
    try:
        yield Ledger(folder)
    finally:
        lock.release()
