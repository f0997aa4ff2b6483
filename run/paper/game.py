"""The paper's Figure 1: a random mean-field game, learnt from one trajectory."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from experiment import CONTENDERS, Bench, Contender, draw, margin, table
from matplotlib.figure import Figure

LEVELS = ("policy", "mean_field", "value")
METRICS = ("gradient_norm", "mean_field_error", "exploitability")
DELAY = 1000

# Steps are tuned by their sizes in the last iteration, so that every search starts level, whatever
# its exponents. Only A-MSA has a use for lambda.
Steps = dict[str, float]
FIRST_GUESS = {"policy": 1e-2, "mean_field": 1e-4, "value": 1e-3, "estimate": 3e-3}


def settings(contender: Contender, last: Steps, iterations: int) -> dict[str, Any]:
    rules = {}
    for index, (name, size) in enumerate(last.items()):
        power = contender.power(index, len(LEVELS)) if name in LEVELS else 1
        initial = size * (1 + iterations / DELAY) ** power
        initial = initial if name == "policy" else min(initial, 1)
        rules[name] = {"initial": initial, "delay": DELAY, "power": power}
    return {
        "game": {"name": "random_mfg", "states": 30, "actions": 10},
        "system.gradient": "vanilla",
        "method": contender.method,
        "steps": rules,
        "stop.iterations": iterations,
    }


def search(loss: Callable[[Steps], float], best: Steps, runs: int) -> Steps:
    """Coordinate descent by factors of 3, and then finer ones, with exactly `runs` runs."""
    least, factor, runs = loss(best), 3.0, runs - 1
    while runs:
        for name in best:
            for change in (factor, 1 / factor):
                before = least
                while runs:
                    candidate = {**best, name: best[name] * change}
                    value, runs = loss(candidate), runs - 1
                    if not value < least:
                        break
                    best, least = candidate, value
                if least < before:
                    break
        factor **= 0.5
    return best


def tune(bench: Bench, contender: Contender, iterations: int) -> Steps:
    """On random numbers that the final trials do not use. The gradient's norm does not count,
    since a huge step makes it vanish by saturating the softmax on wrong actions."""
    trials, runs = (2, 2) if bench.quick else (8, 20)

    def loss(last: Steps) -> float:
        extra = {"trials": trials, "seed": 1, "output.metrics_every": iterations}
        result = bench.solve(settings(contender, last, iterations) | extra)
        if result.attrs["status"] == "diverged":
            return np.inf
        means = result["metrics"].to_dataset().mean()
        return float(means.exploitability * means.mean_field_error)

    names = FIRST_GUESS if contender.method == "amsa" else LEVELS
    return search(loss, {name: FIRST_GUESS[name] for name in names}, runs)


def run(bench: Bench) -> str:
    trials, iterations = (8, 5000) if bench.quick else (200, 100_000)
    figure = Figure(figsize=(13, 3.9), layout="constrained")
    panels = figure.subplots(1, len(METRICS))
    rows = []
    for index, contender in enumerate(CONTENDERS):
        tuned = settings(contender, tune(bench, contender, iterations), iterations)
        history = bench.solve(tuned | {"trials": trials}, f"game-{index}")["history"]
        row = [contender.label]
        for name, axes in zip(METRICS, panels, strict=True):
            values = history[name]
            assert isinstance(values, xr.DataArray)
            draw(axes, contender, values, contender.label)
            axes.set_title(name)
            last = values.values[:, -1]
            row.append(f"{last.mean():.2e} ± {margin(last) / last.mean():.0%}")
        rows.append([*row, ", ".join(f"{rule['initial']:.2g}" for rule in tuned["steps"].values())])
        print(f"{contender.label}: {', '.join(row[1:])}", flush=True)
    panels[0].set_ylabel(f"mean of {trials} trials")
    panels[0].legend(loc="lower left", fontsize="small")
    figure.savefig(bench.folder / "game.png", dpi=100)
    header = ["Method", *METRICS, "First steps: policy, mean field, value, lambda"]
    title = f"The mean-field game: {trials} trials of {iterations:,} iterations"
    return f"## {title}\n\n{table(header, rows)}"
