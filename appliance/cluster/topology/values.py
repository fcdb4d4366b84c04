"""The single values of `cluster.yaml`.

They end up in configuration files, commands and Ansible's templates, so each has a narrow pattern.
"""

import re
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Annotated, Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from pydantic import AfterValidator, BeforeValidator, Field


def shaped(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def _interface(value: Any, example: str) -> IPv4Interface:
    try:
        return IPv4Interface(str(value).strip())
    except ValueError:
        raise ValueError(f"write an IPv4 address, as in {example}") from None


def _address(value: Any) -> IPv4Address:
    address = _interface(value, "10.10.0.11").ip
    if "/" in str(value):
        raise ValueError(f"leave the prefix out: write {address}")
    if address.is_unspecified or address.is_loopback or address.is_multicast or address.is_reserved:
        raise ValueError(f"no other machine can reach {address}. Give the host's address in the network")
    return address


def _subnet(value: Any) -> IPv4Network:
    given = _interface(value, "10.20.0.0/24")
    if given.ip != given.network.network_address:
        raise ValueError(f"{given} is a host in a subnet. For the subnet write {given.network}")
    return given.network


def _leg(value: Any) -> IPv4Interface:
    given = _interface(value, "192.168.1.2/24")
    if given.network.prefixlen == 32:
        raise ValueError(f"add the length of the subnet, as in {given.ip}/24")
    _address(given.ip)
    return given


def _pci_address(text: str) -> str:
    """`lspci` leaves the domain out, and `nvidia-smi` gives it eight digits."""
    found = re.fullmatch(r"(?:(?:0000)?([0-9a-f]{4}):)?([0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?)", text.lower())
    if not found:
        raise ValueError('write a PCI address as `lspci -D` shows it, such as "0000:01:00"')
    return f"{found[1] or '0000'}:{found[2]}"


def _ssh_key(text: str) -> str:
    """A comment that could mean something to a template or a shell is dropped."""
    found = re.fullmatch(r"((?:ssh|ecdsa|sk)-[a-z0-9@.-]+) +([A-Za-z0-9+/]+=*)(?: +(.*))?", text.strip())
    if not found:
        raise ValueError("paste the one line of a public key's file, such as ~/.ssh/id_ed25519.pub")
    kind, body, comment = found.groups("")
    try:
        load_ssh_public_key(f"{kind} {body}".encode())
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("this key is cut short or altered. Paste the whole line of its .pub file") from None
    return f"{kind} {body} {comment}" if re.fullmatch(r"[A-Za-z0-9@._+, -]+", comment) else f"{kind} {body}"


_PORT = r"(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?"

Address = Annotated[IPv4Address, BeforeValidator(_address)]
Subnet = Annotated[IPv4Network, BeforeValidator(_subnet)]
Leg = Annotated[IPv4Interface, BeforeValidator(_leg)]
PciAddress = Annotated[str, AfterValidator(_pci_address)]
SshKey = Annotated[str, Field(max_length=8192), AfterValidator(_ssh_key)]
Vlan = Annotated[int, Field(ge=2, le=4094)]
GuestId = Annotated[int, Field(ge=100, le=999_999_000)]
Label = Annotated[
    str,
    shaped(
        r"[A-Za-z]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?",
        "use up to 63 letters, digits, dots, dashes and underscores. Start with a letter, end with no mark",
    ),
]
Url = Annotated[
    str,
    shaped(
        rf"https?://[A-Za-z0-9._-]+{_PORT}(/[A-Za-z0-9._+~/-]*)?",
        "write http://HOST[:PORT]/PATH or https://HOST[:PORT]/PATH, with no password and no query",
    ),
]
Endpoint = Annotated[
    str, shaped(rf"https://[A-Za-z0-9._-]+{_PORT}/?", "write https://HOST:8006, with no password and no path")
]
Package = Annotated[
    str, shaped(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}", "give a package's name alone, without a version")
]
