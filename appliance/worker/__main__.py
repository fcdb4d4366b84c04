"""A standalone worker process: a job per line on standard input, a result per line on standard output.

Between results it writes lines of progress: a job's id, a space, and its answered items.
"""

import gc
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from appliance.worker.leak_guards import forbid_core_dumps, silence


def _listen(lines: BinaryIO, jobs: "queue.SimpleQueue[bytes]") -> None:
    for line in lines:
        jobs.put(line)
    # The run has ended or died, so not one more request may go out.
    os._exit(0)


def _report(progress: Callable[[], tuple[str, int]], lines: BinaryIO) -> None:
    last = progress()
    while True:
        time.sleep(0.1)
        if (now := progress()) != last:
            last = now
            _write(lines, f"{now[0]} {now[1]}")


def _write(lines: BinaryIO, line: str) -> None:
    # One call, since a buffered file lets one thread write at a time.
    lines.write(line.encode() + b"\n")
    lines.flush()


def _serve() -> None:
    lines, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines, jobs), daemon=True).start()

    gc.set_threshold(50_000)
    from pydantic import TypeAdapter

    from appliance.schema.job import AnyJob
    from appliance.worker.worker import Worker

    worker, kinds = Worker(), TypeAdapter[AnyJob](AnyJob)
    # Until here the process held no item, and a broken installation could still say what is wrong.
    forbid_core_dumps()
    silence()
    threading.Thread(target=_report, args=(lambda: worker.progress, results), daemon=True).start()
    while True:
        _write(results, worker.run(kinds.validate_json(jobs.get())).model_dump_json(exclude_defaults=True))


_serve()
