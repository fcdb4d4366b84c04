import difflib
import hashlib
import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.governance.diffs import apply_diff
from appliance.governance.patches import parse_patch, read_patch, scan_patch, template, write_template
from appliance.schema.errors import BadInput, Refused

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="the patches are made with git")

ORIGINAL = template()["experiment.py"]
EDITED = ORIGINAL.replace("    return reply\n", "    return reply.strip()  # é\n")
HELPER = "def shout(text):\n    return text.upper()\n"


def shell(folder, command):
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "A", f"GIT_{role}_EMAIL": "a@example.com"}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True)
    assert done.stdout, done.stderr
    path = folder.parent / "change.patch"
    path.write_bytes(done.stdout)
    return path


def diff(before, after, name="experiment.py", context=3):
    lines = (before.splitlines(keepends=True), after.splitlines(keepends=True))
    return "".join(difflib.unified_diff(*lines, f"a/{name}", f"b/{name}", n=context))


@pytest.fixture
def work(tmp_path):
    assert write_template(tmp_path / "work")
    shutil.copytree(tmp_path / "work", tmp_path / "old")
    (tmp_path / "work" / "experiment.py").write_text(EDITED)
    return tmp_path / "work"


@pytest.mark.parametrize(
    "command",
    [
        "git add -N . && git diff",
        "git add -N . && git diff -U0",
        "git add -N . && git diff --no-prefix",
        "git add -N . && git -c diff.mnemonicPrefix=true diff",
        "git add . && git commit -qm 'Strip' -m 'Why:\n- it is\n- tidy' && git format-patch -1 --stdout",
        "git add . && git commit -qm Strip && git show",
        "cd .. && diff -ruN -x .git old work",
        'diff -ruN -x .git "$PWD/../old" .',
    ],
)
def test_every_usual_way_to_diff_gives_the_edited_files(work, command):
    (work / "helper.py").write_text(HELPER)
    patch = read_patch(shell(work, command))
    assert (patch.files, patch.findings) == ({"experiment.py": EDITED, "helper.py": HELPER}, ())


@pytest.mark.parametrize(
    "command", ["diff -u experiment.py.orig experiment.py", "diff -u ../old/*.py mine.py"]
)
def test_a_plain_diff_against_a_copy_applies(work, command):
    (work / "experiment.py.orig").write_text(ORIGINAL)
    (work / "mine.py").write_text(EDITED)
    assert read_patch(shell(work, command)).files == {"experiment.py": EDITED}


def test_a_series_of_commits_applies_in_order(work):
    steps = "echo x=1 > a.py; touch b.py; git add .; git commit -qm one; git rm -q a.py"
    steps += "; printf y=2 >> experiment.py"
    patch = read_patch(shell(work, f"{steps}; git commit -qam two; git format-patch -2 --stdout"))
    assert patch.files == {"experiment.py": EDITED + "y=2\n", "b.py": ""}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_patch_saved_on_windows_applies(tmp_path, encoding):
    (tmp_path / "p").write_bytes(diff(ORIGINAL, EDITED).replace("\n", "\r\n").encode(encoding))
    assert read_patch(tmp_path / "p").files == {"experiment.py": EDITED}


