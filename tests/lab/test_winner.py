"""A winner that cluster.yaml names, behind `ui-gateway`."""

from contextlib import contextmanager

import httpx
import ollama
import openai
import pytest

from appliance.cluster.topology.flows import PORTS
from appliance.web.client import trust
from lab import machines
from support.leaks import PLANTED
from support.terminal import until
from tests.lab.test_changes import changed, edited
from tests.lab.test_run import holding

pytestmark = pytest.mark.slow

_ROLES = ("--tags", "firewall,orchestrator,ui_gateway", "--limit", "orchestrator,ui-gateway")


@contextmanager
def served(lab, run_id):
    """Gives the callers' token."""
    with edited(lab, lambda file: file.update(serve={"run": run_id})):
        changed(*_ROLES)
        until(lambda: lab.on("orchestrator", f"ss -Hltn sport {PORTS['winner']}").stdout, 300)
        yield lab.site.vault.lasting_password("winner")


def test_callers_reach_it_with_the_token_and_no_host_keeps_their_text(lab, finished):
    url = f"https://{lab.site.only('ui-gateway').address}/winner"
    direct = {"verify": trust(str(lab.site.authority_file())), "trust_env": False, "timeout": 600}
    asked = [{"role": "user", "content": f"{PLANTED} Where is my parcel?"}]
    with served(lab, finished["run_id"]) as token:
        assert httpx.get(f"{url}/api/tags", **direct).status_code == 401
        client = ollama.Client(url, headers={"Authorization": f"Bearer {token}"}, **direct)
        said = "".join(part.message.content for part in client.chat("winner", asked, stream=True))
        other = openai.OpenAI(base_url=f"{url}/v1", api_key=token, http_client=httpx.Client(**direct))
        assert (
            other.chat.completions.create(model="winner", messages=asked).choices[0].message.content
            == said
            != ""
        )
        for host in ("ui-gateway", "orchestrator"):
            assert holding(machines.disk(host) / "var", PLANTED) == []
        assert token not in lab.on("orchestrator", "journalctl -u appliance-winner").stdout
    changed(*_ROLES)
    assert not lab.on("orchestrator", f"ss -Hltn sport {PORTS['winner']}").stdout
