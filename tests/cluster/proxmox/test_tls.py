"""Against certificates of the shape that Proxmox makes, under the strict checks of Python 3.13."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appliance.schema.errors import ApplianceError
from support.fake_proxmox import admit, connected
from support.proxmox_server import serving

PEM = serialization.Encoding.PEM


@pytest.fixture(autouse=True)
def strict(monkeypatch):
    def stricter(create):
        def created(*arguments, **options):
            context = create(*arguments, **options)
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            return context

        return created

    for module, name in ((ssl, "create_default_context"), (urllib3.connection, "create_urllib3_context")):
        monkeypatch.setattr(module, name, stricter(getattr(module, name)))


def certificate(name, key, signer, extension, first_day=-1):
    start = datetime.now(UTC) + timedelta(days=first_day)
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "Proxmox"))
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(start).not_valid_after(start + timedelta(days=730))
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    builder = builder.add_extension(
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
    )
    return builder.add_extension(extension, key is signer).sign(signer, hashes.SHA256()).public_bytes(PEM)


@pytest.fixture
def version(tmp_path, monkeypatch):
    """Asks a node whose authority has no keyUsage."""

    def ask(address="127.0.0.1", first_day=-1, trusted=True):
        root, node, other = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
        names = x509.SubjectAlternativeName([x509.IPAddress(IPv4Address(address))])
        known = root if trusted else other
        files = {
            "ca.pem": certificate("Proxmox", known, known, x509.BasicConstraints(True, None)),
            "node.pem": certificate("pve", node, root, names, first_day),
            "node.key": node.private_bytes(
                PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            ),
        }
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        with serving(tmp_path / "node.pem", tmp_path / "node.key") as server:
            for name, value in admit(server, str(tmp_path / "ca.pem")).items():
                monkeypatch.setenv(name, value)
            return connected(server).get("version")["version"]

    return ask


def test_proxmoxs_own_authority_is_accepted(version):
    assert version() == "9.0.10"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"trusted": False}, "is not trusted. Add the node's /etc/pve/pve-root-ca.pem"),
        ({"address": "192.168.1.5"}, "is made out for another name or address. Set proxmox.endpoint"),
        ({"first_day": -800}, "has expired"),
        ({"first_day": 1}, "is not valid yet"),
    ],
)
def test_a_bad_certificate_is_refused_with_its_own_reason(version, fault, reason):
    with pytest.raises(ApplianceError, match=reason):
        version(**fault)
