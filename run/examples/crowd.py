"""A crowd leaves a hall through one door. The denser a cell, the less often a step succeeds.

Rewards and transitions are both nonlinear in the crowd. Usage: python crowd.py [RANKS]
"""

import sys

import amsa
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

SIDE, STEPS = 8, 24
CELLS, DOOR = SIDE**2, SIDE // 2
MOVES = {"stay": (0, 0), "west": (-1, 0), "east": (1, 0), "south": (0, -1), "north": (0, 1)}

cell = np.arange(CELLS)
x, y = np.divmod(cell, SIDE)
dx, dy = np.transpose(list(MOVES.values()))
target = (x[:, None] + dx).clip(0, SIDE - 1) * SIDE + (y[:, None] + dy).clip(0, SIDE - 1)
target[DOOR] = DOOR  # whoever reaches it has left
inside = cell != DOOR

# A step leads to its target or fails, so a row has two successors.
successors = np.stack([target, np.broadcast_to(cell[:, None], target.shape)], axis=-1).ravel()
row_start = np.arange(0, successors.size + 1, 2)


def transition(t: int, u: NDArray[np.float64]) -> scipy.sparse.csr_array:
    speed = np.repeat(1 / (1 + 4 * u), len(MOVES))
    chances = np.stack([speed, 1 - speed], axis=-1).ravel()
    return scipy.sparse.csr_array((chances, successors, row_start), (target.size, CELLS))


def reward(t: int, u: NDArray[np.float64]) -> NDArray[np.float64]:
    discomfort = 1 + 20 * u**2 + 4 * u
    return np.asarray(np.where(inside, -discomfort, 0)[:, None] - 0.05 * np.hypot(dx, dy))


game = amsa.Game(
    states=CELLS,
    actions=list(MOVES),
    state_shape=(SIDE, SIDE),
    horizon=STEPS,
    initial=(x >= SIDE - 2) / (2 * SIDE),
    reward=reward,
    transition=transition,
)
ranks = int(sys.argv[1]) if len(sys.argv) > 1 else None
result = amsa.solve(game=game, stop={"relative": 1e-4}, ranks=ranks)
print(result)

left = result.solution.mean_field.sel(trial=0, state=DOOR).values
print(f"Half have left after {np.argmax(left >= 0.5)} steps, and {left[-1]:.0%} in the end.")
amsa.plot.figure(result, ["convergence", "mean_field"]).savefig("crowd.png")
