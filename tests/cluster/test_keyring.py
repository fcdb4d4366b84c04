import contextlib
import ssl
from datetime import timedelta
from ipaddress import IPv4Address

import pytest

from appliance.cluster.secrets import authority
from appliance.cluster.site import Site
from appliance.schema.errors import BadInput
from tests.conftest import ROOT


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_VAULT_KEY_FILE", str(tmp_path / "key"))
    (tmp_path / "cluster.yaml").write_text((ROOT / "cluster.example.yaml").read_text())
    return Site(tmp_path / "cluster.yaml")


def shake_hands(site, identity, name):
    (file := site.folder / "identity.pem").write_text(identity.text)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(file)
    asking = ssl.create_default_context(cafile=site.authority_file())
    asking.verify_flags |= ssl.VERIFY_X509_STRICT
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = asking.wrap_bio(back, there, server_hostname=name), serving.wrap_bio(there, back, True)
    for side in (client, server, client, server):
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert()["subject"][0][0][1]


def test_a_host_is_trusted_by_its_name_and_its_address_alone(site):
    queue = site.only("queue")
    for name in (queue.fqdn, str(queue.address)):
        assert shake_hands(site, site.keyring.identity(queue), name) == "queue.internal"
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(site, site.keyring.identity(queue), "registry.internal")


def test_the_authority_cannot_vouch_for_an_address_outside_the_cluster(site):
    stranger = site.only("queue").model_copy(update={"address": IPv4Address("192.0.2.7")})
    with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree"):
        shake_hands(site, authority.issue(site.keyring.authority(), stranger), "192.0.2.7")


def test_a_workers_certificate_cannot_serve(site):
    with pytest.raises(ssl.SSLCertVerificationError, match="purpose"):
        shake_hands(
            site, authority.issue(site.keyring.authority(), site.host("worker-01")), "worker-01.internal"
        )


def test_a_certificate_is_kept_until_it_nears_its_end(site):
    queue = site.only("queue")
    assert site.keyring.identity(queue) == Site(site.path).keyring.identity(queue)
    ending = authority.issue(site.keyring.authority(), queue, timedelta(days=30))
    site.vault.put("host/queue", ending.text)
    assert site.keyring.identity(queue).parsed.not_valid_after_utc > ending.parsed.not_valid_after_utc


def test_new_subnets_get_a_new_authority_only_when_it_is_renewed(site):
    before = site.keyring.authority()
    site.keyring.identity(site.host("ollama-01"))
    site.path.write_text(site.path.read_text().replace("10.20.0.0/24", "10.21.0.0/24"))
    moved = Site(site.path)
    assert moved.keyring.authority() == before, "an edit that is only planned must be able to be taken back"
    with pytest.raises(BadInput, match=r"Run site\.yml on all hosts"):
        moved.keyring.identity(moved.only("queue"))
    assert [moved.keyring.renew_authority() for _ in range(2)] == [True, False]
    assert moved.keyring.authority() != before
    assert shake_hands(moved, moved.keyring.identity(moved.host("ollama-01")), "ollama-01.internal")


@pytest.mark.parametrize("with_authority", [False, True])
def test_rotation_spares_what_old_backups_and_logs_need(site, with_authority):
    def held():
        ring = site.keyring
        changing = site.vault.password("s3"), ring.job_key(), ring.identity(site.only("queue"))
        return (*changing, ring.authority(), ring.lasting_key("backup"))

    before = held()
    site.keyring.rotate(with_authority=with_authority)
    assert [a != b for a, b in zip(before, held(), strict=True)] == [True, True, True, with_authority, False]


def test_forgetting_a_host_leaves_the_keys_of_hosts_with_longer_addresses(site):
    address = site.host("worker-01").address
    site.known_hosts.write_text(f"{address} ssh-ed25519 A\n{address}0 ssh-ed25519 B\n")
    site.forget_host("worker-01")
    assert site.known_hosts.read_text() == f"{address}0 ssh-ed25519 B\n"
