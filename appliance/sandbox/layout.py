"""What exists inside the sandbox, as bubblewrap's arguments.

No prefix is bound whole. The interpreter, its standard library and each shared library are bound one by
one under /python, so whatever lies beside them on the host is absent, and so is the host's path to them.
"""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from appliance.system.home import home

WORKSPACE = "/workspace"
WORKSPACE_BYTES = 16 * 1024 * 1024

_GUEST = Path(__file__).with_name("guest.py")
_PYTHON = "/python/bin/python"
_ENVIRONMENT = {
    "PYTHONHOME": "/python",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "LD_LIBRARY_PATH": "/python/lib",
    # With no /proc, the loader cannot work out $ORIGIN by itself.
    "LD_ORIGIN_PATH": "/python/bin",
}
# These would bring in some thirty libraries for windows, terminals and logins, and each costs a mount.
_UNWANTED = ("_tkinter", "_curses", "readline", "nis", "_dbm", "_gdbm", "_crypt", "_test")


def arguments() -> list[str]:
    """Everything after `bwrap` that does not name a file descriptor, the command included."""
    options = [
        ("--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534", "--cap-drop", "ALL"),
        ("--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"),
        *(("--setenv", name, value) for name, value in _ENVIRONMENT.items()),
        *_interpreter(),
        ("--ro-bind", str(_GUEST), "/guest.py"),
        ("--dev-bind", "/dev/null", "/dev/null"),
        ("--size", str(WORKSPACE_BYTES), "--tmpfs", WORKSPACE, "--chdir", WORKSPACE),
        ("--remount-ro", "/"),
        ("--", _PYTHON, "-S", "-P", "-B", "-u", "-W", "ignore", "/guest.py"),
    ]
    return [word for option in options for word in option]


def _interpreter() -> Iterator[tuple[str, ...]]:
    executable = Path("/proc/self/exe").resolve()
    stdlib = Path(sysconfig.get_path("stdlib")).resolve()
    inside = Path("/python", sys.platlibdir, stdlib.name)
    yield "--ro-bind", str(executable), _PYTHON
    yield "--ro-bind", str(stdlib), str(inside)
    for library in _libraries(executable, stdlib / "lib-dynload"):
        # The executable names the loader by its full path.
        place = library if library.name.startswith("ld-") else Path("/python/lib", library.name)
        yield "--ro-bind", str(library), str(place)

    private = {stdlib / "site-packages", home(), Path("~").expanduser(), _GUEST.parents[2]}
    covered: list[Path] = []
    for folder in sorted(path.resolve() for path in private):
        if stdlib in folder.parents and folder.is_dir() and not set(covered) & set(folder.parents):
            covered.append(folder)
            cover = str(inside / folder.relative_to(stdlib))
            yield "--tmpfs", cover, "--remount-ro", cover


@cache
def _libraries(executable: Path, extensions: Path) -> list[Path]:
    """The shared libraries that the interpreter and its extension modules load. This is how ldd asks."""
    modules = [f"./{path.name}" for path in extensions.glob("*.so") if not path.name.startswith(_UNWANTED)]
    listing = subprocess.run(
        [executable, "-V"],
        env={
            "LD_TRACE_LOADED_OBJECTS": "1",
            "LD_PRELOAD": ":".join(modules),
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
        },
        cwd=extensions if modules else "/",
        capture_output=True,
        check=False,
    )
    found = re.findall(r"^\s*(?:\S+ => )?(/.+) \(0x\w+\)$", os.fsdecode(listing.stdout), re.MULTILINE)
    return [Path(path) for path in found]
