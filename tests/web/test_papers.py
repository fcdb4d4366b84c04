from support.pdfs import DOI, LAST_WORDS, pdf
from support.scripted import Scripted


def test_papers_are_added_searched_and_removed_through_a_server(served, command, tmp_path, monkeypatch):
    operator, viewer = served.user("op", "operator"), served.user("vi", "viewer")
    good, bad = tmp_path / "größe & co.pdf", tmp_path / "bad.pdf"
    # Larger than other requests may be.
    good.write_bytes(pdf() + (b" " * 999 + b"\n") * 5000)
    bad.write_bytes(b"")

    with Scripted(models=["embedder"]) as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        refused, added = command(served.url, operator, "papers", "add", bad, good, "--json", code=1)
        command(served.url, operator, "papers", "embed", "--model", "embedder")
        (found,) = command(served.url, viewer, "papers", "search", "walruses", "--count", 1, "--json")

    assert "bad.pdf is not a PDF" in refused["error"]
    assert (added["doi"], found["text"], found["matched_by"]) == (DOI, LAST_WORDS, "meaning")
    assert command(served.url, viewer, "papers", "show", DOI, "--json")["file"] == good.name
    command(served.url, viewer, "papers", "remove", DOI, code=2)
    command(served.url, operator, "papers", "remove", DOI)
    assert command(served.url, viewer, "papers", "list", "--json") == []
