"""What the two experiments share: the methods that they compare, and how a run is made."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import amsa
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Contender:
    label: str
    method: str
    separated: bool  # each level's step falls at its own rate
    colour: str
    dashes: str

    def power(self, level: int, levels: int) -> float:
        """Of a step's decay; `level` counts from 0."""
        return (levels + 1 - level) / (levels + 1) if self.separated else 1


CONTENDERS = (
    Contender("A-MSA", "amsa", False, "#0072b2", "-"),
    Contender("MSA, exponents of its proof", "msa", True, "#d55e00", "-"),
    Contender("MSA, steps of order 1/t", "msa", False, "#009e73", "--"),
)


@dataclass(frozen=True)
class Bench:
    folder: Path
    ranks: int
    quick: bool

    def solve(self, settings: Mapping[str, Any], name: str | None = None) -> xr.DataTree:
        """Single trajectories. The result file is kept if it has a name."""
        output = {"output.file": self.folder / f"{name}.h5"} if name else {}
        ranks = min(self.ranks, settings["trials"])
        with warnings.catch_warnings():
            if not name:  # tuning may try steps that diverge
                warnings.simplefilter("ignore")
            return amsa.solve(settings, {"sampler.agents": 1, **output}, ranks=ranks, mode="force")


def margin(values: Array) -> Array:
    """Half of the 95% confidence interval of the mean over trials, the first axis."""
    return np.asarray(1.96 * values.std(axis=0, ddof=1) / np.sqrt(len(values)))


def draw(axes: Axes, contender: Contender, history: xr.DataArray, label: str) -> None:
    shown = history.sel(iteration=slice(100, None))
    mean, spread = shown.values.mean(axis=0), margin(shown.values)
    axes.loglog(shown.iteration, mean, contender.dashes, color=contender.colour, label=label)
    axes.fill_between(
        shown.iteration, mean - spread, mean + spread, color=contender.colour, alpha=0.2, lw=0
    )
    axes.set_xlabel("iteration")
    axes.grid(visible=True, alpha=0.3)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
