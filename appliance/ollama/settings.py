"""A model runs as it is deployed: a setting comes from the spec, else from its Modelfile, else from us.

Ours are temperature 0 and the two limits of `room`. What nobody sets is not sent, as from a plain client.
"""

from typing import Any

from appliance.ollama.wire import Messages, release
from appliance.schema.candidate import Decoding, ModelRef, Options, Retrieval
from appliance.schema.job import Pin

OURS = Options(temperature=0)
AGENTS = Options(temperature=0.7, top_p=0.95)
"""Ours for an agent or the rewriter, which should not say the same each time."""


def from_modelfile(model: Pin) -> dict[str, Any]:
    """Its parameters, under the spec's names. A limit of 0 or less is Ollama's way to set none."""
    named = {"max_tokens" if name == "num_predict" else name: value for name, value in model.parameters}
    return {name: v for name, v in named.items() if v > 0 or name not in ("max_tokens", "num_ctx")}


def deployed(decoding: Decoding, model: Pin, ours: Options = OURS) -> Decoding:
    """What the model is sent. A limit that is still None is ours to size."""
    own = {name: value for name, value in from_modelfile(model).items() if name in Options.model_fields}
    return decoding.model_copy(update=ours.given() | own | decoding.given())


def left_to_ollama(model: Pin) -> dict[str, Any]:
    """The server's own defaults, where a search could gain by changing them."""
    penalty = {"repeat_penalty": 1.1} if release(model.ollama_version) < (0, 32, 10) else {}
    return {"think": think_by_default(model), **penalty}


def think_by_default(model: Pin) -> bool | str:
    """Unasked, Ollama lets a model think if it can, unless it has another default."""
    return model.can_think and (True if model.think_default is None else model.think_default)


def thinks(decoding: Options, model: Pin) -> bool:
    """Whether the model is meant to think. Some do even when they are not."""
    return model.can_think and bool(think_by_default(model) if decoding.think is None else decoding.think)


def prefixes_for(retrieval: Retrieval, embedder: Pin) -> tuple[str, str]:
    """What goes before a query, and before a document."""
    query, document = retrieval.query_prefix, retrieval.document_prefix
    asking, stating = embedder.prefixes
    return asking if query is None else query, stating if document is None else document


def for_helper(
    entry: ModelRef, model: Pin, messages: Messages, ours: Options = OURS
) -> tuple[Decoding, Messages]:
    """What a judge or an agent is sent. Its own `system` replaces the Modelfile's, not our instruction."""
    own = model if entry.system is None else model.model_copy(update={"system": entry.system})
    decoding = Decoding(**(entry.decoding or Options()).given())
    return deployed(decoding, model, ours), with_system(messages, own)


def with_system(messages: Messages, model: Pin, replaced: bool = False) -> Messages:
    """Ollama drops a model's own SYSTEM when a request brings one, so it is put back in front.

    Where the spec has `replaced` it with nothing, an empty message keeps Ollama from adding it.
    """
    if not model.system:
        return messages
    if not messages or messages[0]["role"] != "system":
        return [{"role": "system", "content": "" if replaced else model.system}, *messages]
    first, *rest = messages
    return messages if replaced else [{**first, "content": f"{model.system}\n\n{first['content']}"}, *rest]
