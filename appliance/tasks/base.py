"""What a task is. Its class imports a set, and an instance puts and grades that set's items."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from appliance.evalsets import cells
from appliance.evalsets.draft import Drafts, Shaped
from appliance.evalsets.item import Item
from appliance.languages import phrasebook
from appliance.ollama.reply import Reply
from appliance.schema.manifest import Manifest
from appliance.schema.reasoning import Expertise

AskJudge = Callable[[list[dict[str, str]], dict[str, Any]], Reply]
"""Sends chat messages to the judge, with the JSON schema that its reply must follow."""
Span = tuple[int, int]

STEP_BY_STEP = "Think step by step, then give the final answer on the last line."
CODE_LINE = re.compile(
    r"[{}=\\|]|\w\(|;\s*\Z|>>>|\t|\A(?:def|class|import|from|return|assert|SELECT|\$) |\A(?:A|Answer):"
)
_VERBATIM = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*+`|\$[^$\n]{1,300}+\$(?!\d)"
    r"|\"[^\"\n]*+\"|“[^“”\n]*+”|(?<!\w)'[^'\n]*+'",
    re.DOTALL,
)
_MOST_ROOM = 2048


@dataclass(frozen=True, slots=True)
class Grade:
    scores: tuple[float, ...]
    """One in [0, 1] per metric of the manifest."""
    answered: bool = True
    """False where the reply holds no answer of the task's kind."""
    true: tuple[int, ...] = ()
    given: tuple[int, ...] = ()
    """With `true`, the item's classes and the reply's, as indexes into the manifest's."""
    fields: tuple[tuple[int, float], ...] = ()
    """JSON fields or tools, as indexes into the manifest's, and how far each was right."""


class Task(ABC):
    """An instance may be called from several threads at once."""

    target = ""
    """What a target is, for the manual and the upload form."""
    metrics: tuple[str, ...] = ("accuracy",)
    """The scores of one item, the primary one first. Empty where each bundle names its own."""
    system = ""
    """The default instruction. `{labels}` stands for the classes or fields."""
    reply_tokens = 256
    instructions: tuple[str, ...] = ()
    """Sentences that a search may add to the prompt."""
    expertise: Expertise = "general"
    options: tuple[str, ...] = ()
    """The import's options that only this task takes."""
    empty_is_an_answer = False
    """Whether an empty target says that nothing is the right reply, and not that the row lacks one."""
    takes_lists = False
    """Whether a target that is a list of one stays a list."""
    closed = False
    """Whether its schema holds a reply to known values, so that constraining is a good first change."""
    needs_judge = False
    needs_sandbox = False
    by_letter = False
    """Whether the answer is an option's letter, so that the options may be reordered."""
    may_ask_about_spelling = True
    """Whether an item that speaks of letters or typos must not be perturbed."""

    alternatives = 0
    """How many of the likeliest tokens it needs at each position of the reply."""
    max_tokens: int | None = None
    """Set where it reads the first tokens alone, so that reaching this cap is no fault."""

    @classmethod
    def shape(cls, drafts: Drafts) -> Shaped:
        """A file's rows as items. A `CellError` names the row to the user."""
        return Shaped(drafts.each(lambda row: row.item(cells.text(row.target))))

    @classmethod
    def unlabelled(cls, drafts: Drafts) -> Shaped:
        """`shape`, for rows with no target. Only a task that has an `answer` is asked."""
        return Shaped(drafts.each(lambda row: row.item("")))

    @classmethod
    def instruction(cls, name: str, shaped: Shaped, language: str) -> str:
        """`system`, in the set's language."""
        return phrasebook.prompt(language, name, cls.system)

    @classmethod
    def usual_reply(cls, shaped: Shaped) -> int:
        """In tokens. A longer reply gets more room."""
        return cls.reply_tokens

    @classmethod
    def constrainable(cls) -> bool:
        return cls.schema is not Task.schema

    def __init__(self, manifest: Manifest, ask_judge: AskJudge | None = None) -> None:
        self.manifest = manifest

    def question(self, item: Item) -> str:
        """The text that fills `{input}`."""
        return item.input

    def schema(self, item: Item) -> dict[str, Any] | None:
        """The JSON schema for constrained output, if the task has one. It never gives the target away."""
        return None

    def example(self, target: str, constrained: bool) -> str:
        """A corpus row's answer, written as the reply that is wanted."""
        return target

    def opens_with_answer(self, start: str) -> bool:
        """Whether the start of a reply has settled its answer, right or wrong, so that the rest is talk."""
        return False

    @abstractmethod
    def grade(self, item: Item, reply: Reply) -> Grade:
        """Grade a whole reply. No text makes this raise."""

    def answer(self, item: Item, reply: Reply) -> str | None:
        """The reply's answer, written as a target. Two replies agree as far as one meets the other's."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what grading has held."""

    def zero(self, item: Item) -> Grade:
        """The grade of an item that got no answer."""
        return Grade(scores=(0.0,) * len(self.manifest.metrics), answered=False)

    def copied(self, item: Item) -> Iterable[str]:
        """Texts whose words the answer may have to copy. No perturbation changes those words."""
        return ()

    def prose_lines(self, text: str) -> Iterable[Span]:
        """The parts of an input that may be perturbed, apart from its `quotations`."""
        return lines_of_prose(text, 0, len(text))

    def quotations(self, text: str) -> Iterable[Span]:
        return (found.span() for found in _VERBATIM.finditer(text))


def lines_of_prose(text: str, start: int, end: int, indented: bool = False) -> Iterator[Span]:
    for line in re.compile(r"[^\n]+").finditer(text, start, end):
        if not CODE_LINE.search(line[0]) and (indented or not line[0].startswith("  ")):
            yield line.start() + len(line[0]) - len(line[0].lstrip()), line.end()


def with_room(least: int, shaped: Shaped) -> int:
    """Enough tokens for the set's longest target."""
    longest = max((item.target for item in shaped.items), key=len)
    return max(least, min(least // 2 + tokens_of(longest), _MOST_ROOM))


def tokens_of(text: str) -> int:
    """An upper estimate: two ASCII letters to a token, and a token for every other byte."""
    letters = sum(character.isascii() and character.isalpha() for character in text)
    return len(text.encode()) - letters + math.ceil(letters / 2)
