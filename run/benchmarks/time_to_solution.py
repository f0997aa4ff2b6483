"""Seconds until the exploitability is a thousandth of the uniform policy's, on one core.

Every built-in mean-field game: method auto, mirror descent at the best of a range of constant
steps, and fictitious play. All are treated alike. A first run scores every iterate, to find how
many iterations the method needs. Runs of just so many, which score only the last, are then timed
from the end of scoring the uniform policy.
"""

import argparse
import math
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import h5py
from measure import ENVIRONMENT, PROGRAM, print_hardware, print_table

SHARE = 1e-3
STEPS = [1, 1000, 0.3, 3, 0.1, 10, 30, 100, 300, 0.03, 0.01, 0.003, 0.001]  # likely ones first
LIMIT = 0.5  # seconds for a baseline's first run, unless auto took more than a third of that
VARIANTS = [
    "aiyagari assets=80 persistence=0.8 discount=0.93",
    "beach_bar n=21 bar_loc=6 horizon=9 p_still=0.3",
    "building_evacuation n_floor=4 floor_l=7 floor_w=6 eta=2 horizon=6",
    "conservative_treasure_hunting n=5 r=[2,1,1.2,3,2.5] horizon=9",
    "crowd_modelling size=18 horizon=14",
    "crowd_modelling_2d horizon=25",
    "crowd_motion torus_l=15 torus_w=30 c=6 seed=11 horizon=6",
    "equilibrium_price s_inv=10 Q=3 H=3 d=8 horizon=7",
    "garnet_mfg states=2000 branching=3 crowding=0.5 seed=7",
    "grid_crowd width=24 height=10 discount=0.95",
    "left_right initial=[0.7,0.1,0.2] horizon=4",
    "linear_quadratic el=9 m=3 sigma=1.5 delta=0.25 horizon=7",
    "predator_prey size=8 horizon=7",
    "random_linear n=7 seed=12 horizon=5",
    "random_mfg states=45 actions=6 seed=9",
    "rock_paper_scissors horizon=5",
    "sir transmission=0.4 recovery=0.15 horizon=120",
    "susceptible_infected horizon=30 initial=[0.9,0.1]",
]


@dataclass
class Outcome:
    words: Sequence[str]
    share: float  # the least that was reached
    iterations: float  # infinite if that is above SHARE
    seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2g}" if self.iterations < math.inf else f"({self.share:.0e})"


def history(*words: str) -> list[tuple[int, float, float]]:
    """The iteration, seconds and exploitability at each point. A run may end in any way."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/result.h5"
        command = [str(PROGRAM), "run", *words, f"output.file={path}", "--quiet"]
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if "solvers did not converge" in done.stderr:
            return []
        if done.returncode not in (0, 3, 75):
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        with h5py.File(path) as result:
            found = result["history"]
            columns = found["iteration"][:], found["seconds"][:], found["exploitability"][0]
            return list(zip(*columns, strict=True))


def scout(words: Sequence[str], uniform: float, seconds: float, most: float = math.inf) -> Outcome:
    stop = [f"stop.tolerance={SHARE * uniform}", f"stop.seconds={seconds}"]
    points = history(*words, *stop, f"stop.iterations={min(most, 1e5)}", "output.metrics_every=1")
    least = min((gap / uniform for _, _, gap in points if gap >= 0), default=1)
    if least > SHARE:
        return Outcome(words, least, math.inf, math.inf)
    return Outcome(words, least, points[-1][0], points[-1][1] - points[0][1])


def take_time(outcome: Outcome) -> None:
    count = outcome.iterations
    if count < math.inf:
        first, last = history(
            *outcome.words, f"stop.iterations={count}", f"output.metrics_every={count}"
        )
        outcome.seconds = min(outcome.seconds, last[1] - first[1])


def compare(game: str) -> list[object]:
    name, *parameters = game.split()
    words = [f"game.name={name}", *(f"game.{word}" for word in parameters)]
    uniform = history(*words, "stop.iterations=0")[0][2]
    auto = scout(words, uniform, 60)
    limit = max(LIMIT, 3 * min(auto.seconds, 3))
    descent, best_step = Outcome([], math.inf, math.inf, math.inf), 0.0
    for step in STEPS:
        method = ["method=omd", f"steps.policy.initial={step}"]
        found = scout([*words, *method], uniform, limit, descent.iterations)
        if (found.iterations, found.share) < (descent.iterations, descent.share):
            descent, best_step = found, step
    play = scout([*words, "method=fictitious_play"], uniform, 2 * limit)
    take_time(play)
    for _ in range(7 if auto.seconds < 0.01 else 3):  # in turns, as a machine's pace drifts
        take_time(auto)
        take_time(descent)
    ratio = f"{auto.seconds / descent.seconds:.2g}" if descent.iterations < math.inf else ""
    return [f"`{name}`", auto, descent, f"{best_step:g}", ratio, play]


def mean_field_games() -> list[str]:
    listing = subprocess.check_output([PROGRAM, "games"], env=ENVIRONMENT, text=True)
    return [line.split()[0] for line in listing.splitlines() if line.split()[1:2] == ["mfg"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help='such as "sir horizon=50"; by default all')
    parser.add_argument("--variants", action="store_true", help="all, with other parameters")
    given = parser.parse_args()
    print_hardware()
    header = ["Game", "`auto`", "Mirror descent", "at the step", "Ratio", "Fictitious play"]
    games = given.games or (VARIANTS if given.variants else mean_field_games())
    print_table(header, map(compare, games))
    print("In brackets: the least share that a run reached before its time was up.")


if __name__ == "__main__":
    main()
