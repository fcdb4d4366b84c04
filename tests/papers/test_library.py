import json

import pytest

from appliance.accounts.local_user import local_person
from appliance.governance.grants import job_key
from appliance.papers import builtin, collection, library, vectors
from appliance.papers.extractor.reading import read
from appliance.papers.passages import MOST_CHARACTERS, passages
from appliance.schema.candidate import ModelRef
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.person import Person
from support.gateways import gateway_before
from support.pdfs import AUTHORS, DOI, LAST_WORDS, PROSE, TITLE, WORKS, pages, paper, pdf
from support.scripted import Scripted

OTTERS = "Otters hold hands while they sleep in the sea."


@pytest.fixture
def ollama(monkeypatch):
    with Scripted(models=("all-minilm", "embedder", "small")) as server:
        server.models["all-minilm"]["capabilities"] = ["embedding"]
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        yield server


@pytest.fixture
def me(store, monkeypatch):
    monkeypatch.setattr(builtin, "extract", read)
    return local_person(store)


def embedded(ollama):
    return sum(len(request["input"]) for request in ollama.embeds)


def spaces(store):
    with vectors.opened(store) as held:
        return held.spaces()


def test_bad_files_are_named_and_the_others_go_in_with_no_ollama(appliance, ollama, tmp_path):
    ollama.models.clear()
    (tmp_path / "in").mkdir()
    (tmp_path / "in/cut.pdf").write_bytes(pdf()[:2000])
    (tmp_path / "in/good.PDF").write_bytes(pdf())

    done = appliance("papers", "add", "in", "absent.pdf", "--json", code=1)
    cut, good, absent = json.loads(done.stdout)
    assert (good["title"], good["doi"], good["authors"]) == (TITLE, DOI, list(AUTHORS))
    assert [
        (one["year"], work[1] in one["raw"]) for one, work in zip(good["references"], WORKS, strict=True)
    ] == [(work[2], True) for work in WORKS]
    assert (good["embedded"], good["error"], cut["title"]) == (False, None, None)
    assert all(words in done.stderr for words in ("cut.pdf is damaged", absent["error"], "Not embedded yet"))

    found = appliance("papers", "search", "walruses")
    assert all(words in found.stdout for words in (TITLE, "page 2", LAST_WORDS))
    assert "Matched by words" in found.stderr
    assert "[1]" not in appliance("papers", "show", DOI).stdout
    appliance("papers", "add", "in/cut.pdf", code=2)


def test_what_was_added_with_no_ollama_is_embedded_once_by_the_next_search(store, me, ollama):
    ollama.stop()
    added = collection.add(store, me, pdf(), "a.pdf")
    ollama.start()
    first, second = (collection.search(store, me, "were walruses consulted", 1) for _ in range(2))

    assert (added.embedded, first.by, first.notice) == (False, "meaning", None)
    assert first == second
    assert [(one.title, one.page, one.text) for one in first.passages] == [(TITLE, 2, LAST_WORDS)]
    assert embedded(ollama) == added.passages + 2
    assert library.passage(store, first.passages[0].id) == first.passages[0]


def test_the_same_paper_goes_in_once_even_from_another_download(store, me, ollama):
    first = collection.add(store, me, pdf(), "a.pdf")
    again, stamped = (
        collection.add(store, me, pdf(), "b.pdf"),
        collection.add(store, me, pdf(Producer="x"), "c.pdf"),
    )

    assert (first.new, again.new, stamped.new) == (True, False, False)
    assert first.paper == again.paper == stamped.paper
    assert embedded(ollama) == first.passages
    assert not collection.add(store, me, pdf(Producer="x"), "c.pdf", again=True).new
    assert collection.add(store, me, pdf(pages(title="A reply on the steadiness of models")), "d.pdf").new


def test_a_changed_model_never_meets_the_old_ones_vectors(store, me, ollama):
    library.keep(store, paper(OTTERS, LAST_WORDS))
    assert collection.embed(store, me).embedded_now == 1
    before = spaces(store)

    ollama.models["all-minilm"]["digest"] = "f" * 64
    assert collection.retrieve(store, "otters", 1).passages[0].text == OTTERS
    assert embedded(ollama) == 5
    with pytest.raises(BadInput, match="cannot embed"):
        collection.embed(store, me, ModelRef(name="small"))
    assert collection.embed(store, me, ModelRef(name="embedder")).embedded_now == 1
    assert collection.embed(store, me).model == "embedder"
    assert len(spaces(store)) == 1
    assert spaces(store) != before


