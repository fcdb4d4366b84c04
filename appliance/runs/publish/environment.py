"""`env.lock`: what ran."""

import hashlib
import json
import platform
import subprocess
import sys
from pathlib import Path

import appliance
from appliance.schema.plan import Plan

_PACKAGE = Path(appliance.__file__).parent


def env_lock(plan: Plan) -> str:
    lock = {
        "format": 1,
        "appliance": {"version": appliance.__version__, "revision": _revision(), "source": _source_digest()},
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "models": {
            uri: {"digest": pin.digest, "ollama": pin.ollama_version} for uri, pin in plan.pins.items()
        },
        "bundles": {
            m.ref: {"content_digest": m.content_digest, "file_digest": m.file_digest} for m in plan.bundles
        },
        "patch": plan.patch.digest if plan.patch else None,
        "packages": _packages(),
    }
    return json.dumps(lock, indent=2) + "\n"


def _revision() -> str | None:
    """The commit of a checkout. An installed wheel has none, and the source digest stands for it."""
    if not (_PACKAGE.parent / ".git").exists():
        return None
    try:
        done = subprocess.run(["git", "rev-parse", "HEAD"], cwd=_PACKAGE, capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def _source_digest() -> str:
    hashed = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        hashed.update(f"{path.relative_to(_PACKAGE)}\0".encode() + path.read_bytes() + b"\0")
    return hashed.hexdigest()


def _packages() -> dict[str, str]:
    # The folders' names say it all, and are far quicker to read than each package's metadata.
    found = (
        info.stem.partition("-") for folder in reversed(sys.path) for info in Path(folder).glob("*.dist-info")
    )
    return dict(sorted({name.lower().replace("_", "-"): version for name, _, version in found}.items()))
