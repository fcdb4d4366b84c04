"""What an import is asked to do: which file and columns, and the manifest's settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from appliance.schema import documents
from appliance.schema.base import Frozen, Name
from appliance.schema.candidate import Prompt
from appliance.schema.manifest import Attachment, Classification, Purpose, Role
from appliance.system.files import read_limited
from appliance.system.texts import with_files
from appliance.tasks import IMPORTABLE

if TYPE_CHECKING:
    ImportTask = str
else:
    ImportTask = Literal[IMPORTABLE]

_RETENTION_DAYS = 365
MAX_ATTACHMENT = 200_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or ()


class Layout(Frozen):
    """Where the items are in the file."""

    input: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(default=(), max_length=100)
    target: str | None = None
    id: str | None = None
    segment: str | None = None
    group: str | None = None
    find_groups: bool = True
    """Whether threads, and without `group` the columns that look like ids, make groups."""
    choices: tuple[str, ...] = Field(default=(), max_length=26)
    entry_point: str | None = None
    setup: str | None = None
    tools: str | None = None
    source: str | None = None
    chats: bool = True
    """Whether an input that is a list of messages is sent as turns."""
    header: bool = True
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None


class _Outputs(Frozen):
    store_raw_model_outputs: bool | None = None
    store_redacted_outputs: bool = True
    store_per_sample_scores: bool | None = None


class Settings(Frozen):
    """The keys of a `--manifest` file. What is left out takes a default that depends on the rest."""

    name: Name
    version: Name
    task: ImportTask | None = None
    description: str = Field(default="", max_length=10_000)
    data_classification: Classification = "confidential"
    pii: str | None = Field(default=None, min_length=1, max_length=200)
    purpose: Purpose | None = None
    allowed_outputs: _Outputs = _Outputs()
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    allowed_roles: tuple[Role, ...] = ("eval_worker", "data_steward")
    requires_approval: bool | None = None
    prompt: Prompt = Prompt()
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    block_size: int | None = Field(default=None, ge=1, le=10_000)
    classes: tuple[str, ...] = ()
    """A label task's whole vocabulary, where the rows alone should not decide it."""
    language: str | None = None
    ordered_lists: bool = False
    attachments: dict[Attachment, Annotated[str, Field(max_length=MAX_ATTACHMENT)]] = {}
    public_names: bool = False
    """Whether the class, segment and field names may be stored in clear, and go into evidence."""

    @model_validator(mode="after")
    def _storable(self) -> Self:
        if not self.allowed_roles:
            raise ValueError("allowed_roles is empty, so nothing could use the set. Name eval_worker")
        try:
            "".join(filter(None, (self.prompt.system, self.prompt.template))).encode()
        except UnicodeError:
            raise ValueError("the prompt holds bytes that are not text. Give it in UTF-8") from None
        return self

    @property
    def public(self) -> bool:
        return self.data_classification == "public"

    @property
    def needs_approval(self) -> bool:
        return not self.public if self.requires_approval is None else self.requires_approval

    def governance(self) -> dict[str, Any]:
        """The manifest fields that do not depend on the rows."""
        outputs = self.allowed_outputs.model_dump()
        if outputs["store_raw_model_outputs"] is None:
            outputs["store_raw_model_outputs"] = self.public and outputs["store_redacted_outputs"]
        stated = self.public or "retention_days" in self.model_fields_set
        return self.model_dump(include={"name", "version", "description", "data_classification"}) | {
            "allowed_outputs": outputs,
            "retention_days": self.retention_days if stated else _RETENTION_DAYS,
            "allowed_roles": sorted(set(self.allowed_roles)),
            "requires_approval": self.needs_approval,
            **({"public_names": True} if self.public_names and not self.public else {}),
        }


class Request(Frozen):
    path: Path
    kind: Literal["evalset", "corpus"] = "evalset"
    layout: Layout
    settings: Settings
    join: Path | None = None
    """A second file, which has the targets."""


def settings_from(flags: dict[str, Any], manifest: Path | None = None) -> Settings:
    """The file's settings, with the flags that are not None laid over them."""
    flags = with_files(flags, Path())
    if manifest is None:
        return documents.validate(Settings, _over({}, flags), "The import")
    written = documents.parse_mapping(read_limited(manifest, documents.MAX_BYTES), manifest.name)
    stated = with_files(written, manifest.parent)
    if isinstance(blocks := stated.get("blocks"), dict) and blocks.keys() == {"size"}:
        stated["block_size"] = stated.pop("blocks")["size"]
    return documents.validate(Settings, _over(stated, flags), f"The import with {manifest.name}")


def _over(stated: Any, flags: Any) -> Any:
    if not isinstance(flags, dict):
        return flags
    if not isinstance(stated, dict | None):
        return stated
    below = stated or {}
    return below | {key: _over(below.get(key), value) for key, value in flags.items() if value is not None}
