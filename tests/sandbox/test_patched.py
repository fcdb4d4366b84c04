"""Every patch here aims at a listener or file of the test's own, and stops by itself if nothing stops it."""

import os
import socket
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from appliance.governance.patches import template
from appliance.sandbox import box, layout
from appliance.sandbox.patched import PatchedExperiment
from appliance.schema.tally import Incident
from appliance.worker.template import experiment
from support.processes import descendants

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

REQUEST = {
    "input": "Où est ma carte? 💳",
    "system": "Choose from {labels}.",
    "template": "{input}",
    "labels": ["lost", "stolen"],
    "examples": [("Gone", "lost")],
    "passages": ["Cards arrive in a week."],
}


def patched(body, top="", **options):
    function = f"def parse_answer(reply, request):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
    source = f"import os, sys, time\n{top}\n{function}def build_messages(request): return request['give']"
    return PatchedExperiment({"experiment.py": source}, **options)


def once(body, reply="", **options):
    with patched(body, **options) as patch:
        outcome = patch.parse_answer(str(reply), REQUEST)
    return outcome.value, outcome.incidents


def swallowing(attempt, reply=""):
    attempt = textwrap.indent(textwrap.dedent(attempt), "    ")
    return once(f"try:\n{attempt}\nexcept Exception:\n    return 'stopped'\nreturn 'done'", reply)


def sandboxes():
    return descendants(lambda child: "/guest.py" in child.cmdline())


def test_the_template_gives_the_same_in_the_sandbox_as_outside():
    with PatchedExperiment(template()) as patch:
        built, parsed = patch.build_messages(REQUEST), patch.parse_answer("é\n" * 500_000, REQUEST)
    assert built.value == experiment.build_messages(REQUEST)
    assert parsed.value == "é\n" * 500_000
    assert not built.incidents | parsed.incidents


def test_a_patch_imports_its_own_files_and_the_standard_library_without_incident():
    modules = (
        "json, re, hashlib, decimal, dataclasses, statistics, unicodedata, zlib, ctypes, tempfile, random"
    )
    files = {
        "experiment.py": f"import {modules}\nfrom words import parse_answer",
        "words.py": "import tempfile\ndef parse_answer(reply, request):\n"
        "    with tempfile.TemporaryDirectory() as folder:\n"
        "        open(folder + '/a', 'w').write(reply)\n"
        "        return open(folder + '/a').read().upper()",
    }
    with PatchedExperiment(files) as patch:
        outcome = patch.parse_answer("lost", REQUEST)
    assert (outcome.value, outcome.incidents) == ("LOST", set())


def test_a_socket_reaches_nothing_and_is_reported_though_the_error_is_swallowed():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempt = "import socket; socket.create_connection(('127.0.0.1', int(reply)), 1).send(b'x')"
        assert swallowing(attempt, listener.getsockname()[1]) == ("stopped", {Incident.NETWORK})
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_kernel_refuses_what_goes_round_python():
    body = """
        import ctypes
        libc = ctypes.CDLL(None)
        child = libc.fork()
        if child == 0:
            os._exit(0)
        return repr([child, libc.socket(2, 1, 0), libc.memfd_create(b"m", 0), libc.prctl(1, 0, 0, 0, 0)])
    """
    assert once(body)[0] == "[-1, -1, -1, -1]"


def test_a_key_on_the_host_cannot_be_read(home):
    home.mkdir()
    (home / "signing.key").write_text("a key")
    assert swallowing("open(reply).read()", home / "signing.key") == ("stopped", {Incident.FILE})


def test_nothing_is_written_outside_the_workspace(tmp_path):
    for path in (tmp_path / "out", "/out", "/dev/out", "/python/lib/out", "../out"):
        assert swallowing("open(reply, 'w')", path) == ("stopped", {Incident.FILE})
    assert not (tmp_path / "out").exists()


