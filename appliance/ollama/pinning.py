"""Tying a model's name to its digest, and checking later that the tie holds."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from appliance.ollama.client import Client
from appliance.ollama.parameters import read_parameters
from appliance.ollama.prefixes import prefixes
from appliance.ollama.wire import release
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput, Refused
from appliance.schema.failure import Failed, Failure
from appliance.schema.grant import full_name
from appliance.schema.job import Pin

OLDEST_OLLAMA = (0, 12, 11)
"""Older servers ignore `truncate`, `shift` or `logprobs` without a word."""

_CLOUD_TAG = re.compile(r":([^/:]*-)?cloud$", re.I)
_STAND_IN = "(not stored, since the Modelfile quotes items that are not public)"

Result = TypeVar("Result")


class NoSuchModel(BadInput):
    """The endpoint is well, and does not hold the model."""


def pin(endpoint: str, name: str, grant: str = "") -> Pin:
    """The model as it is now. Sends no inference request."""
    if _CLOUD_TAG.search(name):
        raise _cloud(name)
    try:
        with Client(endpoint, timeout=20, grant=grant) as client:
            version = str(client.describe("version")["version"])
            _check_version(endpoint, version)
            listed = _listed(client)
            entry = listed.get(full_name(name))
            if entry is None:
                raise NoSuchModel(
                    f'{endpoint} has no model "{name}".{near_miss(name, listed)} '
                    f"It holds: {', '.join(sorted(listed)[:20]) or 'nothing'}. "
                    f"Run `ollama pull {name}` there, or `appliance models import`."
                )
            if _forwarded(entry) or _forwarded(shown := client.describe("show", {"model": name})):
                raise _cloud(name)
            info, thinking = shown.get("model_info") or {}, _thinking(shown)
            parameters = read_parameters(shown.get("parameters") or "")
            parent = (shown.get("details") or {}).get("parent_model")
            return Pin(
                name=name,
                digest=entry["digest"],
                ollama_version=version,
                endpoints=(endpoint,),
                capabilities=shown.get("capabilities") or (),
                context_length=_context_length(info),
                stop=parameters.pop("stop", ()),
                # Ollama lists them in a new order each time.
                parameters=tuple(sorted(parameters.items())),
                **_texts(shown),
                think_values=thinking.get("values") or (),
                think_default=thinking.get("default"),
                prefixes=prefixes(name, parent, info.get("general.basename"), info.get("general.name")),
            )
    except Failed as error:
        failure = error.failure if error.failure is not Failure.MODEL_MISSING else Failure.BAD_REPLY
    except (KeyError, TypeError, ValueError, AttributeError):
        failure = Failure.BAD_REPLY
    raise BadInput(f"Cannot use {endpoint}: {failure.advice}.")


def confirm(client: Client, model: Pin) -> None:
    """Fail unless the endpoint still holds the pinned model."""
    entry = _listed(client).get(full_name(model.name))
    if entry is None:
        raise Failed(Failure.MODEL_MISSING)
    same = entry.get("digest") == model.digest and not _forwarded(entry)
    if not same or client.describe("version").get("version") != model.ollama_version:
        raise Failed(Failure.MODEL_CHANGED)


def without_texts(model: Pin) -> Pin:
    """The pin with stand-ins for its Modelfile's SYSTEM and messages, so that it can be stored."""
    messages = tuple((role, _STAND_IN) for role, _ in model.messages)
    return model.model_copy(update={"system": model.system and _STAND_IN, "messages": messages})


def withheld(model: Pin) -> bool:
    return _STAND_IN in (model.system, *(content for _, content in model.messages))


def with_texts(client: Client, model: Pin) -> Pin:
    """Undoes `without_texts`, by asking the server. Whoever builds a request calls it first."""
    if not withheld(model):
        return model
    return model.model_copy(update=_texts(client.describe("show", {"model": model.name})))


def at_any(endpoints: Sequence[str], ask: Callable[[str], Result]) -> Result:
    """What `ask` gives at the first endpoint that does not fail. Raises the last one's failure."""
    for endpoint in endpoints[:-1]:
        try:
            return ask(endpoint)
        except Failed as error:
            if error.failure is Failure.REJECTED:
                raise
    return ask(endpoints[-1])


class Loaded(NamedTuple):
    """How a model lies in the server's memory. The defaults are for one that does not."""

    num_ctx: int = 0
    on_cpu: bool = False
    size: int = 0
    off_gpu: int = 0
    """Of its `size` in bytes."""


def loaded(client: Client, model: Pin) -> Loaded:
    entry = _listed(client, "ps").get(full_name(model.name), {})
    size, on_gpu = int(entry.get("size") or 0), entry.get("size_vram")
    off_gpu = 0 if on_gpu is None else max(size - int(on_gpu), 0)
    return Loaded(int(entry.get("context_length") or 0), on_gpu == 0, size, off_gpu)


def _listed(client: Client, route: str = "tags") -> dict[str, Mapping[str, Any]]:
    return by_name(client.describe(route))


def by_name(reply: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """The models in a reply to `tags` or `ps`, by full name."""
    return {full_name(entry.get("name") or entry["model"]): entry for entry in reply.get("models") or ()}


def _texts(shown: Mapping[str, Any]) -> dict[str, Any]:
    messages = tuple((turn["role"], turn["content"]) for turn in shown.get("messages") or ())
    return {"system": shown.get("system") or "", "messages": messages}


def _forwarded(entry: Mapping[str, Any]) -> bool:
    return bool(entry.get("remote_host") or entry.get("remote_model"))


def _cloud(name: str) -> Refused:
    return Refused(
        "the ban on cloud models", f'"{name}" forwards prompts off site. Choose a model that runs locally.'
    )


def _check_version(endpoint: str, version: str) -> None:
    numbers = release(version)
    # A build from source calls itself 0.0.0.
    if any(numbers) and numbers < OLDEST_OLLAMA:
        raise BadInput(
            f"{endpoint} runs Ollama {version}, which cuts long prompts silently or gives no logprobs. "
            f"Upgrade it to {'.'.join(map(str, OLDEST_OLLAMA))} or later."
        )


def _context_length(info: Mapping[str, Any]) -> int | None:
    length = info.get(f"{info.get('general.architecture')}.context_length")
    return int(length) if length else None


def _thinking(shown: Mapping[str, Any]) -> Mapping[str, Any]:
    """Older servers do not say which values `think` takes. Of their models, only gpt-oss has levels."""
    levelled = (shown.get("details") or {}).get("family") in ("gptoss", "gpt-oss")
    return shown.get("thinking") or (
        {"values": ("low", "medium", "high"), "default": "medium"} if levelled else {}
    )
