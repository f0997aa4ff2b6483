"""A part of a figure, and the packing of parts into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine

MOST_INCHES = 14.0  # of a row of panels


@dataclass(frozen=True)
class Panel:
    title: str
    width: float  # inches
    height: float
    draw: Callable[[SubFigure], None]


def arrange(panels: Sequence[Panel], title: str | None) -> Figure:
    rows: list[list[Panel]] = []
    for panel in panels:
        fitting = [row for row in rows if _width([*row, panel]) <= MOST_INCHES]
        if fitting:
            fitting[0].append(panel)
        else:
            rows.append([panel])
    heights = [max(panel.height for panel in row) for row in rows]
    size = (max(map(_width, rows)), sum(heights) + (0.4 if title else 0))
    figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.07))
    if title:
        figure.suptitle(literal(title), fontsize="x-large")
    strips = figure.subfigures(len(rows), 1, squeeze=False, height_ratios=heights)
    for row, strip in zip(rows, strips.flat, strict=True):
        widths = [panel.width for panel in row]
        places = strip.subfigures(1, len(row), squeeze=False, width_ratios=widths)
        for panel, place in zip(row, places.flat, strict=True):
            place.suptitle(literal(panel.title))
            panel.draw(place)
    return figure


def _width(row: Sequence[Panel]) -> float:
    return sum(panel.width for panel in row)


def literal(label: object) -> str:
    """A label that matplotlib neither takes for mathematics nor hides from a legend."""
    text = f"{label:.4g}" if isinstance(label, float) else str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
