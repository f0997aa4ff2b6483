"""Seconds for an Aiyagari economy's steady state and transition path, on one core.

Beside sequence-jacobian (pip install sequence-jacobian numba), with its own household block and
default tolerances. There are 7 incomes; the path has 150 steps after a 5% rise in productivity.

Counted: sequence-jacobian's `solve_steady_state`, given a bracket for K, and its
`solve_impulse_nonlinear`, both after Numba has compiled them; amsa's whole run by its own clock,
with reading, setting up and its scores. The column `process` adds starting MPI and saving.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import sequence_jacobian as sj
from measure import TURNS, Array, launch, print_hardware, print_table
from sequence_jacobian.hetblocks.hh_sim import hh

ALPHA, DEPRECIATION, DISCOUNT, CRRA, MOST_ASSETS = 0.36, 0.08, 0.96, 3, 100
INCOME, _, CHANCES = sj.grids.markov_rouwenhorst(rho=0.9, sigma=0.4, N=7)
SHOCK = 0.05 * 0.8 ** np.arange(150)


@sj.simple  # type: ignore[untyped-decorator]
def firm(K: Any, Z: Any) -> tuple[Any, Any]:
    r = ALPHA * Z * K(-1) ** (ALPHA - 1) - DEPRECIATION
    w = (1 - ALPHA) * Z * K(-1) ** ALPHA
    return r, w


@sj.simple  # type: ignore[untyped-decorator]
def market(A: Any, K: Any) -> Any:
    excess = A - K
    return excess


def earnings(w: float) -> Any:
    y = w * INCOME
    return y


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    since = time.perf_counter()
    answer = call()
    return time.perf_counter() - since, answer


def peer(levels: int) -> list[tuple[float, Array]]:
    """Seconds and K, of the steady state and of the path."""
    model = sj.create_model([hh.add_hetinputs([earnings]), firm, market])
    grid = MOST_ASSETS * np.linspace(0, 1, levels) ** 2
    given = {"a_grid": grid, "Pi": CHANCES, "beta": DISCOUNT, "eis": 1 / CRRA, "Z": 1.0}
    first, steady = timed(
        lambda: model.solve_steady_state(given, {"K": (6.0, 12.0)}, ["excess"], solver="brentq")
    )
    second, path = timed(
        lambda: model.solve_impulse_nonlinear(
            steady, ["K"], ["excess"], {"Z": SHOCK}, verbose=False
        )
    )
    return [(first, np.array([steady["K"]])), (second, steady["K"] + np.r_[0, path["K"][:-1]])]


def own(levels: int) -> list[tuple[float, float, Array, float]]:
    """Seconds by the run's clock and for the process, K and the relative_gap, of the same two."""
    game = {
        "name": "aiyagari",
        "choice": "continuous",
        "income": INCOME.tolist(),
        "income_transition": CHANCES.tolist(),
        "crra": CRRA,
        "discount": DISCOUNT,
        "assets": levels,
        "min_assets": 0,
        "max_assets": MOST_ASSETS,
        "curvature": 2,
        "alpha": ALPHA,
        "depreciation": DEPRECIATION,
    }
    path = {"initial": "0.h5", "terminal_value": "0.h5", "productivity": (1 + SHOCK).tolist()}
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for i, settings in enumerate([game, game | path]):
            config = Path(folder, "config.yaml")
            config.write_text(json.dumps({"game": settings, "output": {"file": f"{i}.h5"}}))
            process = launch(["run", str(config)]).seconds
            with h5py.File(Path(folder, f"{i}.h5")) as result:
                capital = result["solution/aggregates"][0].ravel()
                gap = result["metrics/relative_gap"][0]
                found.append((float(result.attrs["seconds"]), process, capital, gap))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--turns", type=int, default=TURNS)
    arguments = parser.parse_args()
    print_hardware()
    peer(50)
    rows = []
    for levels in arguments.levels:
        turns = [(own(levels), peer(levels)) for _ in range(arguments.turns)]
        for i, task in enumerate(["steady state", "path"]):
            seconds, process = (min(turn[0][i][k] for turn in turns) for k in (0, 1))
            theirs = min(turn[1][i][0] for turn in turns)
            (*_, capital, gap), (_, other) = turns[0][0][i], turns[0][1][i]
            apart = float(np.abs(capital / other - 1).max())
            rows.append([task, levels, seconds, process, theirs, seconds / theirs, apart, gap])
    header = ["", "levels", "amsa", "process", "sequence-jacobian", "ratio", "K differs by"]
    print_table([*header, "relative_gap"], sorted(rows, key=lambda row: row[0] == "path"))


if __name__ == "__main__":
    main()
