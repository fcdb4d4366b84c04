"""RabbitMQ, with an Erlang port mapper of its own."""

import base64
import json
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from appliance.cluster.stack.service import HOST, Service, listens, status
from appliance.dispatch.topology import CONSUMER_TIMEOUT_MS
from appliance.schema.errors import ApplianceError
from appliance.system.programs import program

_CONDA_SPEC = "rabbitmq-server 4.*"
_ADMIN = "stack-admin"

# Left alone, Erlang's schedulers spin while idle, and any `erl` starts a port mapper that outlives it.
_ERLANG = "+S 2:2 +SDio 4 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"


class RabbitMQ(Service):
    """`url` is the administrator's. The management API is on `management_port`, for the same account."""

    name = "rabbitmq"

    def __init__(self, folder: Path, say: Callable[[str], None] = lambda _: None) -> None:
        super().__init__(folder)
        self._wrapper = program("rabbitmq-server", _CONDA_SPEC, say, search_path=False)
        self._mapper = _PortMapper(self.folder, self._wrapper.with_name("epmd"))
        self._distribution_port = self.kept_port("distribution")
        self.management_port = self.kept_port("management")

    @property
    def url(self) -> str:
        return self._url_of(_ADMIN, "/")

    def add_account(self, name: str, configure: str, write: str, read: str, vhost: str = "/") -> str:
        """The URL of an account with those permissions, which replace any that it had in the vhost."""
        user, place = quote(name, safe=""), quote(vhost, safe="")
        everything = {"configure": ".*", "write": ".*", "read": ".*"}
        self.put(f"vhosts/{place}", {})
        self.put(f"permissions/{place}/{_ADMIN}", everything)
        self.put(f"users/{user}", {"password": self.secret(user), "tags": ""})
        self.put(f"permissions/{place}/{user}", {"configure": configure, "write": write, "read": read})
        return self._url_of(user, vhost)

    def put(self, route: str, body: object) -> None:
        """Make or change something through the management API."""
        if (code := self._manage("PUT", route, json.dumps(body))) not in (201, 204):
            raise ApplianceError(f"RabbitMQ answered {code or 'nothing'} for {route}. Read {self.log}.")

    def command(self) -> list[str | Path]:
        settings = {
            "listeners.tcp.1": f"{HOST}:{self.port}",
            "management.tcp.ip": HOST,
            "management.tcp.port": self.management_port,
            "management_agent.disable_metrics_collector": "true",
            "distribution.listener.interface": HOST,
            "consumer_timeout": CONSUMER_TIMEOUT_MS,
            "default_user": _ADMIN,
            "default_pass": f"'{self.secret(_ADMIN)}'",
            "log.console": "true",
            "log.console.use_colors": "off",
            "log.file": "false",
        }
        config = self.folder / "rabbitmq.conf"
        config.touch(mode=0o600)
        config.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        (self.folder / "enabled_plugins").write_text("[rabbitmq_management].\n")
        # The wrapper on conda's PATH would move into the shared cache and leave crash dumps there.
        return [self._wrapper.resolve().with_name("rabbitmq-server")]

    def environment(self) -> dict[str, str]:
        inherited = super().environment()
        return inherited | {
            "PATH": os.pathsep.join([str(self._wrapper.parent), inherited.get("PATH", os.defpath)]),
            "ERL_AFLAGS": f"{_ERLANG} -kernel inet_dist_use_interface {{{HOST.replace('.', ',')}}}",
            "ERL_CRASH_DUMP_SECONDS": "0",
            "ERL_EPMD_PORT": str(self._mapper.port),
            # Makes the start script become Erlang, where it would otherwise wait for it.
            "RUNNING_UNDER_SYSTEMD": "true",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
        }

    def ready(self) -> bool:
        return listens(self.port) and self._manage("GET", "whoami") == 200

    def launch(self) -> None:
        self._mapper.start()
        super().launch()

    def kill(self) -> None:
        super().kill()
        self._mapper.kill()

    def stop(self) -> None:
        super().stop()
        self._mapper.kill()

    def _url_of(self, user: str, vhost: str) -> str:
        return f"amqp://{user}:{self.secret(user)}@{HOST}:{self.port}/{quote(vhost, safe='')}"

    def _manage(self, method: str, route: str, body: str | None = None) -> int | None:
        login = base64.b64encode(f"{_ADMIN}:{self.secret(_ADMIN)}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        return status(self.management_port, f"/api/{route}", method, body, headers)


class _PortMapper(Service):
    name = "epmd"

    def __init__(self, folder: Path, binary: Path) -> None:
        super().__init__(folder)
        self._binary = binary

    def command(self) -> list[str | Path]:
        return [self._binary, "-address", HOST, "-port", str(self.port)]

    def ready(self) -> bool:
        return listens(self.port)
