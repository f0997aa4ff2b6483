"""Time to an equilibrium of random general-sum games, against sgamesolver and Gambit.

Each solver has its defaults, and its game in memory. amsa's time is that of its run, which reads
the game's file and certifies its answer. Needs sgamesolver 1.0.2 and pygambit 17.
"""

import argparse
import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import TURNS, Array, launch, print_hardware, print_table

DISCOUNT = 0.95
DYNAMIC = [(2, 2), (4, 4), (6, 6), (3, 3, 3), (2, 4, 5), (2, 2, 2, 2)]
STATIC = [(2, 2), (6, 6), (20, 20), (3, 3, 3), (4, 4, 4, 4)]


def random_game(
    states: int, actions: Sequence[int], seed: int, successors: int | None
) -> tuple[Array, Array]:
    rng = np.random.default_rng([seed, *actions])
    rows = rng.exponential(size=(states, *actions, states))
    if successors:
        rows *= rng.permuted(np.broadcast_to(np.arange(states) < successors, rows.shape), axis=-1)
    return rng.random((len(actions), states, *actions)), rows / rows.sum(-1, keepdims=True)


def run_amsa(folder: Path, reward: Array, **datasets: Any) -> tuple[Array, float, list[Array]]:
    """The seconds of the run and of its iterations alone, the largest gap, and the policies."""
    with h5py.File(folder / "game.h5", "w") as file:
        file.attrs.update(kind="markov_game", discount=DISCOUNT if datasets else 0)
        file.update(reward=reward, **datasets)
    seconds = []
    for _ in range(TURNS):
        launch(["run", f"game.file={folder}/game.h5", f"output.file={folder}/out.h5", "--force"])
        with h5py.File(folder / "out.h5") as result:
            seconds.append([result.attrs["seconds"], np.ptp(result["history/seconds"][()])])
            gap = result["metrics/largest_gap"][0]
            policies = [result[f"solution/policy{i + 1}"][0] for i in range(len(reward))]
    return np.min(seconds, axis=0), gap, policies


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    with contextlib.redirect_stdout(io.StringIO()):
        since = time.perf_counter()
        answer = call()
        return time.perf_counter() - since, answer


def run_sgamesolver(reward: Array, transition: Array) -> tuple[float, float]:
    """Its logarithmic tracing. Returns seconds, and the most that one deviation gains."""
    import sgamesolver

    vars(np).setdefault("NaN", np.nan)  # its name before NumPy 2
    game = sgamesolver.SGame(list(np.moveaxis(reward, 1, 0)), list(transition), DISCOUNT)

    def solve() -> Any:
        homotopy = sgamesolver.homotopy.LogTracing(game)
        homotopy.solver_setup()
        homotopy.solve()
        return homotopy.equilibrium

    seconds, found = timed(solve)
    return seconds, np.nanmax(game.check_equilibrium(found.strategies)) if found else np.nan


def run_gambit(reward: Array) -> tuple[float, list[Array]]:
    import pygambit

    game = pygambit.StrategicGame.from_arrays(*reward[:, 0])
    turns = [timed(lambda: pygambit.nash.logit_solve(game)) for _ in range(TURNS)]
    found = turns[0][1].equilibrium
    policies = [np.array([p for _, p in found[player]], float) for player in game.players]
    return min(seconds for seconds, _ in turns), policies


def name(actions: Sequence[int]) -> str:
    return "x".join(map(str, actions))


def dynamic_rows(folder: Path, states: int, seeds: int, ratios: list[float]) -> Iterator[list[Any]]:
    for seed in range(seeds):
        for actions in DYNAMIC:
            for successors in (None, 3):
                reward, transition = random_game(states, actions, seed, successors)
                (own, _), gap, _ = run_amsa(folder, reward, transition=transition)
                peer, loss = run_sgamesolver(reward, transition)
                ratios.append(peer / own)
                yield [name(actions), successors or "all", own, gap, peer, loss, peer / own]


def static_rows(folder: Path, seeds: int) -> Iterator[list[Any]]:
    for actions in STATIC:
        own, peer, same = np.zeros((seeds, 2)), np.zeros(seeds), 0
        for seed in range(seeds):
            reward, _ = random_game(1, actions, seed, None)
            own[seed], _, policies = run_amsa(folder, reward)
            peer[seed], theirs = run_gambit(reward)
            same += np.allclose(np.hstack(policies), np.hstack(theirs), atol=1e-5)
        medians = [float(np.median(x)) for x in (*own.T, peer, *(peer / own.T))]
        yield [name(actions), *medians, f"{same} of {seeds}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=1, help="of each game with states")
    parser.add_argument("--static-seeds", type=int, default=6, help="of each game of one state")
    given = parser.parse_args()
    print_hardware()
    ratios: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Actions", "amsa, s", "Solving, s", "Gambit, s", "Ratio", "To solving", "The same"],
            static_rows(Path(folder), given.static_seeds),
        )
        print_table(
            ["Actions", "Successors", "amsa, s", "Gap", "sgamesolver, s", "Gain", "Ratio"],
            dynamic_rows(Path(folder), given.states, given.seeds, ratios),
        )
    if ratios:
        print(f"At {given.states} states the median ratio is {np.median(ratios):.0f}.")


if __name__ == "__main__":
    main()
