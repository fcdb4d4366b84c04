"""Proxmox's API, with errors that give the fix."""

import re
import ssl
import time
import warnings
from typing import Any, NamedTuple

from appliance.cluster.topology.hosts import Host
from appliance.cluster.topology.schema import Cluster
from appliance.schema.errors import ApplianceError, BadInput
from appliance.settings import settings
from appliance.system.extras import missing_extra

TOKEN_VARIABLE = "PROXMOX_VE_API_TOKEN"

_TASK_SECONDS = 3600
_REPLY_SECONDS = 120


class Guest(NamedTuple):
    id: int
    name: str
    node: str
    kind: str
    """`qemu` or `lxc`, as in the API's paths."""
    running: bool
    template: bool
    ours: bool
    """It has this cluster's tag, or is in its pool."""

    @property
    def path(self) -> str:
        return f"nodes/{self.node}/{self.kind}/{self.id}"

    def stands_for(self, host: Host) -> bool:
        return self.ours and (self.id, self.name) == (host.guest_id, host.name)


class Proxmox:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._url = cluster, cluster.proxmox.api_url
        token = re.fullmatch(r"(\S+@[\w.-]+)!([\w.-]+)=([\w-]+)", settings().proxmox_token)
        if not token:
            raise BadInput(
                f"This needs a Proxmox API token. Set {TOKEN_VARIABLE} to 'USER@REALM!NAME=SECRET', "
                "in single quotes. docs/proxmox.md shows how to create one."
            )
        try:
            from proxmoxer import ProxmoxAPI

            from appliance.cluster.proxmox.tls import ProxmoxAdapter
        except ImportError:
            raise missing_extra("infra", "Proxmox") from None
        # The same authorities as Pulumi's provider trusts: the system's, or those in SSL_CERT_FILE.
        system = ssl.get_default_verify_paths()
        trust = cluster.proxmox.verify_tls and (system.cafile or system.capath or True)
        if not trust:
            warnings.filterwarnings("ignore", "Unverified HTTPS request")
        self.user = token[1]
        self._api = ProxmoxAPI(
            self._url.removeprefix("https://"),
            port=443,
            user=self.user,
            token_name=token[2],
            token_value=token[3],
            verify_ssl=trust,
            timeout=_REPLY_SECONDS,
        )
        if trust:
            self._api._store["session"].mount("https://", ProxmoxAdapter())

    def get(self, path: str, /, **query: Any) -> Any:
        return self._send("get", path, query)

    def do(self, method: str, path: str, values: dict[str, Any] | None = None) -> None:
        """Make a change, and wait for its task if it starts one."""
        task = self._send(method, path, values or {})
        if not str(task).startswith("UPID:"):
            return
        node, deadline = task.split(":")[1], time.monotonic() + _TASK_SECONDS
        while (status := self.get(f"nodes/{node}/tasks/{task}/status"))["status"] == "running":
            if time.monotonic() > deadline:
                raise ApplianceError(f"{node} has been at {path} for an hour. See its task log, and retry.")
            time.sleep(1)
        if not status["exitstatus"].startswith(("OK", "WARNINGS")):
            cause = status["exitstatus"].rstrip(".")
            raise ApplianceError(f"Proxmox failed at {path}: {cause}. Mend that, and run this again.")

    def guests(self) -> dict[int, Guest]:
        """Every VM, container and template, by id."""
        name = self.cluster.name
        return {
            one["vmid"]: Guest(
                id=one["vmid"],
                name=one.get("name", ""),
                node=one["node"],
                kind=one["type"],
                running=one["status"] == "running",
                template=bool(one.get("template")),
                ours=name in one.get("tags", "").split(";") or one.get("pool") == name,
            )
            for one in self.get("cluster/resources", type="vm")
        }

    def running(self, path: str) -> bool:
        """Asks the guest's node, since the list of guests lags by some seconds."""
        return bool(self.get(f"{path}/status/current")["status"] == "running")

    def stop(self, path: str) -> None:
        if self.running(path):
            self.do("post", f"{path}/status/stop")

    def _send(self, method: str, path: str, values: dict[str, Any]) -> Any:
        from proxmoxer import ResourceException

        from appliance.cluster.proxmox.tls import refusal

        try:
            return getattr(self._api(path), method)(**values)
        except ResourceException as error:
            if error.status_code == 401:
                raise ApplianceError(f"Proxmox refuses the token. Check {TOKEN_VARIABLE}.") from None
            fields = f" {error.errors}" if error.errors else ""
            raise ApplianceError(
                f"Proxmox refuses {method.upper()} /{path}: {error.content}{fields}. "
                "`appliance cluster preflight` looks for the cause."
            ) from None
        except OSError as error:
            if reason := refusal(error):
                raise ApplianceError(f"The certificate of {self._url} {reason}") from None
            raise ApplianceError(
                f"Proxmox does not answer at {self._url} ({type(error).__name__}). Check that it runs, "
                "and proxmox.endpoint or the first node's address."
            ) from None
