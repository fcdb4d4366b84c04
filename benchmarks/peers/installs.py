"""Inspect, lm-eval and promptfoo, each installed apart from what the appliance runs on."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from appliance.schema.base import digest
from appliance.system.home import cache
from appliance.system.programs import program

_PROMPTFOO = "promptfoo@0.126.0"
_PYTHON_LOCK = Path(__file__).with_name("python.lock")


def python_program(name: str) -> str:
    def install(folder: Path) -> None:
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        packages = ["--python", folder / "bin/python", "--requirement", _PYTHON_LOCK]
        subprocess.run([*uv, "pip", "install", *packages], check=True)

    return str(_installed(_PYTHON_LOCK.read_text(), install) / "bin" / name)


def promptfoo() -> list[str]:
    node = program("node", "nodejs 24.*", search_path=False)

    def install(folder: Path) -> None:
        flags = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        path = os.pathsep.join([str(node.parent), os.environ["PATH"]])
        command = [node.with_name("npm"), "install", *flags, _PROMPTFOO]
        subprocess.run(command, check=True, env=os.environ | {"PATH": path})

    return [str(node), str(_installed(_PROMPTFOO, install) / "node_modules/.bin/promptfoo")]


def _installed(versions: str, install: Callable[[Path], None]) -> Path:
    folder = cache() / "peers" / digest(versions)[:12]
    if not (mark := folder / ".installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        install(folder)
        mark.touch()
    return folder
