"""The plot of a set's history."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from matplotlib.axes import Axes

from appliance.report.canvas import GREY, label, legend_above, png
from appliance.schema.history import Point

_MOST_LINES, _MOST_RUNS = 8, 12


def timeline(points: Sequence[Point]) -> bytes:
    """The latest runs, of the configurations that ran most often. A label names what is new in a run."""
    runs = list({one.run_id: one for one in sorted(points, key=lambda one: one.at)}.values())[-_MOST_RUNS:]
    place = {one.run_id: at for at, one in enumerate(runs)}
    shown = (one for one in points if one.run_id in place)
    lines = [list(own) for _, own in groupby(shown, lambda one: one.configuration)]
    lines = sorted(lines, key=len, reverse=True)[:_MOST_LINES]

    def draw(axes: Axes) -> None:
        for number, line in enumerate(lines):
            at = [place[one.run_id] + 0.06 * (number - (len(lines) - 1) / 2) for one in line]
            levels, colour = [100 * one.quality for one in line], f"C{number}"
            name = label(line[0].configuration, f"(line {number + 1})", 26)
            axes.plot(at, levels, "o-", color=colour, markersize=4, linewidth=1, label=name)
            axes.vlines(at, [100 * one.low for one in line], [100 * one.high for one in line], colour)
            for x, last, one in zip(at[1:], line, line[1:], strict=False):
                notes = ["drop"] * one.dropped + ["new digest"] * (one.digest != last.digest)
                notes += [f"Ollama {label(one.ollama_version, '', 20)}"] * (
                    one.ollama_version != last.ollama_version
                )
                look: dict[str, Any] = (
                    {"color": "#b3261e", "weight": "bold"} if one.dropped else {"color": GREY}
                )
                axes.annotate(
                    "\n".join(notes),
                    (x, 100 * one.quality),
                    (5, -3),
                    textcoords="offset points",
                    va="top",
                    **look,
                )
        axes.set_xticks(
            range(len(runs)), [f"{one.at:%d %b %y}\n{label(one.version, '', 14)}" for one in runs]
        )
        axes.set_xlim(-0.5, len(runs) - 0.3)
        axes.set(xlabel="Run, with the set's version", ylabel="Quality (%), with 95% interval")
        axes.grid(axis="y")
        legend_above(axes)

    return png(3.6, draw)
