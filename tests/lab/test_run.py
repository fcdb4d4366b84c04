import subprocess

import httpx
import pytest

from appliance.cluster.doctor.expectations import units
from appliance.cluster.operations import enrolment
from appliance.cluster.topology.hosts import hosts
from appliance.web.client import trust
from lab import machines
from support.leaks import PLANTED
from support.terminal import until
from tests.runs.test_patches import write_patch


def holding(folder, *strings):
    command = [
        "grep",
        "--recursive",
        "--devices=skip",
        "--files-with-matches",
        "--fixed-strings",
        "--file=-",
        folder,
    ]
    return subprocess.run(command, input="\n".join(strings), capture_output=True, text=True).stdout.split()


def mlflow(lab, account, password):
    url = f"https://{lab.site.only('registry').address}:5000/api/2.0/mlflow/"
    auth = (account, lab.site.vault.password(password)) if account else None
    return httpx.Client(
        base_url=url, auth=auth, verify=trust(str(lab.site.authority_file())), trust_env=False, timeout=60
    )


def test_an_approved_search_completes_on_the_workers_with_a_real_model(lab, finished):
    assert finished["status"] == "completed"
    assert 0 < finished["requests"] <= 70
    assert finished["baseline"]["items"] > 0
    assert sorted(lab.staff()) == lab.workers
    assert sum(one.jobs_done for one in lab.staff().values()) > 0

    lab.command("runs", "export", finished["run_id"], "--out", "pack.zip")
    lab.command("verify", "pack.zip", "--key", lab.json("key", "show")["path"])


def test_mlflow_shows_the_run_to_a_viewer_who_can_change_nothing(lab, finished):
    def tracked():
        reply = viewer.post("runs/search", json={"experiment_ids": ["1"]}).raise_for_status()
        return finished["run_id"] in [run["info"]["run_name"] for run in reply.json().get("runs", ())]

    with mlflow(lab, "viewer", "mlflow-viewer") as viewer, mlflow(lab, None, None) as stranger:
        until(tracked)
        assert viewer.post("experiments/delete", json={"experiment_id": "1"}).status_code == 403
        assert stranger.get("experiments/get?experiment_id=0").status_code == 401


def test_no_workers_disk_holds_a_credential_or_an_item(lab, finished):
    for name in lab.workers:
        password = lab.on(name, "cat /run/appliance/worker.env").stdout.split(":")[2].split("@")[0]
        key_line = lab.on(name, "cat /run/appliance/key.pem").stdout.splitlines()[2]
        assert len(password) == 48
        assert holding(machines.disk(name), PLANTED, password, key_line, "X-Amz-Signature=0") == []

        lab.on(name, "cp /run/appliance/worker.env /var/tmp/proof")
        assert holding(machines.disk(name) / "var/tmp", password) != []
        lab.on(name, "rm /var/tmp/proof")


def test_no_other_host_keeps_an_item_outside_the_bucket(lab, finished):
    for name in set(machines.names()) - set(lab.workers):
        lab.on(name, "journalctl --sync")
        found = holding(machines.disk(name) / "var", PLANTED) + holding(machines.disk(name) / "tmp", PLANTED)
        assert [path for path in found if "/var/lib/minio/data/" not in path] == []


def test_a_worker_can_write_nowhere_but_in_memory_and_has_its_quotas(lab):
    pid = lab.on("worker-01", "systemctl show appliance-worker --property=MainPID --value").stdout.strip()
    as_worker = f"nsenter --target {pid} --mount runuser -u eval-worker --"
    writable = lab.on("worker-01", f"{as_worker} find / -xdev -type d -writable 2>/dev/null", check=False)
    kinds = {
        lab.on("worker-01", f"{as_worker} stat -f -c %T {path}").stdout for path in writable.stdout.split()
    }
    assert kinds == {"tmpfs\n"}
    shown = lab.on("worker-01", "systemctl show appliance-worker").stdout.splitlines()
    assert {"MemoryMax=3650093056", "TasksMax=512", "CPUQuotaPerSecUSec=2s", "RuntimeMaxUSec=2d"} <= set(
        shown
    )


def test_a_patch_runs_in_the_sandbox_of_a_confined_worker(lab):
    # A reply that is cut short scores nothing, whatever the patch makes of it.
    decoding = {"constrained": True, "max_tokens": 64, "num_ctx": 512}
    spec = lab.spec(10, items=5) | {"mode": "eval", "search": {}, "decoding": decoding}
    run_id = lab.begin(spec, "--patch", write_patch(lab.folder, 'return "billing"'))
    assert lab.json("runs", "watch", run_id)["baseline"]["quality"] == pytest.approx(2 / 5)


@pytest.mark.slow
def test_an_account_whose_time_is_up_is_deleted_and_sync_enrols_the_worker_again(lab):
    lab.on(
        "queue", "rabbitmqctl set_user_tags worker-02 until-1 && systemctl start appliance-expire-accounts"
    )
    assert sorted(enrolment.accounts(lab.site)) == ["worker-01"]
    since = "journalctl -u appliance-worker --cursor-file /run/test-cursor"
    lab.on("worker-02", since)
    lab.command("workers", "sync")
    assert sorted(enrolment.accounts(lab.site)) == lab.workers
    until(lambda: "takes jobs" in lab.on("worker-02", since).stdout)


@pytest.mark.parametrize(
    ("host", "script", "printed"),
    [
        ("queue", "rabbitmqctl -s list_users | cut -f1 | sort | xargs", "orchestrator worker-01 worker-02"),
        (
            "registry",
            "runuser -u postgres -- psql -Atc 'SELECT rolname FROM pg_roles WHERE rolsuper'",
            "postgres",
        ),
        (
            "registry",
            "runuser -u mlflow -- psql appliance -c '' 2>&1 | grep -o 'no pg_hba.conf entry'",
            "no pg_hba",
        ),
    ],
)
def test_there_is_no_default_or_spare_account(lab, host, script, printed):
    assert lab.on(host, f"cd /; {script}").stdout.startswith(printed)


def test_no_host_updates_itself(lab):
    for name in machines.names():
        assert lab.on(name, "apt-config dump --format %v APT::Periodic::Enable").stdout == "0"


def test_no_service_of_ours_runs_as_root(lab):
    for host in hosts(lab.site.cluster):
        names = [unit.removesuffix(".timer") for unit in units(lab.site, host) if unit != "nftables"]
        accounts = lab.on(
            host.name, f"systemctl show --property=User --value {' '.join(names)}"
        ).stdout.split()
        assert len(accounts) == len(names)
        assert "root" not in accounts
