"""Seconds to solve sparse decision processes at a discount of 0.99, on one core.

Beside the modified policy iteration of QuantEcon and mdpsolver (pip install quantecon mdpsolver).
Each solver gets the same tolerance: in every state, the policy's value is within it of the best.

Counted: QuantEcon's and mdpsolver's `solve`; amsa's whole run, with its yardstick, its scores and
its table of action values. Not counted: building or loading the model, compiling, and saving. For
amsa, loading is a run of no iterations and no scores, which also allocates its arrays.
"""

import argparse
import multiprocessing
import signal
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import h5py
import mdpsolver
import numpy as np
from measure import TURNS, Array, launch, print_hardware, print_table
from numpy.typing import NDArray
from quantecon.markov import DiscreteDP
from scipy import sparse

DISCOUNT = 0.99
PATIENCE = 5  # seconds after which mdpsolver is ended, unless amsa took over half of that


@dataclass
class Process:
    reward: Array  # [state, action]
    successor: NDArray[np.int64]  # [state, action, branch]
    probability: Array

    def rows(self) -> sparse.csr_matrix:
        states, actions, branches = self.successor.shape
        starts = np.arange(0, self.successor.size + 1, branches)
        entries = self.probability.ravel().copy(), self.successor.ravel(), starts
        rows = sparse.csr_matrix(entries, shape=(states * actions, states))
        rows.sum_duplicates()
        return rows


def garnet(states: int, random: np.random.Generator) -> Process:
    """Four actions with five random successors each, so that it mixes in a few steps."""
    successor = random.integers(states, size=(states, 4, 5))
    return Process(random.random((states, 4)), successor, random.dirichlet([1] * 5, (states, 4)))


def on_a_grid(reward: Array) -> Process:
    """Four moves. One in ten goes in a random direction."""
    side = len(reward)
    x, y = np.divmod(np.arange(reward.size), side)
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    to = np.stack([(x + i).clip(0, side - 1) * side + (y + j).clip(0, side - 1) for i, j in moves])
    probability = np.tile(0.025 + 0.9 * np.eye(4), (reward.size, 1, 1))
    return Process(reward.reshape(-1, 1).repeat(4, 1), to.T[:, None].repeat(4, 1), probability)


def terrain(states: int, random: np.random.Generator) -> Process:
    """A random reward in each cell: walkers end in many separate places."""
    return on_a_grid(random.random((round(states**0.5),) * 2))


def hill(states: int, random: np.random.Generator) -> Process:
    """One summit, which is up to a whole width away."""
    x = np.linspace(0, 1, round(states**0.5))
    return on_a_grid(-np.hypot(x[:, None] - random.random(), x - random.random()))


KINDS: dict[str, Callable[[int, np.random.Generator], Process]] = {
    kind.__name__: kind for kind in (garnet, terrain, hill)
}


def write(process: Process, path: Path) -> None:
    rows = process.rows()
    with h5py.File(path, "w") as file:
        file.attrs.update(kind="mdp", discount=DISCOUNT)
        file["reward"] = process.reward
        for name in ("indptr", "indices", "data"):
            file[f"transition/{name}"] = getattr(rows, name)


def run_amsa(game: Path, *words: str) -> tuple[float, Array]:
    path = game.with_name("result.h5")
    launch(["run", f"game.file={game}", *words, f"output.file={path}", "--force"])
    with h5py.File(path) as result:
        return result["history/seconds"][-1], result["solution/value"][0]


def as_quantecon(process: Process) -> DiscreteDP:
    pairs = np.divmod(np.arange(process.reward.size), process.reward.shape[1])
    return DiscreteDP(process.reward.ravel(), process.rows(), DISCOUNT, *pairs)


def run_quantecon(model: DiscreteDP, tolerance: float) -> tuple[float, Array]:
    since = time.perf_counter()
    value = model.solve("modified_policy_iteration", epsilon=tolerance, max_iter=10**6).v
    return time.perf_counter() - since, value


def solve_by_mdpsolver(process: Process, tolerance: float, limit: float, pipe: Connection) -> None:
    model = mdpsolver.model()
    model.mdp(
        discount=DISCOUNT,
        rewards=process.reward.tolist(),
        tranMatProbs=process.probability.tolist(),
        tranMatColumns=process.successor.tolist(),
    )
    signal.setitimer(signal.ITIMER_REAL, limit)
    model.solve(tolerance=tolerance, parallel=False)
    signal.setitimer(signal.ITIMER_REAL, 0)
    pipe.send(model.getRuntime() / 1000)


def run_mdpsolver(process: Process, tolerance: float, limit: float) -> float | str:
    here, there = multiprocessing.Pipe()
    arguments = process, tolerance, limit, there
    child = multiprocessing.get_context("fork").Process(target=solve_by_mdpsolver, args=arguments)
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGALRM):
        raise SystemExit("mdpsolver failed")
    return float(here.recv()) if here.poll() else f"over {limit:.2g}"


def compare(kind: str, states: int, tolerance: float, seed: int) -> list[object]:
    process = KINDS[kind](states, np.random.default_rng(seed))
    peer, loading, whole = as_quantecon(process), [], []
    theirs: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        game = Path(folder, "game.h5")
        write(process, game)
        # A difference of two short times needs many turns.
        for _ in range(TURNS - 1 if kind != "garnet" else (12 if states < 10**6 else 3) * TURNS):
            loading.append(run_amsa(game, "stop.iterations=0", "metrics.exploitability=false")[0])
            seconds, value = run_amsa(game, f"stop.tolerance={tolerance}")
            whole.append(seconds)
            if sum(theirs) < 20:
                seconds, their_value = run_quantecon(peer, tolerance)
                theirs.append(seconds)
            if not np.abs(value - their_value).max() <= 1.5 * tolerance:
                raise SystemExit(f"amsa and QuantEcon disagree on {kind}")
    own = min(whole) - min(loading)
    other = run_mdpsolver(process, tolerance, max(PATIENCE, 2 * own))
    return [kind, len(process.reward), own, min(loading), min(theirs), min(theirs) / own, other]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=["garnet", "terrain"])
    parser.add_argument("--states", nargs="+", type=int, default=[10**5, 10**6])
    parser.add_argument("--tolerance", type=float, default=1e-6)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print_hardware()
    run_quantecon(as_quantecon(garnet(10, np.random.default_rng(0))), 1)  # Numba compiles
    print_table(
        ["Kind", "States", "amsa", "its loading", "QuantEcon", "times amsa's", "mdpsolver"],
        (compare(k, n, given.tolerance, given.seed) for k in given.kinds for n in given.states),
    )


if __name__ == "__main__":
    main()
