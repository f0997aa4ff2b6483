"""Seconds to a relative_gap of 1e-3 on MFGLib's ten environments at their defaults, on one core.

Both libraries get the same objects, and are timed for their whole calls: from_mfglib and solve at
amsa's defaults, and `solve` of MFGLib's best solver. That is taken once among its five solvers at
their defaults, and once among all the settings below. The search for the best is not counted.
It needs MFGLib, and run/python on PYTHONPATH.
"""

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import amsa
import torch
from measure import TURNS, print_hardware, print_table
from mfglib import alg
from mfglib.env import Environment

SHARE = 1e-3
FINALISTS = 3
BRIEF = 0.1  # seconds; such calls take five times as many turns
NAMES = [name for name, made in vars(Environment).items() if isinstance(made, classmethod)]


def has_matrices(environment: Any) -> bool:
    """On a larger game, those of MFOMO and OccupationMeasureInclusion would take gigabytes."""
    return bool((environment.T + 1) * environment.n_states * environment.n_actions <= 2000)


def untuned(environment: Any) -> Iterator[Any]:
    yield from (alg.OnlineMirrorDescent(), alg.PriorDescent())
    if len(environment.A) == 1:  # it fails on more axes
        yield alg.FictitiousPlay()
    if has_matrices(environment):
        yield from (alg.OccupationMeasureInclusion(), alg.MFOMO())


def tuned(environment: Any) -> Iterator[Any]:
    yield from map(alg.OnlineMirrorDescent, (3, 10, 0.3, 30, 100, 0.1, 1e3, 1e4, 0.03, 0.01))
    yield from map(alg.FictitiousPlay, (1.0, 0.5, 0.3, 0.1) * (len(environment.A) == 1))
    yield from (alg.PriorDescent(eta, inner) for eta in (0.1, 1.0, 10.0) for inner in (1, 10))
    yield from map(alg.OccupationMeasureInclusion, (1.0, 0.1, 0.01) * has_matrices(environment))


@dataclass(order=True)
class Race:
    seconds: float  # infinite if it did not arrive
    least: float  # exploitability
    solver: Any = field(compare=False)
    iterations: int = field(compare=False)


def run(solver: Any, environment: Any, goal: float, iterations: int) -> tuple[Race, float]:
    """With the seconds that it took, also if it did not arrive."""
    since = time.perf_counter()
    _, found, _ = solver.solve(environment, max_iter=iterations, atol=goal, rtol=0)
    seconds = time.perf_counter() - since
    least = min(gap for gap in found if not math.isnan(gap))
    return Race(seconds if least <= goal else math.inf, least, solver, len(found) - 1), seconds


def race(solver: Any, environment: Any, goal: float, limit: float) -> Race:
    """MFGLib has no time limit, so longer runs follow until one arrives or takes that long."""
    iterations = 1
    while True:
        found, seconds = run(solver, environment, goal, iterations)
        if found.seconds < math.inf or seconds >= limit or found.iterations < iterations:
            return found
        iterations = min(10 * iterations, math.ceil(1.2 * iterations * limit / seconds))


def search(solvers: Iterable[Any], environment: Any, goal: float, limit: float) -> Race:
    """All get a quarter of the limit, and the most promising all of it."""

    def heats(entrants: Iterable[Any], seconds: float) -> list[Race]:
        done: list[Race] = []
        for solver in entrants:
            enough = min([seconds, *(1.5 * heat.seconds for heat in done)])
            done.append(race(solver, environment, goal, enough))
        return sorted(done)

    return heats([heat.solver for heat in heats(solvers, limit / 4)[:FINALISTS]], limit)[0]


def time_amsa(environment: Any) -> tuple[float, float]:
    """The seconds of the call, and the exploitability that was its goal."""
    since = time.perf_counter()
    result = amsa.solve(game=amsa.from_mfglib(environment), stop={"relative": SHARE})
    seconds = time.perf_counter() - since
    if result.status != "converged":
        raise SystemExit(str(result))
    history = result["history"]
    return seconds, SHARE * (history.exploitability / history.relative_gap)[0, 0].item()


def compare(name: str, least_limit: float, ratios: list[list[float]]) -> list[object]:
    environment = getattr(Environment, name)()
    ours, goal = time_amsa(environment)
    limit = max(least_limit, 20 * ours)
    plain = search(untuned(environment), environment, goal, limit)
    best = min(plain, search(tuned(environment), environment, goal, min(limit, 10 * plain.seconds)))
    for _ in range(TURNS * (5 if ours < BRIEF else 1)):
        ours = min(ours, time_amsa(environment)[0])
        for peer in (plain, best):
            if peer.seconds < 10 * BRIEF or peer.seconds < 5 * ours:
                again, _ = run(peer.solver, environment, goal, peer.iterations)
                peer.seconds = min(peer.seconds, again.seconds)
    row: list[object] = [f"`{name}`", ours]
    for peer, column in zip((plain, best), ratios, strict=True):
        arrived = peer.seconds < math.inf
        column.append((peer.seconds if arrived else limit) / ours)
        row.append(str(peer.solver)[:36] if arrived else f"none ({peer.least / goal * SHARE:.0e})")
        row.append(f"{'' if arrived else '> '}{column[-1]:.3g}")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help="by default all ten")
    parser.add_argument(
        "--limit", type=float, default=2, help="seconds for a run of MFGLib, or 20 times amsa's"
    )
    given = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    print_hardware()
    time_amsa(Environment.left_right())  # the first call imports xarray and starts MPI
    ratios: list[list[float]] = [[], []]
    header = ["Environment", "amsa", "MFGLib's best untuned", "Ratio", "Tuned", "Ratio"]
    print_table(header, (compare(name, given.limit, ratios) for name in given.names))
    print("Median ratios: {:.3g} untuned, {:.3g} tuned.".format(*map(statistics.median, ratios)))
    print("In brackets: the least relative_gap that MFGLib reached before its time was up.")


if __name__ == "__main__":
    main()
