import json
import os
import signal
import subprocess
import sys
from itertools import takewhile

import psutil
import pytest

from appliance.schema.policy import POOL
from support.processes import gone
from support.stack_users import PATIENCE
from support.terminal import until

pytestmark = pytest.mark.cluster


def test_one_command_starts_a_cluster_and_ctrl_c_ends_it(appliance, scripted, home, tmp_path):
    command = [
        sys.executable,
        "-m",
        "appliance",
        "stack",
        "--workers",
        "1",
        "--ollama",
        scripted.url,
        "--json",
    ]
    scripted.token = "zqsecret"
    appliance("models", "token", scripted.url, input=scripted.token)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            stack = json.loads("".join(takewhile(lambda line: line != "}\n", process.stdout)) + "}")
            assert "A stack is running" in appliance("stack", "--ollama", scripted.url, code=2).stderr

            shell = os.environ | {"APPLIANCE_URL": stack["url"], "APPLIANCE_CONFIG": str(tmp_path / "config")}
            appliance("login", stack["login_code"], env=shell)
            models = json.loads(appliance("models", "list", "--endpoint", POOL, "--json", env=shell).stdout)
            assert [model["name"] for model in models] == stack["models"]
            assert not any(stack["login_code"] in log.read_text() for log in home.glob("stack/*/*.log"))

            os.kill(stack["pids"]["worker-01"], signal.SIGKILL)
            log = home / "stack" / "worker-01" / "worker.log"
            until(lambda: log.read_text().count("takes jobs") == 2, PATIENCE)

            family = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
    assert len(family) > len(stack["pids"])
    until(lambda: gone(family))
