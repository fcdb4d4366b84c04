"""The files in `images/`: what guests start from, and the disc that turns Debian's image into a template."""

import io
from typing import Annotated, Literal

from appliance.cluster.topology.schema import Cluster
from appliance.cluster.topology.values import Url, shaped
from appliance.schema import documents
from appliance.schema.base import Frozen, digest
from appliance.system.assets import asset

Content = Literal["import", "vztmpl"]


class Source(Frozen):
    url: Url
    sha512: Annotated[str, shaped(r"[0-9a-f]{128}", "give the file's SHA-512, in hex")]

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def content(self) -> Content:
        """Its kind in a Proxmox storage."""
        return "import" if self.file_name.endswith(".qcow2") else "vztmpl"

    @property
    def stored_name(self) -> str:
        """With part of the checksum, so that no unchecked file of the same name is taken for it."""
        return f"{self.sha512[:12]}-{self.file_name}"

    def volume(self, cluster: Cluster) -> str:
        return f"{cluster.proxmox.image_storage}:{self.content}/{self.stored_name}"


class _Sources(Frozen):
    format: Literal["1"]
    vm: Source
    container: Source


def sources() -> tuple[Source, Source]:
    """The VMs' disk image and the containers' template."""
    path = asset("images") / "sources.yaml"
    listed = documents.parse(_Sources, path.read_bytes(), str(path))
    return listed.vm, listed.container


def version() -> str:
    """Changes with all that goes into the template."""
    return digest([sources()[0].sha512, _recipe()])[:12]


def template_name(cluster: Cluster) -> str:
    return f"{cluster.name}-template-{version()}"


def build_disc() -> bytes:
    """An ISO image with which Debian's image prepares itself and powers off."""
    return seed_disc(_recipe())


def seed_disc(files: dict[str, str]) -> bytes:
    """An ISO image that cloud-init's NoCloud source reads."""
    import pycdlib

    disc, written = pycdlib.PyCdlib(), io.BytesIO()
    disc.new(vol_ident="cidata", rock_ridge="1.09")
    for number, (name, text) in enumerate(files.items()):
        content = text.encode()
        disc.add_fp(io.BytesIO(content), len(content), f"/FILE{number}.;1", rr_name=name)
    disc.write_fp(written)
    disc.close()
    return written.getvalue()


def _recipe() -> dict[str, str]:
    folder = asset("images")
    return {
        "meta-data": "instance-id: build\nlocal-hostname: template\n",
        "network-config": "config: disabled\n",
        "user-data": (folder / "build.yaml").read_text(),
        "guest.yaml": (folder / "guest.yaml").read_text(),
        "seal.sh": (folder / "seal.sh").read_text(),
    }
