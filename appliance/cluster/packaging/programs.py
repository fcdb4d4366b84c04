"""The programs of `playbooks/vars/versions.yml`: downloaded, checked, and packed as one archive each."""

import hashlib
import tarfile
import tempfile
from pathlib import Path

import httpx

from appliance.cluster.packaging.versions import Download, versions
from appliance.schema.base import Frozen, digest
from appliance.schema.errors import ApplianceError
from appliance.settings import settings
from appliance.system.files import file_digest, replacing
from appliance.system.home import cache


class Program(Frozen):
    archive: Path
    folder: str
    """Where a host unpacks it. Another version gets another folder."""


def program(name: str, offline: Path | None = None) -> Program:
    """With `offline`, the files come from that folder, and nothing is downloaded."""
    downloads = versions().programs[name]
    files, version = [fetched(one, offline) for one in downloads], f"{name}-{digest(downloads)[:12]}"
    archive = files[0]
    if archive.suffix == ".conda":
        archive = cache() / "payload" / f"{version}.tar"
        if not archive.exists():
            _repack(files, archive)
    return Program(archive=archive, folder=f"/opt/programs/{version}")


def fetched(file: Download, offline: Path | None = None) -> Path:
    """The file, once its checksum is found right."""
    path = (offline or cache() / "downloads") / file.name
    if not offline:
        download(_url(file.source), path, "sha256", file.sha256)
    elif not (path.exists() and file_digest(path) == file.sha256):
        raise ApplianceError(f"{path} is missing or damaged. Make it again with `appliance cluster bundle`.")
    return path


def download(url: str, path: Path, algorithm: str, checksum: str) -> None:
    """A file that is there with that checksum is left as it is."""
    if path.exists() and file_digest(path, algorithm) == checksum:
        return
    hashed = hashlib.new(algorithm)
    try:
        with (
            httpx.stream("GET", url, follow_redirects=True, timeout=120) as reply,
            replacing(path, 0o644) as file,
        ):
            for chunk in reply.raise_for_status().iter_bytes():
                hashed.update(chunk)
                file.write(chunk)
            if hashed.hexdigest() != checksum:
                raise ApplianceError(
                    f"{url} does not have the pinned checksum, so it was not kept. Try again later."
                )
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ApplianceError(f"Cannot download {url}: {cause}. Put that file at {path}, or retry.") from None


def _url(source: str) -> str:
    if "://" in source:
        return source
    import rattler

    channel = rattler.Channel(settings().conda_channel)
    return f"{channel.base_url.rstrip('/')}/{source}"


def _repack(packages: list[Path], archive: Path) -> None:
    """These programs find their libraries by relative paths, so they run wherever they are unpacked."""
    from rattler.package_streaming import extract

    with replacing(archive) as file, tarfile.open(fileobj=file, mode="w") as packed:
        for package in packages:
            with tempfile.TemporaryDirectory() as folder:
                extract(package, Path(folder))
                for part in ("bin", "lib"):
                    if (found := Path(folder, part)).exists():
                        packed.add(found, part)
