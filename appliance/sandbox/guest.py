"""The program inside the sandbox. It has the standard library alone, and answers one call per line.

It notes what the code tries, so that a run can say so even if the code swallows the error. It enforces
nothing: it shares its process with that code, and the host trusts none of what it says.
"""

import errno
import json
import os
import sys
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType

# Importing typing would slow the start of every sandbox.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PROCESS_EVENTS = ("os.fork", "os.exec", "os.posix_spawn", "os.system", "subprocess.", "_thread.start_")
_READ_EVENTS = {"os.listdir", "os.scandir", "os.chdir"}
_WRITE_EVENTS = {"os.mkdir", "os.remove", "os.rmdir", "os.rename", "os.truncate", "os.chmod", "os.symlink"}

_sources: dict[str, str] = {}
_noted: set[str] = set()
_replies = -1


def _send(message: object) -> None:
    line = memoryview(json.dumps(message).encode() + b"\n")
    while line:
        line = line[os.write(_replies, line) :]


def _note(incident: str) -> None:
    # Sent at once, because the code may never return.
    if incident not in _noted:
        _noted.add(incident)
        _send({"incident": incident})


def _note_attempt(event: str, details: "tuple[Any, ...]") -> None:
    if event.startswith("socket.") and event != "socket.gethostname":
        _note("network")
    elif event.startswith(_PROCESS_EVENTS):
        _note("processes")
    elif event == "open":
        _note_paths(details[:1], writing=bool(details[2] & (os.O_WRONLY | os.O_RDWR)))
    elif event in _READ_EVENTS or event in _WRITE_EVENTS:
        _note_paths(details[:2], writing=event in _WRITE_EVENTS)


def _note_paths(paths: tuple[object, ...], writing: bool) -> None:
    allowed = ("/workspace/", "/dev/null/") if writing else ("/workspace/", "/dev/null/", "/python/")
    for path in paths:
        if isinstance(path, str | bytes | os.PathLike):
            whole = os.path.abspath(os.fsdecode(path)) + "/"  # noqa: PTH100 (pathlib is slow to import)
            if not whole.startswith(allowed):
                _note("file")


def _note_error(error: BaseException) -> None:
    code = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or code == errno.ENOMEM:
        _note("memory")
    elif code in (errno.ENOSPC, errno.EFBIG):
        _note("disk")
    elif type(error) is RuntimeError and error.args == ("can't start new thread",):
        _note("processes")  # Python 3.11 has no audit event for this.


def _trace(frame: FrameType, event: str, detail: "Any") -> "Any":
    """Sees each exception that passes through the given files, caught or not."""
    if event == "exception":
        _note_error(detail[1])
    frame.f_trace_lines = False
    return _trace if frame.f_code.co_filename in _sources else None


class _Importer:
    """Imports the given files from the very text that was scanned, so a coding line changes nothing."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if f"{name}.py" in _sources else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = f"{module.__name__}.py"
        exec(compile(_sources[name], name, "exec"), vars(module))


def _run(call: "dict[str, Any]") -> object:
    _sources.update(call["files"])
    if call["traced"]:
        sys.settrace(_trace)
    module = __import__(call["module"])
    return getattr(module, call["function"])(*call["arguments"]) if call["function"] else True


def _serve() -> None:
    global _replies
    _replies = int(sys.argv.pop())
    calls = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ.clear()
    os.environ["TMPDIR"] = "/workspace"
    sys.addaudithook(_note_attempt)
    sys.meta_path.append(_Importer())
    _send({"id": "ready", "value": True})
    for line in calls:
        _noted.clear()
        call = json.loads(line)
        try:
            _send({"id": call["id"], "value": _run(call)})
        except BaseException as error:
            _note_error(error)
            _send({"id": call["id"], "value": None})
        finally:
            sys.settrace(None)


if __name__ == "__main__":
    _serve()
