"""A client of GROBID's API, which `appliance papers serve` also speaks."""

import re
import ssl
import time

import httpx

from appliance.papers import limits, tei
from appliance.papers.limits import Flaw, Unreadable
from appliance.papers.schema import Extraction
from appliance.schema.errors import ApplianceError

ROUTE = "/api/processFulltextDocument"

_OPTIONS = {
    # By default GROBID sends each title to Crossref.
    "consolidateHeader": "0",
    "consolidateCitations": "0",
    "consolidateFunders": "0",
    "includeRawCitations": "1",
    "segmentSentences": "1",
    "teiCoordinates": ["head", "p", "s", "ref"],
}
_CODES = {"TOO_MANY_BLOCKS": Flaw.TOO_LONG, "PDFALTO_CONVERSION_FAILURE": Flaw.DAMAGED} | {
    f.value: f for f in Flaw
}
_PAUSES = (1, 2, 4, 8, 15, 30)
_MOST_BYTES = 64 * 2**20


def extract(url: str, pdf: bytes) -> tuple[Extraction, str]:
    """The paper, and the application that read it. Raises `Unreadable` where the fault is the file's."""
    limits.check_outside(pdf)
    status, body = _sent(url, pdf)
    for pause in _PAUSES:
        if status != 503:
            break
        time.sleep(pause)
        status, body = _sent(url, pdf)
    if status == 200:
        try:
            return tei.read(body)
        except ValueError:
            raise ApplianceError(
                f"{url} does not answer as GROBID does. Check APPLIANCE_GROBID_URL."
            ) from None
    code = re.search(rb"\[([A-Z_]+)\]", body[:500])
    if flaw := Flaw.SCANNED if status == 204 else _CODES.get(code[1].decode()) if code else None:
        # GROBID has one code for a locked file and a broken one.
        raise Unreadable(Flaw.ENCRYPTED if flaw is Flaw.DAMAGED and b"/Encrypt" in pdf else flaw)
    advice = "It stays busy: try again later" if status == 503 else "Check its log, and APPLIANCE_GROBID_URL"
    raise ApplianceError(f"The extractor at {url} answers with HTTP {status}. {advice}.")


def _sent(url: str, pdf: bytes) -> tuple[int, bytes]:
    timeout = httpx.Timeout(6 * limits.CPU_SECONDS, connect=10)
    files = {"input": ("paper.pdf", pdf, "application/pdf")}
    body = bytearray()
    try:
        with (
            httpx.Client(timeout=timeout, trust_env=False, verify=ssl.create_default_context()) as http,
            http.stream(
                "POST", url + ROUTE, data=_OPTIONS, files=files, headers={"Accept": "application/xml"}
            ) as reply,
        ):
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise Unreadable(Flaw.TOO_LONG)
            return reply.status_code, bytes(body)
    except httpx.HTTPError as error:
        raise ApplianceError(
            f"No answer from the extractor at {url}: {error}. Start it, or correct APPLIANCE_GROBID_URL."
        ) from None
