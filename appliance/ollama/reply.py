"""What a model said, for a grader to read."""

from dataclasses import dataclass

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
