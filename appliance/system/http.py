"""The HTTP client for whatever carries items, tokens or signed URLs."""

import ssl
from collections.abc import Mapping
from functools import cache

import httpx


def direct_client(
    url: str, timeout: float | None, headers: Mapping[str, str], authority: str = "", proxied: bool = False
) -> httpx.Client:
    """A client for `url` that follows no redirect. Only with `proxied` may TLS pass through a proxy."""
    secure = url.startswith("https:")
    return httpx.Client(
        base_url=url,
        headers=headers,
        timeout=httpx.Timeout(timeout, connect=min(timeout or 10, 10)),
        # A proxy named in the environment would be a host that no policy has allowed.
        trust_env=proxied and secure,
        verify=_trust(secure, authority or None, ssl.get_default_verify_paths()),
    )


@cache
def _trust(secure: bool, authority: str | None, usual: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """Loading certificates takes longer than a request. It is done once for each source, and only for TLS."""
    return ssl.create_default_context(cafile=authority) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
