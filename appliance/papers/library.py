"""The stored papers. Each is one object, and a small record that lists it."""

import re

from appliance.papers.passages import passages
from appliance.papers.schema import Card, Paper
from appliance.papers.text import clean, squeezed
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput
from appliance.schema.paper import PASSAGE_ID, Passage
from appliance.store import memo_rows
from appliance.store.store import Store
from appliance.store.versioned import read

_CARDS = "paper/"


def keep(store: Store, paper: Paper) -> None:
    """Add a paper, or replace the one with its id."""
    cut = passages(paper)
    card = Card(
        **paper.model_dump(include=Card.model_fields.keys() - {"references"}),
        references=len(paper.references),
        passages=len(cut),
        last_passage=cut[-1].id if cut else None,
    )
    store.objects.put(_key(paper.id), paper.model_dump_json().encode())
    memo_rows.replace(store, _CARDS + paper.id, card.model_dump_json())


def cards(store: Store) -> list[Card]:
    """By title."""
    found = (read(Card, text, f"The paper {key}") for key, text in memo_rows.under(store, _CARDS).items())
    return sorted(found, key=lambda card: (card.title.casefold(), card.id))


def paper(store: Store, paper_id: str) -> Paper | None:
    listed = re.fullmatch(r"[0-9a-f]{8}", paper_id) and memo_rows.recall(store, _CARDS + paper_id)
    raw = store.objects.get(_key(paper_id)) if listed else None
    mend = "Remove it with `appliance papers remove`, and add it."
    return read(Paper, raw, f"The paper {paper_id}", mend) if raw else None


def passage(store: Store, passage_id: str) -> Passage | None:
    """Needs no Ollama and no Qdrant."""
    held = paper(store, passage_id[:8]) if PASSAGE_ID.fullmatch(passage_id) else None
    return next((one for one in passages(held) if one.id == passage_id), None) if held else None


def named(store: Store, name: str) -> Card:
    """The paper with this id, DOI or file name, or that has the passage with this id."""
    held, wanted = cards(store), clean(name).strip().casefold()
    wanted = wanted[:8] if PASSAGE_ID.fullmatch(wanted) else wanted
    found = [
        card for card in held if wanted in (card.id, (card.doi or card.id).casefold(), card.file.casefold())
    ]
    if len(found) > 1:
        raise BadInput(f'"{name}" fits {len(found)} papers. Give one id: {", ".join(c.id for c in found)}.')
    if not found:
        hint = near_miss(name, (card.id for card in held))
        raise BadInput(f'There is no paper "{name}".{hint} `appliance papers list` shows them all.')
    return found[0]


def twin(store: Store, new: Paper) -> Card | None:
    """Another file of the same work, such as a second download that the publisher has stamped."""
    key = (new.doi or "").casefold(), squeezed(new.title), new.pages
    same = (
        card
        for card in cards(store)
        if ((card.doi or "").casefold(), squeezed(card.title), card.pages) == key
    )
    return next((card for card in same if card.id != new.id), None) if new.doi else None


def forget(store: Store, paper_id: str) -> None:
    store.objects.remove(_key(paper_id))
    memo_rows.forget(store, _CARDS + paper_id)


def _key(paper_id: str) -> str:
    return f"papers/{paper_id}.json"
