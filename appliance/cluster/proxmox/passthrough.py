"""Whether a node's GPUs can go to their VMs. Preflight and the Pulumi program both go by this."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from appliance.cluster.proxmox.survey import Obstacle

_NVIDIA = "0x10de"
_GPUS, _BRIDGES = ("0x03", "0x12"), "0x06"
_KINDS = {"0x01": "disk controller", "0x02": "network card", "0x03": "GPU", "0x0c03": "USB controller"}

DRIVER_SERIES = 580
"""That of `programs.nvidia_driver` in versions.yml."""
_KNOWN_TO_DRIVER = range(0x1340, 0x3200)
"""NVIDIA numbers its devices by generation. These run from Maxwell to Blackwell."""

_ELSEWHERE = "Use another card, or run Ollama on this one yourself, as docs/deployment.md describes."


class Device(NamedTuple):
    """As Proxmox lists it. The class, the vendor and the model are in hex, with 0x."""

    address: str
    pci_class: str
    vendor: str
    model: str
    iommu_group: int
    name: str
    """Empty where the node's list of PCI ids is older than the device."""

    @property
    def card(self) -> str:
        return self.address.partition(".")[0]

    def __str__(self) -> str:
        kind = next((kind for start, kind in _KINDS.items() if self.pci_class.startswith(start)), "device")
        name = self.name or f"{self.vendor}:{self.model}".replace("0x", "")
        return f"the {kind} {self.address} ({name})"


def obstacles(node: str, users: Mapping[str, str], devices: Sequence[Device]) -> Iterator[Obstacle]:
    """`users` gives each wanted GPU's host. `devices` are all that the node has, of every class."""
    cards = {one.address: one for one in devices if one.pci_class.startswith(_GPUS)}
    found: dict[Device, str] = {}
    for address, user in users.items():
        if gpu := cards.get(address) or cards.get(f"{address}.0"):
            found[gpu] = user
        else:
            fix = f"Correct the node's gpus. It has {', '.join(cards) or 'none'}."
            yield Obstacle(f"{node} has no GPU at {address}.", fix)
    for gpu in found:
        yield from _driver(node, gpu)
        yield from _group(node, gpu, found, devices)


def _driver(node: str, gpu: Device) -> Iterator[Obstacle]:
    model = int(gpu.model, 16)
    if gpu.vendor != _NVIDIA:
        yield Obstacle(f"On {node}, {gpu} is not NVIDIA's, and the VMs get no other driver.", _ELSEWHERE)
    elif model not in _KNOWN_TO_DRIVER:
        age = "old" if model < _KNOWN_TO_DRIVER.start else "new"
        yield Obstacle(f"On {node}, {gpu} is too {age} for the VMs' driver, {DRIVER_SERIES}.", _ELSEWHERE)


def _group(node: str, gpu: Device, users: dict[Device, str], devices: Sequence[Device]) -> Iterator[Obstacle]:
    """Starting a VM takes the whole of its GPU's IOMMU group from the node, but for the bridges."""
    if gpu.iommu_group < 0:
        fix = "Switch VT-d or AMD-Vi on in its firmware, and restart it."
        yield Obstacle(f"The IOMMU of {node} is off.", fix)
        return
    group = [one for one in devices if one.iommu_group == gpu.iommu_group]
    if len(sharing := sorted({users[one] for one in group if one in users})) > 1:
        yield Obstacle(
            f"The GPUs of {' and '.join(sharing)} share an IOMMU group.",
            "Give them to one Ollama host, or move a card to another slot.",
        )
    # A card's other functions, such as its sound, go with it.
    given = {one.card for one in users}
    if lost := [one for one in group if one.card not in given and not one.pci_class.startswith(_BRIDGES)]:
        yield Obstacle(
            f"{node} would lose {' and '.join(map(str, lost))}, in the IOMMU group of {gpu.address}.",
            "Move the GPU to a slot that is wired to the processor, or switch ACS on in the firmware.",
        )
