"""A backup's folder on the admin host: an encrypted archive of each host with state, and what opens them."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

import appliance
from appliance.cluster.secrets import bundle_keys
from appliance.cluster.site import Site
from appliance.evalsets.keys import is_key
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.system.files import file_digest, write_whole

FILE_NAME = "backup.json"


class Backup(Frozen):
    format: Literal[1] = 1
    appliance: str
    made_at: AwareDatetime
    recipient: str
    """The public half of the vault's key that opens the archives."""
    files: dict[str, str]
    """Each file's SHA-256."""
    encrypted: tuple[str, ...] = ()
    """The bundles that had a key. The keys are in no backup."""


def seal(site: Site, folder: Path) -> None:
    """Until this has written its list, the folder is no backup."""
    for path in (site.path, site.vault.path, site.folder / "models.json"):
        if path.exists():
            shutil.copy(path, folder)
    files = {path.name: file_digest(path) for path in sorted(folder.iterdir()) if path.name != FILE_NAME}
    recipient = site.keyring.lasting_key("backup").public
    encrypted = tuple(ref for ref, file in bundle_keys.kept(site).items() if is_key(file))
    backup = Backup(
        appliance=appliance.__version__,
        made_at=datetime.now(UTC),
        recipient=recipient,
        files=files,
        encrypted=encrypted,
    )
    write_whole(folder / FILE_NAME, backup.model_dump_json(indent=2))


def check(site: Site, folder: Path) -> Backup:
    """Refuses a backup that is not whole, or that this site cannot open."""
    from packaging.version import Version

    try:
        backup = Backup.model_validate_json((folder / FILE_NAME).read_bytes())
    except OSError:
        raise BadInput(f"{folder} has no {FILE_NAME}, so it is no finished backup. Name another.") from None
    except ValueError:
        raise BadInput(
            f"{folder / FILE_NAME} is damaged or of a newer format. Upgrade the appliance."
        ) from None
    if Version(backup.appliance) > Version(appliance.__version__):
        raise BadInput(f"{folder} was made by appliance {backup.appliance}. Upgrade this one first.")
    for name, digest in backup.files.items():
        if not (folder / name).is_file() or file_digest(folder / name) != digest:
            raise BadInput(f"{folder / name} is missing or damaged. Use another copy of the backup.")
    if backup.recipient != site.keyring.lasting_key("backup").public:
        raise BadInput(
            f"{folder} was made with another vault. Copy its {site.vault.path.name} to {site.folder}, "
            "put that vault's key in place, run site.yml, and then restore."
        )
    return backup


def check_keys(site: Site, folder: Path) -> None:
    """Refuses a backup with bundles whose keys are neither at hand nor known to be destroyed."""
    if missing := sorted(set(check(site, folder).encrypted) - bundle_keys.kept(site).keys()):
        raise BadInput(
            f"{bundle_keys.path(site)} lacks the keys of {', '.join(missing)}. Put its latest copy there. "
            "To restore the rest without those items, add -e backup_without_keys=true."
        )
