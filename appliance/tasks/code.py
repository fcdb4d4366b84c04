"""The `code` task: the program in a reply is run against the item's tests, in a fresh sandbox."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from importlib import resources

from appliance.evalsets import cells
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.sandbox.box import Box
from appliance.schema.manifest import Manifest
from appliance.tasks.base import (
    CODE_LINE,
    AskJudge,
    Grade,
    Span,
    Task,
    lines_of_prose,
)
from appliance.tasks.replies.json_text import parsed
from appliance.tasks.replies.text import without_thinking

PROGRAM_SECONDS = 10.0

_DOCSTRING = re.compile(r":\n[ \t]++r?(\"\"\"|''')(.*?)(?:\1|>>>|\Z)", re.DOTALL)
_CHECK = re.compile(r"^def check\(", re.MULTILINE)
_FUNCTION = re.compile(r"^def (\w+)", re.MULTILINE)
_ASSERT = re.compile(r"^([ \t]*)(assert\b.*(?:\n\1[ \t)\]}].*)*)", re.MULTILINE)


class CodeTask(Task):
    """Grades two shapes of item. `SandboxBroken` is the only error, and no reply can cause it.

    As in HumanEval: the input is the start of a program, and the target defines `check(candidate)`.
    As in MBPP: the input is a description, and the target is assert statements.
    """

    target = "Python tests"
    metrics = ("pass_at_1",)
    system = "Write the whole Python solution, with its imports, in one code block."
    reply_tokens = 768
    instructions = ("Reply with complete code in one block, imports included.", "Handle the edge cases.")
    expertise = "code"
    options = ("entry_point", "setup")
    takes_lists = True
    needs_sandbox = True
    may_ask_about_spelling = False

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        return Shaped(drafts.each(_item))

    def copied(self, item: Item) -> Iterable[str]:
        yield from (line for line in item.input.splitlines() if CODE_LINE.search(line))
        yield from re.findall(r"[`'\"]([\w ]{1,80})[`'\"]", item.input)

    def prose_lines(self, text: str) -> Iterable[Span]:
        """A program's prose is its docstrings. A task in words is prose until its first line of code."""
        regions = [found.span(2) for found in _DOCSTRING.finditer(text)]
        regions += [(0, len(text.partition("\n")[0]))] if re.match(r"[A-Z][a-z]* [a-z]+ \w", text) else []
        return (line for region in sorted(regions) for line in lines_of_prose(text, *region, indented=True))

    def quotations(self, text: str) -> Iterable[Span]:
        return ()

    def __init__(
        self, manifest: Manifest, ask_judge: AskJudge | None = None, seconds: float = PROGRAM_SECONDS
    ) -> None:
        super().__init__(manifest)
        self._seconds = seconds
        trial = resources.files("appliance.sandbox").joinpath("trial.py")
        self._files = {"trial.py": trial.read_text(encoding="utf-8")}

    def question(self, item: Item) -> str:
        first = None if _CHECK.search(item.target) else _ASSERT.search(item.target)
        if first is None or first[2].strip() in item.input:
            return item.input
        return f"{item.input}\nYour code should pass this test:\n{first[2].strip()}"

    def grade(self, item: Item, reply: Reply) -> Grade:
        text = without_thinking(reply.text)
        arguments = [text, item.input, _entry_point(item), _extra(item, "setup"), item.target]
        with Box(self._files) as box:
            passed = box.call("trial.passes", arguments, self._seconds).value
        return self.zero(item) if passed is False else Grade(scores=(float(passed is True),))


def _entry_point(item: Item) -> str:
    """The function to write: as imported, or the last one that the input starts, or nothing."""
    started: list[str] = _FUNCTION.findall(item.input) if _CHECK.search(item.target) else []
    return _extra(item, "entry_point") or (started[-1] if started else "")


def _extra(item: Item, key: str) -> str:
    extra = parsed(item.extra)
    return str(extra.get(key) or "") if isinstance(extra, dict) else ""


def _item(row: Draft) -> Item:
    tests = cells.structured(row.target)
    if isinstance(tests, list) and all(isinstance(line, str) for line in tests):
        tests = "\n".join(tests)
    if not isinstance(tests, str):
        raise cells.CellError(
            "the target is neither Python tests nor a list of assert lines. Check --target."
        )
    entry_point = cells.text(row.entry_point)
    if entry_point and not entry_point.isidentifier():
        raise cells.CellError("the entry point is not a function's name. Check --entry-point.")
    # Tests that only define check() would pass for any program.
    if not entry_point and "def check(" in tests and tests.count("check(") == 1:
        raise cells.CellError("the tests define check(), and nothing names its function. Pass --entry-point.")
    extra = json.dumps({"entry_point": entry_point, "setup": cells.verbatim(row.setup)}, ensure_ascii=False)
    return replace(row.item(tests, extra=extra), input=cells.verbatim(row.input))


TASK = CodeTask
