"""Farmers store grain and choose how much to sell. The price falls with what all of them sell.

The reward sees the crowd's actions, and has a parameter that is swept.
"""

import amsa
import numpy as np
from numpy.typing import NDArray

STORE = 8
HARVESTS = {0: 0.3, 1: 0.2, 2: 0.2, 4: 0.3}  # sacks, and their chance
stock = sold = np.arange(STORE + 1)
kept = stock[:, None] - sold

transition = np.zeros((STORE + 1, STORE + 1, STORE + 1))
for sacks, chance in HARVESTS.items():
    transition += chance * np.eye(STORE + 1)[(kept + sacks).clip(0, STORE)]


def reward(t: int, u: NDArray[np.float64], demand: float) -> NDArray[np.float64]:
    supply = u.sum(axis=0) @ sold
    price = demand / (0.5 + supply) ** 1.5
    return np.asarray(np.sqrt(price * sold) - 0.03 * kept)


game = amsa.Game(
    states=stock,
    actions=sold,
    discount=0.95,
    legal=kept >= 0,
    sees="actions",
    parameters={"demand": 3},
    reward=reward,
    transition=transition,
)
result = amsa.solve(game=game)
print(result)
print("Sacks sold, by stock:", (result.solution.policy[0].values @ sold).round(2))
amsa.plot.figure(result).savefig("market.png")

table = amsa.sweep(game=game, sweep={"game.demand": [1, 3, 9]})
print(table[["game.demand", "status", "return"]])

for players in (5, 50):
    played = amsa.simulate(result, game=game, players=players, episodes=20)
    print(f"{players} farmers earn {played['return']:.3f}; in the limit {played.limit_return:.3f}")
