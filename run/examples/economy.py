"""Households save in capital. Their steady state, and the path after a boom in productivity."""

from collections.abc import Sequence
from typing import Any

import amsa
import numpy as np


def economy(productivity: Sequence[float] = (1.0,), **terms: Any) -> amsa.ChoiceGame:
    def cash(t: int, z: Any, state: Any) -> Any:
        output = productivity[t] * z.K**0.36
        return 0.64 * output * state.income + (0.92 + 0.36 * output / z.K) * state.assets

    return amsa.ChoiceGame(
        axes={"income": [0.5, 1.5], "assets": 60 * np.linspace(0, 1, 300) ** 2},
        reward=lambda t, z, state, saving: np.log(cash(t, z, state) - saving),
        bounds=lambda t, z, state: (0, cash(t, z, state)),
        transition=[[0.9, 0.1], [0.1, 0.9]],
        aggregates={"K": lambda state: state.assets},
        concave=True,
        discount=0.96,
        **terms,
    )


steady = amsa.solve(game=economy())
boom = [1 + 0.05 * 0.8**t for t in range(100)]
path = amsa.solve(game=economy(boom, horizon=100, initial=steady, terminal_reward=steady))
print(path)
amsa.plot.figure(path).savefig("economy.png")
