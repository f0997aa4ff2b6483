"""An endemic disease, known only through a simulator. People choose how many others they meet.

No transition probability is written down: `step` draws contacts, infections and recoveries.
"""

import amsa
import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

SUSCEPTIBLE, INFECTED, IMMUNE = range(3)
CONTACTS = np.array([1, 3, 8])  # a day, on average
CONTAGION, RECOVERY, WANING = 0.15, 0.2, 0.05


def step(
    t: int, u: NDArray[np.float64], state: Integers, action: Integers, rng: np.random.Generator
) -> Integers:
    infectious_contacts = rng.poisson(CONTACTS[action] * u[INFECTED])
    falls_ill = rng.binomial(infectious_contacts, CONTAGION) > 0
    passes = rng.random(state.size) < np.where(state == INFECTED, RECOVERY, WANING)
    return (state + np.where(state == SUSCEPTIBLE, falls_ill, passes)) % 3


company, illness = 0.25 * np.log(CONTACTS), np.array([0, 2.2, 0])
game = amsa.Game(
    states=["susceptible", "infected", "immune"],
    actions=["isolate", "careful", "as usual"],
    discount=0.95,
    initial=[0.95, 0.05, 0],
    reward=company - illness[:, None],
    step=step,
)
amsa.check(game=game)
result = amsa.solve(game=game)
print(result)  # the exploitability is an estimate, with a 95% interval

solution = result.solution.sel(trial=0)
print(f"Infected: {solution.mean_field.sel(state='infected').item():.1%}")
print(solution.policy.to_pandas().round(2))
amsa.plot.figure(result).savefig("epidemic.png")
