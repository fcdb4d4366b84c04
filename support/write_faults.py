"""Hooks for a command's process, which act just before each change that it makes to the store."""

import errno
import os
import subprocess
import sys
import threading
from itertools import count

import sqlalchemy as sa

_CHANGES = {"os.rename", "os.link", "os.remove", "shutil.rmtree"}


def before_each_change(home, act):
    """Calls `act` with the change's number: a file is renamed, linked or removed, or rows are committed."""
    numbers, busy, written = count(), threading.RLock(), {}

    def changing():
        with busy:
            act(next(numbers))

    def on_file(event, arguments):
        if event in _CHANGES and any(str(path).startswith(str(home)) for path in arguments[:2]):
            changing()

    def on_commit(connection):
        raw = connection.connection.dbapi_connection
        if written.get(id(raw), 0) != raw.total_changes:
            written[id(raw)] = raw.total_changes
            changing()

    sys.addaudithook(on_file)
    sa.event.listen(sa.Engine, "commit", on_commit)


def copy_at_each_change(home, copies):
    """Each copy is what a kill at that moment would leave."""
    # Another process copies, since closing the database's file here would drop SQLite's locks.
    before_each_change(home, lambda number: subprocess.run(["cp", "-a", home, copies / f"{number:03}"]))


def fill_disk_at(home, change):
    """Takes all the space that is left beside `home`, which must be on a small disk of its own."""

    def fill(number):
        if number == change:
            space = os.statvfs(home)
            assert space.f_blocks * space.f_frsize <= 64 * 2**20
            with (home.parent / "filler").open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, space.f_bavail * space.f_frsize)

    before_each_change(home, fill)


def no_room_for_reports():
    def refuse(event, arguments):
        if event == "open" and "report.md" in str(arguments[0]):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(refuse)
