"""Patches to the experiment template: writing the template out, and reading a diff of it."""

import hashlib
import os
import shutil
import subprocess
from bisect import bisect_left
from importlib import resources
from pathlib import Path

from appliance.governance.diffs import EXPERIMENT, apply_diff
from appliance.governance.scan import scan_files, scan_rest
from appliance.schema import charset
from appliance.schema.errors import BadInput, Refused
from appliance.schema.patch import BROKEN, FORBIDDEN, Finding, FindingKind, Patch, Scan
from appliance.system.files import read_limited, write_whole

MAX_BYTES = 256 * 1024

_LISTED = 20


def template() -> dict[str, str]:
    """The unpatched template's files."""
    source = resources.files("appliance.worker.template").joinpath(EXPERIMENT)
    return {EXPERIMENT: source.read_text(encoding="utf-8")}


def write_template(folder: Path) -> bool:
    """Write the template into a new or empty folder. True if it became a git repository with one commit."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists and is not an empty folder. Name a new one.")
    for name, source in template().items():
        write_whole(folder / name, source, mode=0o644)
    if not shutil.which("git"):
        return False
    # The user's own settings may demand a signature or a hook, and GIT_DIR would name another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=appliance", "-c", "user.email=appliance@localhost"]
    for step in (["init"], ["add", "--force", "."], ["commit", "-m", "The experiment template"]):
        if subprocess.run(git + step, cwd=folder, env=environment, capture_output=True).returncode:
            shutil.rmtree(folder / ".git", ignore_errors=True)
            return False
    write_whole(folder / ".git" / "info" / "exclude", "__pycache__/\n*.patch\n*.diff\n", mode=0o644)
    return True


def read_patch(path: Path) -> Patch:
    """Read a diff and apply it in memory. None of its code is run.

    `Refused` if it touches anything but the template's Python files; `BadInput` if it gives no valid code.
    """
    return parse_patch(patch_text(path), str(path))


def parse_patch(text: str, source: str) -> Patch:
    """`read_patch` for text in hand, such as a stored `Patch.text`. `source` names it in errors."""
    files, findings = _review(text, source)
    if listed := _listing(findings, FORBIDDEN):
        raise Refused(
            "the patch rule",
            f"a patch may only change {EXPERIMENT} and add .py files beside it. "
            f"Take these out of {source}:{listed}",
        )
    if listed := _listing(findings, BROKEN):
        raise BadInput(f"{source} cannot be used:{listed}")
    return Patch(text=text, digest=_digest(text), files=files, findings=findings)


def scan_patch(path: Path) -> Scan:
    """Every finding on a diff, whether or not a run would take it."""
    text = patch_text(path)
    findings = _review(text, str(path))[1]
    accepted = not _listing(findings, FORBIDDEN + BROKEN)
    return Scan(digest=_digest(text), accepted=accepted, findings=findings)


def patch_text(path: Path) -> str:
    return charset.decode(read_limited(path, MAX_BYTES), str(path))[0]


def _review(text: str, source: str) -> tuple[dict[str, str], tuple[Finding, ...]]:
    if len(text) > MAX_BYTES:
        raise BadInput(f"{source} is larger than {MAX_BYTES // 1024} KiB, the limit for a patch.")
    plain = text.removeprefix("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n")
    applied = apply_diff(plain, template(), source)
    shown = _places(plain)
    sources = {name: (source.split("\n"), _places(source)) for name, source in applied.files.items()}

    def placed(finding: Finding) -> Finding:
        lines, places = sources[finding.file]
        text = lines[finding.line - 1] if finding.line and finding.line <= len(lines) else None
        if not (text and finding.line and (rows := shown.get(f"+{text}") or shown.get(f" {text}"))):
            return finding
        # Of equal lines, the nth in the file is taken to be the nth in the patch.
        nth = min(bisect_left(places[text], finding.line), len(rows) - 1)
        return finding.model_copy(update={"patch_line": rows[nth]})

    findings = [*applied.findings, *map(placed, scan_files(applied.files))]
    for row in applied.rest:
        findings += (one.model_copy(update={"patch_line": shown[row[2]][0]}) for one in scan_rest([row]))
    return applied.files, tuple(dict.fromkeys(findings))


def _places(text: str) -> dict[str, list[int]]:
    """The numbers at which each line stands."""
    found: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        found.setdefault(line, []).append(number)
    return found


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _listing(findings: tuple[Finding, ...], kinds: tuple[FindingKind, ...]) -> str:
    lines = [f"\n  {finding}" for finding in findings if finding.kind in kinds]
    more = f"\n  and {len(lines) - _LISTED} more" if len(lines) > _LISTED else ""
    return "".join(lines[:_LISTED]) + more
