"""Finding the program in a reply and testing it.

This file is sent into the sandbox, so that the worker does not even parse what a model wrote. It has the
standard library alone.
"""

import ast
import builtins
import random
import re
import sys
import textwrap
from collections.abc import Iterator
from types import ModuleType

_FENCE = re.compile(
    r"^[ \t]*(?:```+|~~~+)[ \t]*[\w+-]*[ \t]*$|```(?:python3?|py)?|\[/?PYTHON\]|</?code>", re.M
)
_FIRST_LINE = re.compile(
    r"(?:async )?def \w+ ?\(|class \w+ ?[(:]|import \w|from [\w.]+ import |@\w|\w+(?:: [\w\[\], |]+)? ?="
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)
_BUILT_IN = set(dir(builtins))

_Code = list[ast.stmt]


def passes(reply: str, prompt: str, entry_point: str, setup: str, tests: str) -> bool:
    """True once every test has run, False if the reply holds no program. A wrong program raises.

    With an `entry_point`, `prompt` may be the start of that function, and `tests` may define `check` for it.
    """
    checks = ast.parse(tests).body
    if any(
        isinstance(node, ast.AsyncFunctionDef) and node.name.startswith("test") for node in _nodes(checks)
    ):
        raise ValueError("a test is a coroutine, which nothing here would run")
    wanted = {entry_point} if entry_point else _read(checks)
    given = _parsed(prompt) or _parsed(prompt + "\n    pass") or []
    if entry_point not in _bound(given):
        given = []
    blocks = [code for part in _parts(reply) if (code := _whole(part))]
    prepared = ast.parse(setup).body
    program = _assembled(
        blocks, wanted, _read(prepared + checks) - _bound(given + prepared + checks) - _BUILT_IN
    )
    program = program or (_completed(reply, prompt) if given else None)
    if not program:
        if re.search(r"\bdef \w+ ?\(", reply):
            raise NameError("the function does not compile, or the tests call another")
        return False

    # Not __main__, so that a demonstration under that guard stays out.
    module = sys.modules["solution"] = ModuleType("solution")
    names = vars(module)
    random.seed(0)
    _execute(given, names)
    _execute(_without_demonstration(program, wanted), names)
    candidate = names.get(entry_point)
    module.__name__ = "__main__"
    _execute(prepared + [each for each in checks if not _starts_unittest(each)], names)
    own = {name: names.get(name) for name in sorted(_bound(checks))}
    # A function that the target calls itself may take arguments.
    due = {name: value for name, value in own.items() if isinstance(value, type) or name not in wanted}
    tests_run = [_run_test(name, value) for name, value in due.items()]
    if callable(check := due.get("check")):
        if not entry_point:
            raise ValueError("the target's check has no function to be called with")
        check(candidate)
    elif not any(tests_run) and not any(map(_can_fail, checks)):
        raise ValueError("the target runs no test")
    return True


def _run_test(name: str, value: object) -> bool:
    """Run a function or a class of tests, as pytest would find it. False if it is neither."""
    if not isinstance(value, type):
        if not (name.startswith("test") and callable(value)):
            return False
        value()
        return True
    methods = [each for each in dir(value) if each.startswith("test") and callable(getattr(value, each))]
    if hasattr(value, "skipTest"):
        import unittest

        result = unittest.TestSuite(map(value, methods)).run(unittest.TestResult())
        if not result.wasSuccessful():
            raise AssertionError("a test failed")
        return len(result.skipped) < len(methods)
    for method in methods if name.startswith("Test") else ():
        case = value()
        if prepare := getattr(case, "setup_method", None):
            prepare(*[getattr(case, method)][: prepare.__code__.co_argcount - 1])
        getattr(case, method)()
    return bool(methods) and name.startswith("Test")


def _can_fail(statement: ast.stmt) -> bool:
    """Whether a top-level statement of the target tests anything, and does not only prepare."""
    if isinstance(statement, _DEFINITIONS + _ASSIGNMENTS) or _starts_unittest(statement):
        return False
    return any(isinstance(node, ast.Assert | ast.Raise | ast.Call) for node in ast.walk(statement))


def _starts_unittest(statement: ast.stmt) -> bool:
    """It would look for tests in another module, and end the process."""
    return not isinstance(statement, _DEFINITIONS) and "unittest.main(" in ast.unparse(statement)


def _execute(code: _Code, names: dict[str, object]) -> None:
    exec(compile(ast.Module(code, []), "solution.py", "exec"), names)


def _parts(reply: str) -> list[str]:
    """The reply cut at its fences, which need not come in pairs. Prose is left to fail as code."""
    reply = reply.replace("\r\n", "\n")
    # Fences inside a program's own strings are not fences.
    return [reply] if _parsed(reply) else _FENCE.split(reply)


def _parsed(source: str) -> _Code | None:
    try:
        compile(source, "solution.py", "exec")
        return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _leading_code(lines: list[str], at_least: int = 1) -> _Code | None:
    """The longest start of `lines` that compiles. It is cut at the margin, so never inside a function."""
    margins = [number for number, line in enumerate(lines) if number >= at_least and line[:1].strip()]
    ends = [len(lines), *reversed(margins)]
    return next((code for end in ends if (code := _parsed("\n".join(lines[:end])))), None)


