"""The running appliance as a wheel, so that hosts get the admin host's very code."""

import hashlib
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipInfo

import appliance
from appliance.system.assets import EXAMPLE, asset
from appliance.system.home import cache

_WHEEL = "Wheel-Version: 1.0\nGenerator: mas-appliance\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_NAME = f"mas_appliance-{appliance.__version__}"
_ASSETS = ("evalsets", "images", "infra", "playbooks", "roles")


def wheel(*, with_assets: bool = False) -> Path:
    """Its folder's name is a hash of its content. Only an admin host needs the assets."""
    from wheel.wheelfile import WheelFile

    files, installed = (
        _under(Path(appliance.__file__).parent, "appliance"),
        metadata.distribution("mas-appliance"),
    )
    if with_assets:
        for name in _ASSETS:
            files |= _under(asset(name), f"appliance/_assets/{name}")
        files[f"appliance/_assets/{EXAMPLE}"] = asset(EXAMPLE).read_bytes()
    files[f"{_NAME}.dist-info/WHEEL"] = _WHEEL.encode()
    files[f"{_NAME}.dist-info/entry_points.txt"] = (installed.read_text("entry_points.txt") or "").encode()
    # The README follows the headers, and a change to it is no reason to restart a cluster.
    headers = (installed.read_text("METADATA") or "").partition("\n\n")[0]
    files[f"{_NAME}.dist-info/METADATA"] = f"{headers}\n".encode()

    hashed = hashlib.sha256()
    for name, content in files.items():
        hashed.update(f"{name}\0{len(content)}\0".encode() + content)
    path = cache() / "payload" / hashed.hexdigest()[:12] / f"{_NAME}-py3-none-any.whl"
    if not path.exists():
        draft = path.parent / "draft" / path.name
        draft.parent.mkdir(parents=True, exist_ok=True)
        with WheelFile(draft, "w") as packed:
            for name, content in files.items():
                entry = ZipInfo(name)
                entry.external_attr = 0o100644 << 16
                packed.writestr(entry, content, ZIP_DEFLATED)
        draft.replace(path)
    return path


def _under(folder: Path, place: str) -> dict[str, bytes]:
    inside = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        f"{place}/{path.as_posix()}": (folder / path).read_bytes()
        for path in inside
        if not any(part in ("__pycache__", "_assets") or part.startswith(".") for part in path.parts)
    }
