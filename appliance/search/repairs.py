"""What to try when most of a candidate's items end in the same fault."""

from appliance.schema.candidate import Candidate, Options
from appliance.schema.tally import Fault
from appliance.search.changes import edited

MOST_REPAIRS = 2
"""How often in a row a node and its repairs are repaired."""

_MOST_TOKENS = 1_000_000
_MOST_CONTEXT = 10_000_000
_REPEAT_PENALTY = 1.1


def repaired(candidate: Candidate, fault: Fault, attempt: int, now: Options) -> Candidate | None:
    """The candidate with the likely cause removed, or None if no setting would. Attempts count from 0.

    `now` is what it runs with. A limit that is None there has grown as far as it can, and stays.
    """
    retrieval, examples = candidate.retrieval, candidate.examples
    shorten = attempt or not now.num_ctx
    match fault:
        case Fault.TOKEN_CAP if now.max_tokens:
            cap = min(4 * now.max_tokens, _MOST_TOKENS)
            if now.num_ctx and now.num_ctx < 2 * cap:
                candidate = edited(candidate, "decoding.num_ctx", 2 * cap)
            return edited(candidate, "decoding.max_tokens", cap)
        case Fault.CONTEXT_OVERFLOW if shorten and retrieval and retrieval.top_k > 1:
            return edited(candidate, "retrieval.top_k", retrieval.top_k // 2)
        case Fault.CONTEXT_OVERFLOW if shorten and examples and len(examples.ids) > 1:
            ids = examples.ids[: len(examples.ids) // 2]
            return edited(candidate, "examples", examples.model_copy(update={"ids": ids, "count": len(ids)}))
        case Fault.CONTEXT_OVERFLOW | Fault.TOKEN_CAP if now.num_ctx:
            return edited(candidate, "decoding.num_ctx", min(4 * now.num_ctx, _MOST_CONTEXT))
        case Fault.REPETITION if (now.repeat_penalty or 1) < _REPEAT_PENALTY:
            return edited(candidate, "decoding.repeat_penalty", _REPEAT_PENALTY)
    return None
