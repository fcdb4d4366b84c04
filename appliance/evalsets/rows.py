"""From a file's cells to drafts: the columns that an import names, chats, tools and a joined file."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from statistics import median_low
from typing import Any
from uuid import UUID

from appliance.evalsets import cells, chats, findings, groups
from appliance.evalsets.draft import Draft, Drafts
from appliance.evalsets.item import joined_input
from appliance.evalsets.readers import formats, header
from appliance.evalsets.readers.source import MAX_BYTES, Column, Row, Source, too_large
from appliance.evalsets.request import Request
from appliance.schema import placeholders
from appliance.schema.errors import BadInput

_ROLES = ("target", "id", "segment", "group", "entry_point", "setup", "tools", "source")
_ID_CELL = (str, int, float, Decimal, UUID)
_BESIDE_A_CHAT = ("system", "tools", "functions", "id")
"""Columns that the chat layouts have, and that need no flag."""
_MEASURED_ROWS = 2000


@dataclass(frozen=True, repr=False)
class Read:
    drafts: Drafts
    columns: tuple[str, ...]
    """Those that a prompt may name."""
    lengths: dict[str, int]
    empty_inputs: list[int]
    labelled: bool


def read(request: Request) -> Read:
    reader = _Reader(request)
    table = formats.read(reader.source)
    drafts = Drafts(reader.source.name, table.unit, [], request.settings, reader.source.notices)
    empty = []
    for row in table.rows:
        try:
            draft = reader.draft(row)
        except cells.CellError as error:
            raise drafts.fault(row.number, str(error)) from None
        if draft:
            drafts.rows.append(draft)
        else:
            empty.append(row.number)
    if not drafts.rows:
        raise BadInput(f"{drafts.file} has no {table.unit} with an input. Check the file and the columns.")
    if request.join:
        _join(request, drafts)
    labelled = bool(request.layout.target) or _from_the_rows(drafts)
    if request.layout.target and any(row.chat and row.chat.reply for row in drafts.rows):
        drafts.notices.append(
            "A chat's last turn is not sent where it is the assistant's. --as-text sends it."
        )
    lengths = {name: median_low(own) for name, own in reader.lengths.items()}
    return Read(drafts, reader.named, lengths, empty, labelled)


class _Reader:
    def __init__(self, request: Request) -> None:
        layout, prompt = request.layout, request.settings.prompt
        self._layout, self._characters = layout, 0
        self._for_scorer = "scorer" in request.settings.attachments
        texts = filter(None, (prompt.system, prompt.template, prompt.instruction))
        more = dict.fromkeys(name for text in texts for name in placeholders.unknown(text, layout.input))
        self.named = (*layout.input, *more)
        if layout.target and header.folded(layout.target) in map(header.folded, self.named):
            where = (
                "The prompt names the target's column"
                if layout.target in more
                else "--input and --target name one column"
            )
            raise BadInput(f"{where}, which would give every answer away. Change one.")
        self._roles = [role for role in _ROLES if getattr(layout, role) is not None]
        if request.join:
            self._roles = [role for role in dict.fromkeys([*self._roles, "id"]) if role != "target"]
        wanted = [
            *(Column("--input", name, required=True) for name in layout.input),
            *(Column(header.PLACEHOLDER, name) for name in more),
            *(_column(role, getattr(layout, role) or role * (role == "id")) for role in self._roles),
            *(Column("--choices", name) for name in layout.choices),
        ]
        for column in (column for column in wanted if not column.name.strip()):
            raise BadInput(f"{column.flag} is empty. Give it a column's name.")
        self._taken = {header.folded(name) for name in (*layout.input, layout.target) if name}
        self._finding = request.kind == "evalset" and layout.find_groups and layout.group is None
        self.source = Source(
            request.path,
            tuple(wanted),
            layout.header,
            layout.sheet,
            layout.delimiter,
            layout.encoding,
            optional=lambda name: self._for_scorer or name in _BESIDE_A_CHAT or self._relates(name),
        )
        self.lengths: dict[str, list[int]] = defaultdict(list)

    def draft(self, row: Row) -> Draft | None:
        """None where the row has no input."""
        values = [cells.plain(cell) for cell in row.cells]
        self._measure(values)
        if not self.named:
            return Draft(row.number, values[0], id=values[1]) if values[0].strip() else None
        count, rest = len(self.named), len(self.named) + len(self._roles)
        roles = dict(zip(self._roles, values[count:], strict=False))
        group, tools, source = (roles.pop(role, None) for role in ("group", "tools", "source"))
        draft = Draft(row.number, values[0], **roles, choices=tuple(values[rest:]))
        shown = [self._without_chat(draft, value, row) for value in values[:count]]
        if not any(cells.verbatim(value).strip() for value in shown[: len(self._layout.input)]):
            return None
        draft.input = shown[0]
        if count > 1:
            draft.columns = dict(zip(self.named, map(cells.text, shown), strict=True))
            draft.input = joined_input(draft.columns, len(self._layout.input))
        if tools:
            draft.tools = chats.tools(tools)
        if source is not None:
            listed = cells.structured(source)
            draft.sources = list(
                filter(None, map(cells.text, listed if isinstance(listed, list) else [source]))
            )
        if self._for_scorer:
            named = zip(self.source.columns, values, strict=True)
            whole = {name: cells.plain(cell) for name, cell in row.optional.items() if name}
            draft.whole = whole | {column.name: value for column, value in named}
        draft.relations = {self._layout.group: group} if self._layout.group else self._relations(row)
        return draft

    def _without_chat(self, draft: Draft, value: Any, row: Row) -> Any:
        """The cell, or the user's last message where the cell is a chat, whose turns the draft then gets."""
        if draft.chat or not self._layout.chats or (isinstance(value, str) and value[:1] not in "[{"):
            return value
        beside = {name: cells.plain(row.optional.get(name)) for name in _BESIDE_A_CHAT}
        if not (chat := chats.chat(value, cells.text(beside["system"]))):
            return value
        draft.chat, draft.id = chat, draft.id or beside["id"]
        if self._layout.tools is None:
            draft.tools = chats.tools(beside["tools"] or beside["functions"])
        return chat.question

    def _relates(self, column: str) -> bool:
        return self._finding and groups.looks_like_id(column) and header.folded(column) not in self._taken

    def _relations(self, row: Row) -> dict[str, Any] | None:
        found = row.optional.items()
        return {
            n: cells.plain(cell) for n, cell in found if self._relates(n) and isinstance(cell, _ID_CELL)
        } or None

    def _measure(self, values: list[Any]) -> None:
        sizes = [len(cells.verbatim(value)) for value in values]
        if (total := self._characters + sum(sizes)) > MAX_BYTES:
            raise too_large(self.source)
        self._characters = total
        for column, size in zip(self.source.columns, sizes, strict=False):
            if len(own := self.lengths[column.name]) < _MEASURED_ROWS:
                own.append(size)


