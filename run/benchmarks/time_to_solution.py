"""Seconds until the exploitability is a thousandth of the uniform policy's, on one core.

Every built-in mean-field game at its defaults: method auto, mirror descent at the best of a range
of constant steps, and fictitious play. With --grids: grid_crowd by its width, on two ranks.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import h5py
from measure import ENVIRONMENT, PROGRAM, print_hardware, print_table

STEPS = [1000, 300, 100, 30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001]
WIDTHS = [16, 32, 64, 128, 256]
LIMIT = 1.0  # seconds for each run of a baseline, unless auto took more than a third of that


@dataclass
class Outcome:
    seconds: float  # infinite if the share was not reached
    share: float  # the least that was
    iterations: int = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2g}" if self.seconds < float("inf") else f"({self.share:.0e})"


def history(words: Sequence[str], ranks: int) -> list[tuple[int, float, float]]:
    """The iteration, seconds and exploitability at each point. A run may end in any way."""
    launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/result.h5"
        command = [*launcher, str(PROGRAM), "run", *words, f"output.file={path}", "--quiet"]
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if "solvers did not converge" in done.stderr:
            return []
        if done.returncode not in (0, 3, 75):
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        with h5py.File(path) as result:
            found = result["history"]
            columns = found["iteration"][:], found["seconds"][:], found["exploitability"][0]
            return list(zip(*columns, strict=True))


class Race:
    """Runs of one game towards one share, timed from the end of scoring the uniform policy."""

    def __init__(self, words: Sequence[str], share: float, ranks: int = 1) -> None:
        self.words, self.share, self.ranks = words, share, ranks
        self.uniform = history([*words, "stop.iterations=0"], ranks)[0][2]

    def run(self, seconds: float, *words: str) -> Outcome:
        stop = [f"stop.tolerance={self.share * self.uniform}", f"stop.seconds={seconds}"]
        points = history([*self.words, *words, *stop, "stop.iterations=1e9"], self.ranks)
        shares = [gap / self.uniform for _, _, gap in points if gap >= 0]
        least = min(shares, default=1)
        if least > self.share:
            return Outcome(float("inf"), least)
        return Outcome(points[-1][1] - points[0][1], least, points[-1][0])


def mean_field_games() -> list[str]:
    listing = subprocess.check_output([PROGRAM, "games"], env=ENVIRONMENT, text=True)
    return [line.split()[0] for line in listing.splitlines() if line.split()[1:2] == ["mfg"]]


def compare(name: str) -> list[object]:
    race = Race([f"game.name={name}"], 1e-3)
    auto = race.run(60)
    limit = max(LIMIT, 3 * min(auto.seconds, 3))
    descents = {
        step: race.run(limit, "method=omd", f"steps.policy.initial={step}") for step in STEPS
    }
    step = min(descents, key=lambda step: (descents[step].seconds, descents[step].share))
    play = race.run(3 * limit, "method=fictitious_play")
    return [f"`{name}`", auto, descents[step], f"{step:g}", play]


def grids(widths: Sequence[int]) -> Iterator[list[object]]:
    for width in widths:
        words = ["game.name=grid_crowd", f"game.width={width}", f"game.height={width}"]
        outcome = Race(words, 1e-2, ranks=2).run(300)
        yield [width, outcome.iterations, outcome]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="by default all")
    parser.add_argument("--grids", nargs="*", type=int, metavar="WIDTH", help="16 to 256")
    given = parser.parse_args()
    print_hardware()
    if given.grids is not None:
        print_table(["Width", "Iterations", "Seconds to 1%"], grids(given.grids or WIDTHS))
        return
    header = ["Game", "`auto`", "Mirror descent", "at the step", "Fictitious play"]
    print_table(header, map(compare, given.games or mean_field_games()))
    print("In brackets: the least share that a run reached before its time was up.")


if __name__ == "__main__":
    main()
