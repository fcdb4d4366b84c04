"""The policy scan: what an approver should look at in a patch. It advises, and the sandbox enforces."""

import ast
import re
import symtable
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping

from appliance.governance.diffs import EXPERIMENT
from appliance.governance.scan_calls import risky_uses
from appliance.schema.patch import Finding

# fmt: off
ALLOWED_IMPORTS = frozenset({
    "__future__", "abc", "ast", "bisect", "calendar", "collections", "contextlib", "copy", "csv",
    "dataclasses", "datetime", "decimal", "difflib", "enum", "fractions", "functools", "hashlib", "heapq",
    "html", "itertools", "json", "math", "numbers", "operator", "random", "re", "statistics", "string",
    "textwrap", "typing", "unicodedata",
})
# fmt: on

MAX_NAMES = 10_000

_SECRETS = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub or GitLab token": r"\b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{20}",
    "a Hugging Face token": r"\bhf_[A-Za-z0-9]{30}",
    "a Slack token": r"\bxox[abprs]-[\w-]{10}",
    "an API key": r"\b(?:sk-|[sr]k_live_|AIza)[\w-]{20}",
    "a bearer token": r"\bBearer [\w.~+/-]{20}|\beyJ[\w-]{10,500}\.eyJ",
    "a password in a URL": r"://[^\s/:@]{0,100}:[^\s/:@{]{1,100}@",
    "a password or key": r"(?i:password|passwd|secret|(?:api|access|secret)[_-]?key|token)"
    r"""(?:["']?\]?(?:: str)? ?[:=] ?b?["'][^\s"'{<]{8,200}["']|=(?=[A-Za-z_-]{0,200}\d)[\w+/=-]{8,200}$)""",
}
# Python ends a line at a lone CR, and the others make an editor show code in another order than it runs.
_HIDDEN = re.compile(r"[\r\x08\x1b\u202a-\u202e\u2066-\u2069]")


def scan_files(files: Mapping[str, str]) -> list[Finding]:
    """Findings on the patched template, by file and line. The code is parsed and never run."""
    findings: list[Finding] = []
    for name, source in files.items():
        lines = [(name, number, line) for number, line in enumerate(source.split("\n"), 1)]
        found = [*_code(name, source, files.keys()), *scan_rest(lines)]
        findings += sorted(found, key=lambda finding: finding.line or 0)
    return findings


def scan_rest(lines: Iterable[tuple[str, int, str]]) -> Iterator[Finding]:
    """Findings on lines of any text, given as (file, line, text)."""
    for name, number, line in lines:
        if what := next((what for what, pattern in _SECRETS.items() if re.search(pattern, line)), None):
            yield Finding(kind="secret", file=name, line=number, message=f"holds what looks like {what}")
        if hidden := _HIDDEN.search(line):
            message = f"holds the character U+{ord(hidden[0]):04X}, which can hide code from a reader"
            yield Finding(kind="hidden", file=name, line=number, message=message)


def masked(patch: str) -> str:
    """A diff in which each line is cut where a likely secret starts. A private key's lines go too."""
    lines, in_key = [], False
    for line in patch.split("\n"):
        starts = [
            found.start() for pattern in _SECRETS.values() if (found := re.search(pattern, line.rstrip("\r")))
        ]
        lines.append(f"{line[: 1 if in_key else min(starts)]}[hidden]" if starts or in_key else line)
        in_key = (in_key or bool(re.search(_SECRETS["a private key"], line))) and "-----END" not in line
    return "\n".join(lines)


def _code(name: str, source: str, names: Collection[str]) -> Iterator[Finding]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compile(source, name, "exec", dont_inherit=True)
            scope = symtable.symtable(source, name, "exec")
    except SyntaxError as error:
        yield Finding(kind="syntax", file=name, line=error.lineno, message=f"syntax error: {error.msg}")
        return
    except (RecursionError, MemoryError):
        yield Finding(kind="syntax", file=name, message="is nested more deeply than Python can compile")
        return

    # Parsing and compiling are quick, and following aliases is not.
    if sum(isinstance(node, ast.Name | ast.Attribute) for node in ast.walk(tree)) > MAX_NAMES:
        message = f"uses names more than {MAX_NAMES:,} times, which is more than the scan reads"
        yield Finding(kind="syntax", file=name, message=message)
        return
    if name.removesuffix(".py") in sys.stdlib_module_names:
        yield Finding(kind="conflict", file=name, message="has the name of a standard module. Rename it.")
    if name == EXPERIMENT and not any(getattr(node, "name", "") == "*" for node in ast.walk(tree)):
        defined = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_local()}
        for function in sorted({"build_messages", "parse_answer"} - defined):
            yield Finding(kind="syntax", file=name, message=f"must define {function}, which a run calls")
    yield from _imports(name, tree, names)
    for kind, line, used in risky_uses(tree):
        yield Finding(kind=kind, file=name, line=line, message=f"uses {used}")


def _imports(name: str, tree: ast.Module, names: Collection[str]) -> Iterator[Finding]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules = ["." * node.level + (node.module or "")]
        else:
            continue
        for module in modules:
            top = module.partition(".")[0]
            if top in ALLOWED_IMPORTS or f"{top}.py" in names:
                continue
            if top in sys.stdlib_module_names:
                why = "which is not on the allowlist"
            elif top:
                why = "which is neither in the patch nor in the standard library, so the import will fail"
            else:
                why = "and a relative import will fail: import the file by its name"
            yield Finding(kind="import", file=name, line=node.lineno, message=f"imports {module}, {why}")