def _whole(part: str) -> _Code:
    """The top-level code in a part, without the prose before, between and after."""
    if code := _parsed(part):
        return code
    # A block in a list item is indented as a whole. A function's body is too, but it does not compile so.
    if code := _parsed(textwrap.dedent(part)):
        return code
    lines, found = re.sub(r"\A (?=\S)", "", part).split("\n"), []
    while starts := [number for number, line in enumerate(lines) if _FIRST_LINE.match(line)]:
        lines = lines[starts[0] :]
        code = _leading_code(lines) or []
        found += code
        lines = lines[code[-1].end_lineno if code else 1 :]
    return found


def _assembled(blocks: list[_Code], wanted: set[str], also: set[str]) -> _Code | None:
    """The last block that defines what the tests call, after what it needs from the other blocks.

    `also` are further names that the tests read, which any block may define.
    """

    def defining(code: _Code) -> _Code:
        uses = (
            each
            for each in code
            if isinstance(each, _ASSIGNMENTS) and _calls_at_once(each) & wanted - _BUILT_IN
        )
        shown = {id(each) for each in uses}
        return [
            each for each in code if isinstance(each, _DEFINITIONS + _ASSIGNMENTS) and id(each) not in shown
        ]

    own = [
        [each for each in defining(code) if not isinstance(each, ast.Import | ast.ImportFrom)]
        for code in blocks
    ]
    matches = [len(_bound(code) & wanted) for code in own]
    if not any(matches):
        return None
    program = blocks[max(range(len(blocks)), key=lambda number: (matches[number], number))]
    others = [code for code in blocks if code is not program]
    spare = [each for code in others for each in defining(code)]
    earlier = [each for code in blocks[: blocks.index(program)] for each in code]
    taken: _Code = []
    while needed := [
        each for each in spare if _bound([each]) & ((also | _read(taken + program)) - _bound(taken + program))
    ]:
        taken.append(needed[-1])
    if _read(taken + program) - _bound(list(_statements(taken + program))) - _BUILT_IN:
        taken += [each for each in earlier if _bound([each]) == {"*"}]
    whole = [each for each in spare if each in taken] + program
    return sorted(whole, key=lambda each: getattr(each, "module", None) != "__future__")


def _completed(reply: str, prompt: str) -> _Code | None:
    """The prompt, with a bare function body from the reply after it."""
    head = prompt.rstrip().split("\n")
    for part in _parts(reply):
        if re.search(r"\b(return|yield)\b", part):
            for body in _indentations(part.lstrip("\n")):
                if code := _leading_code(head + body.split("\n"), at_least=len(head) + 1):
                    return code
    return None


def _indentations(body: str) -> Iterator[str]:
    if body[:1].isspace():
        yield body
    yield textwrap.indent(textwrap.dedent(body), "    ")
    # Servers strip the white space that a reply starts with.
    yield "    " + body.lstrip()
    if after_prose := re.search(r"^[ \t]+\S", body, re.M):
        yield body[after_prose.start() :]


def _without_demonstration(program: _Code, wanted: set[str]) -> _Code:
    """Leave out the examples after the function: a wrong example does not make the function wrong."""
    kept: _Code = []
    shown: set[str] = set()
    needed = set(wanted)
    while more := _read([each for each in program if _bound([each]) & needed]) - needed:
        needed |= more
    for statement in program:
        is_example = isinstance(statement, ast.Assert) or bool(
            _called([statement]) & (wanted | {"print", "input"}) or _read([statement]) & shown
        )
        if is_example and _bound(kept) & wanted:
            shown |= _bound([statement]) - needed
            # Defining a demonstration does no harm. Calling it is left out.
            if not isinstance(statement, _DEFINITIONS):
                continue
        kept.append(statement)
    return kept


def _nodes(code: _Code) -> Iterator[ast.AST]:
    return (node for statement in code for node in ast.walk(statement))


def _statements(code: _Code) -> Iterator[ast.stmt]:
    return (node for node in _nodes(code) if isinstance(node, ast.stmt))


def _called(code: _Code) -> set[str]:
    functions = (node.func for node in _nodes(code) if isinstance(node, ast.Call))
    return {function.id for function in functions if isinstance(function, ast.Name)}


def _calls_at_once(statement: ast.stmt) -> set[str]:
    return set() if isinstance(getattr(statement, "value", None), ast.Lambda) else _called([statement])


def _read(code: _Code) -> set[str]:
    """The names that code reads and that are not its own variables."""
    names = [node for node in _nodes(code) if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {node.arg for node in _nodes(code) if isinstance(node, ast.arg)}
    return {name.id for name in names} - own


def _bound(code: _Code) -> set[str]:
    """The names that top-level statements define."""
    names: set[str] = set()
    for statement in code:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            names |= {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
        elif isinstance(statement, _ASSIGNMENTS) and statement.value:
            left = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            targets = (node for target in left for node in ast.walk(target))
            names |= {node.id for node in targets if isinstance(node, ast.Name)}
    return names
