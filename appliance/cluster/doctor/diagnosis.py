"""One row of the doctor's table."""

from typing import Literal

from appliance.schema.base import Frozen


class Diagnosis(Frozen):
    host: str
    check: str
    result: Literal["ok", "failed", "skipped"]
    detail: str = ""
    fix: str | None = None


def judged(host: str, check: str, fault: str | None, fix: str, detail: str = "") -> Diagnosis:
    """`fault` says what is wrong, and `detail` what was seen where nothing is."""
    if fault:
        return Diagnosis(host=host, check=check, result="failed", detail=fault, fix=fix)
    return Diagnosis(host=host, check=check, result="ok", detail=detail)
