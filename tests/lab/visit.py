"""An operator, an approver and an admin at the lab."""

import json
import os
import secrets
import subprocess
import sys
from functools import cached_property

import yaml

from appliance.accounts import tokens, users
from appliance.cluster.operations import logins, shell
from appliance.cluster.operations.ansible import play
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts_of
from appliance.runs import records
from appliance.schema.policy import POOL
from appliance.server import staffing
from appliance.web.client import Client, trust
from lab import hosts, machines
from lab.place import CLUSTER_FILE
from support.leaks import PLANTED
from support.terminal import Desk, tickets


class Visit:
    def __init__(self, folder):
        self.folder = folder

    @property
    def site(self):
        return Site(CLUSTER_FILE)

    @property
    def workers(self):
        return [host.name for host in hosts_of(self.site.cluster, "worker")]

    @cached_property
    def tokens(self):
        """The admin's is from the one-time login that site.yml prints, unless someone has used that."""
        site = self.site
        code = logins.first_login(site)
        if not code:
            printed = shell.run(site, site.only("orchestrator"), "appliance-local users recover admin --json")
            code = json.loads(printed)["code"]
        admin = self._client(None).call(tokens.log_in, code=code).token
        invited = self._client(admin).call(users.add, name=f"ada-{secrets.token_hex(3)}", roles=("approver",))
        return {"admin": admin, "ada": self._client(None).call(tokens.log_in, code=invited.code).token}

    def _client(self, token):
        return Client(self.site.url, token, str(self.site.authority_file()))

    def call(self, function, **arguments):
        return self._client(self.tokens["admin"]).call(function, **arguments)

    def command(self, *arguments, who="admin", code=0):
        settings = {
            "APPLIANCE_URL": self.site.url,
            "APPLIANCE_TOKEN": self.tokens[who],
            "APPLIANCE_CA_FILE": str(self.site.authority_file()),
            "APPLIANCE_CONFIG": str(self.folder / "config"),
        }
        command = [sys.executable, "-m", "appliance", *map(str, arguments)]
        done = subprocess.run(
            command, env=os.environ | settings, cwd=self.folder, capture_output=True, text=True, timeout=1500
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.command(*arguments, "--json", **options).stdout)

    def on(self, host, script, check=True):
        """A shell script, as root on a host."""
        done = subprocess.run([*machines.inside(host), "sh", "-c", script], capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def imported(self, count, *flags):
        name = f"tickets_{secrets.token_hex(3)}"
        rows = [
            row | {"id": f"{PLANTED}{row['id']}", "text": f"{PLANTED} {row['text']}"}
            for row in tickets(count)
        ]
        source = Desk(None, None, None, self.folder).csv(name, rows)
        columns = ("--input", "text", "--target", "label", "--id", "id")
        self.command("evalset", "import", source, "--name", name, "--version", 1, *columns, *flags)
        return name

    def spec(self, requests, items=None):
        return {
            "mode": "v2",
            "model": f"ollama://{self.site.cluster.models[0].name}@{POOL}",
            "decoding": {"max_tokens": 6, "num_ctx": 512},
            "benchmarks": [{"id": self.imported(items or max(30, requests // 3)), "source": "internal"}],
            "search": {"expanders": ["constrained_output", "temperature"]},
            "resources": {"max_requests": requests},
        }

    def begin(self, spec, *flags):
        """The id of a run that the admin has submitted, and Ada has approved."""
        (self.folder / "spec.yaml").write_text(yaml.safe_dump(spec))
        waiting = self.json("run", "spec.yaml", *flags, code=3)
        approval = ("approvals", "approve", waiting["approval_id"], "--reason", "Read it")
        self.command(*approval, code=2)
        self.command(*approval, who="ada")
        self.command("runs", "resume", waiting["run_id"], "--detach")
        return waiting["run_id"]

    def summary(self, run_id):
        return self.call(records.show, run_id=run_id)

    def staff(self):
        return {one.name: one for one in self.call(staffing.workers)}

    def edit(self, change):
        """As editing cluster.yaml and running `pulumi up` would."""
        described = yaml.safe_load(CLUSTER_FILE.read_text())
        change(described)
        CLUSTER_FILE.write_text(yaml.safe_dump(described))
        hosts.up()

    def play(self, playbook, *limit, **variables):
        play(self.site, playbook, limit, {"cluster_without": ["qdrant"], **variables})
        # The authority may be a new one, under the same file name.
        trust.cache_clear()
