"""YAML that people write (specs, manifests, policies), parsed into models with errors that give the fix."""

import difflib
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from appliance.schema import charset
from appliance.schema.base import NAME_PATTERN
from appliance.schema.errors import BadInput

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 200_000

Model = TypeVar("Model", bound=BaseModel)

_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse(model: type[Model], raw: bytes, source: str) -> Model:
    """Read YAML or JSON bytes as `model`. `source` names them in errors."""
    return validate(model, parse_mapping(raw, source), source)


def parse_mapping(raw: bytes, source: str) -> dict[str, Any]:
    if not isinstance(value := parse_value(raw, source), dict):
        raise BadInput(f"{source} must hold lines of the form key: value.")
    return value


def parse_value(raw: bytes, source: str) -> Any:
    """Read YAML in which every scalar but null stays text.

    The model then decides each type, so the version 1.10 does not become 1.1, nor the label no False.
    """
    if len(raw) > MAX_BYTES:
        raise BadInput(f"{source} is larger than {MAX_BYTES // 1024} KiB, the limit for a YAML file.")
    text = decode(raw, source)
    try:
        _check_depth(text, source)
        root = yaml.compose(text, Loader=_Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it holds characters that are not text"
        # libyaml looks ahead, and so can meet its own limit before an event shows ours.
        if "nesting depth" in problem:
            raise _too_deep(source) from None
        raise BadInput(f"{source} is not valid YAML{where}: {problem}. {_likely_fix(text)}") from None
    return root and _Values(source).of(root, 0)


def validate(model: type[Model], data: object, source: str) -> Model:
    """Check `data` against `model`, and list every fault by its key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = error.errors()
    # A list whose members are all faulty is also reported as too short.
    parents = {fault["loc"][:depth] for fault in found for depth in range(len(fault["loc"]))}
    causes = (fault for fault in found if fault["type"] != "too_short" or fault["loc"] not in parents)
    faults = list(dict.fromkeys(_explain(model, fault) for fault in causes))
    raise refusal(source, faults)


def refusal(source: str, faults: Sequence[str]) -> BadInput:
    if len(faults) == 1:
        return BadInput(f"{source}: {faults[0]}")
    return BadInput(f"{source} has {len(faults)} faults:" + "".join(f"\n  {fault}" for fault in faults[:20]))


def to_yaml(data: BaseModel | Mapping[str, Any]) -> str:
    """YAML that `parse` reads back to an equal value."""
    plain = data.model_dump(mode="json") if isinstance(data, BaseModel) else dict(data)
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=100)


def near_miss(word: str, known: typing.Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests the closest known word. Empty if none is close."""
    by_lower = {option.lower(): option for option in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""


def decode(raw: bytes, source: str) -> str:
    return charset.decode(raw, source)[0].removeprefix("\ufeff")


def _likely_fix(text: str) -> str:
    if text.lstrip().startswith("```"):
        return "Take out the lines with ```."
    for number, line in enumerate(text.splitlines(), 1):
        if ":\u00a0" in line or line.lstrip(" ").startswith("\u00a0"):
            return f"Line {number} has a no-break space, as in text from a web page. Type it again."
    return "Indent with spaces, and quote text that holds a colon or starts with a brace."


def _check_depth(text: str, source: str) -> None:
    # Composing recurses, so the depth is taken from the flat stream of events first.
    depth = 0
    for event in yaml.parse(text, Loader=_Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_deep(source)


def _too_deep(source: str) -> BadInput:
    return BadInput(f"{source} nests deeper than {MAX_DEPTH} levels, the limit for a YAML file.")


class _Values:
    """Turns nodes into plain values, and counts them because aliases can multiply a small file."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._count = 0

    def of(self, node: yaml.Node, depth: int) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or depth > MAX_DEPTH:
            raise BadInput(
                f"{self._source} expands past {MAX_VALUES:,} values or {MAX_DEPTH} levels. Use fewer aliases."
            )
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag == _NULL else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.of(child, depth + 1) for child in node.value]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            value, line = self.of(child, depth + 1), key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise BadInput(f"{self._source}, line {line}: quote text that starts with a brace.")
            if key.tag == _MERGE and isinstance(value, dict):
                merged |= value
            elif key.value in own:
                raise BadInput(f'{self._source}, line {line}: "{key.value}" is given twice. Keep one.')
            else:
                own[key.value] = value
        return merged | own


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not typing.get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _keys_at(model: type[BaseModel], path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        if field := model.model_fields.get(str(part)):
            model = next(_models_in(field.annotation), model)
    return list(model.model_fields)


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    path = fault["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if fault["type"] == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        hint = near_miss(str(path[-1]), known) or f" The keys there are {', '.join(known)}."
        return f'unknown key "{key}".{hint}'
    if fault["type"] == "missing":
        return f'"{key}" is missing. Add it.'
    message = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
    if fault["type"] == "literal_error":
        message += near_miss(str(fault["input"]), fault["ctx"]["expected"].split("'")[1::2])
    elif fault.get("ctx", {}).get("pattern") == NAME_PATTERN:
        message = "use up to 100 letters, digits, dots, dashes and underscores, and start with no mark."
    elif fault["type"] == "string_type" and isinstance(fault["input"], dict):
        message = "this must be text. Put it in quotes if it starts with a brace."
    elif fault["type"] == "tuple_type":
        message = "this must be a list. Put it in square brackets."
    elif fault["type"] in ("too_short", "too_long"):
        message = message.replace("Tuple should", "this list must").replace(" after validation", "")
    elif fault["type"] == "model_type":
        message = f"this must be a mapping with some of the keys {', '.join(_keys_at(model, path))}."
    return f"{key}: {message}" if key else message
