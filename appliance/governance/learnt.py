"""Wording that a model wrote after it saw confidential names or rows. It lies under those sets' keys.

A token such as `rewrite#381920475561` stands for it in prompts, results and evidence. So it goes, from all
of them at once, when one of its sources is withdrawn.
"""

import base64
import hmac
import re
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Literal

from appliance.evalsets import keys, names
from appliance.schema.base import Frozen
from appliance.schema.candidate import LEARNT, Candidate
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.store import memo_rows
from appliance.store.store import Store
from appliance.store.versioned import read


class _Kept(Frozen):
    format: Literal[1] = 1
    refs: tuple[str, ...]
    sealed: str
    """Encrypted under each bundle's key in turn, in base64."""


def keyed(store: Store, refs: Sequence[str], text: str) -> str:
    """A hash of the text that only these bundles' keys can make. With no bundles, the text."""
    return hmac.digest(b"".join(_keys(store, refs)), text.encode(), "sha256").hex() if refs else text


def sealed(store: Store, refs: Sequence[str], text: str) -> str:
    """The token of a text that came from these bundles. With none, the text itself."""
    if not (refs and text):
        return text
    token = f"rewrite#{int(keyed(store, refs, text), 16) % 10**12:012}"
    content = reduce(lambda inner, key: keys.encrypt(key, inner), _keys(store, refs), text.encode())
    kept = _Kept(refs=tuple(refs), sealed=base64.b64encode(content).decode())
    memo_rows.remember(store, token, kept.model_dump_json())
    return token


def opened(store: Store, text: str) -> str:
    """With the wording in place of each token. Raises where that is gone."""
    return LEARNT.sub(lambda token: _wording(store, token[0]), text)


def as_sent(store: Store, candidate: Candidate) -> Candidate:
    """The candidate with its prompt opened. It is for a worker or an export: never store it."""
    texts = {part: opened(store, text) for part, text in candidate.prompt if text}
    return candidate.model_copy(update={"prompt": candidate.prompt.model_copy(update=texts)})


def sources(store: Store, candidates: Iterable[Candidate]) -> set[str]:
    """The bundles that these candidates' wording came from."""
    tokens = {token for one in candidates for _, text in one.prompt for token in LEARNT.findall(text or "")}
    return {ref for token in tokens for ref in _kept(store, token).refs}


def shown(store: Store, manifests: Iterable[Manifest], value: names.Value) -> names.Value:
    """As `names.shown`, and with the learnt wording that is still there."""
    return names.replaced(value, partial(_for_a_reader, store, names.legend(store.bundles, manifests)))


def _for_a_reader(store: Store, known: dict[str, str], token: re.Match[str]) -> str:
    try:
        return known.get(token[0]) or opened(store, token[0])
    except BadInput:
        return token[0]


def _wording(store: Store, token: str) -> str:
    kept = _kept(store, token)
    held = reversed(_keys(store, kept.refs))
    return reduce(lambda outer, key: keys.decrypt(key, outer), held, base64.b64decode(kept.sealed)).decode()


def _kept(store: Store, token: str) -> _Kept:
    if (text := memo_rows.recall(store, token)) is None:
        raise BadInput(
            f"The prompt cites {token}, which this installation does not hold. Export the wording where it "
            "was learnt, with `appliance runs winner ID --folder DIR`."
        )
    return read(_Kept, text, token)


def _keys(store: Store, refs: Sequence[str]) -> list[bytes]:
    held = {ref: keys.get(store.bundles, ref) for ref in refs}
    if gone := [ref for ref, key in held.items() if key is None]:
        raise BadInput(
            f"The prompt's wording was learnt from {gone[0]}, and went when that was withdrawn or expired. "
            "Search again on data that is still there."
        )
    return [key for key in held.values() if key]
