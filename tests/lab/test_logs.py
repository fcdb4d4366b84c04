import secrets
import time

from appliance.cluster.topology.hosts import hosts
from support.terminal import until

LOGS = "/var/log/appliance"


def hour(days_ago):
    return time.strftime("%Y-%m-%dT%H", time.gmtime(time.time() - days_ago * 86400))


def test_each_hosts_log_arrives_under_its_own_address(lab):
    line = secrets.token_hex(8)
    for host in hosts(lab.site.cluster):
        lab.on(host.name, f"logger {line}-{host.name}")
    for host in hosts(lab.site.cluster):
        search = f"grep -rq {line}-{host.name} {LOGS}/{host.address}"
        until(lambda search=search: lab.on("registry", search, check=False).returncode == 0)


def test_a_sender_with_no_certificate_is_not_heard(lab):
    forged, later = secrets.token_hex(8), secrets.token_hex(8)
    client = "timeout 5 openssl s_client -connect registry.internal:6514"
    lab.on("worker-01", f"(echo '<13>{forged}'; sleep 1) | {client}", check=False)
    identity = "-cert /run/appliance/cert.pem -key /run/appliance/key.pem"
    lab.on("worker-01", f"(echo '<13>{later}'; sleep 1) | {client} {identity}", check=False)
    until(lambda: lab.on("registry", f"grep -rq {later} {LOGS}", check=False).returncode == 0)
    assert lab.on("registry", f"grep -rq {forged} {LOGS}", check=False).returncode == 1


def test_logs_are_deleted_once_their_time_is_up(lab):
    folder = f"{LOGS}/{secrets.token_hex(4)}"
    lab.on(
        "registry", f"install -d -o log-receiver {folder}; cd {folder}; touch {hour(91)}.log {hour(89)}.log"
    )
    lab.on("registry", "systemctl start appliance-logs-seal && systemctl start appliance-logs-prune")
    assert lab.on("registry", f"ls {folder}").stdout.split() == [f"{hour(89)}.log"]


def test_a_signed_log_cannot_be_changed_unseen(lab):
    files = [f"{LOGS}/{secrets.token_hex(4)}/{hour(days_ago=1)}.log" for _ in range(2)]
    for file in files:
        lab.on("registry", f"install -D /etc/hostname {file} && systemctl start appliance-logs-seal")
    assert "as they were signed" in lab.on("registry", "appliance-logs verify").stdout

    first = lab.on(
        "registry", f"grep -l {files[0].removeprefix(LOGS)[1:]} /var/lib/appliance-logs/*.json"
    ).stdout.strip()
    for victim, change, complaint in (
        (files[0], "echo more >>", f"{files[0]} is missing or was changed"),
        (first, "echo >>", "lacks the registry's signature"),
        (first, "rm", "The manifest before"),
    ):
        done = lab.on(
            "registry", f"cp -p {victim} /run/kept; {change} {victim}; appliance-logs verify", check=False
        )
        lab.on("registry", f"cp -p /run/kept {victim}")
        assert (done.returncode, complaint in done.stdout) == (1, True)
