"""The two messages between a run and a worker. A result has no field that could hold text."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.failure import Failure
from appliance.schema.manifest import Manifest
from appliance.schema.signing import statement
from appliance.schema.tally import Tally, tally_digest

EMBED_BATCH = 64
"""Chunks or items per embedding request. The plan's request count depends on it."""

CHARACTERS_PER_TOKEN = 4
"""Ollama has no tokenizer route, so sizes in tokens are taken at this rate."""

CONTROLS = 12
"""The items on which a judge is tried, with up to three replies each."""

JobId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{24}$")]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Output = Literal["rows", "snippets", "rewrite"]
ImportOutput = Literal["bundle", "index", "outcome"]


class Pin(Frozen):
    """A model as it was when the run was planned."""

    name: str
    digest: str
    ollama_version: str
    endpoints: tuple[str, ...]
    """The endpoints that hold it with this digest."""
    capabilities: tuple[str, ...] = ()
    context_length: int | None = None
    stop: tuple[str, ...] = ()
    """The model's own stop strings. A request's would replace them, so they are sent along."""
    parameters: tuple[tuple[str, bool | int | float], ...] = ()
    """The Modelfile's other parameters."""
    system: str = ""
    messages: tuple[tuple[str, str], ...] = ()
    """The Modelfile's own turns, as role and content. Ollama puts them before a request's."""
    think_values: tuple[bool | str, ...] = ()
    think_default: bool | str | None = None
    """With `think_values`, as far as the server tells."""
    prefixes: tuple[str, str] = ("", "")
    """What an embedding model expects before a query, and before a document."""

    @property
    def can_think(self) -> bool:
        return "thinking" in self.capabilities


class Bundle(Frozen):
    manifest: Manifest
    location: str
    """Where the worker reads `dataset.parquet`: a path, or a signed URL."""
    key: str | None = Field(default=None, repr=False)
    """In hex, the key under which that file and the job's own files lie. A public bundle has none."""

    @property
    def secret(self) -> bytes | None:
        return bytes.fromhex(self.key) if self.key else None


class Vectors(Frozen):
    """Where a corpus's vectors are kept, under its key."""

    read: str | None
    write: str | None


class Rival(Frozen):
    """A candidate that answers a job's blocks after its own, so that their replies can be compared."""

    candidate: Candidate
    model: Pin
    embedder: Pin | None = None


class Rewrite(Frozen):
    """A part of the prompt, to be improved from the rows on which the job's candidate fails."""

    entry: ModelRef
    model: Pin
    text: str = Field(repr=False)
    findings: tuple[str, ...] = Field(repr=False)
    attempt: int
    seed: int
    source: str
    """Among the job's corpora."""
    usable: int
    """How many of its first rows may be shown. The held-out ones come after them."""
    rows: int
    """How many to try."""
    key: str = Field(repr=False)
    """In hex. The rewrite is uploaded under it, and nobody keeps it."""


class Job(Frozen):
    """One candidate on some blocks of one benchmark."""

    format: Literal[1] = 1
    id: JobId
    candidate: Candidate
    bundle: Bundle
    blocks: tuple[int, ...]
    seed: int
    perturbed: bool

    endpoint: str
    grant: str = Field(default="", repr=False)
    """For a gateway. It covers this job's models."""
    model: Pin
    embedder: Pin | None = None
    judge: Pin | None = None
    judge_ref: ModelRef | None = None
    """It holds the settings that the spec gives the judge."""
    rivals: tuple[Rival, ...] = ()
    again: bool = False
    """Whether the candidate answers twice, to show how far it agrees with itself."""
    draw: int = 0
    """Under one seed, each draw has random numbers of its own."""
    controls: bool = False
    """Whether it only tries the judge, on replies whose grades are known."""
    rewrite: Rewrite | None = None
    corpora: dict[str, Bundle] = {}
    unseen: tuple[Bundle, ...] = ()
    """The run's eval sets, whose items must not be taken from a corpus."""
    vectors: dict[str, Vectors] = Field(default={}, repr=False)
    """By the digest of a candidate's `retrieval`."""
    reach: tuple[int, int] = (0, 0)
    """The range of blocks that later jobs may ask for, so that their items can be embedded along."""
    patch: dict[str, str] | None = None

    uploads: dict[Output, str] = {}
    raw_outputs: bool = False
    to_the_end: bool = False
    """Whether a reply's length counts, so that it must run on after its answer."""
    allowance: int | None = None
    """The most requests that the job may send."""
    in_flight: int | None = None
    """None finds what the server can take."""
    timeout: float = 600

    def endpoints_of(self, model: Pin) -> tuple[str, ...]:
        """An embedder or a judge runs beside the candidate's model, unless that endpoint lacks it."""
        return (self.endpoint,) if self.endpoint in model.endpoints else model.endpoints


class ImportJob(Frozen):
    """A file to make a bundle of. It needs no model."""

    format: Literal[1] = 1
    id: JobId
    endpoint: str
    """Only a name, under which the dispatcher lets such jobs take turns."""
    source: str = Field(repr=False)
    key: str = Field(repr=False)
    """It orders the set. Like the other keys, it is in hex."""
    index_key: str = Field(repr=False)
    upload_key: str = Field(repr=False)
    """The source and the outcome lie under it."""
    bundle_key: str | None = Field(default=None, repr=False)
    request: str
    """An import's `Request`, as JSON."""
    uploads: dict[ImportOutput, str] = Field(repr=False)
    """With the outcome alone, it is a trial: the file's columns are listed, and no bundle is kept."""
    allowance: int | None = 0
    timeout: float = 100


AnyJob = Job | ImportJob


class JobResult(Frozen):
    format: Literal[1] = 1
    id: JobId
    requests: int = Field(default=0, ge=0)
    unserved: int = Field(default=0, ge=0)
    """Of the requests, those that failed on the server's side. They do not count towards the allowance."""
    tallies: tuple[Tally, ...] = ()
    """One per block of the job, or none if it failed."""
    failure: Failure | None = None
    place: Annotated[str, StringConstraints(pattern=r"^[a-z_/]{1,60}\.py:\d{1,4}$")] | None = None
    """For a crash, the line of our source, or of a scorer's, where it happened."""
    left_out: int = Field(default=0, ge=0)
    """Corpus rows that were not used because they match an evaluation item."""
    files: dict[Output | ImportOutput, Sha256] = {}

    def statement(self) -> bytes:
        """What the worker signs: its files and each tally, since a later run may use only some of them."""
        files = {f"{name}.jsonl": sha256 for name, sha256 in self.files.items()}
        files |= {f"tallies/{number}": tally_digest(tally) for number, tally in enumerate(self.tallies)}
        facts = self.model_dump(mode="json", exclude={"tallies", "files"})
        return statement(files, "urn:mas-appliance:job:v2", facts)


class SignedResult(Frozen):
    result: JobResult
    key: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{43}=$")]
    """The worker's public key, in base64."""
    signature: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{86}==$")]
