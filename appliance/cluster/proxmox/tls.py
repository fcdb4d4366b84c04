"""Verifying a Proxmox node's certificate, and saying why one was refused."""

import ssl
from typing import Any

from requests.adapters import HTTPAdapter

_UNTRUSTED = (
    "is not trusted. Add the node's /etc/pve/pve-root-ca.pem to this machine's authorities, "
    "or name it in SSL_CERT_FILE."
)
_RENEW = "run `pvecm updatecerts --force` and `systemctl restart pveproxy` on the node."
_OTHER_NAME = (
    "is made out for another name or address. Set proxmox.endpoint to one that it lists, "
    f"or give the node this address in its /etc/hosts, and {_RENEW}"
)
# By OpenSSL's X509_V_ERR numbers.
_REASONS = {
    **dict.fromkeys((2, 18, 19, 20, 21), _UNTRUSTED),
    **dict.fromkeys((62, 64), _OTHER_NAME),
    9: "is not valid yet. Check the clocks of this machine and of the node.",
    10: f"has expired. Check this machine's clock, or {_RENEW}",
}


class ProxmoxAdapter(HTTPAdapter):
    """Checks the chain, the dates and the name, but not the strict profile that Python 3.13 adds.

    An authority that Proxmox made before pve-cluster 9.1.2 has no keyUsage, and is never made anew.
    """

    def __init__(self) -> None:
        super().__init__()
        self._context = ssl.create_default_context()
        self._context.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._context}


def refusal(error: BaseException | None) -> str | None:
    """What is wrong with the certificate and the fix, if that is what caused `error`."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    if not isinstance(error, ssl.SSLCertVerificationError):
        return None
    return _REASONS.get(error.verify_code, f"is refused: {error.verify_message}. Mend that, or {_RENEW}")
