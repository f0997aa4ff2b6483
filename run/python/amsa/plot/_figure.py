"""Choosing the panels of a figure."""

import os
from collections.abc import Sequence
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from .._common import Error, FilePath
from .._grid import flat, grid_axes
from .._result import GROUPS, load
from ._choice import MOST_SERIES, along_choice, over_time
from ._convergence import convergence, default_metric
from ._marginal import marginal
from ._panel import Panel, arrange
from ._solution import solution

Result = FilePath | xr.DataTree


def figure(
    results: Result | Sequence[Result],
    kinds: str | Sequence[str] | None = None,
    *,
    labels: Sequence[str] | None = None,
    metric: str | None = None,
    x: str = "iteration",
    trial: int = 0,
    time: int | None = None,
    along: str | None = None,
    title: str | None = None,
) -> Figure:
    """Draws results, given as files or as `load` and `solve` return them.

    `kinds` are "convergence" and names of the solution's arrays. By default one result shows its
    convergence, mean field and policies, and several show their convergence. A game with named
    axes adds the mean field's marginals; `along` one of them, every array is drawn as a marginal.
    The other arguments are the options of amsa-plot.
    """
    given = [results] if isinstance(results, str | os.PathLike | xr.DataTree) else list(results)
    names = list(labels or _default_labels(given))
    if not given or len(set(names)) != len(given) or len(names) != len(given):
        raise Error("give at least one result, once, and if you give labels a different one each")
    several = ["mean_field" if along else "convergence"]
    wanted = [kinds] if isinstance(kinds, str) else list(kinds or several * (len(given) > 1))
    groups = set(GROUPS) - ({"solution"} if wanted == ["convergence"] else set())
    trees = {
        name: result if isinstance(result, xr.DataTree) else load(result, groups)
        for name, result in zip(names, given, strict=True)
    }
    panels = []
    for kind in wanted or _overview(trees[names[0]], metric):
        if kind == "convergence":
            panels.append(convergence(trees, metric, x))
        else:
            panels += [_array_panel(trees, name, kind, trial, time, along) for name in names]
    if not wanted and not along and "choice" not in trees[names[0]]["solution"]:
        crowd = trees[names[0]]["solution"].data_vars.get("mean_field")
        axes = [] if crowd is None else grid_axes(crowd)
        for axis in axes * (len(axes) > 1):
            panels.append(_array_panel(trees, names[0], "mean_field", trial, time, axis))
    return arrange(panels, title)


def _default_labels(results: Sequence[Result]) -> list[str]:
    """The files' names, with their folders where the names alone are alike."""
    paths = [
        Path(f"result {i + 1}" if isinstance(result, xr.DataTree) else result)
        for i, result in enumerate(results)
    ]
    stems = [path.stem for path in paths]
    return stems if len(set(stems)) == len(stems) else [str(path) for path in paths]


def _overview(result: xr.DataTree, metric: str | None) -> list[str]:
    arrays = [str(name) for name in result["solution"].data_vars]
    main = [name for name in arrays if name.startswith(("mean_field", "policy"))]
    if "toll" in arrays:
        is_named = "aggregates" in arrays and result["solution"]["aggregate"].dtype.kind == "U"
        main = ["aggregates" if is_named else "mean_field", "policy", "toll"]
    if "choice" in arrays:
        timed = [name for name in ("aggregates", "outputs") if name in arrays]
        main = ["choice", *main, *timed * ("time" in result["solution"].dims)]
    if "player" in result["solution"].dims:
        main.append(
            "value"
            if result["solution"]["value"].size > result["solution"]["return"].size
            else "return"
        )
    return ["convergence"] * bool(metric or default_metric(result)) + (main or arrays[:5])


def _beside_equilibrium(arrays: xr.Dataset, kind: str) -> xr.DataArray:
    """A planner's array gains the axis `objective`."""
    if f"equilibrium_{kind}" not in arrays:
        return arrays[kind]
    both = xr.concat([arrays[f"equilibrium_{kind}"], arrays[kind]], "objective").rename(kind)
    return both.assign_coords(objective=["equilibrium", "planner"]).assign_attrs(arrays[kind].attrs)


def _crowd_for(array: xr.DataArray, arrays: xr.Dataset) -> xr.DataArray | None:
    if "objective" in array.dims:
        return _beside_equilibrium(arrays, "mean_field")
    return arrays.data_vars.get("mean_field")


def _array_panel(
    results: dict[str, xr.DataTree],
    label: str,
    kind: str,
    trial: int,
    time: int | None,
    along: str | None,
) -> Panel:
    arrays = results[label]["solution"].dataset
    if kind not in arrays.data_vars or arrays[kind].size == 0:
        known = ", ".join(str(name) for name, values in arrays.data_vars.items() if values.size)
        raise Error(f"{label}: it has no {kind} to draw, only convergence, {known}")
    array = _beside_equilibrium(arrays, kind)
    title = kind.replace("_", " ") + (" (estimated)" if array.attrs.get("estimated") else "")
    if along:
        array = marginal(array, _crowd_for(array, arrays), along)
        title += f" along {along}"
    for axis, index in (("trial", trial), ("time", time)):
        if index is None:
            continue
        length = array.sizes.get(axis, 0)
        if not -length <= index < length:
            limits = f"from 0 to {length - 1}" if length else "possible: the game has no horizon"
            raise Error(f"{label}: {axis} {index} is not {limits}")
        array = array.isel({axis: index}, drop=True)
        title += f", {axis} {index % length}" if length > 1 else ""
    title = f"{label}: {title}" if len(results) > 1 else title
    if "choice" in arrays and "state" in array.coords and not along:
        return along_choice(array, arrays["mean_field"].isel(trial=trial), title)
    if array.dims in (("time", "aggregate"), ("time", "output")) and array.shape[1] <= MOST_SERIES:
        return over_time(array, title)
    return solution(flat(array), title)