def test_a_template_saved_on_windows_applies(work):
    (work / "experiment.py").write_bytes(EDITED.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_patch(shell(work, "git diff")).files == {"experiment.py": EDITED}


def test_the_digest_is_that_of_the_file_and_the_stored_text_reads_back(work):
    path = shell(work, "git diff")
    patch = read_patch(path)
    assert patch.digest == hashlib.sha256(path.read_bytes()).hexdigest()
    assert parse_patch(patch.text, "stored") == patch


def test_a_patch_applies_where_the_template_has_moved_its_lines():
    assert parse_patch(diff("#\n" * 9 + ORIGINAL, "#\n" * 9 + EDITED), "p").files["experiment.py"] == EDITED


_TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- a\n", "++ b\n", "@@\n"]), max_size=25).map("".join)


@given(_TEXTS, _TEXTS, st.integers(0, 3))
def test_applying_a_diff_gives_the_text_it_was_made_from(before, after, context):
    if before != after:
        applied = apply_diff(diff(before, after, context=context), {"experiment.py": before}, "p")
        assert (applied.files, applied.findings) == ({"experiment.py": after}, [])


@pytest.mark.parametrize(
    ("change", "kind", "file"),
    [
        ("echo x > notes.txt", "path", "notes.txt"),
        ("mkdir sub; echo x=1 > sub/experiment.py", "path", "sub/experiment.py"),
        ("echo x=1 > __init__.py", "path", "__init__.py"),
        ("rm experiment.py", "path", "experiment.py"),
        ("mv experiment.py other.py", "path", "other.py"),
        ("printf 'a\\0b' > blob.py", "binary", "blob.py"),
        ("ln -s ../key link.py", "symlink", "link.py"),
        ("chmod +x experiment.py", "mode", "experiment.py"),
        ("echo x=1 > run.py; chmod +x run.py", "mode", "run.py"),
    ],
)
@pytest.mark.parametrize("flag", ["", "--binary", "--text"])
def test_anything_but_the_templates_python_files_is_refused(work, change, kind, file, flag):
    path = shell(work, f"{change}; git add -A; git diff --cached {flag}")
    assert [(found.kind, found.file) for found in scan_patch(path).findings] == [(kind, file)]
    with pytest.raises(Refused, match=f"\n  {file}: "):
        read_patch(path)


@pytest.mark.parametrize("name", ["../experiment.py", "/tmp/experiment.py", "appliance/worker/redact.py"])
def test_a_path_outside_the_template_is_refused(name):
    with pytest.raises(Refused, match=name):
        parse_patch(diff(ORIGINAL, EDITED, name), "p")


def test_a_diff_made_in_the_projects_own_repository_applies():
    patch = parse_patch(diff(ORIGINAL, EDITED, "appliance/worker/template/experiment.py"), "p")
    assert patch.files == {"experiment.py": EDITED}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no change"),
        (EDITED, "holds no change"),
        (diff(ORIGINAL, EDITED)[:-40].rpartition("\n")[0], "damaged"),
        (diff(EDITED, ORIGINAL), r"experiment.py:\d+: does not apply"),
        (diff(HELPER, HELPER + "x = 1\n", "helper.py"), "no such file"),
        (diff(ORIGINAL, ORIGINAL + "def (:\n"), r"experiment.py:\d+: syntax error"),
        (diff("", "return 1\n", "helper.py"), "helper.py:1: syntax error"),
        (diff("", "x = " + "-" * 50_000 + "1\n", "helper.py"), "nested more deeply"),
        (diff(ORIGINAL, ORIGINAL.replace("def parse_answer", "def parse")), "must define parse_answer"),
        (diff("", HELPER, "socket.py"), "name of a standard module"),
        (diff(ORIGINAL, EDITED) + "Only in work: helper.py\n", "helper.py: diff left this file out"),
        ("diff --git " + "x:// " * 20_000, "500 characters"),
        (diff("", "x\n", "a.py") * 101, "the limit is 100"),
        (diff("", "a," * 10_001 + "\n", "helper.py"), "more than the scan reads"),
        ("#" * 300_000, "larger than 256 KiB"),
        ("\udc81", "not valid utf-8"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_patch_that_gives_no_code_is_bad_input_with_the_cause(tmp_path, text, message):
    (tmp_path / "p").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(BadInput, match=message) as raised:
        read_patch(tmp_path / "p")
    assert not isinstance(raised.value, Refused)


def test_the_commands_take_a_user_from_the_template_to_a_scan(appliance, tmp_path):
    assert "git -C work diff" in appliance("patch", "init", "work").stderr
    (tmp_path / "work" / "experiment.py").write_text("import socket\n" + EDITED)
    assert "imports socket" in appliance("patch", "scan", shell(tmp_path / "work", "git diff")).stdout
    assert "not an empty folder" in appliance("patch", "init", "work", code=2).stderr


def test_scan_shows_every_finding_of_a_refused_patch_and_no_secret(appliance, work):
    token = "ghp_" + "a1B2" * 9
    (work / ".env").write_text(f"\nTOKEN={token}\n")
    (work / "helper.py").write_text("eval('1')\n")
    path = shell(work, f"git add -A; git commit -qm x -m {token}; git format-patch -1 --stdout")
    done = appliance("patch", "scan", path, "--json", code=2)
    found = {(each["kind"], each["file"], each["line"]) for each in json.loads(done.stdout)["findings"]}
    expected = {("path", ".env", None), ("secret", ".env", 2), ("dynamic", "helper.py", 1)}
    assert found == expected | {("secret", "change.patch", 6)}
    assert token[4:12] not in done.stdout + done.stderr


def test_the_template_is_written_where_there_is_no_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert not write_template(tmp_path / "work")
    assert (tmp_path / "work" / "experiment.py").read_text() == ORIGINAL
