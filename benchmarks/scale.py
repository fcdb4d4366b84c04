"""Time and peak memory of import and run at 10,000 and 100,000 items, on a scripted Ollama."""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import psutil

from support.scripted import Scripted

_LABELS = ("billing", "delivery", "refund", "account")


def measured(folder: Path, *arguments: object) -> tuple[float, float]:
    """The processor seconds and the peak resident megabytes of the command and its worker together."""
    command = [sys.executable, "-m", "appliance", *map(str, arguments)]
    before, peak = _seconds(), 0
    environment = os.environ | {"APPLIANCE_HOME": str(folder / "home")}
    process = psutil.Popen(command, env=environment, stdout=DEVNULL, stderr=DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"appliance {arguments[0]} failed with code {process.returncode}")
    return _seconds() - before, peak / 1e6


def _seconds() -> float:
    return os.times().children_user + os.times().children_system


def steps(items: int, classification: str, folder: Path) -> dict[str, tuple[float, float]]:
    text = "My order has not come, and nobody answers the phone. Please look into it today. " * 2
    with (folder / "items.csv").open("w") as file:
        file.write("text,label\n")
        file.writelines(f'"{n}: {text}",{_LABELS[n % 4]}\n' for n in range(items))
    flags = ("--name", "items", "--version", 1, "--input", "text", "--target", "label", "--no-approval")
    imported = measured(
        folder, "evalset", "import", folder / "items.csv", *flags, "--classification", classification
    )
    with Scripted(lambda request: _LABELS[0]) as ollama:
        ollama.keep = False
        (folder / "spec.yaml").write_text(
            json.dumps({"model": ollama.uri(), "benchmarks": [{"id": "items"}]})
        )
        return {"import": imported, "run": measured(folder, "run", folder / "spec.yaml")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classification", nargs="+", default=["confidential", "public"])
    print("set           step      items    CPU s  ms per item  peak MB")
    for classification in parser.parse_args().classification:
        for items in (10_000, 100_000):
            with tempfile.TemporaryDirectory() as folder:
                for step, (seconds, peak) in steps(items, classification, Path(folder)).items():
                    cells = f"{items:7}  {seconds:7.1f}  {1000 * seconds / items:11.2f}  {peak:7.0f}"
                    print(f"{classification:12}  {step:6}  {cells}", flush=True)


if __name__ == "__main__":
    main()
