"""A person's client using the locations that it was granted: signed URLs, or paths on the server's host."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from appliance.schema.errors import ApplianceError, BadInput
from appliance.settings import settings
from appliance.store.objects import Slot
from appliance.system.files import write_whole

CLIENT_GRANT_SECONDS = 900


def fetch(location: str) -> bytes:
    if _is_url(location):
        return _request("GET", location)
    try:
        return Path(location).read_bytes()
    except (FileNotFoundError, PermissionError):
        raise _out_of_reach(location) from None


def send(slot: Slot, content: bytes) -> None:
    if _is_url(slot.location):
        _request("PUT", slot.location, content, slot.headers)
    elif os.access(Path(slot.location).parent, os.W_OK):
        write_whole(Path(slot.location), content)
    else:
        raise _out_of_reach(slot.location)


def _is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def _request(method: str, url: str, content: bytes = b"", headers: Mapping[str, str] | None = None) -> bytes:
    import httpx

    # The rest of the URL is a credential, and stays out of messages.
    subject, secure = f"The object store at {urlsplit(url).netloc}", url.startswith("https:")
    authority = settings().ca_file
    trust = ssl.create_default_context(cafile=authority) if secure and authority else True
    try:
        # A proxy from the environment would read the items of a plain request.
        with httpx.Client(timeout=httpx.Timeout(120, connect=10), trust_env=secure, verify=trust) as http:
            reply = http.request(method, url, content=content or None, headers=headers)
    except httpx.TransportError as error:
        raise ApplianceError(
            f"{subject} does not answer ({type(error).__name__}). Retry, or have an admin set "
            "APPLIANCE_S3_PUBLIC_URL on the server to an address that this machine reaches and trusts."
        ) from None
    if not reply.is_success:
        raise ApplianceError(f"{subject} refuses a signed URL (HTTP {reply.status_code}). Retry the command.")
    return reply.content


def _out_of_reach(path: str) -> BadInput:
    return BadInput(
        f"{path} is missing, or out of this account's reach. If a server keeps it, run the command on the "
        "server's machine as its user, or give the server an object store with APPLIANCE_S3_URL."
    )
