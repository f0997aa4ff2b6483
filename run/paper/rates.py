"""The paper's Table 1: how fast the mean squared error falls with N levels."""

from typing import Any

import numpy as np
import xarray as xr
from experiment import CONTENDERS, Array, Bench, Contender, draw, table
from matplotlib.figure import Figure

LEVELS = (2, 3, 4, 6)


def steps(contender: Contender, levels: int) -> dict[str, Any]:
    rules = {
        f"level{i + 1}": {"initial": 0.02 * 1.5**i, "power": contender.power(i, levels)}
        for i in range(levels)
    }
    rules["estimate"] = {"initial": 0.25, "power": 1}
    return {name: {**rule, "delay": 200} for name, rule in rules.items()}


def slope(errors: xr.DataArray) -> tuple[float, float]:
    """Over the last two decades, and half its 95% interval from resampling the trials."""
    late = errors.sel(iteration=slice(int(errors.iteration[-1]) // 100, None))
    times, trials = np.log(late.iteration.values), late.values

    def fit(sample: Array) -> float:
        return float(np.polyfit(times, np.log(sample.mean(axis=0)), 1)[0])

    resampled = np.random.default_rng(0).choice(trials, (500, len(trials)))
    return fit(trials), 1.96 * float(np.std([fit(sample) for sample in resampled]))


def run(bench: Bench) -> str:
    trials, iterations = (8, 20_000) if bench.quick else (64, 1_000_000)
    figure = Figure(figsize=(13, 3.9), layout="constrained")
    panels = figure.subplots(1, len(LEVELS), sharey=True)
    rows = []
    for levels, axes in zip(LEVELS, panels, strict=True):
        row = [str(levels)]
        for index, contender in enumerate(CONTENDERS):
            settings = {
                "system": {"name": "nested", "levels": levels},
                "method": contender.method,
                "steps": steps(contender, levels),
                "trials": trials,
                "stop.iterations": iterations,
            }
            errors = bench.solve(settings, f"rates-{levels}-{index}")["history"]["squared_error"]
            assert isinstance(errors, xr.DataArray)
            row.append("{:.2f} ± {:.2f}".format(*slope(errors)))
            draw(axes, contender, errors, contender.label)
        rows.append([*row, f"{-2 / (levels + 1):.2f}"])
        axes.set_title(f"{levels} levels")
        print(f"{levels} levels: slopes {', '.join(row[1:])}", flush=True)
    panels[0].set_ylabel(f"mean squared error, {trials} trials")
    panels[0].legend(loc="lower left", fontsize="small")
    figure.savefig(bench.folder / "rates.png", dpi=100)
    header = ["Levels", *(contender.label for contender in CONTENDERS), "Proven for MSA"]
    title = f"Slope of the mean squared error: {trials} trials of {iterations:,} iterations"
    return f"## {title}\n\n{table(header, rows)}"
