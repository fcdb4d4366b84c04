"""The keys and certificates of a cluster. Each is made on first use, and kept in the vault."""

from typing import NamedTuple

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from appliance.cluster.secrets import authority
from appliance.cluster.secrets.authority import Identity
from appliance.cluster.secrets.vault import Vault
from appliance.cluster.topology.hosts import GUEST_ZONES, Host
from appliance.cluster.topology.schema import Cluster
from appliance.schema.errors import BadInput


class KeyPair(NamedTuple):
    private: str
    public: str


class Keyring:
    def __init__(self, cluster: Cluster, vault: Vault) -> None:
        self._cluster, self._vault = cluster, vault
        self._subnets = [cluster.network.segment(zone).subnet for zone in GUEST_ZONES]

    def authority(self) -> Identity:
        """Reading it never replaces it, whatever the file now says: every host and operator trusts it."""
        name, subnets = self._cluster.name, self._subnets
        return Identity.of(self._vault.kept("authority", lambda: authority.new_authority(name, subnets).text))

    def renew_authority(self) -> bool:
        """Replace it if it is near its end or made for other subnets, and say whether it was."""
        if unfit := not authority.covers(self.authority(), self._subnets):
            self._vault.drop("authority")
        return unfit

    def identity(self, host: Host) -> Identity:
        signer = self.authority()

        def issued() -> str:
            if not authority.covers(signer, self._subnets):
                raise BadInput(
                    "The cluster's authority is near its end, or made for other subnets. "
                    "Run site.yml on all hosts, which replaces it."
                )
            return authority.issue(signer, host).text

        name = f"host/{host.name}"
        return Identity.of(
            self._vault.kept(name, issued, lambda held: authority.serves(Identity.of(held), signer, host))
        )

    def job_key(self) -> KeyPair:
        """It signs jobs and grants."""
        private = self._vault.kept("jobs", lambda: _new_key(PrivateFormat.PKCS8))
        public = serialization.load_pem_private_key(private.encode(), None).public_key()
        return KeyPair(private, public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode())

    def lasting_key(self, name: str) -> KeyPair:
        """A key in OpenSSH's form. It is never rotated, since old backups and old logs need it."""
        private = self._vault.kept(f"lasting/{name}", lambda: _new_key(PrivateFormat.OpenSSH))
        public = serialization.load_ssh_private_key(private.encode(), None).public_key()
        return KeyPair(private, public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode())

    def rotate(self, *, with_authority: bool = False) -> None:
        """Forget every password, host key and the job key, so that their next use makes new ones."""
        self._vault.drop("password/", "host/", "jobs", *(["authority"] if with_authority else []))


def _new_key(form: PrivateFormat) -> str:
    return (
        Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, form, serialization.NoEncryption()).decode()
    )
