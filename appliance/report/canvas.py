"""What all plots share: their look, their labels, and the way to a PNG."""

import io
import textwrap
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from appliance.report.document import Picture, visible

BLUE, ORANGE, GREY, INK = "#0b63b0", "#c85200", "#858c94", "#1c2024"
WIDTH, _NARROW = 8.0, 3.8

_LOOK = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 8.5,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    # A class named "$5 or $10" is not a formula.
    "text.parse_math": False,
}

# matplotlib's settings are global, and a server ends several runs at once.
_drawing = threading.Lock()


def png(height: float, draw: Callable[[Axes], None], width: float = WIDTH) -> Picture:
    """The picture that `draw` makes on axes `height` inches tall, whatever the user's matplotlibrc says."""
    with _drawing, style.context(["default", _LOOK]):
        figure = Figure(figsize=(width, height), dpi=160, layout="constrained")
        draw(axes := figure.add_subplot())
        if width < WIDTH:
            _fold_labels(axes)
        output = io.BytesIO()
        # savefig would draw everything twice.
        FigureCanvasAgg(figure).print_png(output, metadata={"Software": None})  # type: ignore[no-untyped-call]
        picture = _inspected(Picture(output.getvalue()), figure)
    picture.narrow = cache(partial(png, 1.25 * height + 0.2, draw, _NARROW))
    return picture


def _fold_labels(axes: Axes) -> None:
    axes.set_xlabel(axes.get_xlabel().replace(", with", ",\nwith"))
    if isinstance(axes.yaxis.major.locator, FixedLocator):
        names = (tick.get_text() for tick in axes.get_yticklabels())
        axes.set_yticklabels([textwrap.fill(name, 24, max_lines=2, placeholder="…") for name in names])
    if isinstance(axes.xaxis.major.locator, FixedLocator):
        axes.tick_params(axis="x", labelrotation=90)


def _inspected(picture: Picture, figure: Figure) -> Picture:
    """Counts what lies inside the axes' limits. A line at 0 or at the margin is no data."""
    picture.points, picture.intervals, picture.unlabelled = 0, 0, ()
    for axes in (axes for axes in figure.axes if axes.axison):
        marks: list[Any] = [
            line.get_xydata() for line in axes.lines if line.get_transform() is axes.transData
        ]
        marks += [found.get_offsets() for found in axes.collections if isinstance(found, PathCollection)]
        picture.points += sum(_inside(axes, xy) for xy in marks)
        spans = (
            s for found in axes.collections if isinstance(found, LineCollection) for s in found.get_segments()
        )
        picture.intervals += sum(len(span) == 2 and _inside(axes, span) > 0 for span in spans)
        # Rows are labelled by their names, which can stand on axes beside these.
        names = [tick.get_text() for tick in axes.get_yticklabels()] * isinstance(
            axes.yaxis.major.locator, FixedLocator
        )
        names += [text.get_text() for other in figure.axes if not other.axison for text in other.texts]
        labels = {"x": axes.get_xlabel(), "y": axes.get_ylabel() or "".join(names)}
        picture.unlabelled += tuple(axis for axis, text in labels.items() if not text.strip())
    return picture


def _inside(axes: Axes, points: Any) -> int:
    xy = np.asarray(points, float).reshape(-1, 2)
    low, high = np.sort([axes.get_xlim(), axes.get_ylim()]).T
    return int(((xy >= low) & (xy <= high)).all(axis=1).sum())


def label(text: str, otherwise: str, longest: int = 40) -> str:
    """A user's text, cut to fit an axis. `otherwise` stands in where the font cannot draw it."""
    line = " ".join(visible(text).split())
    if len(line) > longest:
        line = f"{line[: longest - 13]}…{line[-12:]}"
    return line if _glyphs().issuperset(map(ord, line)) else otherwise


def legend_above(axes: Axes) -> None:
    columns = 4 if axes.figure.bbox.width >= WIDTH * axes.figure.dpi else 1
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2, handletextpad=0.4)


@cache
def _glyphs() -> frozenset[int]:
    path = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf"
    return frozenset(font_manager.get_font(path).get_charmap())
