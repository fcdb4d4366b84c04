"""Each of these changes the lab, and leaves it working for the next. `make lab-full` runs them."""

import contextlib
import subprocess
import threading
from pathlib import Path

import ollama
import psutil
import pytest

from appliance.cluster.operations import backups, enrolment
from appliance.cluster.packaging import programs
from appliance.cluster.topology.hosts import hosts
from appliance.ollama.server import own_ollama
from appliance.schema.errors import ApplianceError
from lab import machines
from lab.outside import REQUESTS
from lab.place import run
from support.terminal import until
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def slow_ollama(unless):
    """It gets a moment every few seconds, so that a run lasts and leaves the processors to the playbooks."""
    over = threading.Event()

    def signal_all(action):
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(machines.leader("ollama-01") or 2**22).children(recursive=True):
                if process.name() == "ollama" and "runner" in process.cmdline():
                    action(process)

    def throttle():
        while not over.wait(0.3):
            if unless():
                continue
            signal_all(psutil.Process.suspend)
            over.wait(6)
            signal_all(psutil.Process.resume)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def install_ollama_by_hand(lab, host):
    """As Ollama's own installer leaves it, and open to the network."""
    until(lambda: machines.leader(host))
    until(lambda: lab.on(host, "systemctl is-system-running", check=False).returncode == 0)
    with programs.program("ollama").archive.open("rb") as archive:
        subprocess.run([*machines.inside(host), "tar", "-x", "-C", "/usr/local"], stdin=archive, check=True)
    unit = "[Service]\nUser=ollama\nEnvironment=OLLAMA_HOST=0.0.0.0\nExecStart=/usr/local/bin/ollama serve\n"
    unit += "[Install]\nWantedBy=default.target\n"
    lab.on(host, "useradd --system --create-home --home-dir /usr/share/ollama ollama")
    lab.on(host, f"echo '{unit}' >/etc/systemd/system/ollama.service && systemctl enable --now ollama")


def backdate(lab, name):
    script = (
        "import datetime; from appliance.evalsets import catalog; from appliance.system.home import home; "
        f"root = home() / 'evalsets'; m = catalog.find(root, '{name}'); "
        "catalog.enter(root, m.model_copy(update={'created_at': m.created_at - datetime.timedelta(days=30)}))"
    )
    lab.on(
        "orchestrator", f'systemctl stop appliance-retention.timer; appliance-local --python -c "{script}"'
    )


@contextlib.contextmanager
def under_way(lab, requests=240, unless=lambda: False):
    """A search that is kept slow while the block runs, and must then complete."""
    with slow_ollama(unless):
        run_id = lab.begin(lab.spec(requests))
        until(lambda: lab.summary(run_id).requests > 0, 600)
        yield run_id
        assert lab.summary(run_id).status == "running"
    assert lab.json("runs", "watch", run_id)["status"] == "completed"


def started(lab):
    units = {"orchestrator": "appliance", "queue": "rabbitmq-server", "ollama-01": "ollama appliance-gateway"}
    units |= {"worker-01": "appliance-worker", "registry": "minio postgresql@17-main", "router": "nftables"}
    return [
        lab.on(host, f"systemctl show --property=InvocationID {names}").stdout
        for host, names in units.items()
    ]


def test_adding_a_worker_an_endpoint_and_a_model_disturbs_no_run(lab):
    with own_ollama() as endpoint:
        ollama.Client(endpoint).copy(lab.site.cluster.models[0].name, "added:1")
    before, failed = started(lab), sum(one.jobs_failed for one in lab.staff().values())
    with under_way(lab):
        lab.edit(lambda file: file.update(workers=3))
        lab.play("site.yml", "worker-03")
        lab.edit(lambda file: file["ollama"].append({"adopt": "198.18.30.50", "cpu": True}))
        install_ollama_by_hand(lab, "ollama-02")
        lab.play("site.yml")
        lab.edit(lambda file: file["models"].append({"name": "added:1"}))
        lab.play("models.yml")
    assert started(lab) == before
    assert sum(one.jobs_failed for one in lab.staff().values()) == failed
    assert sorted(lab.staff()) == ["worker-01", "worker-02", "worker-03"]
    assert len(lab.json("policy", "show")["pools"]["http://ollama.internal:11434"]) == 2
    assert "added:1" in [model["name"] for model in lab.json("models", "list")]
    lab.command("doctor")


def test_a_removed_worker_loses_its_credentials(lab):
    lab.edit(lambda file: file.update(workers=2, ollama=[{}]))
    lab.play("site.yml", "orchestrator", "worker-01")
    assert sorted(enrolment.accounts(lab.site)) == ["worker-01", "worker-02"]


def test_a_run_finishes_unattended_though_every_host_loses_power(lab):
    def synced():
        # As the admin host's timer does.
        with contextlib.suppress(AssertionError, ApplianceError):
            lab.command("workers", "sync")
            return {name for name, one in lab.staff().items() if one.state != "lost"} == set(lab.workers)

    with under_way(lab, 120):
        for name in machines.names():
            machines.cut_power(name)
        for host in reversed(hosts(lab.site.cluster)):
            machines.boot(lab.site.cluster, host)
        until(lambda: lab.on("worker-01", "test -d /run/sshd", check=False).returncode == 0)
        assert lab.on("worker-01", "test -e /run/appliance/worker.env", check=False).returncode == 1
        until(synced, 600)
    lab.command("doctor")


