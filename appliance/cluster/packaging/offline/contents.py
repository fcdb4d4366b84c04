"""`contents.json`: the list of a bundle's files, written last, by which a site knows that it has them all."""

from pathlib import Path
from typing import Literal

import appliance
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.system.files import file_digest, write_whole

FILE_NAME = "contents.json"
PACKAGES = "packages.tar"
"""What the mirror serves: part of Debian's archive, and an index of Python's packages."""


class Contents(Frozen):
    format: Literal[1] = 1
    appliance: str
    left_out: tuple[str, ...] = ()
    files: dict[str, str]
    """Each file's SHA-256, by its path in the bundle."""


def seal(folder: Path, left_out: tuple[str, ...]) -> Contents:
    # The libraries that read some of these files take their locks beside them.
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    files = {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}
    contents = Contents(appliance=appliance.__version__, left_out=left_out, files=files)
    write_whole(folder / FILE_NAME, contents.model_dump_json(indent=1), mode=0o644)
    return contents


def checked(folder: Path, *, quick: bool = False) -> Contents:
    """Refuses all but a whole bundle of this version. `quick` reads the list alone."""
    again = "Make one with `appliance cluster bundle` on a connected machine"
    try:
        contents = Contents.model_validate_json((folder / FILE_NAME).read_bytes())
    except OSError:
        raise BadInput(
            f"network.air_gapped is set, and {folder} holds no bundle. {again}, or set APPLIANCE_BUNDLE."
        ) from None
    except ValueError:
        raise BadInput(f"{folder / FILE_NAME} is damaged or of a newer format. {again}.") from None
    if contents.appliance != appliance.__version__:
        raise BadInput(
            f"{folder} is for appliance {contents.appliance}, not {appliance.__version__}. {again}."
        )
    for name, digest in () if quick else contents.files.items():
        # A model's blobs are large, and each host checks those that it receives.
        if not (folder / name).is_file() or (
            not name.startswith("models/") and file_digest(folder / name) != digest
        ):
            raise BadInput(f"{folder / name} is missing or damaged. Copy the bundle again.")
    return contents
