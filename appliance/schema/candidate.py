"""One configuration under test."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from appliance.schema import placeholders
from appliance.schema.base import Frozen, Name
from appliance.schema.manifest import Manifest
from appliance.schema.reasoning import TURNS, Reasoning

DEFAULT_ENDPOINT = "http://127.0.0.1:11434"
LEARNT = re.compile(r"\brewrite#\d{12}\b")
"""In a prompt, it stands for wording that lies under a set's key."""


def _endpoint(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query or parts.fragment:
        raise ValueError(f"an endpoint is a URL such as {DEFAULT_ENDPOINT}")
    if "@" in parts.netloc:
        raise ValueError("an endpoint must not hold a user name or password, because specs are stored")
    path = parts.path.rstrip("/").removesuffix("/v1").removesuffix("/api")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


def _holds_input(template: str) -> str:
    if not set(placeholders.named(template)) - {"labels", "schema"}:
        raise ValueError(
            "the template must hold {input} or a column's name, or the model never sees the item"
        )
    return template


def _think(value: Any) -> Any:
    word = value.lower() if isinstance(value, str) else value
    if isinstance(word, str) and re.fullmatch(r"[a-z][a-z_-]{0,19}", word):
        return {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}.get(
            word, word
        )
    if word not in (True, False, None):
        raise ValueError("give true, false, or a level such as low, medium or high")
    return word


Endpoint = Annotated[str, AfterValidator(_endpoint)]


NO_PENALTIES = {"repeat_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}


class Options(Frozen):
    """None leaves a value to the model as it is deployed. See `appliance.ollama.settings`."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=0)
    min_p: float | None = Field(default=None, ge=0, le=1)
    repeat_penalty: float | None = Field(default=None, gt=0, le=2)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    num_ctx: int | None = Field(default=None, ge=16, le=10_000_000)
    think: Annotated[bool | str | None, BeforeValidator(_think)] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name in Options.model_fields if (value := getattr(self, name)) is not None}


class Decoding(Options):
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Added to the model's own."""
    constrained: bool = False
    """Hold the reply to the task's JSON schema: one of the labels, a letter, a number or the fields."""


class ModelRef(Frozen):
    """A model, written as `ollama://name@url`, as a bare name or as a mapping."""

    provider: Literal["ollama"] = "ollama"
    name: str = Field(min_length=1, max_length=200)
    endpoint: Endpoint | None = None
    """None stands for the baseline's endpoint, and for the baseline itself the local Ollama."""
    decoding: Options | None = None
    system: str | None = None
    """With `decoding`, for this model alone. They win over the spec's `prompt` and `decoding`."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        name, _, endpoint = value.strip().removeprefix("ollama://").partition("@")
        if "://" in name:
            raise ValueError("only Ollama serves models here. Write ollama://NAME@http://HOST:11434")
        return {"name": name, "endpoint": endpoint or None}

    @property
    def uri(self) -> str:
        return f"ollama://{self.name}@{self.endpoint or DEFAULT_ENDPOINT}"


class Prompt(Frozen):
    """None stands for each bundle's own text. See `placeholders` for what is filled in."""

    system: str | None = None
    """The whole system text, in place of the model's own SYSTEM and the bundle's instruction."""
    task: str | None = None
    """In place of the bundle's instruction alone, so that the model's own SYSTEM stays."""
    template: Annotated[str, AfterValidator(_holds_input)] | None = None
    instruction: str = ""
    """Added after the system text, so one edit can apply to bundles with different prompts."""

    def texts(self, manifest: Manifest) -> dict[str, Any]:
        """The part of an experiment's request that is the same for every item of a bundle."""
        system = next(text for text in (self.system, self.task, manifest.prompt.system) if text is not None)
        return {
            "system": "\n\n".join(filter(None, (system, self.instruction))),
            "template": self.template or manifest.prompt.template,
            "labels": list(manifest.classes or manifest.fields),
        }


class Retrieval(Frozen):
    """For each item, the most similar chunks of documents or labelled examples from a corpus."""

    corpus: Name
    version: Name | None = None
    top_k: int = Field(default=3, ge=1, le=50)
    chunk_size: int = Field(default=256, ge=8, le=8192)
    """In tokens, taken as four characters each. Labelled examples are never cut."""
    embedding_model: str = Field(default="all-minilm", min_length=1, max_length=200)
    query_prefix: str | None = None
    document_prefix: str | None = None
    """None stands for the one that the embedding model was trained with."""


class Examples(Frozen):
    """The same few-shot examples for every item, from a labelled corpus."""

    corpus: Name
    version: Name | None = None
    ids: tuple[str, ...] = Field(default=(), max_length=64)
    """As `Manifest.example_id` gives them. If empty, the plan takes the first `count` rows."""
    count: int = Field(default=4, ge=1, le=64)


class Candidate(Frozen):
    model: ModelRef
    prompt: Prompt = Prompt()
    decoding: Decoding = Decoding()
    retrieval: Retrieval | None = None
    examples: Examples | None = None
    reasoning: Reasoning | None = None
    patch: str | None = None
    """The digest of the patch to the experiment template, where the candidate runs patched."""

    @property
    def turns(self) -> int:
        """The requests that an answer takes."""
        return len(TURNS[self.reasoning.topology]) if self.reasoning else 1

    def merged(self) -> "Candidate":
        """The same configuration, with the model's own entries moved into `prompt` and `decoding`."""
        model = self.model
        system = self.prompt.system if model.system is None else model.system
        return self.model_copy(
            update={
                "model": ModelRef(name=model.name, endpoint=model.endpoint),
                "prompt": self.prompt.model_copy(update={"system": system}),
                "decoding": self.decoding.model_copy(update=(model.decoding or Options()).given()),
            }
        )
