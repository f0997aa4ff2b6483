"""The agents sampler beside release 0.1.0, Numba and plain C.

The default method renews its gains now and then, and most often at first. Its best round has no
renewal, so each time is also given as the mean of a whole run. That takes long, and runs once.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numba_agents
from measure import TURNS, Timing, print_hardware, print_table, time_calls, time_iterations

AGENTS = 2**20
SMALL = ["game.name=random_mfg"]  # 30 states and 10 actions
LARGE = ["game.name=garnet_mfg", "game.states=100000"]  # 5 actions, each with 5 successors

Entrants = dict[str, Callable[[], Timing]]


def ours(game: list[str], agents: int, count: int, rounds: int) -> Entrants:
    words = [*game, f"sampler.agents={agents}"]
    return {
        "method=amsa": partial(time_iterations, [*words, "method=amsa"], count, rounds=rounds),
        "default": cache(partial(time_iterations, words, count, rounds=rounds)),
    }


def released(program: Path, game: list[str], count: int) -> Entrants:
    words = [*game, f"sampler.agents={AGENTS}"]
    return {"0.1.0, 2^20 agents": partial(time_iterations, words, count, program=program)}


def time_numba(learner: numba_agents.Learner) -> Timing:
    seconds = time_calls(learner.iterate, 4)
    return Timing(seconds, [], float("nan"), seconds)


def numba_loops() -> Entrants:
    return {
        f"Numba, {name}": partial(time_numba, numba_agents.Learner(AGENTS, words))
        for name, words in numba_agents.GENERATORS.items()
    }


def race(title: str, peers: Entrants, amsa: Entrants) -> None:
    entrants = peers | amsa
    turns = [{name: run() for name, run in entrants.items()} for _ in range(TURNS)]
    best = {name: min(turn[name].iteration for turn in turns) for name in entrants}
    mean = {name: min(turn[name].mean for turn in turns) for name in entrants}
    peer = min(best[name] for name in peers)
    print_table(
        [title, "ms an iteration", "Speed against the best peer", "Whole run: ms", "speed"],
        [
            (name, 1e3 * best[name], peer / best[name], 1e3 * mean[name], peer / mean[name])
            for name in entrants
        ],
    )


def single_trajectory() -> Iterator[tuple[str, float, float]]:
    steps = [f"steps.{name}.initial=0.01" for name in ("policy", "mean_field", "value")]
    lone = [*SMALL, "sampler.agents=1", "method=amsa"]
    paper = ["system.gradient=vanilla", "steps.estimate.initial=0.1", *steps]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("trajectory.c"), f"{folder}/trajectory"
        subprocess.run(["cc", "-O3", "-march=native", source, "-lm", "-o", program], check=True)
        turns = [
            [float(subprocess.check_output([program]).split()[0])]
            + [time_iterations([*lone, *words], 500_000).iteration for words in (paper, [])]
            for _ in range(TURNS)
        ]
    names = ["plain C loop", "amsa, the same operators and steps", "amsa, its own steps"]
    best = [min(seconds) for seconds in zip(*turns, strict=True)]
    for name, seconds in zip(names, best, strict=True):
        yield name, 1e6 * seconds, seconds / best[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", type=Path, help="the program of release 0.1.0")
    old = parser.parse_args().released.resolve()
    print_hardware()
    race("random_mfg, 10^9 agents", released(old, SMALL, 4), ours(SMALL, 10**9, 200, 49))
    race("random_mfg, 2^20 agents", numba_loops(), ours(SMALL, AGENTS, 200, 49))
    race("10^5 states, 2^20 agents", released(old, LARGE, 1), ours(LARGE, AGENTS, 1, 9))
    print_table(["One agent", "µs an iteration", "Time against the loop"], single_trajectory())


if __name__ == "__main__":
    main()
