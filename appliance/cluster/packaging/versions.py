"""`playbooks/vars/versions.yml`: everything that the playbooks install."""

from appliance.schema import documents
from appliance.schema.base import Frozen
from appliance.system.assets import asset


class Download(Frozen):
    source: str
    """A URL, or a package's path within the conda-forge channel."""
    sha256: str

    @property
    def name(self) -> str:
        return self.source.rpartition("/")[2]


class Debian(Frozen):
    release: str
    postgres: str
    packages: dict[str, tuple[str, ...]]


class Versions(Frozen):
    programs: dict[str, tuple[Download, ...]]
    debian: Debian


def versions() -> Versions:
    path = asset("playbooks") / "vars" / "versions.yml"
    return documents.parse(Versions, path.read_bytes(), str(path))
