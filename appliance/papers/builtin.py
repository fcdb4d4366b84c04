"""Running the built-in extractor in a child process, which a hostile PDF can exhaust and nobody misses."""

import os
import signal
import subprocess
import sys

from appliance.papers import limits
from appliance.papers.limits import Flaw, Unreadable
from appliance.papers.schema import Extraction
from appliance.schema.errors import ApplianceError

_PATIENCE = 5 * limits.CPU_SECONDS
"""By the clock, for a machine that has other work."""


def extract(pdf: bytes) -> Extraction:
    """Raises `Unreadable`."""
    limits.check_outside(pdf)
    command = [sys.executable, "-P", "-m", "appliance.papers.extractor", str(limits.HEAD_START_SECONDS)]
    # A server's environment holds the keys to its stores.
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "DYLD_"))}
    try:
        done = subprocess.run(command, input=pdf, capture_output=True, env=kept, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        raise Unreadable(Flaw.TOO_SLOW) from None
    if done.returncode < 0:
        slow = -done.returncode in (signal.SIGPROF, signal.SIGXCPU, signal.SIGKILL)
        raise Unreadable(Flaw.TOO_SLOW if slow else Flaw.DAMAGED)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        if cause.startswith("MemoryError"):
            raise Unreadable(Flaw.TOO_HUNGRY)
        raise ApplianceError(f"The PDF extractor does not start: {cause}. Install the appliance again.")
    if not done.stdout.startswith(b"{"):
        raise Unreadable(Flaw(done.stdout.decode()))
    return Extraction.model_validate_json(done.stdout)
