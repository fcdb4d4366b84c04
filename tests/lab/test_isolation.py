import secrets

import pytest

from appliance.cluster.doctor import examination
from lab.outside import REQUESTS
from lab.place import INTERNET

FETCH = """python3 - <<'END'
import http.client, ssl
trust = ssl.create_default_context(cafile="/etc/appliance/ca.pem")
connection = http.client.HTTPSConnection("mirror.internal", {port}, context=trust, timeout=30)
connection.request({method!r}, {path!r}, {body!r}, {headers!r})
print(connection.getresponse().status)
END"""


def flows(lab, worker):
    found = examination.examined(lab.site, lab.site.host(worker), examination.upstream_address(lab.site))
    return {one.check: one for one in found if one.check.endswith("flows")}


def status(lab, port, path, method="GET", body=None, **headers):
    script = FETCH.format(port=port, method=method, path=path, body=body, headers=headers)
    return int(lab.on("worker-01", script).stdout)


def test_the_doctor_finds_every_service_well_and_every_workers_packets_as_the_table_says(lab):
    checks = lab.json("doctor")["checks"]
    assert [(one["host"], one["check"]) for one in checks if one["result"] != "ok"] == [
        ("vector", "services")
    ]
    probed = {(one["host"], one["detail"]) for one in checks if one["check"] == "allowed flows"}
    assert probed == {(name, "7 pass") for name in lab.workers}
    assert str(examination.upstream_address(lab.site)) == INTERNET


def test_root_on_a_worker_gains_nothing_by_dropping_its_firewall_and_the_doctor_sees_a_real_hole(lab):
    try:
        lab.on("worker-01", "nft flush ruleset")
        assert {one.result for one in flows(lab, "worker-01").values()} == {"ok"}

        lab.on("router", "nft insert rule inet appliance forward accept")
        lab.on("worker-02", "nft insert rule inet appliance input accept")
        lab.on("orchestrator", "nft insert rule inet appliance input accept")
        lab.on("ollama-01", "nft insert rule inet appliance input accept")
        reached = flows(lab, "worker-01")["other flows"].detail
        for target in (
            "orchestrator 8470",
            "worker-02 22",
            "node pve1 8006",
            "ollama-01 11435",
            "DNS 53",
            "internet 80",
        ):
            assert target in reached
    finally:
        for name in ("worker-01", "worker-02", "router", "orchestrator", "ollama-01"):
            lab.on(name, "systemctl reload nftables")


def test_a_worker_installs_an_allowed_package_and_no_other(lab):
    uv = "SSL_CERT_FILE=/etc/appliance/ca.pem $(ls /opt/programs/uv-*/bin/uv) pip install --no-cache"
    pip = f"{uv} --target /run/trial --python python3 --index-url https://mirror.internal:3141/simple/"
    lab.on("worker-01", f"apt-get install --yes hello && hello && {pip} cowsay")
    assert "403" in lab.on("worker-01", "apt-get install --yes sl", check=False).stderr
    assert lab.on("worker-01", f"{pip} pyfiglet", check=False).returncode
    assert not any(name in REQUESTS.read_text() for name in ("/sl_", "pyfiglet"))


@pytest.mark.parametrize(
    ("port", "method", "path"),
    [
        (3142, "CONNECT", f"{INTERNET}:80"),
        (3141, "CONNECT", f"{INTERNET}:80"),
        (3142, "GET", f"http://{INTERNET}/WORDS.deb"),
        (3142, "GET", f"/{INTERNET}/WORDS.deb"),
        (3142, "GET", "/debian/dists/WORDS/InRelease"),
        (3142, "GET", "/debian/dists/trixie/InRelease%0aWORDS"),
        (3142, "GET", "/debian/pool/main/h/hello/../../../../WORDS/hello_1_amd64.deb"),
        (3142, "GET", "/acng-report.html"),
        (3141, "GET", "/simple/WORDS/"),
        (3141, "GET", "/root/pypi/+simple/WORDS/"),
        (3141, "GET", "/+f/abc/0123456789abc/WORDS-1.0.tar.gz"),
        (3141, "PUT", "/simple/celery/"),
    ],
)
def test_the_mirror_is_no_way_out(lab, port, method, path):
    words = f"words{secrets.token_hex(4)}"
    assert status(lab, port, path.replace("WORDS", words), method) in (400, 403, 405)
    assert words not in REQUESTS.read_text()


def test_the_mirror_passes_on_no_query_header_or_host(lab):
    words = f"words{secrets.token_hex(4)}"
    assert status(lab, 3141, f"/simple/celery/?{words}", body=words, Cookie=words) == 200
    assert status(lab, 3142, f"http://{INTERNET}/debian/dists/trixie/InRelease?{words}") == 200
    assert words not in REQUESTS.read_text()
