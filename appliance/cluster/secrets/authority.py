"""The cluster's certificate authority. It can vouch for the cluster's own names and addresses alone."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Network
from typing import NamedTuple, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from appliance.cluster.topology.hosts import DOMAIN, FLOWISE, Host

HOST_LIFETIME = timedelta(days=397)
"""Browsers distrust a longer one."""
RENEW_WITHIN = timedelta(days=120)

_AUTHORITY_LIFETIME = timedelta(days=3650)
# A fresh guest's clock may lag until it has asked the mirror.
_SLACK = timedelta(hours=1)
_CERTIFICATE = "-----BEGIN CERTIFICATE-----"


class Identity(NamedTuple):
    """A private key and its certificate, as PEM."""

    key: str
    certificate: str

    @classmethod
    def of(cls, text: str) -> Self:
        key, _, rest = text.partition(_CERTIFICATE)
        return cls(key, _CERTIFICATE + rest)

    @property
    def text(self) -> str:
        return self.key + self.certificate

    @property
    def parsed(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.certificate.encode())


def new_authority(name: str, subnets: Sequence[IPv4Network]) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _name(f"{name} appliance authority {x509.random_serial_number() % 16**8:08x}")
    builder = (
        _begun(subject, key, _AUTHORITY_LIFETIME)
        .issuer_name(subject)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_usage(signs_certificates=True), critical=True)
        .add_extension(_scope(subnets), critical=True)
    )
    return _identity(key, builder.sign(key, hashes.SHA256()))


def covers(authority: Identity, subnets: Sequence[IPv4Network]) -> bool:
    """Whether it can still issue a certificate of the full lifetime for any host in those subnets."""
    certificate = authority.parsed
    scope = certificate.extensions.get_extension_for_class(x509.NameConstraints).value
    return scope == _scope(subnets) and _lasts(certificate, HOST_LIFETIME)


def issue(authority: Identity, host: Host, lifetime: timedelta = HOST_LIFETIME) -> Identity:
    """A worker's certificate is a client's alone, so a worker that is taken over cannot serve with it."""
    key, signer = ec.generate_private_key(ec.SECP256R1()), _private(authority)
    purposes = [ExtendedKeyUsageOID.CLIENT_AUTH]
    if host.role != "worker":
        purposes.append(ExtendedKeyUsageOID.SERVER_AUTH)
    builder = (
        _begun(_name(host.fqdn), key, lifetime)
        .issuer_name(authority.parsed.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(_names(host), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )
    return _identity(key, builder.sign(signer, hashes.SHA256()))


def serves(identity: Identity, authority: Identity, host: Host) -> bool:
    """Whether it is that authority's, names that host, and is not near its end."""
    certificate = identity.parsed
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    ours = certificate.issuer == authority.parsed.subject
    return ours and names == _names(host) and _lasts(certificate, RENEW_WITHIN)


def _begun(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _SLACK)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _lasts(certificate: x509.Certificate, span: timedelta) -> bool:
    return certificate.not_valid_after_utc > datetime.now(UTC) + span


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _names(host: Host) -> x509.SubjectAlternativeName:
    names = [host.fqdn, *([FLOWISE] if host.role == "ui-gateway" else [])]
    return x509.SubjectAlternativeName([*map(x509.DNSName, names), x509.IPAddress(host.address)])


def _scope(subnets: Sequence[IPv4Network]) -> x509.NameConstraints:
    return x509.NameConstraints([x509.DNSName(DOMAIN), *map(x509.IPAddress, subnets)], None)


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        encipher_only=False,
        decipher_only=False,
    )


def _private(identity: Identity) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(identity.key.encode(), password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def _identity(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> Identity:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Identity(private.decode(), certificate.public_bytes(pem).decode())
