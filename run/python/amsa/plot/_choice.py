"""Curves along the axis of a continuous choice, and aggregates over time."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import SubFigure

from .._grid import flat
from ._panel import Panel, literal

MOST_NAMED = 8
MOST_CURVES = 24
MOST_SERIES = 6
SHOWN_MASS = 0.999


def _rows(array: xr.DataArray) -> tuple[xr.DataArray, dict[str, np.ndarray]]:
    """The array with its states as [row, level], and the values of the grid's axes."""
    array = flat(array)
    shape = np.atleast_1d(array["state"].attrs["state_shape"])
    unnamed = {"row": np.arange(np.prod(shape[:-1])), "level": np.arange(shape[-1])}
    rows = array.variable.unstack(state={"row": len(unnamed["row"]), "level": int(shape[-1])})
    return xr.DataArray(rows, name=array.name), array["state"].attrs.get("grid", unnamed)


def along_choice(array: xr.DataArray, crowd: xr.DataArray, title: str) -> Panel:
    """A curve for each entry of the other axes, as far as the crowd reaches."""
    if "time" in array.dims:
        array, title = array.isel(time=0), f"{title} at time 0"
    (rows, grid), mass = _rows(array), _rows(crowd)[0]
    *others, (axis, levels) = grid.items()
    share = mass.sum([name for name in mass.dims if name != "level"]).cumsum().values
    end = max(int(np.searchsorted(share, SHOWN_MASS * share[-1])) + 2, 8)
    values, quantity = rows.values, str(array.name)
    if array.name == "mean_field":  # levels may be unevenly spaced, and hold atoms
        values, quantity = values.cumsum(axis=1), "share of the population up to here"
    shown = np.unique(np.linspace(0, len(values) - 1, MOST_CURVES).round().astype(int))

    def name(row: int) -> str:
        at = np.unravel_index(row, [len(entries) for _, entries in others])
        pairs = zip(others, at, strict=True)
        return ", ".join(f"{literal(n)} {literal(entries[i].item())}" for (n, entries), i in pairs)

    def draw(place: SubFigure) -> None:
        axes = place.subplots()
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(shown)))
        for row, colour in zip(shown, colours, strict=True):
            named = others and (len(shown) <= MOST_NAMED or row in (0, shown[-1]))
            axes.plot(levels[:end], values[row, :end], c=colour, label=name(row) if named else None)
        if array.name == "choice" and axis != "level":
            axes.plot(levels[:end], levels[:end], ":", c="grey", label="no change")
        axes.set(xlabel=literal(axis), ylabel=quantity)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(frameon=False, fontsize="small")

    return Panel(title, 4.6, 3.6, draw)


def over_time(array: xr.DataArray, title: str) -> Panel:
    """`array` is [time, aggregate] or [time, output]. Each has a scale of its own."""
    names = array[array.dims[-1]].values
    wide = min(len(names), 3 if len(names) > 4 else 2)
    high = -(-len(names) // wide)

    def draw(place: SubFigure) -> None:
        plots = list(place.subplots(high, wide, squeeze=False).flat)
        for axes, name, values in zip(plots, names, array.values.T, strict=False):
            axes.plot(values)
            axes.set(xlabel="time", ylabel=literal(name.item()))
        for unused in plots[len(names) :]:
            unused.set_axis_off()

    return Panel(title, max(4.6, 3.0 * wide), max(3.6, 2.0 * high), draw)
