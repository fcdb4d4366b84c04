"""`python -m lab`."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from appliance.schema.errors import ApplianceError, BadInput
from lab import hosts, machines, quick
from lab.place import CLUSTER_FILE, VAULT_KEY

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

_WHERE = {"APPLIANCE_CLUSTER": str(CLUSTER_FILE), "APPLIANCE_VAULT_KEY_FILE": str(VAULT_KEY)}

FrontEnds = Annotated[bool, typer.Option("--ui", help="With Open WebUI and Flowise.")]


@app.command()
def up(file: Annotated[Path | None, typer.Argument()] = None, ui: FrontEnds = False) -> None:
    """Boot the hosts and run site.yml. Run it again after an edit to FILE, or else to the lab's own copy."""
    _run("molecule", "converge", **quick.settings(hosts.up(file, front_ends=ui)))
    print("For the admin's commands and the playbooks:")
    print("export", *(f"{name}={value}" for name, value in _WHERE.items()))


@app.command()
def down() -> None:
    """Destroy the hosts, their network and the lab's secrets."""
    hosts.down()


@app.command("test")
def check(
    full: Annotated[bool, typer.Option("--full", help="Over plain SSH, and with the slow tests.")] = False,
    ui: FrontEnds = False,
) -> None:
    """Boot fresh hosts, converge twice and run the tests. APPLIANCE_LAB_KEEP leaves the hosts running."""
    with _fresh():
        site = hosts.up(front_ends=ui)
        _run("molecule", "test", **({} if full else quick.settings(site)))
        for marker in ["ui" if ui else "not slow and not ui", *(["slow"] if full else [])]:
            _run("pytest", "tests/lab", "-m", marker, "--durations=5")


@app.command()
def pulumi() -> None:
    """Test with Pulumi's real CLI and provider: first with no guests, then with fresh hosts as the guests."""
    if missing := [name for name in ("pulumi", "pulumi-resource-proxmoxve") if not shutil.which(name)]:
        raise BadInput(f"Nothing was tested: the PATH lacks {' and '.join(missing)}. See docs/proxmox.md.")
    with _fresh():
        _run("pytest", "--exitfirst", "tests/infra/test_engine.py", "tests/infra/test_in_the_lab.py")


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def enter(name: str, command: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run a command, or a shell, as root on a host."""
    if not machines.leader(name):
        raise BadInput(f'No host "{name}" is running. The lab has: {", ".join(machines.names()) or "none"}.')
    os.execvp("nsenter", [*machines.inside(name), *(command or ["bash"])])


@contextmanager
def _fresh() -> Iterator[None]:
    if any(map(machines.leader, machines.names())):
        raise BadInput("A lab is running, and this would destroy it. Run `make lab-down` first.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    hosts.down()
    try:
        yield
    finally:
        if not os.environ.get("APPLIANCE_LAB_KEEP"):
            hosts.down()


def _run(*command: str, **more: str) -> None:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = os.environ | _WHERE | more | {"PATH": path, "APPLIANCE_LAB": "1"}
    if subprocess.call(command, env=settings, cwd=Path(__file__).parents[1], stdin=subprocess.DEVNULL):
        raise ApplianceError(f"`{' '.join(command)}` failed.")


try:
    app()
except ApplianceError as error:
    sys.exit(str(error))
