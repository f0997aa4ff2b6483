"""An iteration of mirror descent with its exploitability on crowd_motion, horizon 4, on one core:
amsa beside SciPy and, if it is installed, MFGLib. All must reach the same exploitability."""

import importlib.util
import math
import time
from collections.abc import Iterator

import numpy as np
from measure import ROUNDS, TURNS, print_hardware, print_table, time_calls, time_iterations
from scipy import sparse

HORIZON, STEP = 4, 0.05
MOVES = [(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)]


class SciPyDescent:
    """CSR rows, tables with the action first, updates in place, and one flow for both purposes."""

    def __init__(self, side: int) -> None:
        x, y = np.divmod(np.arange(side**2, dtype=np.int32), side)
        targets = [
            [
                np.clip(x + dx + nx, 0, side - 1) * side + np.clip(y + dy + ny, 0, side - 1)
                for nx, ny in MOVES
            ]
            for dx, dy in MOVES
        ]
        columns, rows = np.transpose(targets, (0, 2, 1)).ravel(), len(MOVES) * side**2
        weights, starts = np.tile([0.125] * 4 + [0.5], rows), np.arange(0, len(columns) + 1, 5)
        self.kernel = sparse.csr_matrix((weights, columns, starts), shape=(rows, side**2))
        self.kernel.sum_duplicates()
        self.transposed = self.kernel.T.tocsr()
        # With seed 0 the bar makes one move, at time 2.
        bars = [(side // 2, side // 2)] * 2 + [(side // 2 - 1, side // 2 + 1)] * 2
        self.pull = np.array([10 * (1 - (abs(x - i) + abs(y - j)) / (2 * side)) for i, j in bars])
        self.logits = np.zeros((HORIZON, len(MOVES), side**2))
        self.policy, self.joint = np.empty_like(self.logits), np.empty_like(self.logits[0])
        self.density = np.full((HORIZON, side**2), 1 / side**2)
        self.exploitability = math.nan

    def iterate(self) -> None:
        """Scores the policy and then moves it. The last step's actions change nothing."""
        for t, policy in enumerate(self.policy):
            np.subtract(self.logits[t], self.logits[t].max(0), out=policy)
            np.exp(policy, out=policy)
            policy /= policy.sum(0)
            if t + 1 < HORIZON:
                np.multiply(policy, self.density[t], out=self.joint)
                self.density[t + 1] = self.transposed @ self.joint.ravel()
        reward = self.pull - np.log(self.density + 1e-10)
        own = best = reward[-1]
        for t in reversed(range(HORIZON - 1)):
            q = (self.kernel @ own).reshape(len(MOVES), -1)
            own = reward[t] + np.einsum("as,as->s", self.policy[t], q)
            best = reward[t] + (self.kernel @ best).reshape(len(MOVES), -1).max(0)
            q *= STEP
            self.logits[t] += q
        self.exploitability = float(self.density[0] @ (best - own))


def time_mfglib(side: int, iterations: int) -> tuple[float, float]:
    """Seconds for an iteration, without the set-up, and the exploitability after them."""
    import torch
    from mfglib.alg import OnlineMirrorDescent
    from mfglib.env import Environment

    torch.set_num_threads(1)
    game = Environment.crowd_motion(T=HORIZON - 1, torus_l=side, torus_w=side)
    seconds = []
    for count in (1, iterations):
        since = time.perf_counter()
        _, scores, _ = OnlineMirrorDescent(alpha=STEP).solve(
            game, max_iter=count, atol=None, rtol=None
        )
        seconds.append(time.perf_counter() - since)
    return (seconds[1] - seconds[0]) / (iterations - 1), float(scores[-1])


def time_scipy(side: int, count: int) -> tuple[float, float]:
    peer = SciPyDescent(side)
    seconds = time_calls(peer.iterate, count)
    peer.iterate()
    return seconds, peer.exploitability


def compare(side: int, count: int, with_mfglib: bool = False) -> Iterator[tuple[object, ...]]:
    words = ["game.name=crowd_motion", f"game.torus_l={side}", f"game.torus_w={side}"]
    words += ["method=omd", f"steps.policy.initial={STEP}"]
    turns = [
        (time_iterations(words, count, scored=True), time_scipy(side, count)) for _ in range(TURNS)
    ]
    amsa = min((timing for timing, _ in turns), key=lambda timing: timing.iteration)
    found = {"amsa": (amsa.iteration, amsa.exploitability), "SciPy": min(peer for _, peer in turns)}
    if with_mfglib:
        found["MFGLib"] = time_mfglib(side, count * (ROUNDS + 1))
    for name, (seconds, exploitability) in found.items():
        tolerance = 1e-3 if name == "MFGLib" else 1e-7  # it works in single precision
        if not math.isclose(exploitability, amsa.exploitability, rel_tol=tolerance):
            raise SystemExit(f"{name} reached {exploitability}, and amsa {amsa.exploitability}")
        yield f"{side**2:,}", name, 1e3 * seconds, seconds / amsa.iteration


def main() -> None:
    print_hardware()
    with_mfglib = importlib.util.find_spec("mfglib") is not None
    rows = [*compare(40, 3, with_mfglib), *compare(100, 100), *compare(1000, 2)]
    print_table(["States", "Program", "ms an iteration", "Time against amsa"], rows)


if __name__ == "__main__":
    main()
