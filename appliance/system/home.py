"""The folders of a standalone installation."""

import os
from pathlib import Path

import platformdirs

from appliance.schema.errors import ApplianceError, BadInput

_APP = "mas-appliance"


def home() -> Path:
    """The folder that holds all state. It may not exist yet."""
    chosen = os.environ.get("APPLIANCE_HOME")
    return expanded(chosen).absolute() if chosen else platformdirs.user_data_path(_APP)


def read_only(root: Path) -> ApplianceError:
    return ApplianceError(
        f"{root} is read-only, and this command changes it or must be audited. Use a copy that you can write."
    )


def cache() -> Path:
    """The folder for downloaded programs and models. Deleting it loses nothing."""
    chosen = os.environ.get("APPLIANCE_CACHE")
    return expanded(chosen).absolute() if chosen else platformdirs.user_cache_path(_APP)


def expanded(path: str | Path) -> Path:
    """A path that no shell has seen, with its leading `~` replaced."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise BadInput(f"{path} starts with an unknown user's home. Write ~/ for your own.") from None
