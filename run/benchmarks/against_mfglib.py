"""Seconds to a relative_gap of 1e-3 on MFGLib's ten environments at their defaults, on one core.

Both libraries get the same objects. amsa runs at its defaults; "call" is all of from_mfglib and
solve, and "solver" the part that its result reports, without writing and loading that. MFGLib's
time is that of the best of its solvers and settings below, by its own clock, which leaves out its
set-up. The search for that best is not counted. It needs MFGLib, and run/python on PYTHONPATH.
"""

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Iterator
from typing import Any

import amsa
import torch
from measure import TURNS, print_hardware, print_table
from mfglib import alg
from mfglib.env import Environment

SHARE = 1e-3
FINALISTS = 3
NAMES = [name for name, made in vars(Environment).items() if isinstance(made, classmethod)]


def solvers(environment: Any) -> Iterator[Any]:
    for alpha in (1, 3, 10, 0.3, 30, 100, 0.1, 1e3, 1e4, 0.03, 0.01):
        yield alg.OnlineMirrorDescent(alpha)
    for alpha in (0.0, 1.0, 0.3, 0.1) * (len(environment.A) == 1):  # it fails on more axes
        yield alg.FictitiousPlay(alpha)
    for eta in (0.1, 1.0, 10.0):
        yield from (alg.PriorDescent(eta, inner) for inner in (1, 10))
    if (environment.T + 1) * environment.n_states * environment.n_actions > 2000:
        return  # the matrices of the other two would take gigabytes
    for alpha in (1.0, 0.1, 0.01):
        yield alg.OccupationMeasureInclusion(alpha)
    yield alg.MFOMO()


def race(solver: Any, environment: Any, goal: float, limit: float) -> tuple[float, float]:
    """The seconds to the goal, or infinity; and the least exploitability."""
    stop = {"atol": goal, "rtol": 0}
    _, found, seconds = solver.solve(environment, max_iter=1, **stop)
    if found[-1] > goal and (iterations := int(limit / seconds[-1])) > 1:
        _, found, seconds = solver.solve(environment, max_iter=iterations, **stop)
    least = min(gap for gap in found if not math.isnan(gap))
    return seconds[-1] if least <= goal else math.inf, least


def best_of_mfglib(environment: Any, goal: float, limit: float, ours: float) -> tuple[float, str]:
    """All get a tenth of the limit, and the most promising all of it. If none arrives, the best
    gets as long as amsa took."""
    heats: list[tuple[float, float, Any]] = []
    for solver in solvers(environment):
        fastest = min([limit / 10, *(2 * heat[0] for heat in heats)])
        heats.append((*race(solver, environment, goal, fastest), solver))
    finals: list[tuple[float, float, Any]] = []
    for *_, solver in sorted(heats, key=lambda heat: heat[:2])[:FINALISTS]:
        for _ in range(TURNS):
            fastest = min([limit, *(2 * final[0] for final in finals)])
            finals.append((*race(solver, environment, goal, fastest), solver))
            if finals[-1][0] == math.inf:
                break
    seconds, least, solver = min(finals, key=lambda final: final[:2])
    if seconds == math.inf and ours > limit:
        seconds, least = race(solver, environment, goal, ours)
    return seconds, str(solver)[:44] if seconds < math.inf else f"none ({least / goal * SHARE:.0e})"


def time_amsa(environment: Any) -> tuple[float, float, float]:
    """The seconds of the call and of the solver, and the exploitability that was its goal."""
    since = time.perf_counter()
    result = amsa.solve(game=amsa.from_mfglib(environment), stop={"relative": SHARE})
    call = time.perf_counter() - since
    if result.status != "converged":
        raise SystemExit(str(result))
    history = result["history"]
    yardstick = (history.exploitability / history.relative_gap)[0, 0].item()
    return call, result.attrs["seconds"], SHARE * yardstick


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help="by default all ten")
    parser.add_argument("--limit", type=float, default=3, help="seconds for each of MFGLib's runs")
    given = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    print_hardware()
    time_amsa(Environment.left_right())  # the first call imports xarray and starts MPI
    ratios: list[tuple[float, float]] = []

    def compare(name: str) -> list[object]:
        environment = getattr(Environment, name)()
        turns = [time_amsa(environment)]
        turns += [time_amsa(environment) for _ in range(TURNS) if turns[0][0] < given.limit]
        call, solver, goal = min(turns)
        peer, best = best_of_mfglib(environment, goal, given.limit, call)
        mark, peer = ("> ", max(given.limit, call)) if peer == math.inf else ("", peer)
        ratios.append((peer / call, peer / solver))
        marked = [f"{mark}{number:.3g}" for number in (peer, *ratios[-1])]
        return [f"`{name}`", call, solver, best, *marked]

    header = ["Environment", "Call", "Solver", "MFGLib's best", "Its time", "/ call", "/ solver"]
    print_table(header, map(compare, given.names))
    medians = [statistics.median(column) for column in zip(*ratios, strict=True)]
    print("Median ratios: {:.3g} to the call, {:.3g} to the solver.".format(*medians))
    print("In brackets: the least relative_gap that MFGLib reached before its time was up.")


if __name__ == "__main__":
    main()
