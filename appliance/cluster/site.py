"""A cluster as its admin host knows it: `cluster.yaml`, and the private state in the folder beside it."""

from pathlib import Path

from appliance.cluster.secrets.keyring import Keyring
from appliance.cluster.secrets.vault import Vault
from appliance.cluster.topology import description
from appliance.cluster.topology.flows import PORTS
from appliance.cluster.topology.hosts import Host, hosts, hosts_of, ssh_address, worker
from appliance.cluster.topology.schema import MAX_WORKERS, Role
from appliance.schema.errors import BadInput
from appliance.system.files import write_whole


class Site:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.cluster = description.load(self.path)
        self.folder = self.path.parent / ".appliance"
        if not (self.folder / ".gitignore").exists():
            self.folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(self.folder / ".gitignore", "*\n")
        self.known_hosts = self.folder / "known_hosts"
        self.vault = Vault(self.folder / "vault.json")
        self.keyring = Keyring(self.cluster, self.vault)

    @property
    def ssh_key(self) -> Path | None:
        """A key for unattended use. Without one, SSH's agent and usual keys are tried."""
        path = self.folder / "ssh_key"
        return path if path.exists() else None

    @property
    def url(self) -> str:
        return f"https://{self.only('orchestrator').address}:{PORTS['api']}"

    def only(self, role: Role) -> Host:
        """The host of a role that has exactly one."""
        (host,) = hosts_of(self.cluster, role)
        return host

    def host(self, name: str) -> Host:
        """Workers beyond the present count are known too."""
        spare = (worker(self.cluster, number) for number in range(1, MAX_WORKERS + 1))
        if found := next((host for host in (*hosts(self.cluster), *spare) if host.name == name), None):
            return found
        raise BadInput(f'{self.path.name} has no host "{name}". `appliance cluster plan` lists them.')

    def authority_file(self) -> Path:
        """The certificate that clients must trust."""
        path, certificate = self.folder / "ca.pem", self.keyring.authority().certificate
        if not path.exists() or path.read_text() != certificate:
            write_whole(path, certificate, mode=0o644)
        return path

    def forget_host(self, name: str) -> None:
        """Drop the SSH host key of a guest that was replaced. The next one that it shows is kept."""
        if self.known_hosts.exists():
            start = f"{ssh_address(self.cluster, self.host(name))} "
            lines = self.known_hosts.read_text().splitlines(keepends=True)
            write_whole(self.known_hosts, "".join(line for line in lines if not line.startswith(start)))
