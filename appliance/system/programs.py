"""Programs that are not Python packages: found on PATH, or installed from conda-forge without root."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from appliance.schema.base import digest
from appliance.schema.errors import ApplianceError
from appliance.settings import settings
from appliance.system.home import cache


def program(
    name: str, conda_spec: str, say: Callable[[str], None] = lambda _: None, *, search_path: bool = True
) -> Path:
    """The path of the program `name`. If PATH has none, `conda_spec` is installed into the cache, once.

    The package's other programs lie in the same folder. Any number of processes may call this at once.
    Without `search_path`, PATH is passed over: for callers that rely on the version or the layout.
    """
    if search_path and (found := shutil.which(name)):
        return Path(found).absolute()

    other_way = f", or put {name} on PATH" if search_path else ""
    prefix = cache() / "programs" / digest(conda_spec)[:12]
    # A conda environment cannot be moved into place, so a mark, written last, says that it is whole.
    mark = prefix / ".installed"
    if not mark.exists():
        from filelock import FileLock

        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.with_suffix(".lock")):
            if not mark.exists():
                say(f"Installing {name} from conda-forge into {prefix}")
                shutil.rmtree(prefix, ignore_errors=True)
                _install(name, conda_spec, prefix, other_way)
                mark.write_text(conda_spec + "\n")

    if found := shutil.which(name, path=os.pathsep.join([str(prefix / "bin"), str(prefix / "sbin")])):
        return Path(found)
    raise ApplianceError(
        f'The package "{conda_spec}" in {prefix} has no program {name}. '
        f"Delete that folder and retry{other_way}."
    )


def _install(name: str, conda_spec: str, prefix: Path, other_way: str) -> None:
    import asyncio

    import rattler

    channel = settings().conda_channel
    downloads = cache() / "conda"

    async def solve_and_link() -> None:
        records = await rattler.solve(
            [channel],
            [conda_spec],
            gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    try:
        asyncio.run(solve_and_link())
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise ApplianceError(
            f'Cannot install {name} ("{conda_spec}") from conda-forge: {cause}. '
            f"Set APPLIANCE_CONDA_CHANNEL to a mirror that this machine can reach{other_way}."
        ) from None
