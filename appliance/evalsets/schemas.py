"""JSON schemas: checking a user's, and inferring one from a set's targets."""

from collections.abc import Iterator, Sequence
from typing import Any

from appliance.schema.errors import BadInput

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def checked(schema: Any, file: str) -> dict[str, Any]:
    """Also takes a schema inside OpenAI's `response_format`."""
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for

    for wrapper in ("json_schema", "schema"):
        if isinstance(schema, dict) and isinstance(schema.get(wrapper), dict):
            schema = schema[wrapper]
    if not isinstance(schema, dict) or not schema.keys() & {
        "type",
        "properties",
        "$ref",
        "anyOf",
        "oneOf",
        "allOf",
    }:
        raise BadInput(f'{file} is no JSON Schema. Write one as {{"type": "object", "properties": {{...}}}}.')
    try:
        validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise BadInput(
            f"{file} is no valid JSON Schema at {error.json_path}: {error.message[:200]}."
        ) from None
    if any(not reference.startswith("#") for reference in _references(schema)):
        raise BadInput(f"{file} has a $ref to another document, which is never fetched. Put it under $defs.")
    return schema


def shape_of(values: Sequence[Any], nullable: bool = False) -> dict[str, Any]:
    """A schema that every one of the values follows, once its missing fields are null."""
    objects = [one for one in values if isinstance(one, dict)]
    lists = [one for one in values if isinstance(one, list)]
    kinds: list[dict[str, Any]] = []
    if objects:
        names = list(dict.fromkeys(name for one in objects for name in one))
        fields = {name: shape_of([one.get(name) for one in objects], nullable=True) for name in names}
        kinds.append(
            {"type": "object", "properties": fields, "required": names, "additionalProperties": False}
        )
    if lists:
        kinds.append({"type": "array", "items": shape_of([member for one in lists for member in one])})
    plain = sorted({_TYPES[type(one)] for one in values if type(one) in _TYPES}) or ["string"] * (not kinds)
    plain += ["null"] * (None in values or (nullable and bool(plain)))
    if plain:
        kinds.append({"type": plain if len(plain) > 1 else plain[0]})
    return kinds[0] if len(kinds) == 1 else {"anyOf": kinds}


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("$ref", "$dynamicRef") if isinstance(value.get(key), str))
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(inner)
