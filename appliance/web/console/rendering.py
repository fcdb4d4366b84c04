"""The console's templates. Whatever they print is escaped, with control characters spelled out."""

import hashlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from appliance import __version__
from appliance.report import words
from appliance.report.document import visible
from appliance.report.page import environment
from appliance.schema.documents import to_yaml
from appliance.tasks import IMPORTABLE, task_named
from appliance.web.console import ROOT

_HERE = Path(__file__).parent


def render(template: str, context: Mapping[str, Any]) -> str:
    return _templates().get_template(f"{template}.html.j2").render(context)


@cache
def _templates() -> jinja2.Environment:
    made = environment(_HERE / "templates")
    made.finalize = lambda value: visible(value) if _is_plain_text(value) else value
    named = (words.percent, words.points, words.points_range, words.percent_range, words.counted)
    made.filters |= {one.__name__: one for one in (*named, words.duration, words.metric_name, words.capital)}
    made.filters |= {
        "number": "{:,}".format,
        "yaml": to_yaml,
        "ago": _ago,
        "moment": _moment,
        "prose": _prose,
        "flat": _flat,
    }
    static = b"".join(path.read_bytes() for path in sorted((_HERE / "static").iterdir()))
    made.globals |= {"root": ROOT, "version": __version__, "build": hashlib.sha256(static).hexdigest()[:8]}
    made.globals["tasks"] = tuple((name, f"{name}: {task_named(name).target}") for name in IMPORTABLE)
    return made


def _is_plain_text(value: object) -> bool:
    return isinstance(value, str) and not isinstance(value, Markup)


def _moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _ago(at: datetime) -> str:
    seconds = (datetime.now(UTC) - at).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if abs(seconds) >= length:
            span = words.counted(round(abs(seconds) / length), unit)
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


def _flat(value: object) -> str:
    """Any value of an audit entry, on one line."""
    if isinstance(value, dict):
        return "; ".join(f"{key.replace('_', ' ')} {_flat(part)}" for key, part in value.items() if part)
    return ", ".join(map(_flat, value)) if isinstance(value, list | tuple) else str(value)


def _prose(message: str) -> Markup:
    """A use case's message, with its commands in fixed width."""
    parts = re.split(r"`([^`\n]+)`", visible(message))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if i % 2 else escape(part) for i, part in enumerate(parts)
    )
