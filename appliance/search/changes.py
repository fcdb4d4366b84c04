"""How two candidates differ: in phrases for people, and as changes that can be undone one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from appliance.schema.candidate import LEARNT, Candidate, Examples, ModelRef, Options, Retrieval

_QUOTED = 48
"""The most characters of a prompt that a phrase cites."""

_NAMES = {
    "system": "system prompt",
    "task": "task prompt",
    "constrained": "constrained output",
    "think": "thinking",
    "stop": "stop strings",
    "retrieval.top_k": "retrieval top_k",
    "corpus": "retrieval corpus",
    "version": "corpus version",
    "embedding_model": "embedding model",
}


@dataclass(frozen=True)
class Change:
    path: str
    """A field of the candidate, such as `examples` or `decoding.top_p`."""
    before: Any
    after: Any


def differences(before: Candidate, after: Candidate) -> tuple[str, ...]:
    """One short phrase for each way in which `after` differs."""
    return tuple(map(phrase, changes(before, after)))


def changes(before: Candidate, after: Candidate) -> Iterator[Change]:
    for name in Candidate.model_fields:
        old, new = getattr(before, name), getattr(after, name)
        if old == new:
            continue
        if name in ("prompt", "decoding", "retrieval") and old and new:
            for field, value in new:
                if getattr(old, field) != value:
                    yield Change(f"{name}.{field}", getattr(old, field), value)
        else:
            yield Change(name, old, new)


def setting(candidate: Candidate, path: str) -> Any:
    """The value of a field named as in `Change.path`. None for a setting of retrieval while that is off."""
    name, _, field = path.partition(".")
    value = getattr(candidate, name)
    return getattr(value, field) if field and value else value


def edited(candidate: Candidate, path: str, value: Any) -> Candidate:
    """The candidate with one field, named as in `Change.path`, set to a value that is valid for it."""
    name, _, field = path.partition(".")
    if field:
        value = getattr(candidate, name).model_copy(update={field: value})
    return candidate.model_copy(update={name: value})


def phrase(change: Change) -> str:
    old, new = change.before, change.after
    field = change.path.rpartition(".")[2]
    name = _NAMES.get(change.path, _NAMES.get(field, field))
    match change.path:
        case "model":
            return _model(old, new)
        case "retrieval":
            return _retrieval(new)
        case "examples":
            return _examples(old, new)
        case "reasoning":
            return f"reasoning: {new}" if new else "reasoning off"
        case "patch":
            return f"patch {new[:12]}" if new else "patch removed"
        case "prompt.system" | "prompt.task" | "prompt.template" | "prompt.instruction":
            return _text(name, old, new)
        case "decoding.stop":
            return f"{name} changed" if new else f"{name} removed"
        case "decoding.constrained":
            return f"{name} {_value(new)}"
    return f"{name} {_value(old)} → {_value(new)}"


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:g}"
    return "default" if value is None else str(value)


def _model(old: ModelRef, new: ModelRef) -> str:
    if old.name == new.name and old.endpoint != new.endpoint:
        return f"endpoint {_value(old.endpoint)} → {_value(new.endpoint)}"
    return f"model {label(old)} → {label(new)}"


def label(model: ModelRef) -> str:
    """A model's name, with the settings that the spec gives it alone."""
    own = [
        f"{_NAMES.get(name, name)} {_value(v)}" for name, v in (model.decoding or Options()).given().items()
    ]
    own += [] if model.system is None else ["own system prompt"]
    return f"{model.name} ({', '.join(own)})" if own else model.name


def _retrieval(new: Retrieval | None) -> str:
    if new is None:
        return "retrieval off"
    # Labelled examples are never cut, so their chunk size stays at the default and would only mislead.
    usual = new.chunk_size == Retrieval.model_fields["chunk_size"].default
    chunks = "" if usual else f", chunk_size {new.chunk_size}"
    if new.embedding_model != Retrieval.model_fields["embedding_model"].default:
        chunks += f", by {new.embedding_model}"
    return f"retrieval on: top {new.top_k} from {new.corpus}{chunks}"


def _examples(old: Examples | None, new: Examples | None) -> str:
    if new is None:
        return "few-shot off"
    count = len(new.ids) or new.count
    examples = f"{'other ' if old else ''}example{'' if count == 1 else 's'}"
    return f"few-shot{'' if old else ' on'}: {count} {examples} from {new.corpus}"


def _text(name: str, old: str | None, new: str | None) -> str:
    if not new:
        return f"{name} reset to the bundle's" if new is None else f"{name} removed"
    added = bool(old and new.startswith(old))
    shown = new[len(old) :] if old and added else new
    # Its start would look like the old one's. The diff shows what is new.
    if not added and (
        (LEARNT.match(new) and name != "instruction") or (old and old[:_QUOTED] == new[:_QUOTED])
    ):
        return f"{name} rewritten"
    words = " ".join("".join(c if c.isprintable() else " " for c in shown[: 8 * _QUOTED]).split())
    quote = words if len(words) <= _QUOTED else words[: _QUOTED - 1].rstrip() + "…"
    return f'{name} {"extended" if added else "set"}: "{quote}"'
