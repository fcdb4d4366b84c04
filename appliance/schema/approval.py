"""A request for approval, and the decision on it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from appliance.schema.base import Frozen
from appliance.schema.patch import Finding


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

    status: Literal["pending", "approved", "rejected", "expired"] = "pending"
    """`expired` is never stored: see `as_of`."""
    decided_by: str | None = None
    decided_at: AwareDatetime | None = None
    reason: str = ""
    expires_at: AwareDatetime | None = None
    once: bool = False
    """Whether it covers the run that first asked and no repeat."""

    @property
    def for_router(self) -> bool:
        """Then `run_id` names no stored run."""
        return self.run_id.startswith("route:")

    def as_of(self, now: datetime) -> "Approval":
        lapsed = self.status == "approved" and self.expires_at is not None and now >= self.expires_at
        return self.model_copy(update={"status": "expired"}) if lapsed else self
