"""One installation's state: a database of records, a store of objects, and a folder for the rest."""

import os
import shutil
import stat
import tempfile
import weakref
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from appliance.schema.errors import BadInput
from appliance.settings import settings
from appliance.store.objects import FolderObjects, Objects, run_prefix
from appliance.system.files import keep_private
from appliance.system.home import home

if TYPE_CHECKING:
    import sqlalchemy as sa


class Store:
    def __init__(
        self,
        root: Path | None = None,
        *,
        database_url: str | None = None,
        objects: Objects | None = None,
        tracking_uri: str | None = None,
    ) -> None:
        """What is not given lies in the folder `root`. Nothing is contacted before its first use."""
        self.root = root or home()
        self.objects: Objects = objects or FolderObjects(self.root)
        self.tracking_uri = tracking_uri or settings().tracking_uri or None
        self._database_url = database_url
        try:
            self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
            found = self.root.stat()
            writable = found.st_mode & 0o222 and os.access(self.root, os.W_OK)
            # A sticky folder, such as /tmp, is everybody's.
            if writable and found.st_uid == os.getuid() and not found.st_mode & stat.S_ISVTX:
                keep_private(self.root)
        except OSError as error:
            raise BadInput(
                f"Cannot use {self.root}: {error.strerror}. Set APPLIANCE_HOME to a folder you can write."
            ) from None
        self.read_only = not (writable or database_url)
        """True for an auditor's copy. It can be looked at and exported from, and nothing in it changes."""

    @cached_property
    def engine(self) -> "sa.Engine":
        from appliance.store.database import open_postgres, open_sqlite, open_sqlite_copy

        if self._database_url:
            return open_postgres(self._database_url)
        if self.read_only:
            return open_sqlite_copy(self.root / "records.db", self.lock_folder)
        return open_sqlite(self.root / "records.db")

    @cached_property
    def lock_folder(self) -> Path:
        """The root, or where that is read-only, a private folder that lasts as long as this object."""
        if not self.read_only:
            return self.root
        folder = tempfile.mkdtemp(prefix="appliance-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    @property
    def bundles(self) -> Path:
        """The catalog of eval sets and corpora, as `<name>/<version>/`. They share one space of names."""
        return self.root / "evalsets"

    def run_folder(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def run_address(self, run_id: str) -> str:
        """Where people find a run's files: its folder, or their copy in the bucket."""
        return self.objects.address(run_prefix(run_id))
