"""The part of Debian's archive that a cluster needs. Its lists keep Debian's signature."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from appliance.cluster.packaging.offline.upstreams import Archives
from appliance.schema.errors import ApplianceError, BadInput

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_HELPER = "/usr/lib/apt/apt-helper"
_LIST = re.compile(r"^ ([0-9a-f]{64}) +\d+ (main/binary-amd64/Packages\.xz)$", re.MULTILINE)

# What guests start with. A new package may need newer versions of these, and they of each other.
_BASE = "?or(?priority(required),?priority(important),?priority(standard))"
_IN_IMAGES = (
    "dbus",
    "libnss-resolve",
    "libpam-systemd",
    "openssh-server",
    "python3",
    "sudo",
    "systemd-resolved",
)


def gather(
    archives: Archives,
    release: str,
    groups: Sequence[Sequence[str]],
    work: Path,
    into: Path,
) -> None:
    """Writes `debian/` and `debian-security/`. `work` is for an apt that has nothing installed."""
    if not (shutil.which("apt-get") and _KEYRING.exists()):
        raise BadInput(
            "A bundle is made with apt. Use a Debian machine, or Ubuntu with debian-archive-keyring."
        )
    suites = {
        release: ("debian", archives.debian),
        f"{release}-updates": ("debian", archives.debian),
        f"{release}-security": ("debian-security", archives.security),
    }
    for folder in ("lists/partial", "archives/partial", "none"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    (work / "status").touch()
    (work / "sources.list").write_text(
        "".join(f"deb [signed-by={_KEYRING}] {url} {suite} main\n" for suite, (_, url) in suites.items())
    )

    def placed(url: str) -> Path:
        # One address may begin with the other.
        name, base = max(
            (pair for pair in suites.values() if url.startswith(f"{pair[1]}/")), key=lambda p: len(p[1])
        )
        path = into / name / unquote(url.removeprefix(f"{base}/"))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    _apt(work, "update", "--error-on=any")
    for suite, (_, base) in suites.items():
        (signed,) = (work / "lists").glob(f"*_dists_{suite}_InRelease")
        shutil.copyfile(signed, placed(f"{base}/dists/{suite}/InRelease"))
        # apt unpacks its own copies, and a host wants the lists as Debian signed them.
        for checksum, name in _LIST.findall(signed.read_text()):
            url = f"{base}/dists/{suite}/{name}"
            _apt(work, "download-file", url, str(placed(url)), f"SHA256:{checksum}", program=_HELPER)

    # Group by group, since what two hosts need may conflict on one.
    places: dict[str, Path] = {}
    for group in ((_BASE, *_IN_IMAGES), *groups):
        wanted = ("install", "--yes", "--no-install-recommends", *group)
        listed = re.findall(r"^'(\S+)' (\S+)", _apt(work, *wanted, "--print-uris"), re.MULTILINE)
        places |= {file: placed(url) for url, file in listed}
        _apt(work, *wanted, "--download-only")
    for file, place in places.items():
        shutil.move(work / "archives" / file, place)


def _apt(work: Path, *arguments: str, program: str = "apt-get") -> str:
    settings = {
        "APT::Architecture": "amd64",
        "APT::Architectures": "amd64",
        "APT::Sandbox::User": "root",
        "Acquire::Languages": "none",
        "Acquire::Retries": "3",
        "Debug::NoLocking": "true",
        "Dir::Cache": work,
        "Dir::Cache::Archives": work / "archives",
        "Dir::Etc::PreferencesParts": work / "none",
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "none",
        "Dir::State": work,
        "Dir::State::Lists": work / "lists",
        "Dir::State::Status": work / "status",
    }
    command = [program, *(f"--option={key}={value}" for key, value in settings.items()), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ApplianceError(
            f"apt failed. Check the network, and mirror.apt_packages:\n{done.stdout[-1000:]}{done.stderr}"
        )
    return done.stdout
