"""Large stationary games: the time to a relative_gap, with no setting but the game and that goal.

Seconds are the whole program's, with its launch, scoring and saving. The widest crowds take
turns, and each keeps its best.
"""

import argparse
import runpy
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
from measure import ROOT, TURNS, launch, print_hardware, print_table

sparse_games = SimpleNamespace(**runpy.run_path(str(ROOT / "tests" / "e2e" / "sparse_games.py")))


@dataclass(order=True)
class Solved:
    seconds: float
    own_seconds: float  # by the run's own clock, to its last score
    gigabytes: float  # of all ranks
    iterations: int
    gap: float


def solve(folder: Path, words: Sequence[str], goal: float, ranks: int = 1) -> Solved:
    output = folder / "result.h5"
    stop = [f"stop.relative={goal}", "stop.seconds=300"]
    done = launch(["run", *words, *stop, f"output.file={output}"], ranks)
    with h5py.File(output) as result:
        solved = Solved(
            done.seconds,
            result["history/seconds"][-1],
            sum(done.peaks) / 1e9,
            result["history/iteration"][-1],
            result["metrics/relative_gap"][0],
        )
    output.unlink()
    return solved


def crowd(folder: Path, width: int, rooms: bool) -> list[str]:
    if not rooms:
        return ["game.name=grid_crowd", f"game.width={width}", f"game.height={width}"]
    sparse_games.write_map(folder / "map.txt", sparse_games.rooms(width))
    return ["game.name=grid_crowd", f"game.map={folder / 'map.txt'}"]


def wide_crowds(folder: Path, width: int) -> Iterator[Sequence[object]]:
    for rooms in (False, True):
        runs = [(width // 4, 2), (width, 1), (width, 2)]
        turns = [
            [solve(folder, crowd(folder, side, rooms), 0.01, ranks) for side, ranks in runs]
            for _ in range(TURNS)
        ]
        narrow, one, two = map(min, zip(*turns, strict=True))
        each = ", ".join(f"{alone.seconds / both.seconds:.2f}" for _, alone, both in turns)
        name = f"{width} x {width}{', rooms' if rooms else ''}"
        ratios = [one.seconds / two.seconds, each, two.seconds / narrow.seconds]
        yield [name, two.iterations, two.gap, two.seconds, two.gigabytes, one.seconds, *ratios]


def awkward_crowds(folder: Path) -> Iterator[Sequence[object]]:
    game = folder / "game.h5"

    def row(name: str, goal: float) -> Sequence[object]:
        solved = solve(folder, [f"game.file={game}"], goal)
        return [name, goal, solved.iterations, solved.gap, solved.seconds, solved.own_seconds]

    sparse_games.write_crowd(game, np.zeros((128, 128), bool), congestion=0.05)
    yield row("128 x 128, congestion 0.05", 0.01)
    sparse_games.write_crowd(game, sparse_games.rooms(96), congestion=0.05)
    yield row("96 x 96, rooms, congestion 0.05", 0.01)
    sparse_games.write_beach(game, 1500)
    yield row("ring of 1,500, average reward", 1e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=1000, help="of the widest crowd")
    width = parser.parse_args().width
    print_hardware()
    with tempfile.TemporaryDirectory() as name:
        header = ["Game", "Goal", "Iterations", "relative_gap", "Seconds", "By its own clock"]
        print_table(header, awkward_crowds(Path(name)))
        header = ["grid_crowd to 1%", "Iterations", "relative_gap", "Two ranks, s", "GB"]
        header += ["One rank, s", "One over two", "In each turn", "Over a quarter of the width"]
        print_table(header, wide_crowds(Path(name), width))


if __name__ == "__main__":
    main()
