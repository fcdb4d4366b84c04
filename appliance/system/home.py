"""The folders of a standalone installation."""

from pathlib import Path

from appliance.schema.errors import ApplianceError
from appliance.settings import settings


def home() -> Path:
    """The folder that holds all state. It may not exist yet."""
    return settings().home


def cache() -> Path:
    """The folder for downloaded programs and models. Deleting it loses nothing."""
    return settings().cache


def read_only(root: Path) -> ApplianceError:
    return ApplianceError(
        f"{root} is read-only, and this command changes it or must be audited. Use a copy that you can write."
    )
