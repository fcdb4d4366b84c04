"""The command in a process of its own, forked from one that has the libraries loaded. That saves seconds."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CHILDREN = multiprocessing.get_context("forkserver")
_LOADED = [
    "alembic.command",
    "appliance.cli.app",
    "appliance.report.interval_plot",
    "appliance.report.tree_plots",
    "appliance.runs.publish.publishing",
    "appliance.web.client",
    "appliance.web.operations",
    "matplotlib.backends.backend_agg",
    "pytest",
    "rich.progress",
    "scipy.special",
]


def forked(command, cwd, timeout, env=None, input="", prepare=None):
    """As `subprocess.run` with captured text. Libraries have not seen `env` at their import.

    The child calls `prepare` just before the command.
    """
    _CHILDREN.set_forkserver_preload(_LOADED)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(input)
        arguments = (command, cwd, dict(env or os.environ), streams, prepare)
        process = _CHILDREN.Process(target=_child, args=arguments)
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(command, timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, process.exitcode, *(s.read_text() for s in streams[1:]))


def _child(command, cwd, env, streams, prepare):
    from appliance.cli import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    sys.stdin, sys.argv, tempfile.tempdir = os.fdopen(0, closefd=False), command, None
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    if prepare:
        prepare()
    main()
