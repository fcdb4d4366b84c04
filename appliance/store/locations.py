"""Reading and writing at a granted location: a path, or a signed URL, which must not reach a log."""

import io
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from appliance.schema.errors import ApplianceError, BadInput
from appliance.settings import settings
from appliance.store.objects import Slot
from appliance.system.files import write_whole

CLIENT_GRANT_SECONDS = 900


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def read(location: str, limit: int = sys.maxsize, person: bool = False) -> bytes:
    """A file, or enough of it to show that it has more than `limit` bytes. Every failure is an `OSError`."""
    if is_url(location):
        return request("GET", location, {}, limit=limit, person=person)
    with Path(location).open("rb") as file:
        return file.read(min(limit, Path(location).stat().st_size) + 1)


def write(slot: Slot, content: bytes, person: bool = False) -> None:
    if is_url(slot.location):
        request("PUT", slot.location, slot.headers, content, person=person)
    else:
        write_whole(Path(slot.location), content)


def request(
    method: str,
    url: str,
    headers: Mapping[str, str],
    content: bytes | None = None,
    limit: int = sys.maxsize,
    person: bool = False,
) -> bytes:
    """A `person` goes by APPLIANCE_CA_FILE and HTTPS_PROXY, as to the server. A worker heeds neither."""
    import httpx

    from appliance.system.http import direct_client

    body, authority = io.BytesIO(), settings().ca_file if person else ""
    try:
        with (
            direct_client(
                url, 120 if person else 60, {"Accept-Encoding": "identity"}, authority, person
            ) as http,
            http.stream(method, url, content=content, headers=headers) as reply,
        ):
            if not reply.is_success:
                kind = FileNotFoundError if (method, reply.status_code) == ("GET", 404) else PermissionError
                raise kind(f"refuses a signed URL (HTTP {reply.status_code}). Retry the command")
            for chunk in reply.iter_raw():
                if body.write(chunk) and body.tell() > limit:
                    break
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ConnectionError(
            f"does not answer ({type(error).__name__}). Retry, or have an admin set "
            "APPLIANCE_S3_PUBLIC_URL on the server to an address that this machine reaches and trusts"
        ) from None
    return body.getvalue()


def fetch(location: str) -> bytes:
    """`read`, with errors for a person."""
    try:
        return read(location, person=True)
    except (FileNotFoundError, PermissionError, ConnectionError) as error:
        raise _explained(location, error) from None


def send(slot: Slot, content: bytes) -> None:
    """`write`, with errors for a person."""
    try:
        # Writing would make the folder, on a machine that may not be the server's.
        if not is_url(slot.location) and not os.access(Path(slot.location).parent, os.W_OK):
            raise PermissionError
        write(slot, content, person=True)
    except (PermissionError, ConnectionError) as error:
        raise _explained(slot.location, error) from None


def _explained(location: str, error: OSError) -> ApplianceError:
    if is_url(location):
        return ApplianceError(f"The object store at {urlsplit(location).netloc} {error}.")
    return BadInput(
        f"{location} is missing, or out of this account's reach. If a server keeps it, run the command on "
        "the server's machine as its user, or give the server an object store with APPLIANCE_S3_URL."
    )
