"""The time and memory that it takes to refuse input past each limit, under a cap on memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.oversized_files import CASES, cap_memory, prepared


def refused(name: str, folder: Path) -> str:
    command = [sys.executable, "-m", "appliance", *prepared(name, folder)]
    with (folder / "said").open("w+") as said:
        environment = os.environ | {"APPLIANCE_HOME": str(folder / "home")}
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=said, stderr=said, preexec_fn=cap_memory
        )
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        message = " ".join(said.read().split())[-110:]
    seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss // 1024
    return f"{name:22} exit {process.returncode}  {seconds:5.1f} s  {megabytes:4} MB  {message}"


def main() -> None:
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(refused(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