def _column(role: str, name: str) -> Column:
    return Column(f"--{role.replace('_', '-')}", name, required=role == "target")


def _wants_no_call(row: Draft) -> bool:
    """The function-calling leaderboard has no answers for these, and marks them in their ids."""
    return bool(row.tools) and "irrelevance_" in cells.text(row.id)


def _from_the_rows(drafts: Drafts) -> bool:
    """Give each row the target that it holds in itself. False if none holds one."""
    replies = [row.chat.reply for row in drafts.rows if row.chat and row.chat.reply]
    calling = drafts.settings.task == "tools" or any("tool_calls" in reply for reply in replies)
    for row in drafts.rows:
        if row.chat and (reply := row.chat.reply):
            row.target = reply if calling else reply["content"]
        elif _wants_no_call(row):
            row.target = []
    if replies:
        drafts.notices.append("Took each chat's last turn, the assistant's, as its target.")
    answered = [row for row in drafts.rows if row.target is not None]
    if answered:
        _keep(drafts, answered, "do not end with the assistant's turn")
    return bool(answered)


def _join(request: Request, drafts: Drafts) -> None:
    answers = _answers(request)
    matched = []
    for row in drafts.rows:
        if (key := _key(row.id)) in answers or _wants_no_call(row):
            row.target = answers.get(key, [])
            matched.append(row)
    assert request.join
    if not matched:
        raise BadInput(f"No id of {drafts.file} is in {request.join.name}. Check --id.")
    _keep(drafts, matched, f"have no answer in {request.join.name}")
    if spare := len(answers.keys() - {_key(row.id) for row in matched}):
        drafts.notices.append(f"{spare:,} answer(s) in {request.join.name} match no row.")


def _answers(request: Request) -> dict[str, Any]:
    layout, known = request.layout, dict[str, Any]()
    assert request.join
    assert layout.target
    columns = (Column("--id", layout.id or "id", required=True), Column("--target", layout.target))
    source = Source(request.join, columns, layout.header, encoding=layout.encoding)
    table = formats.read(source)
    for row in table.rows:
        try:
            key, target = _key(cells.plain(row.cells[0])), cells.plain(row.cells[1])
            if key and known.setdefault(key, target) != target:
                raise cells.CellError("an earlier row has this id, with another answer. Keep one.")
        except cells.CellError as error:
            raise BadInput(f"{source.name}, {table.unit} {row.number}: {error}") from None
    return known


def _key(cell: Any) -> str:
    return cells.comparable(cells.text(cell))


def _keep(drafts: Drafts, kept: list[Draft], why: str) -> None:
    if lost := sorted({row.number for row in drafts.rows} - {row.number for row in kept}):
        drafts.notices.append(
            f"Left out {len(lost):,} row(s) that {why} ({findings.listed(drafts.unit, lost)})."
        )
    drafts.rows[:] = kept
