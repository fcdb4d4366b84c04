"""Adding papers, and finding passages in them."""

import hashlib
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from appliance.governance import audit
from appliance.governance.grants import grant
from appliance.governance.policy import require_role, site_policy
from appliance.ollama.server import local_endpoint
from appliance.papers import builtin, grobid, index, keywords, library, tei
from appliance.papers.index import Embedder
from appliance.papers.limits import Unreadable
from appliance.papers.passages import passages
from appliance.papers.schema import Card, Matches, Paper
from appliance.papers.text import clean
from appliance.papers.vectors import NoVectors
from appliance.runs.plan.pins import pinned
from appliance.schema.base import Frozen
from appliance.schema.candidate import ModelRef
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.person import Person
from appliance.settings import settings
from appliance.store import memo_rows
from appliance.store.store import Store

DEFAULT_EMBEDDER = "all-minilm"

_EMBEDDER = "papers-embedder"
_LONGEST_QUERY = 2000
_LATER = "`appliance papers embed` or the next search embeds it."


class Added(Frozen):
    paper: Paper
    new: bool
    passages: int
    embedded: bool
    notice: str | None = None


class Embedding(Frozen):
    model: str
    digest: str
    papers: int
    embedded_now: int


def add(store: Store, person: Person, pdf: bytes, file: str = "paper.pdf", again: bool = False) -> Added:
    """Read a PDF into the library, and embed it if a model is at hand. The PDF itself is not kept.

    A paper that is there already is read only with `again`.
    """
    with audit.refusals(store, person):
        require_role(person, "operator", "add papers")
    sha256, file = hashlib.sha256(pdf).hexdigest(), clean(file)[-200:]
    paper = before = library.paper(store, sha256[:8])
    if before and before.sha256 != sha256:
        raise BadInput(f"{file} would get the id of {before.file}. Save the PDF again, and add that copy.")
    if paper is None or again:
        paper = _extracted(pdf, sha256, file)
        if not before and (twin := library.twin(store, paper)) and (before := library.paper(store, twin.id)):
            paper = before
        else:
            if before:
                _forget_vectors(store, before)
            library.keep(store, paper)
            audit.record(store, person, "paper.add", paper=paper.id, sha256=sha256, doi=paper.doi)
    notice = None
    try:
        index.catch_up(store, _embedder(store), [library.named(store, paper.id)])
    except ApplianceError as error:
        notice = f"Not embedded yet. {error} {_LATER}"
    return Added(
        paper=paper, new=not before, passages=len(passages(paper)), embedded=not notice, notice=notice
    )


def listed(store: Store, person: Person) -> list[Card]:
    """The papers, by title."""
    require_role(person, "viewer", "see papers")
    return library.cards(store)


def show(store: Store, person: Person, name: str) -> Paper:
    """All that was read from a paper. `name` is its id, its DOI, its file's name or a passage's id."""
    require_role(person, "viewer", "see papers")
    card = library.named(store, name)
    if (paper := library.paper(store, card.id)) is None:
        raise ApplianceError(f"The text of {card.id} is missing from the store. Add {card.file} again.")
    return paper


def remove(store: Store, person: Person, name: str) -> Card:
    """Take a paper out of the library. Sealed reports keep the passages that they cite."""
    with audit.refusals(store, person):
        require_role(person, "operator", "remove papers")
    card = library.named(store, name)
    with suppress(ApplianceError):
        if paper := library.paper(store, card.id):
            _forget_vectors(store, paper)
    library.forget(store, card.id)
    audit.record(store, person, "paper.remove", paper=card.id, doi=card.doi)
    return card


def embed(store: Store, person: Person, model: ModelRef | None = None) -> Embedding:
    """Embed the papers that wait. `model` becomes the library's embedder once all have its vectors."""
    with audit.refusals(store, person):
        require_role(person, "operator", "embed papers")
        embedder = _embedder(store, model)
    cards = library.cards(store)
    count = index.catch_up(store, embedder, cards)
    if model:
        memo_rows.replace(store, _EMBEDDER, model.model_dump_json())
        audit.record(store, person, "paper.embedder", model=model.name, digest=embedder.model.digest)
    index.drop_others(store, embedder)
    return Embedding(
        model=embedder.model.name, digest=embedder.model.digest, papers=len(cards), embedded_now=count
    )


def search(
    store: Store, person: Person, text: str, count: Annotated[int, Field(ge=1, le=100)] = 5
) -> Matches:
    """The passages nearest to a text, each with its paper and page."""
    require_role(person, "viewer", "search papers")
    if not clean(text) or len(text) > _LONGEST_QUERY:
        raise BadInput(f"Give some words to search for, in at most {_LONGEST_QUERY:,} characters.")
    return retrieve(store, text, count)


def retrieve(store: Store, text: str, count: int) -> Matches:
    """`search` for an agent. Where papers, a model or Qdrant are lacking, the answer says so."""
    if not (cards := library.cards(store)):
        return Matches(notice="There are no papers. Add some with `appliance papers add FILE`.")
    if not (text := clean(text[:_LONGEST_QUERY])):
        return Matches(notice="There were no words to search for.")
    try:
        embedder = _embedder(store)
        index.catch_up(store, embedder, cards)
        return Matches(passages=tuple(index.nearest(store, embedder, text, count)), by="meaning")
    except ApplianceError as error:
        notice = f"Matched by words, not by meaning. {error}"
    every = []
    for card in cards:
        with suppress(ApplianceError):
            every += passages(paper) if (paper := library.paper(store, card.id)) else []
    return Matches(passages=tuple(keywords.matching(every, text, count)), by="words", notice=notice)


def _extracted(pdf: bytes, sha256: str, file: str) -> Paper:
    url = settings().grobid_url
    try:
        found, reader = grobid.extract(url, pdf) if url else (builtin.extract(pdf), tei.BUILT_IN)
    except Unreadable as error:
        raise Unreadable(error.flaw, file) from None
    return Paper(
        **dict(found) | {"title": found.title[:400] or file},
        id=sha256[:8],
        sha256=sha256,
        file=file,
        extractor="built-in" if reader == tei.BUILT_IN else "grobid",
    )


def _embedder(store: Store, model: ModelRef | None = None) -> Embedder:
    if model is None:
        chosen = memo_rows.recall(store, _EMBEDDER)
        model = ModelRef.model_validate_json(chosen) if chosen else ModelRef(name=DEFAULT_EMBEDDER)
    policy, endpoint = site_policy(store), model.endpoint or local_endpoint()
    # A paper can be a draft, and a query tells what a team is working on.
    if not policy.allows_endpoint(endpoint):
        raise Refused(
            "allowed_endpoints",
            f"the site policy does not list {endpoint}, so no paper is sent there. "
            "An admin can add it with `appliance policy set FILE`.",
        )
    pin = pinned(ModelRef(name=model.name, endpoint=endpoint), (), policy.pools, grant(store), [])
    if pin.capabilities and "embedding" not in pin.capabilities:
        raise BadInput(f'"{pin.name}" cannot embed. Choose a model such as {DEFAULT_EMBEDDER}.')
    return Embedder(pin, lambda: grant(store, [pin.name]))


def _forget_vectors(store: Store, paper: Paper) -> None:
    """A search clears away those that stay."""
    with suppress(NoVectors):
        index.forget(store, [passage.id for passage in passages(paper)])
