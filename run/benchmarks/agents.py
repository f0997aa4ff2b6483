"""The agents sampler on random_mfg (30 states, 10 actions), beside Numba and plain C."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numba_agents
from measure import TURNS, print_hardware, print_table, time_calls, time_iterations

AGENTS = 2**20


def game(agents: int) -> list[str]:
    return ["game.name=random_mfg", f"sampler.agents={agents}"]


def many_agents() -> Iterator[tuple[str, float, float]]:
    peers = {
        name: numba_agents.Learner(AGENTS, words) for name, words in numba_agents.GENERATORS.items()
    }
    seconds: dict[str, list[float]] = {}
    for _ in range(TURNS):
        for name, ranks in (("amsa, one rank", 1), ("amsa, two ranks", 2)):
            seconds.setdefault(name, []).append(time_iterations(game(AGENTS), 40, ranks).iteration)
        for name, learner in peers.items():
            seconds.setdefault(f"Numba, {name}", []).append(time_calls(learner.iterate, 8))
    for name, taken in seconds.items():
        yield name, 1e9 * min(taken) / AGENTS, min(taken) / min(seconds["amsa, one rank"])


def single_trajectory() -> Iterator[tuple[str, float, float]]:
    steps = [f"steps.{name}.initial=0.01" for name in ("policy", "mean_field", "value")]
    paper = ["system.gradient=vanilla", "steps.estimate.initial=0.1", *steps]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("trajectory.c"), f"{folder}/trajectory"
        subprocess.run(["cc", "-O3", "-march=native", source, "-lm", "-o", program], check=True)
        turns = [
            [float(subprocess.check_output([program]).split()[0])]
            + [time_iterations([*game(1), *words], 500_000).iteration for words in (paper, [])]
            for _ in range(TURNS)
        ]
    names = ["plain C loop", "amsa, the same operators and steps", "amsa, defaults"]
    best = [min(seconds) for seconds in zip(*turns, strict=True)]
    for name, seconds in zip(names, best, strict=True):
        yield name, 1e6 * seconds, seconds / best[0]


def main() -> None:
    print_hardware()
    print_table(["2^20 agents", "ns an agent step", "Time against one rank"], many_agents())
    print_table(["One agent", "µs an iteration", "Time against the loop"], single_trajectory())
    few, most = (time_iterations(game(agents), 1).peaks[0] for agents in (AGENTS, 10**8))
    print(f"Memory from 2^20 to 10^8 agents: {(most - few) / (10**8 - AGENTS):.2f} bytes an agent")


if __name__ == "__main__":
    main()
