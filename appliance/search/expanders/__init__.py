"""The expanders, in the order in which a search lists them."""

from collections.abc import Collection, Sequence
from pkgutil import resolve_name

from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput
from appliance.schema.plan import Space
from appliance.search.expanders.base import Expander

_REGISTERED = (
    "prompt.PROMPT_TWEAK",
    "decoding.TEMPERATURE",
    "decoding.TOP_P",
    "decoding.PENALTY",
    "decoding.THINKING",
    "corpus.RAG_TOGGLE",
    "corpus.CHUNK_SIZE",
    "corpus.EMBEDDER",
    "corpus.TOP_K",
    "corpus.FEW_SHOT",
    "decoding.CONSTRAINED_OUTPUT",
    "model.MODEL_SWAP",
    "ablation.ABLATION",
    "reasoning.STRATEGY",
    "reasoning.TOPOLOGY",
)
_ALL: list[Expander] = [resolve_name(f"{__name__}.{entry.replace('.', ':')}") for entry in _REGISTERED]
EXPANDERS = {expander.name: expander for expander in _ALL}


def asked_for(named: Sequence[str] | None) -> tuple[str, ...]:
    """Those that a spec names, or else the usual ones."""
    if named is None:
        return tuple(name for name, expander in EXPANDERS.items() if not expander.on_request)
    for unknown in (name for name in named if name not in EXPANDERS):
        raise BadInput(
            f'search.expanders has no "{unknown}".{near_miss(unknown, EXPANDERS)} Use {", ".join(EXPANDERS)}.'
        )
    return tuple(dict.fromkeys(named))


def usable(space: Space, tasks: Collection[str]) -> tuple[Space, list[str]]:
    """The space without the expanders that lack what they need, and a notice for each of those."""
    needs = {name: EXPANDERS[name].needs for name in space.expanders}
    lacking = {name: need.what for name, need in needs.items() if need and not need.met(space, tasks)}
    kept = tuple(name for name in space.expanders if name not in lacking)
    notices = [f"The expander {name} is skipped: it needs {what}." for name, what in lacking.items()]
    return space.model_copy(update={"expanders": kept}), notices
