"""Running a script as root on one of the cluster's hosts."""

import shlex
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import Host, ssh_address
from appliance.schema.errors import ApplianceError
from appliance.system.extras import missing_extra

Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_SCRIPT_SECONDS = 300
_MAX_OUTPUT = 4 * 1024 * 1024


class HostFault(ApplianceError):
    """A host cannot be entered, or a script failed on it."""


def run(site: Site, host: Host, script: str, feed: str | bytes = b"") -> str:
    """What the script prints. Secrets go in `feed`, its input, since any account can read a command line."""
    command = f"{'' if host.ssh_user == 'root' else 'sudo -n '}sh -ec {shlex.quote(script)}"
    with _connected(site, host) as connection, _cut_off(connection):
        # Fabric's own `run` feeds its input a byte at a time, with a pause after each.
        into, out, errors = connection.client.exec_command(command, timeout=_SCRIPT_SECONDS)
        into.write(feed)
        into.close()
        # A worker is not trusted to stop printing.
        printed: str = out.read(_MAX_OUTPUT).decode(errors="replace")
        complaint = errors.read(_MAX_OUTPUT).decode(errors="replace").strip()
        if not out.channel.status_event.wait(_CONNECT_SECONDS) or out.channel.recv_exit_status():
            raise HostFault(f"A command failed on {host.name}: {complaint[-500:] or 'it gave no reason'}")
    return printed


def on_each(hosts: Iterable[Host], work: Callable[[Host], Result]) -> dict[str, Result | HostFault]:
    """Side by side, by name. One host's fault does not stop the others."""

    def tried(host: Host) -> tuple[str, Result | HostFault]:
        try:
            return host.name, work(host)
        except HostFault as fault:
            return host.name, fault

    with ThreadPoolExecutor(16) as pool:
        return dict(pool.map(tried, hosts))


@contextmanager
def _cut_off(connection: Any) -> Iterator[None]:
    """Paramiko's timeout is for each read, so a host that trickles its output would never meet it."""
    timer = threading.Timer(_SCRIPT_SECONDS, connection.close)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _connected(site: Site, host: Host) -> Iterator[Any]:
    try:
        import fabric
        import paramiko
    except ModuleNotFoundError:
        raise missing_extra("infra", "Reaching a host") from None

    address = str(ssh_address(site.cluster, host))
    options: dict[str, object] = {"banner_timeout": _CONNECT_SECONDS * 3}
    if site.ssh_key:
        options |= {"key_filename": str(site.ssh_key), "look_for_keys": False, "allow_agent": False}
    connection = fabric.Connection(
        address, host.ssh_user, connect_timeout=_CONNECT_SECONDS, connect_kwargs=options
    )
    # Fabric would trust any host key. The first contact is Ansible's, which records it.
    connection.client.set_missing_host_key_policy(paramiko.RejectPolicy())
    if site.known_hosts.exists():
        connection.client.load_system_host_keys(str(site.known_hosts))
    try:
        with connection:
            connection.open()
            yield connection
    except paramiko.BadHostKeyException:
        raise HostFault(
            f"{host.name} shows another SSH host key than before. If you replaced it, "
            f"run `ssh-keygen -R {address} -f {site.known_hosts}`, and then site.yml."
        ) from None
    except (paramiko.SSHException, OSError, EOFError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise HostFault(
            f"{host.name} ({address}) gives no SSH session: {cause}. Check that it runs, and run site.yml."
        ) from None
