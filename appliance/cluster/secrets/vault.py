"""A cluster's secrets, in one encrypted file. Its key lies elsewhere, so the file can be copied about."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock

from appliance.schema.errors import BadInput
from appliance.settings import settings
from appliance.system.files import write_whole

_FORMAT = 1


def key_path() -> Path:
    return settings().vault_key_file


class Vault:
    """Any number of processes may use one at once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self, name: str) -> str | None:
        return self._read().get(name)

    def kept(self, name: str, make: Callable[[], str], sound: Callable[[str], bool] = bool) -> str:
        """The secret of that name, which is made if there is none, or if it is no longer `sound`."""
        if (found := self.get(name)) and sound(found):
            return found
        with self._changed() as held:
            if not (name in held and sound(held[name])):
                held[name] = make()
            return held[name]

    def password(self, name: str) -> str:
        # Hex needs no quoting in a URL, a unit or a configuration file.
        return self.kept(f"password/{name}", lambda: secrets.token_hex(24))

    def lasting_password(self, name: str) -> str:
        """Never rotated, since a person or another system holds it. Its start satisfies password rules."""
        return self.kept(f"lasting/password/{name}", lambda: f"Mas-1{secrets.token_hex(24)}")

    def put(self, name: str, value: str) -> None:
        with self._changed() as held:
            held[name] = value

    def drop(self, *prefixes: str) -> None:
        with self._changed() as held:
            for name in [name for name in held if name.startswith(prefixes)]:
                del held[name]

    def _read(self) -> dict[str, str]:
        if not self.path.exists():
            return {}
        try:
            document = json.loads(self.path.read_bytes())
            if document["format"] != _FORMAT:
                raise BadInput(f"{self.path} was written by a newer appliance. Upgrade this one.")
            held: dict[str, str] = json.loads(self._cipher().decrypt(document["secrets"]))
        except (InvalidToken, ValueError, KeyError, TypeError):
            raise BadInput(
                f"{self.path} is damaged, or {key_path()} is not its key. "
                "Restore both from your copies, or set APPLIANCE_VAULT_KEY_FILE."
            ) from None
        return held

    @contextmanager
    def _changed(self) -> Iterator[dict[str, str]]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            held = self._read()
            yield held
            sealed = self._cipher().encrypt(json.dumps(held).encode()).decode()
            write_whole(self.path, json.dumps({"format": _FORMAT, "secrets": sealed}))

    def _cipher(self) -> Fernet:
        path = key_path()
        if not path.exists():
            if self.path.exists():
                raise BadInput(
                    f"{path}, the key to {self.path}, is missing. "
                    "Put it back, or set APPLIANCE_VAULT_KEY_FILE."
                )
            write_whole(path, Fernet.generate_key())
        try:
            return Fernet(path.read_bytes().strip())
        except ValueError:
            fix = "Restore it from your copy" if self.path.exists() else "Name a new file, and one is made"
            raise BadInput(f"{path} holds no vault key. {fix}.") from None
