"""A backup's folder on the admin host: an encrypted archive of each host with state, and what opens them."""

import shutil
import time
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
TIME_FORMAT = "%Y-%m-%dT%H%M%SZ"

_NAMED_BY_TIME = "????-??-??T??????Z"
_EXPECTED = "backups-expected"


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


def nightly_folder(site: Site) -> Path:
    return site.path.parent / site.cluster.backups.folder / "nightly"


def prune(site: Site) -> list[Path]:
    """Keep the newest nightly backups that are whole. One that may still be being written is left too."""
    whole = _whole_nightly(site)
    kept = whole[-site.cluster.backups.keep :]
    older = (one for one in nightly_folder(site).glob(_NAMED_BY_TIME) if whole and one < whole[-1])
    deleted = sorted(one for one in older if one not in kept)
    for folder in deleted:
        # First its list, so that what an interruption leaves is not taken for a backup.
        (folder / FILE_NAME).unlink(missing_ok=True)
        shutil.rmtree(folder)
    return deleted


def expect(site: Site) -> bool:
    """From now on, nightly backups are due. False if they were already."""
    nightly_folder(site).mkdir(mode=0o700, parents=True, exist_ok=True)
    if is_new := not (mark := site.folder / _EXPECTED).exists():
        mark.touch()
    return is_new


def seconds_without(site: Site) -> float | None:
    """Since the last nightly backup, or since they were first expected. None where they are not."""
    if not (mark := site.folder / _EXPECTED).exists():
        return None
    files = (mark, *(folder / FILE_NAME for folder in _whole_nightly(site)))
    return time.time() - max(file.stat().st_mtime for file in files)


def _whole_nightly(site: Site) -> list[Path]:
    return sorted(file.parent for file in nightly_folder(site).glob(f"{_NAMED_BY_TIME}/{FILE_NAME}"))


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
