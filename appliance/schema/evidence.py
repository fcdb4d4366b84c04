"""The signed statement of an evidence pack, as it is read back."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue, StringConstraints

from appliance.schema.base import Frozen
from appliance.schema.signing import Envelope, Signature

STATEMENT = "statement.json"
PREDICATE_TYPE = "urn:mas-appliance:evidence"


class Sealed(Frozen):
    """The predicate: which run the files belong to."""

    format: Literal[1] = 1
    run_id: str
    sets: tuple[str, ...]
    sealed_at: AwareDatetime


class _Digest(Frozen):
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class _Subject(Frozen):
    name: str
    digest: _Digest


class Statement(Frozen):
    """An in-toto statement, of a run or of a job."""

    type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: tuple[_Subject, ...]
    predicateType: str
    predicate: JsonValue

    @property
    def files(self) -> dict[str, str]:
        return {subject.name: subject.digest.sha256 for subject in self.subject}


class JobLine(Frozen):
    """A line of `jobs.jsonl`."""

    key: str
    """The worker's raw Ed25519 public key, in base64."""
    envelope: Envelope
    series: str | None = None
    """The hash of what the job was asked: candidate, model, set and seed. Release 0.1.0 wrote none."""
    blocks: tuple[int, ...] = ()
    """Those of the statement's `tallies/0`, `tallies/1` and so on."""
    countersignature: Signature | None = None
    """The site's, over the other fields. Anyone can make a key and sign as a worker."""