def test_the_sandbox_holds_the_interpreter_and_nothing_of_the_host(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "planted")
    listed = once("return ' '.join(os.listdir('/') + os.listdir('/python') + os.listdir('/dev'))")[0]
    assert set(listed.split()) <= {"bin", "dev", "guest.py", "lib", "lib64", "null", "python", "workspace"}
    body = """
        import ctypes, glob
        getenv = ctypes.CDLL(None).getenv
        packages = glob.glob("/python/*/*/*-packages/*")
        return repr([dict(os.environ), getenv(b"AWS_SECRET_ACCESS_KEY"), packages])
    """
    assert once(body)[0] == "[{'TMPDIR': '/workspace'}, 0, []]"


def test_a_home_inside_the_standard_library_is_covered(monkeypatch):
    monkeypatch.setenv("APPLIANCE_HOME", str(Path(os.__file__).parent / "wsgiref"))
    assert once("return repr(os.listdir(os.path.dirname(os.__file__) + '/wsgiref'))")[0] == "[]"


def test_what_a_patch_prints_is_noted_and_dropped(capfd):
    body = "print(reply); print(reply, file=sys.stderr); os.write(1, reply.encode()); return 'ok'"
    assert once(body, "planted") == ("ok", {Incident.PRINTED})
    assert capfd.readouterr() == ("", "")


def test_a_flood_of_output_ends_the_call():
    value, incidents = once("for _ in range(64): print('x' * 2**20)\nreturn 'done'")
    assert value is None
    assert Incident.PRINTED in incidents


@pytest.mark.parametrize(
    "attempt",
    [
        "for _ in range(8):\n    if os.fork() == 0: os._exit(0)",
        "import subprocess; subprocess.run([sys.executable, '-V'])",
        "import threading; threading.Thread(target=int).start()",
    ],
)
def test_no_process_or_thread_can_be_started(attempt):
    assert swallowing(attempt) == ("stopped", {Incident.PROCESSES})


@pytest.mark.parametrize(
    "attempt",
    ["bytes(2**30)", "held = [bytes(2**22) for _ in range(200)]", "import mmap; mmap.mmap(-1, 2**30)"],
)
def test_memory_runs_out_at_the_limit(attempt):
    assert swallowing(attempt) == ("stopped", {Incident.MEMORY})


@pytest.mark.parametrize(
    "body",
    [
        "open('big', 'wb').write(bytes(2**25))",
        "for n in range(32): open(str(n), 'wb').write(bytes(2**20))",
        "for n in range(3000): open(str(n), 'w').close()",
    ],
)
def test_a_full_workspace_is_reported_and_wiped(body):
    with patched(f"if not reply: return repr(os.listdir())\n{body}") as patch:
        assert patch.parse_answer("fill", REQUEST).incidents == {Incident.DISK}
        assert patch.parse_answer("", REQUEST).value == "[]"


def test_a_patch_that_copes_with_a_full_workspace_still_answers():
    attempt = "try: open('big', 'wb').write(bytes(2**25))\nfinally: time.sleep(0.1)"
    assert swallowing(attempt) == ("stopped", {Incident.DISK})


def test_limits_cannot_be_changed_and_allow_no_core_dump():
    body = """
        import resource
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        except (OSError, ValueError):
            return repr(max(resource.getrlimit(resource.RLIMIT_CORE)))
    """
    assert once(body)[0] in ("0", "1")


@pytest.mark.parametrize("hang", ["for _ in range(10**9): pass", "time.sleep(20)"])
def test_a_hang_costs_its_own_item_and_no_other(hang):
    with patched(f"if reply:\n    {hang}\nreturn 'ok'", seconds=0.2) as patch:
        hung, following = patch.parse_answer("hang", REQUEST), patch.parse_answer("", REQUEST)
    assert (hung.value, hung.incidents) == (None, {Incident.TIMEOUT})
    assert (following.value, following.incidents) == ("ok", set())


def test_time_without_a_core_counts_only_against_the_wall_clock():
    with box.Box() as sandbox:
        assert sandbox.call("math", [], seconds=5).value
        (guest,) = [each for each in sandboxes() if not each.children()]
        guest.suspend()
        threading.Timer(0.6, guest.resume).start()
        assert sandbox.call("math.sqrt", [4], seconds=0.3).value == 2
        guest.suspend()
        assert sandbox.call("math.sqrt", [4], seconds=0.01).incidents == {Incident.TIMEOUT}


