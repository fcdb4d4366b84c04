"""A request for approval, and the decision on it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from appliance.schema.base import Frozen
from appliance.schema.patch import Finding


class Given(Frozen):
    by: str
    at: AwareDatetime
    reason: str


class Approval(Frozen):
    format: Literal[1] = 1
    id: str
    run_id: str
    """The run that first asked."""
    submitter: str
    requested_at: AwareDatetime
    needed_because: tuple[str, ...]
    subject: dict[str, Any]
    """The digests of the spec, patch, bundles and models, and the endpoints."""
    subject_digest: str
    spec: str
    patch: str | None = None
    scorers: dict[str, str] = Field(default={}, exclude_if=lambda sources: not sources)
    """By set, the source of its scorer. It lies under the set's key, so it is shown and never stored here."""
    findings: tuple[Finding, ...] = ()

    status: Literal["pending", "approved", "rejected", "closed", "expired"] = "pending"
    """`closed` is for a request whose runs were cancelled. `expired` is never stored: see `as_of`."""
    decided_by: str | None = None
    decided_at: AwareDatetime | None = None
    reason: str = ""
    expires_at: AwareDatetime | None = None
    taken_back: Given | None = Field(default=None, exclude_if=lambda given: given is None)
    """Where it was approved before it was rejected, that decision."""
    once: bool = False
    """Whether it covers the run that first asked and no repeat."""

    @property
    def for_run(self) -> bool:
        """Else it is for a router or for serving, and `run_id` names no stored run."""
        return ":" not in self.run_id

    def as_of(self, now: datetime) -> "Approval":
        lapsed = self.status == "approved" and self.expires_at is not None and now >= self.expires_at
        return self.model_copy(update={"status": "expired"}) if lapsed else self
