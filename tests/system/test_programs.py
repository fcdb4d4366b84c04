import hashlib
import io
import json
import subprocess
import sys
import tarfile

import pytest

from appliance.schema.errors import ApplianceError
from appliance.system.programs import program


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    """A conda channel in a folder, whose one package holds the program `greet-test`."""
    folder = tmp_path / "channel" / "noarch"
    folder.mkdir(parents=True)
    record = {"name": "greeter", "version": "1", "build": "0", "build_number": 0, "depends": []}
    record |= {"subdir": "noarch", "noarch": "generic", "timestamp": 1_700_000_000_000}
    files = {
        "bin/greet-test": "#!/bin/sh\necho hello\n",
        "info/index.json": json.dumps(record),
        "info/files": "bin/greet-test\n",
    }
    package = folder / "greeter-1-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    record["sha256"] = hashlib.sha256(package.read_bytes()).hexdigest()
    (folder / "repodata.json").write_text(json.dumps({"packages": {package.name: record}}))
    monkeypatch.setenv("APPLIANCE_CONDA_CHANNEL", folder.parent.as_uri())
    monkeypatch.setenv("APPLIANCE_CACHE", str(tmp_path / "cache"))


def test_a_program_on_the_path_is_not_installed(tmp_path):
    assert program("sh", "greeter").name == "sh"
    assert not (tmp_path / "cache").exists()


def test_processes_that_ask_at_once_install_once():
    script = "from appliance.system.programs import program; print(program('greet-test', 'greeter', print))"
    asking = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in "abc"
    ]
    outputs = [process.communicate()[0] for process in asking]

    assert [process.returncode for process in asking] == [0, 0, 0]
    assert sum("Installing" in output for output in outputs) == 1
    (path,) = {output.splitlines()[-1] for output in outputs}
    assert subprocess.check_output([path]) == b"hello\n"


def test_what_a_killed_install_left_is_never_run():
    path = program("greet-test", "greeter")
    (path.parent.parent / ".installed").unlink()
    path.unlink()
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)

    assert subprocess.check_output([program("greet-test", "greeter")]) == b"hello\n"


@pytest.mark.parametrize(
    ("name", "spec", "words"),
    [("greet-test", "greeter >=2", "Cannot install greet-test"), ("wave-test", "greeter", "no program wave")],
)
def test_a_program_that_cannot_be_had_is_named_with_the_fix(name, spec, words):
    with pytest.raises(ApplianceError, match=f"{words}.*on PATH"):
        program(name, spec)
