"""The running appliance as a wheel, so that hosts get the admin host's very code."""

import hashlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipInfo

import appliance
from appliance.system.assets import EXAMPLE, SMALL_EXAMPLE, asset
from appliance.system.home import cache

_WHEEL = "Wheel-Version: 1.0\nGenerator: mas-appliance\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_NAME = f"mas_appliance-{appliance.__version__}"
_PROJECT = "pyproject.toml"
_ASSETS = ("evalsets", "images", "infra", "playbooks", "roles")


def wheel(*, with_assets: bool = False) -> Path:
    """Its folder's name is a hash of its content. Only an admin host needs the assets."""
    from wheel.wheelfile import WheelFile

    files = _under(Path(appliance.__file__).parent, "appliance")
    if with_assets:
        for name in _ASSETS:
            files |= _under(asset(name), f"appliance/_assets/{name}")
        for name in (EXAMPLE, SMALL_EXAMPLE, _PROJECT):
            files[f"appliance/_assets/{name}"] = asset(name).read_bytes()
    files[f"{_NAME}.dist-info/WHEEL"] = _WHEEL.encode()
    # Not from the installed metadata, which in a checkout is as old as the last `make install`.
    project = tomllib.loads(asset(_PROJECT).read_text())["project"]
    scripts = "".join(f"{name} = {target}\n" for name, target in project["scripts"].items())
    files[f"{_NAME}.dist-info/entry_points.txt"] = f"[console_scripts]\n{scripts}".encode()
    files[f"{_NAME}.dist-info/METADATA"] = "".join(f"{line}\n" for line in _headers(project)).encode()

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


def _headers(project: dict[str, Any]) -> Iterator[str]:
    yield from ("Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {appliance.__version__}")
    yield f"Requires-Python: {project['requires-python']}"
    yield from (f"Requires-Dist: {one}" for one in project["dependencies"])
    for extra, needed in project["optional-dependencies"].items():
        yield f"Provides-Extra: {extra}"
        yield from (f'Requires-Dist: {one}; extra == "{extra}"' for one in needed)


def _under(folder: Path, place: str) -> dict[str, bytes]:
    inside = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        f"{place}/{path.as_posix()}": (folder / path).read_bytes()
        for path in inside
        if not any(part in ("__pycache__", "_assets") or part.startswith(".") for part in path.parts)
    }
