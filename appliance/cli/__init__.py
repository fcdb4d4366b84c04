"""The `appliance` command. A command parses, calls one function below, and renders.

Commands import what they need when they run, so that `--help` stays quick.
"""

import atexit
import gc
import sys


def main() -> None:
    # Python would spend half a second on looking for garbage in freshly imported libraries, and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

    from appliance.api.backend import explaining, messages
    from appliance.cli.app import app
    from appliance.cli.output import Saying, say
    from appliance.schema.errors import ApplianceError

    messages.handlers, messages.propagate = [Saying()], False
    messages.setLevel("INFO")
    try:
        with explaining():
            app(prog_name="appliance")
    except ApplianceError as error:
        say(str(error))
        sys.exit(error.exit_code)
