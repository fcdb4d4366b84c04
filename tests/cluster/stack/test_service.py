import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from appliance.cluster.stack.service import Service, listens
from appliance.schema.errors import ApplianceError
from support.processes import asked, descendants, gone
from support.terminal import until


class Shell(Service):
    name = "shell"

    def __init__(self, folder, script):
        super().__init__(folder)
        self.script = script

    def command(self):
        return ["sh", "-c", self.script]

    def ready(self):
        return (self.folder / "ready").exists()


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


@pytest.mark.parametrize("end", [Service.kill, Service.stop])
def test_a_service_takes_its_children_with_it(tmp_path, end):
    with Shell(tmp_path, "sleep 600 & touch ready; wait") as service:
        processes = family(service.pid)
        end(service)
        assert service.pid is None
        until(lambda: gone(processes))


def test_a_service_does_not_outlive_a_killed_parent(tmp_path):
    script = (
        "import pathlib, sys, time; from tests.cluster.stack.test_service import Shell\n"
        "service = Shell(pathlib.Path(sys.argv[1]), 'sleep 600 & touch ready; wait')\n"
        "service.start(); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[3]) as parent:
        try:
            until((tmp_path / "ready").exists)
            processes = family(parent.pid)
        finally:
            parent.kill()
    assert len(processes) >= 4
    until(lambda: gone(processes))


def test_a_service_that_cannot_start_names_its_log(tmp_path):
    with pytest.raises(ApplianceError, match=r"stopped while starting\. Read .*shell\.log"):
        Shell(tmp_path, "echo why; exit 1").__enter__()
    assert (tmp_path / "shell.log").read_text() == "why\n"


def test_a_password_is_private_and_lasts(tmp_path):
    assert (
        Shell(tmp_path, "").secret("a") == Shell(tmp_path, "").secret("a") != Shell(tmp_path, "").secret("b")
    )
    assert (tmp_path / "a.secret").stat().st_mode & 0o077 == 0


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["postgres", "rabbitmq", "minio", "mlflow_server"])
def test_a_real_service_listens_on_loopback_alone(request, name):
    service = request.getfixturevalue(name)
    ours = descendants(lambda one: _works_in(one, service.folder))
    connections = asked(ours, psutil.Process.net_connections).values()
    bound = [one.laddr for own in connections for one in own if one.status == "LISTEN"]
    assert service.port in {address.port for address in bound}
    assert {address.ip for address in bound} <= {"127.0.0.1", "::1"}


@pytest.mark.cluster
def test_postgres_wants_its_password_and_keeps_its_rows_through_a_kill(postgres):
    import psycopg

    url = postgres.new_database()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(url.replace(postgres.password, "wrong"))
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 'through the kill'")
    postgres.kill()
    assert not listens(postgres.port)
    postgres.start()
    assert "through the kill" in postgres.dump()


def _works_in(process, folder):
    try:
        return Path(process.cwd()).is_relative_to(folder.resolve())
    except psutil.AccessDenied:
        return False