def test_blank_hosts_with_no_way_out_converge_from_the_bundle_and_take_the_backup(lab, finished):
    def kept():
        return [
            (run["run_id"], run["status"], run["verdict"], run["delta"]) for run in lab.json("runs", "list")
        ]

    doomed, withdrawn = lab.imported(5, "--retention-days", 5), lab.imported(5)
    key = (lab.folder / "key.pem", lab.json("key", "show")["path"])
    run("cp", key[1], key[0])
    runs, backup = kept(), lab.folder / "backup"
    # The set is to have expired by the restore, and the timer not to have seen that.
    backdate(lab, doomed)
    lab.play("backup.yml", backup_folder=str(backup))
    assert all(path.read_bytes().startswith(b"age-encryption") for path in backup.glob("*.age"))
    with pytest.raises(ApplianceError, match=r"restore\.yml failed"):
        lab.play("restore.yml", backup_folder=str(backup))
    assert kept() == runs
    lab.command("evalset", "withdraw", withdrawn, "--reason", "After the backup")
    lab.play("backup-keys.yml")

    # The bundle is gathered from this machine's own sources.
    lab.edit(lambda file: file["mirror"].update(pypi_upstream=None))
    lab.command("cluster", "bundle", "--without", "images,pulumi,qdrant,benchmarks")
    machines.destroy_all()
    lab.edit(lambda file: (file["network"].update(air_gapped=True), file.pop("webhook")))
    asked = REQUESTS.read_text()
    lab.play("site.yml")
    lab.play("restore.yml", backup_folder=str(backup))
    assert REQUESTS.read_text() == asked

    assert kept() == runs
    status = {one["name"]: one["status"] for one in lab.json("evalset", "list")}
    assert status[doomed] == status[withdrawn] == "deleted"
    assert (
        lab.on("registry", f"ls /var/lib/minio/data/appliance/evalsets/{doomed}/1", check=False).stdout.count(
            "dataset"
        )
        == 0
    )
    lab.command("runs", "export", finished["run_id"], "--out", "restored.zip")
    lab.command("verify", "restored.zip", "--key", key[0])
    lab.command("audit", "verify")
    assert lab.json("runs", "watch", lab.begin(lab.spec(70)))["status"] == "completed"
    lab.command("doctor")


def test_the_timers_commands_back_up_keep_the_newest_and_check_the_cluster(lab):
    """The lab's admin host is this machine, so a guest takes the units, and their commands are run here."""
    # Only the lab's hosts know the webhook's name.
    lab.edit(lambda file: (file.update(backups={"keep": 1}), file.pop("webhook", None)))
    lab.play("timer.yml", timer_host="papers")
    timers = " ".join(f"appliance-{job}.timer" for job in ("sync", "doctor", "backup"))
    assert lab.on("papers", f"systemctl is-active {timers}").stdout.split() == ["active"] * 3
    lab.on("papers", f"systemctl disable --now {timers}; systemctl reset-failed")

    old = backups.nightly_folder(lab.site) / "2020-01-01T030000Z"
    old.mkdir()
    (old / backups.FILE_NAME).touch()
    settings = lab.on("papers", "cat /etc/appliance-sync.env").stdout
    for job in ("sync", "backup", "doctor"):
        command = lab.on(
            "papers", f"sed -n s/^ExecStart=//p /etc/systemd/system/appliance-{job}.service"
        ).stdout
        # From a checkout that is not the installed one, Python must be told where that is.
        bare = ("env", "-i", f"HOME={Path.home()}", f"PYTHONPATH={ROOT}")
        printed = run(*bare, "sh", "-aec", f"{settings}\ncd /\n{command}")
    assert "nightly backup" in printed
    (kept,) = old.parent.iterdir()
    assert "registry.tar.age" in backups.check(lab.site, kept).files


def test_rotation_ends_every_old_secret_and_no_run(lab):
    def secrets():
        site = lab.site
        passwords = [
            site.vault.password(name) for name in ("postgres", "s3", "broker", "mlflow", "minio-root")
        ]
        return [
            *passwords,
            site.keyring.job_key(),
            site.keyring.authority(),
            site.keyring.identity(site.only("queue")),
        ]

    old, backup_key = secrets(), lab.site.keyring.lasting_key("backup")
    with under_way(lab, 120):
        lab.play("rotate.yml", rotate_authority=True)
    assert all(new != former for new, former in zip(secrets(), old, strict=True))
    assert lab.site.keyring.lasting_key("backup") == backup_key
    assert lab.on("queue", f"rabbitmqctl authenticate_user orchestrator {old[2]}", check=False).returncode
    connect = (
        f"import psycopg; psycopg.connect('postgresql://appliance:{old[0]}@registry.internal/appliance')"
    )
    refusal = lab.on("orchestrator", f'/opt/appliance/current/bin/python -c "{connect}"', check=False)
    assert "password authentication failed" in refusal.stderr
    lab.command("doctor")


def test_an_upgrade_backs_up_first_and_leaves_the_workers_at_work(lab):
    with under_way(lab, 120):
        lab.play("upgrade.yml", backup_folder=str(lab.folder / "before-upgrade"))
    assert (lab.folder / "before-upgrade" / "backup.json").exists()
    assert not any(one.drained for one in lab.staff().values())
