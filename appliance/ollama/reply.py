"""What a model said, for a grader to read."""

import json
from dataclasses import dataclass
from typing import Any

from appliance.schema.tally import Fault


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    text: str = ""
    """Without the trace that Ollama reports apart. It may still hold one in <think> tags."""
    fault: Fault | None = None
    """Set where the candidate failed to give a whole reply. Such a reply is not graded."""
    alternatives: tuple[tuple[tuple[str, float], ...], ...] = ()
    """If asked for: per generated token, the likeliest tokens there and their logprobs."""
    tokens: int = 0
    seconds: float = 0.0
    thought: bool = False
    """Whether Ollama reported a trace apart from the text."""
    constrained: bool = False
    """Whether the request held it to a schema."""
    calls: tuple[dict[str, Any], ...] = ()
    """Of tools, each with its `name` and `arguments`."""
    written: int = 0
    writing: float = 0.0
    """With `written`, the reply's own part of `tokens` and `seconds`."""

    @property
    def said(self) -> str:
        """The text and the calls, for a person, a judge or a scorer."""
        calls = json.dumps(self.calls, ensure_ascii=False) if self.calls else ""
        return "\n".join(filter(None, (self.text, calls)))
