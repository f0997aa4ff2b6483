"""One array of a solution, drawn in the way that suits its axes."""

import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ._panel import Panel, literal

MOST_LINES = 8
MOST_ROWS = 6
MOST_PIXELS = 500
SNAPSHOTS = 4

Painter = Callable[[Axes, xr.DataArray], None]
Key = Callable[[SubFigure, Sequence[Axes]], None]  # adds a legend or a colour bar
Choice = Mapping[Hashable, int]


def solution(array: xr.DataArray, title: str) -> Panel:
    """`array` is one trial's: [(time,) (population,) state (, action)], or any other."""
    if array.sizes.get("time") == 1:
        array = array.isel(time=0, drop=True)
    by_action = array.ndim > 1 and str(array.dims[-1]).startswith("action")
    grid = _grid_of(array)
    if by_action and "time" in array.dims and array.sizes["state"] <= SNAPSHOTS:
        return _heat_maps(array, title, "time", array.dims[-1], columns="state")
    if by_action and "time" in array.dims:
        return solution(array.isel(time=0), f"{title} at time 0")
    if by_action and array.sizes.get("state") == 1:
        return _lines(array.isel(state=0, drop=True), title, array.dims[-1], None)
    if by_action and _is_map(grid) and _is_policy(array) and array.shape[-1] <= 10:
        return _action_maps(_on_grid(array, grid), title)
    if by_action:
        return _heat_maps(array, title, array.dims[-2], array.dims[-1])
    if _is_map(grid):
        return _heat_maps(_on_grid(array, grid), title, "x", "y", columns="time")
    if array.ndim == 0:
        array = array.expand_dims("entry")
    last = array.dims[-1]
    if (
        "time" in array.dims
        and last == "aggregate"
        and "objective" in array.dims
        and array.sizes[last] <= MOST_ROWS
    ):
        return _lines(array, title, "time", "objective")
    if "time" in array.dims and last != "time":
        few = array.sizes[last] <= MOST_LINES
        return _lines(array, title, "time", last) if few else _heat_maps(array, title, "time", last)
    if len(grid) > 1:
        return _lines(_in_rows(array, grid), title, "column", "row")
    each = next(
        (name for name in ("objective", "population", "player") if name in array.dims[:-1]), None
    )
    return _lines(array, title, last, each)


def _is_policy(array: xr.DataArray) -> bool:
    return str(array.name).startswith("policy")


def _grid_of(array: xr.DataArray) -> list[int]:
    shape = array["state"].attrs.get("state_shape", []) if "state" in array.dims else []
    return [int(length) for length in np.atleast_1d(shape) if length > 1]


def _is_map(grid: Sequence[int]) -> bool:
    """A few long rows, such as two incomes by many assets, read better as curves."""
    return len(grid) > 1 and not (grid[-2] <= 4 and grid[-1] > 8 * grid[-2])


def _on_grid(array: xr.DataArray, grid: Sequence[int]) -> xr.DataArray:
    axes = {"layer": math.prod(grid[:-2])} if len(grid) > 2 else {}
    variable = array.variable.unstack(state={**axes, "x": grid[-2], "y": grid[-1]})
    coords: dict[Hashable, Any] = {name: array[name] for name in array.dims if name != "state"}
    named = [axis for axis in array["state"].attrs.get("grid", {}).items() if len(axis[1]) > 1]
    places = ("y", "x", "layer")[: 3 if len(named) == 3 else 2]
    for place, (name, values) in zip(places, reversed(named), strict=False):
        coords[place] = (place, values, {"long_name": name})
    return xr.DataArray(variable, coords, name=array.name)


def _in_rows(array: xr.DataArray, grid: Sequence[int]) -> xr.DataArray:
    """A row is named by what its states' labels have before a comma, if that is one thing."""
    rows = _on_grid(array, grid).rename(x="row", y="column")
    if "grid" in array["state"].attrs:
        return rows
    labels = array["state"].values.astype(str).reshape(-1, grid[-1])
    names = np.char.partition(labels, ",")[..., 0]
    named = len(grid) == 2 and (names == names[:, :1]).all()
    return rows.assign_coords(row=names[:, 0]) if named else rows


def _facets(
    array: xr.DataArray,
    title: str,
    drawn: Sequence[Hashable | None],
    columns: str | None,
    paint: Painter,
    key: Key,
) -> Panel:
    """A plot for each entry of the axes that are not `drawn`."""
    across: list[Choice] = [{}]
    if columns in array.dims:
        picks = np.linspace(0, array.sizes[columns] - 1, SNAPSHOTS).round().astype(int)
        across = [{columns: int(index)} for index in np.unique(picks)]
    rest = [name for name in array.dims if name not in (*drawn, columns)]
    every = itertools.product(*(range(array.sizes[name]) for name in rest))
    down = [dict(zip(rest, at, strict=True)) for at in itertools.islice(every, MOST_ROWS)]
    if (total := math.prod(array.sizes[name] for name in rest)) > MOST_ROWS:
        title += f" (the first {MOST_ROWS} of {total})"
    choices = [{**row, **column} for row in down for column in across]
    wide = len(across) if len(across) > 1 else min(len(down), 3 if len(down) != 4 else 2)
    high = -(-len(choices) // wide)

    def draw(place: SubFigure) -> None:
        plots = list(place.subplots(high, wide, squeeze=False, sharex=True, sharey=True).flat)
        for axes, choice in zip(plots, choices, strict=False):
            paint(axes, array.isel(choice))
            names = [_entry(array, name, index) for name, index in choice.items()]
            axes.set_title(", ".join(names), fontsize="medium")
            axes.label_outer()
        for unused in plots[len(choices) :]:
            unused.set_axis_off()
        key(place, plots[: len(choices)])

    return Panel(title, max(4.6, 1.6 + 2.4 * wide), max(3.6, 0.9 + 2.2 * high), draw)


def _entry(array: xr.DataArray, axis: Hashable, index: int) -> str:
    label = array[axis].values[index].item()
    return literal(label) if isinstance(label, str) else f"{_name(array[axis])} {literal(label)}"


def _name(labels: xr.DataArray) -> str:
    return literal(labels.attrs.get("long_name", labels.name))


def _label_axis(axis: Axis, labels: xr.DataArray) -> None:
    """Entries stand at 0, 1, 2, ..., whatever their labels."""
    values = labels.values
    longest = np.char.str_len(values).max() if values.dtype.kind == "U" else 0
    if longest > 14 and len(values) > 12:
        values, longest = np.arange(len(values)), 0

    def name(at: float, _: Any) -> str:
        return literal(values[int(at)].item()) if 0 <= at < len(values) else ""

    if longest and len(values) <= 12:
        axis.set_ticks(range(len(values)))
    else:
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(name))
    if axis is axis.axes.xaxis and longest * min(len(values), 12) > 24:
        axis.set_tick_params(labelrotation=90)
    axis.set_label_text(_name(labels))


