"""A part of a figure, and the packing of parts into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure, SubFigure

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
        if not rows or sum(other.width for other in rows[-1]) + panel.width > MOST_INCHES:
            rows.append([])
        rows[-1].append(panel)
    heights = [max(panel.height for panel in row) for row in rows]
    width = max(sum(panel.width for panel in row) for row in rows)
    figure = Figure(figsize=(width, sum(heights) + (0.4 if title else 0)), layout="constrained")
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


def literal(label: object) -> str:
    """A label that matplotlib neither takes for mathematics nor hides from a legend."""
    text = f"{label:.4g}" if isinstance(label, float) else str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
