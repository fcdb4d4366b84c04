"""A sweep's files: its figures, a row for every request, and the plot."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from appliance.report import canvas
from appliance.report.document import visible
from appliance.routing.model.figures import Runs
from appliance.routing.model.scheduler import Request
from appliance.routing.model.watcher import Reading
from appliance.routing.schema.router import Menu
from appliance.routing.schema.sweep import TITLES, Figures, PolicyName, Sweep

_PANELS = {
    "right_on_time": "Right and on time",
    "accuracy": "Right",
    "on_time": "On time",
    "p50": "Median latency (s)",
    "p95": "95th percentile of latency (s)",
}
_LOOKS: dict[PolicyName, tuple[str, str, str]] = {
    "router": (canvas.BLUE, "o", "-"),
    "fixed": (canvas.INK, "s", "--"),
    "least_queue": ("#2e8b57", "^", "-."),
    "task_only": (canvas.ORANGE, "D", "-"),
    "oracle": (canvas.GREY, "", ":"),
}
_BOUNDS = ("estimate", "low", "high")
_PATH = ("arrival", "budget", "topology", "role", "path")
_OUTCOME = ("ending", "seconds", "tokens", "right", "on_time")


def sweep_files(sweep: Sweep, menu: Menu, runs: Mapping[tuple[float, PolicyName], Runs]) -> dict[str, bytes]:
    figures = [f"{name}{end}" for name in _PANELS for end in ("", "_low", "_high")]
    return {
        "sweep.json": sweep.model_dump_json(indent=2).encode(),
        "summary.csv": _csv(
            ("rate", "policy", "setting", "source", "requests", "declined", *figures), _summary(sweep)
        ),
        "telemetry.csv": _csv(
            ("rate", "policy", "seed", *_PATH, *_OUTCOME, *(f"lane_{name}" for name in Reading._fields)),
            (
                (rate, policy, seed, *_request(menu, request))
                for (rate, policy), by_seed in runs.items()
                for seed, run in enumerate(by_seed)
                for request in run
            ),
        ),
        "sweep.png": canvas.png(8.4, lambda axes: _draw(axes, sweep)),
    }


def _summary(sweep: Sweep) -> Iterator[Sequence[object]]:
    for point in sweep.points:
        for live, figures in ((sweep.live, point.figures), (False, point.simulated)):
            if figures:
                values = (
                    getattr(getattr(figures, name), bound, None) for name in _PANELS for bound in _BOUNDS
                )
                source = "live" if live else "simulated"
                yield (
                    point.rate,
                    point.policy,
                    point.setting,
                    source,
                    figures.requests,
                    figures.declined,
                    *values,
                )


def _request(menu: Menu, request: Request) -> Sequence[object]:
    """No item is named."""
    plan = (None, None) if request.plan is None else menu.plans[request.plan]
    path = " > ".join(" ".join(menu.moves[move]) for move in request.moves)
    outcome = request.ending, request.seconds, request.tokens, int(request.right), int(request.on_time)
    met = request.met or [None] * len(Reading._fields)
    return request.arrival, request.budget, *plan, path, *outcome, *met


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """A model's name stays text, even in a spreadsheet that splits the line at semicolons."""
    if isinstance(value, str):
        return re.sub(r"(^|;)(?=[\s\"]*[-+=@])", r"\1'", " ".join(visible(value).split()))
    return round(value, 5) if isinstance(value, float) else value


def _draw(first: Axes, sweep: Sweep) -> None:
    figure = first.figure
    first.remove()
    panels = figure.subplot_mosaic(
        [["right_on_time"] * 2, ["accuracy", "on_time"], ["p50", "p95"]], height_ratios=(3, 2, 2)
    )
    rates = sorted({point.rate for point in sweep.points})
    for name, axes in panels.items():
        for policy in TITLES:
            points = [point for point in sweep.points if point.policy == policy]
            _line(axes, policy, name, [(point.rate, point.figures) for point in points])
            if sweep.live:
                twins = [(p.rate, at.estimate) for p in points if (at := getattr(p.simulated, name, None))]
                axes.plot(
                    [x for x, _ in twins], [y for _, y in twins], "x", color=_LOOKS[policy][0], markersize=7
                )
        axes.set(xscale="log", ylabel=_PANELS[name], xlabel="Requests per second")
        axes.set_xticks(
            rates[:: 1 + len(rates) // 9], [f"{rate:g}" for rate in rates[:: 1 + len(rates) // 9]]
        )
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid()
        if name not in ("p50", "p95"):
            axes.set_ylim(0, 1.02)
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        elif any(getattr(point.figures, name) for point in sweep.points):
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_minor_locator(NullLocator())
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    panels["right_on_time"].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, borderaxespad=0.2)
    how = "live. Crosses are the simulator's forecasts" if sweep.live else "simulated"
    router = canvas.label(f"{sweep.router}/{sweep.version}", "The router")
    figure.suptitle(f"{router} on {sweep.items:,} held-out items, {how}. Bands are 95% intervals.")


def _line(axes: Axes, policy: PolicyName, name: str, figures: Sequence[tuple[float, Figures]]) -> None:
    known = [(rate, value) for rate, each in figures if (value := getattr(each, name))]
    if not known:
        return
    (colour, marker, style), rates = _LOOKS[policy], [rate for rate, _ in known]
    middle, low, high = ([getattr(value, bound) for _, value in known] for bound in _BOUNDS)
    look: dict[str, Any] = {"linewidth": 2.2, "zorder": 3} if policy == "router" else {"linewidth": 1.2}
    axes.plot(
        rates,
        middle,
        color=colour,
        marker=marker,
        markersize=4,
        linestyle=style,
        label=TITLES[policy],
        **look,
    )
    axes.fill_between(rates, low, high, color=colour, alpha=0.1, linewidth=0 if len(rates) > 1 else 4)