def _show(axes: Axes, array: xr.DataArray, x: Hashable, y: Hashable, **style: Any) -> None:
    """An image, averaged down to about as many cells as there are pixels."""
    steps = {name: -(-array.sizes[name] // MOST_PIXELS) for name in (x, y)}
    image = array.variable.transpose(y, x, ...)
    if max(steps.values()) > 1:
        image = image.coarsen(steps, "mean", boundary="pad")  # type: ignore[no-untyped-call]
    extent = (-0.5, array.sizes[x] - 0.5, -0.5, array.sizes[y] - 0.5)
    to_scale = x == "x" and 1 / 4 <= array.sizes[x] / array.sizes[y] <= 4
    style.update(aspect="equal" if to_scale else "auto", interpolation="nearest")
    axes.imshow(image.values, origin="lower", extent=extent, **style)
    _label_axis(axes.xaxis, array[x])
    _label_axis(axes.yaxis, array[y])


def _heat_maps(
    array: xr.DataArray, title: str, x: Hashable, y: Hashable, columns: str | None = None
) -> Panel:
    finite = array.values[np.isfinite(array.values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    norm = Normalize(0 if _is_policy(array) or array.name == "mean_field" else low, high)
    if array.name == "mean_field" and "time" in array.dims:
        # A crowd that starts in one state must not hide the rest.
        usual = float(array.max([name for name in array.dims if name != "time"]).median())
        norm.vmax = 2 * usual if high > 3 * usual else high

    def paint(axes: Axes, part: xr.DataArray) -> None:
        _show(axes, part, x, y, norm=norm, cmap="Blues" if _is_policy(array) else "viridis")

    def key(place: SubFigure, plots: Sequence[Axes]) -> None:
        extend = "neither" if norm.vmax == high else "max"
        place.colorbar(
            plots[0].images[0], ax=plots, label=_quantity(array), aspect=30, extend=extend
        )

    return _facets(array, title, (x, y), columns, paint, key)


def _action_maps(array: xr.DataArray, title: str) -> Panel:
    """The likeliest action's colour. A blend of colours would pass for a third action."""
    action = next(name for name in array.dims if str(name).startswith("action"))
    count = array.sizes[action]
    colours = colormaps["tab10"](np.arange(count))[:, :3]

    def paint(axes: Axes, part: xr.DataArray) -> None:
        values = part.transpose("x", "y", action).values
        ranked = np.sort(values, axis=-1)
        lead = ranked[..., -1:] - (ranked[..., -2:-1] if count > 1 else 0)
        shade = 1 - np.sqrt(lead) * (1 - colours[values.argmax(axis=-1)])
        coords = {name: part[name] for name in ("x", "y")}
        _show(axes, xr.DataArray(shade.clip(0, 1), coords, ("x", "y", "colour")), "x", "y")

    def key(place: SubFigure, plots: Sequence[Axes]) -> None:
        patches = [Patch(color=colours[i], label=_entry(array, action, i)) for i in range(count)]
        patches.append(Patch(facecolor="white", edgecolor="grey", label="a tie"))
        legend = plots[-1].legend(handles=patches, loc="center left", bbox_to_anchor=(1, 0.5))
        legend.set(title="likeliest", frame_on=False)

    return _facets(array, title, ("x", "y", action), None, paint, key)


def _lines(array: xr.DataArray, title: str, x: Hashable, each: Hashable | None) -> Panel:
    count = 1 if each is None else array.sizes[each]

    def paint(axes: Axes, part: xr.DataArray) -> None:
        at = np.arange(part.sizes[x])
        for i in range(count):
            values = (part if each is None else part.isel({each: i})).values
            label = None if each is None else _entry(part, each, i)
            if x != "time" and len(at) * count <= 60:
                axes.bar(at + 0.8 * ((i + 0.5) / count - 0.5), values, 0.8 / count, label=label)
            else:
                axes.plot(at, values, label=label, marker="." if len(at) < 12 else None)
        _label_axis(axes.xaxis, part[x])
        axes.set_ylabel(_quantity(array))

    def key(place: SubFigure, plots: Sequence[Axes]) -> None:
        if each is not None:
            plots[0].legend(frameon=False, fontsize="small")

    return _facets(array, title, (x, each), None, paint, key)


def _quantity(array: xr.DataArray) -> str:
    if _is_policy(array):
        return "probability"
    return "share of the population" if array.name == "mean_field" else str(array.name)