def test_a_removed_paper_is_never_found_even_if_its_vectors_stayed(store, me, ollama):
    for name, text in (("0000000a", OTTERS), ("0000000b", f"{OTTERS} Truly."), ("0000000c", LAST_WORDS)):
        library.keep(store, paper(text, name=name))
    gone = collection.retrieve(store, OTTERS, 1).passages[0]
    collection.remove(store, me, gone.id)
    library.forget(store, "0000000b")

    assert [one.text for one in collection.retrieve(store, OTTERS, 1).passages] == [LAST_WORDS]
    assert library.passage(store, gone.id) is None
    with pytest.raises(BadInput, match='no paper "0000000a"'):
        collection.show(store, me, "0000000a")


def test_with_no_papers_a_search_says_so_and_asks_nobody(store, ollama):
    found = collection.retrieve(store, "anything", 3)
    assert (found.passages, found.by, ollama.embeds) == ((), None, [])
    assert "There are no papers" in found.notice


def test_embedding_goes_through_a_pools_gateway_and_only_where_the_policy_allows(
    store, me, ollama, monkeypatch
):
    library.keep(store, paper(OTTERS))
    (store.root / "policy.yaml").write_text("allowed_endpoints: []")
    assert "allowed_endpoints" in collection.retrieve(store, "otters", 1).notice
    with pytest.raises(Refused):
        collection.embed(store, me)
    assert not ollama.embeds

    with gateway_before(ollama.url, [job_key(store).public_key()]) as gateway:
        pool = "http://127.0.0.1:1"
        monkeypatch.setenv("OLLAMA_HOST", pool)
        (store.root / "policy.yaml").write_text(
            json.dumps({"allowed_endpoints": [pool], "pools": {pool: [gateway]}})
        )
        assert collection.retrieve(store, "otters", 1).by == "meaning"


def test_a_passage_too_long_for_the_model_is_embedded_by_its_start(store, me, ollama):
    answer = ollama.answer
    too_long = (400, {"error": "the input length exceeds the context length"})
    ollama.answer = lambda path, r: (
        too_long if any(len(t) > 200 for t in r.get("input", ())) else answer(path, r)
    )
    library.keep(store, paper(f"{OTTERS} {PROSE * 2}", LAST_WORDS))

    found = collection.retrieve(store, "otters hold hands", 1)
    assert (found.by, found.passages[0].page) == ("meaning", 1)


def test_with_an_extractor_configured_no_pdf_is_parsed_here(store, me, ollama, monkeypatch):
    ollama.stop()
    monkeypatch.setenv("APPLIANCE_GROBID_URL", ollama.url)
    with pytest.raises(ApplianceError, match="No answer from the extractor"):
        collection.add(store, me, pdf())
    assert collection.listed(store, me) == []


def test_a_viewer_changes_nothing(store):
    viewer = Person(name="vi", roles=frozenset({"viewer"}))
    library.keep(store, paper(OTTERS))
    for attempt in (
        lambda: collection.add(store, viewer, pdf()),
        lambda: collection.remove(store, viewer, "0123abcd"),
    ):
        with pytest.raises(Refused):
            attempt()
    assert len(collection.listed(store, viewer)) == 1


def test_a_newer_stored_paper_is_refused(store):
    library.keep(store, paper(OTTERS))
    store.objects.put("papers/0123abcd.json", b'{"format": 2}')
    with pytest.raises(BadInput, match="Upgrade"):
        library.paper(store, "0123abcd")


def test_passages_keep_every_word_and_stay_on_their_page():
    first = " ".join(f"Sentence number {n} says a little." for n in range(60)) + " " + "word " * 200 + "ends."
    cut = passages(paper(first, OTTERS))

    assert " ".join(one.text for one in cut if one.page == 1) == first
    assert max(len(one.text) for one in cut) <= MOST_CHARACTERS


def test_a_real_model_finds_a_passage_that_shares_no_word_with_the_question(
    store, me, real_ollama, embed_model
):
    library.keep(store, paper(OTTERS, "The hospital had too few nurses on its wards.", PROSE))
    collection.embed(store, me, ModelRef(name=embed_model, endpoint=real_ollama))

    assert collection.retrieve(store, "medical staff shortage", 1).passages[0].page == 2
