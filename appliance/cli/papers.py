"""`appliance papers add | list | show | search | embed | remove | serve`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from appliance.api.backend import call
from appliance.cli import tls
from appliance.cli.output import AsJson, say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.papers.collection import Added

app = typer.Typer(
    name="papers", help="Add papers for the agents to read, and search them.", no_args_is_help=True
)

Name = Annotated[
    str, typer.Argument(metavar="PAPER", help="Its id, its DOI, its file's name or a passage's id.")
]


@app.command()
def add(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="PDFs, or folders of them.")],
    again: Annotated[bool, typer.Option("--again", help="Read a paper anew that is there already.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read PDFs into the library. One that cannot be read does not stop the others."""
    from appliance.papers import collection
    from appliance.papers.limits import MAX_BYTES, Flaw, Unreadable
    from appliance.schema.errors import ApplianceError, BadInput, Refused
    from appliance.system.files import read_limited

    entries: list[dict[str, Any]] = []
    codes, notices = [], {}
    for path in _pdfs(files):
        try:
            if path.is_dir() or (path.exists() and not path.is_file()):
                raise BadInput(f"{path} is no PDF, and holds none. Check the path.")
            if path.is_file() and path.stat().st_size > MAX_BYTES:
                raise Unreadable(Flaw.TOO_LARGE, path.name)
            added = call(collection.add, pdf=read_limited(path, MAX_BYTES), file=path.name, again=again)
        except Refused:
            raise
        except ApplianceError as error:
            say(str(error))
            codes.append(error.exit_code)
            entries.append(_entry(path, None) | {"error": str(error)})
            continue
        notices[added.notice] = True
        entries.append(_entry(path, added))
        if not as_json:
            show(_line(added))
    for notice in filter(None, notices):
        say(notice)
    if as_json:
        show_json(entries)
    if codes:
        # 2 would promise that nothing was changed.
        raise typer.Exit(min(codes) if len(codes) == len(entries) else 1)


def _pdfs(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        inside = (
            one for one in path.rglob("*") if one.suffix.lower() == ".pdf" and not one.name.startswith(".")
        )
        yield from (sorted(filter(Path.is_file, inside)) if path.is_dir() else None) or [path]


def _entry(path: Path, added: "Added | None") -> dict[str, Any]:
    known: dict[str, Any] = dict.fromkeys(("id", "title", "doi", "year"))
    known |= {"authors": [], "sections": [], "references": [], "new": False, "embedded": False}
    if added:
        known = added.paper.model_dump(exclude={"format", "sections"}) | added.model_dump(exclude={"paper"})
        known["sections"] = [section.heading for section in added.paper.sections if section.heading]
    return known | {"file": str(path).encode(errors="replace").decode(), "error": None}


def _line(added: "Added") -> str:
    from appliance.report.words import counted

    paper = added.paper
    counts = ((paper.pages, "page"), (added.passages, "passage"), (len(paper.references), "reference"))
    facts = [paper.doi or "no DOI found", *(counted(count, noun) for count, noun in counts)]
    lead = f"{'Added' if added.new else 'Already there:'} {paper.id}  {paper.title}"
    return "\n  ".join([lead, ", ".join(paper.authors) or "no authors found", ", ".join(facts)])


def _short(title: str) -> str:
    return f"{title[:69]}…" if len(title) > 70 else title


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the papers."""
    from appliance.papers import collection

    cards = call(collection.listed)
    if as_json:
        show_json([card.model_dump(exclude={"format", "last_passage"}) for card in cards])
        return
    show_table(
        ("id", "year", "pages", "references", "doi", "title"),
        ((c.id, c.year, c.pages, c.references, c.doi, _short(c.title)) for c in cards),
        "There are no papers. Add some with `appliance papers add FILE`.",
    )


@app.command("show")
def show_(name: Name, as_json: AsJson = False) -> None:
    """Show a paper's authors, sections and references. --json has its text too."""
    from appliance.papers import collection

    paper = call(collection.show, name=name)
    if as_json:
        show_json(paper)
        return
    facts = (paper.id, paper.year, paper.doi, paper.file, f"{paper.extractor} extractor")
    lines = [paper.title, ", ".join(paper.authors), ", ".join(map(str, filter(None, facts))), "", "Sections"]
    for section in (one for one in paper.sections if one.heading):
        lines.append(f"  p. {section.stretches[0].page if section.stretches else '-':<3} {section.heading}")
    lines += ["", "References", *(f"  {n:>3}  {one.raw}" for n, one in enumerate(paper.references, 1))]
    show("\n".join(lines))


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="A question, or some words.")],
    count: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many passages.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Find passages, each with its paper and page."""
    from appliance.papers import collection

    found = call(collection.search, text=" ".join(words), count=count)
    if found.notice:
        say(found.notice)
    if as_json:
        show_json([passage.model_dump() | {"matched_by": found.by} for passage in found.passages])
        return
    if found.by and not found.passages:
        say("No passage matches.")
    for passage in found.passages:
        text = textwrap.fill(passage.text, 100, initial_indent="  ", subsequent_indent="  ")
        show(f"[{passage.id}] {passage.source}\n{text}\n")


@app.command()
def embed(
    model: Annotated[
        str | None, typer.Option(metavar="URI", help="The embedding model from now on. At first: all-minilm.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Embed the papers that were added with no Ollama at hand, or all of them with another model."""
    from pydantic import ValidationError

    from appliance.papers import collection
    from appliance.schema.candidate import ModelRef
    from appliance.schema.errors import BadInput

    try:
        chosen = None if model is None else ModelRef.model_validate(model)
    except ValidationError:
        raise BadInput("--model names no model. Write NAME, or ollama://NAME@http://HOST:11434.") from None
    done = call(collection.embed, model=chosen)
    if as_json:
        show_json(done)
    else:
        show(f"Embedded {done.embedded_now:,} of {done.papers:,} with {done.model}. None is waiting.")


@app.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Take a paper and its vectors out of the library."""
    from appliance.papers import collection

    card = call(collection.remove, name=name)
    if as_json:
        show_json(card.model_dump(exclude={"format", "last_passage"}))
    else:
        show(f"Removed {card.id}  {card.title}")


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8070,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    jobs: Annotated[int, typer.Option(min=1, max=32, help="How many PDFs are read at a time.")] = 2,
    tls_cert: tls.Certificate = None,
    tls_key: tls.Key = None,
) -> None:
    """Serve the built-in extractor behind GROBID's API."""
    from appliance.papers.server import serve

    serve(host, port, jobs, say, tls.context(tls_cert, tls_key))
