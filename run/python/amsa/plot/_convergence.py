"""A metric against iterations, samples or seconds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
import yaml
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from numpy.typing import NDArray
from scipy.special import stdtrit

from .._common import Error, dotted
from ._panel import Panel, literal

Floats = NDArray[np.float64]
X_AXES = ("iteration", "samples", "seconds")
NO_METRIC = "a metric"


def convergence(results: Mapping[str, xr.DataTree], metric: str | None, x: str) -> Panel:
    if x not in X_AXES:
        raise Error(f"x: {x!r} is none of {', '.join(X_AXES)}")
    name = metric or default_metric(next(iter(results.values()))) or NO_METRIC
    curves = {label: _history(label, result, name) for label, result in results.items()}
    everything = np.concatenate([values[np.isfinite(values)] for values in curves.values()])
    # An error that has reached zero may be a rounding below it.
    logarithmic = name != "return" and everything.min() > -1e-9 * everything.max() < 0

    def draw(place: SubFigure) -> None:
        axes = place.subplots()
        for label, result in results.items():
            _draw_curve(axes, label, result, x, curves[label], logarithmic)
        axes.set(xlabel=x, ylabel=name.replace("_", " "))
        if logarithmic:
            axes.set_yscale("log")
        if axes.dataLim.x0 <= 0:
            axes.set_xscale("symlog", linthresh=max(min(axes.dataLim.minposx, 1e300), 1e-9))
            axes.set_xlim(0, max(axes.dataLim.x1 * 1.2, 1e-9))
        else:
            axes.set_xscale("log")
        axes.grid(alpha=0.3)
        if len(results) > 1 or any(len(values) > 1 for values in curves.values()):
            axes.legend(frameon=False, fontsize="small")

    banded = any(len(values) > 1 for values in curves.values())
    return Panel("mean and 95% confidence band" if banded else "convergence", 4.6, 3.6, draw)


def default_metric(result: xr.DataTree) -> str | None:
    """The run's stop.metric or, if that was never computed, another that was."""
    if "history" not in result.children:
        return None
    first = dotted(yaml.safe_load(result.attrs["config"]) or {}).get("stop.metric")
    history = result["history"].dataset
    names = sorted(map(str, result["metrics"].data_vars), key=lambda name: name != first)
    return next((name for name in names if np.isfinite(history[name]).any()), None)


def _values(tree: xr.DataTree, path: str) -> NDArray[Any]:
    return np.asarray(tree[path])


def _history(label: str, result: xr.DataTree, name: str) -> Floats:
    """[trial, point]. A trial that froze keeps its last value, or the mean would lose its best."""
    if "history" not in result.children:
        raise Error(f"{label}: this is an evaluation, which has no history")
    history = result.children["history"]
    known = [
        f"{node.relative_to(history)}/{key}".removeprefix("./")
        for node in history.subtree
        for key, values in node.data_vars.items()
        if values.ndim == 2
    ]
    if name not in known and name != NO_METRIC:
        raise Error(f"{label}: it has no metric {name}, only {', '.join(known)}")
    if name == NO_METRIC or not np.isfinite(_values(history, name)).any():
        why = result.attrs.get("metrics_missing", "the run has none")
        raise Error(f"{label}: {name} was not computed: {why}")
    values = np.array(_values(history, name), dtype=float)
    for row, end in zip(values, _values(result, "trials/iteration"), strict=True):
        points = np.searchsorted(_values(history, "iteration"), end, side="right")
        row[points:] = row[points - 1]
    return values


def mean_and_margin(values: Floats) -> tuple[Floats, Floats]:
    """Over the trials, with the half-width of Student's 95% interval."""
    trials = len(values)
    with np.errstate(invalid="ignore", over="ignore"):
        error = values.std(axis=0, ddof=min(1, trials - 1)) / np.sqrt(trials)
        return values.mean(axis=0), stdtrit(max(1, trials - 1), 0.975) * error


def _draw_curve(
    axes: Axes, label: str, result: xr.DataTree, x: str, values: Floats, logarithmic: bool
) -> None:
    at = (
        _history(label, result, x).mean(axis=0)
        if x == "samples"
        else _values(result, f"history/{x}")
    )
    mean, margin = mean_and_margin(values)
    shown = np.isfinite(mean)
    at, mean, margin = at[shown], mean[shown], margin[shown]
    diverged = int((_values(result, "trials/status") == "diverged").sum())
    notes = [f"{len(values)} trials"] if len(values) > 1 else []
    notes += [f"{diverged} diverged"] if diverged else []
    text = literal(f"{label} ({', '.join(notes)})" if notes else label)
    (line,) = axes.plot(at, mean, label=text, marker="." if len(at) < 12 else None)
    if len(values) == 1:
        return
    low, high = mean - margin, mean + margin
    if logarithmic:  # the interval of log(mean), which stays above zero
        factor = np.exp(
            np.divide(margin, mean, out=np.zeros_like(mean), where=mean > 0).clip(0, 13)
        )
        low, high = mean / factor, mean * factor
    axes.fill_between(at, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
