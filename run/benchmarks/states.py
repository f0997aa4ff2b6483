"""Blocks of states on grid_crowd: growth with size, and memory and time over ranks.

With --largest it instead iterates, saves and resumes 10^7 states, which takes 16 GB.
"""

import argparse
import tempfile
from collections.abc import Iterator

import h5py
from measure import TURNS, launch, print_hardware, print_table, time_iterations

SAMPLERS = {"exact": [], "states": ["sampler.name=states"]}


def grid(states: int) -> list[str]:
    width = 1000 if states <= 10**6 else 2500
    return ["game.name=grid_crowd", f"game.width={states // width}", f"game.height={width}"]


def growth() -> Iterator[tuple[object, ...]]:
    idle = time_iterations(["game.name=grid_crowd"], 1).peaks[0]
    for name, words in SAMPLERS.items():
        for states, count in ((10**5, 32), (10**6, 8), (10**7, 2)):
            timing, entries = time_iterations([*grid(states), *words], count), 25 * states
            yield (
                name,
                f"{states:,}",
                1e3 * timing.iteration,
                1e9 * timing.iteration / entries,
                (timing.peaks[0] - idle) / entries,
            )


def ranks() -> Iterator[tuple[object, ...]]:
    for name, words in SAMPLERS.items():
        turns = [
            [time_iterations([*grid(10**6), *words], 8, count) for count in (1, 2)]
            for _ in range(TURNS)
        ]
        one, two = (
            min(timing.iteration for timing in timings) for timings in zip(*turns, strict=True)
        )
        alone, four = turns[0][0].peaks[0], time_iterations([*grid(10**6), *words], 1, 4).peaks
        yield name, one / two, alone // 10**6, f"{max(four) / alone:.0%}"


def largest() -> Iterator[tuple[object, ...]]:
    cases = {
        "discounted, exploitability off": ["metrics.exploitability=false"],
        "horizon 5, with exploitability": ["game.criterion=finite", "game.horizon=5"],
    }
    for name, words in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/result.h5"
            first = launch(
                ["run", *grid(10**7), *words, "stop.iterations=3", f"output.file={path}"], 2
            )
            second = launch(["resume", path, "stop.iterations=6"], 1)
            with h5py.File(path) as result:
                scores, size = result["history/exploitability"][0], result.id.get_filesize()
            memory = (sum(run.peaks) / 1e9 for run in (first, second))
            yield (
                name,
                *memory,
                size / 1e9,
                first.seconds + second.seconds,
                f"{scores[0]:.3g} to {scores[-1]:.3g}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", action="store_true")
    print_hardware()
    if parser.parse_args().largest:
        print_table(
            [
                "10^7 states",
                "GB, run on 2 ranks",
                "GB, resumed on 1",
                "GB of file",
                "Seconds in all",
                "Exploitability",
            ],
            largest(),
        )
        return
    print_table(
        ["Sampler", "States", "ms an iteration", "ns a non-zero", "Bytes a non-zero"], growth()
    )
    print_table(
        [
            "Sampler, 10^6 states",
            "Speed-up on 2 ranks",
            "MB on 1 rank",
            "Largest of 4 ranks against that",
        ],
        ranks(),
    )


if __name__ == "__main__":
    main()
