"""What the server needs of whatever it offers as a model."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from appliance.evalsets.chats import Chat
from appliance.ollama.gateway.rules import Refusal
from appliance.ollama.reply import Reply

Listener = Callable[[str], Awaitable[None]]


@dataclass(frozen=True, repr=False)
class Asking:
    chat: Chat
    tools: list[dict[str, Any]]
    body: Mapping[str, Any]
    headers: Mapping[str, str]


@dataclass(frozen=True, repr=False)
class Said:
    reply: Reply
    more: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of the final object."""


class Model(Protocol):
    name: str
    tag: str
    """Callers may add it to the name, or `latest`."""
    shown: dict[str, Any]
    """What `/api/show` gives. It has `modified_at`, `digest` and `details`."""
    routes: Mapping[str, Callable[[], object]]
    """Further documents to GET, by path."""

    async def answer(self, asking: Asking, listener: Listener | None) -> Said:
        """A listener hears either all of the text, in pieces, or none of it."""

    async def check(self) -> None:
        """Raises `Failed` unless the models behind it are still the pinned ones."""


def malformed(message: str) -> Refusal:
    return Refusal(400, "malformed", message)