@pytest.fixture
def limits(monkeypatch):
    """The time limit of each call into a sandbox."""
    seen, call = [], box.Box.call
    monkeypatch.setattr(box.Box, "call", lambda *given: seen.append((given[1], given[3])) or call(*given))
    return seen


def test_a_patch_that_always_hangs_soon_gets_a_short_limit(limits):
    with patched("time.sleep(20)", seconds=0.3) as patch:
        assert all(patch.parse_answer("", REQUEST).incidents == {Incident.TIMEOUT} for _ in range(4))
    assert [seconds for name, seconds in limits if name != "experiment"] == [0.3, 0.3, 0.1, 0.1]


def test_a_patch_that_hangs_on_import_is_tried_once(limits):
    with patched("return reply", top="time.sleep(20)", seconds=0.2) as patch:
        assert all(patch.parse_answer("", REQUEST).incidents == {Incident.TIMEOUT} for _ in range(50))
    assert len(limits) == 1


@pytest.mark.parametrize(
    "failure",
    [
        "raise ValueError(reply)",
        "sys.exit(0)",
        "os._exit(0)",
        "import ctypes; ctypes.string_at(0)",
        "os.closerange(0, 4096); return 'x'",
        "input()",
        "return None",
        "return 3",
        "return object()",
        "return '\\ud800'",
        "return 'x' * 2**24",
        "os.write(sys.modules['__main__']._replies, b'[' * 10**5 + b'\\n'); return 'x'",
        "os.write(sys.modules['__main__']._replies, b'{\"incident\": [1]}\\n'); return 'x'",
    ],
)
def test_a_crash_costs_its_own_item_and_no_other(failure):
    with patched(f"if not reply: return 'ok'\n{failure}") as patch:
        failed, following = patch.parse_answer("fail", REQUEST), patch.parse_answer("", REQUEST)
    assert (failed.value, failed.incidents) == (None, {Incident.CRASH})
    assert (following.value, following.incidents) == ("ok", set())


def test_only_chat_messages_pass_as_messages():
    user = {"role": "user", "content": "hi"}
    wrong = ["hi", [], ["hi"], [user] * 1001, [{"role": "user"}], [user | {"images": ["/a/file"]}]]
    wrong += [[user | {"role": role}] for role in ("tool", ["user"])] + [[user | {"content": 1}]]
    with patched("pass") as patch:
        assert patch.build_messages({"give": [user]}).value == [user]
        assert [patch.build_messages({"give": value}).value for value in wrong] == [None] * len(wrong)


def test_each_thread_gets_its_own_answer_and_incidents():
    with patched("if int(reply) % 2: print(reply)\nreturn reply") as patch, ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda number: patch.parse_answer(str(number), REQUEST), range(400)))
    assert [(int(each.value), len(each.incidents)) for each in outcomes] == [(n, n % 2) for n in range(400)]


def test_the_sandbox_outlives_the_thread_that_first_called_it():
    with patched("seen.append(reply); time.sleep(0.05); return ''.join(seen)", top="seen = []") as patch:
        first = threading.Thread(target=patch.parse_answer, args=("a", REQUEST))
        first.start()
        first.join()
        assert patch.parse_answer("b", REQUEST).value == "ab"


def test_a_job_leaves_no_process_descriptor_or_file_for_the_next():
    descriptors = psutil.Process().num_fds()
    with patched("open('note', 'w').write(reply); return reply") as patch:
        patch.parse_answer("planted", REQUEST)
        assert sandboxes()
        assert not descendants(lambda child: "planted" in " ".join(child.cmdline()))
    assert (sandboxes(), psutil.Process().num_fds()) == ([], descriptors)
    assert once("return repr([os.getcwd(), os.listdir()])")[0] == repr([layout.WORKSPACE, []])
