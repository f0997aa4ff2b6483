"""A seeded family of epidemics with a horizon: SIS or SIRS, with two to four levels of distance."""

import dense_mfg
import numpy as np
import package  # noqa: F401
import pytest

import amsa


def generate(seed):
    """The arguments of amsa.Game."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(2, 4), rng.integers(2, 5)
    transmission, recovery, waning, effort, ill = rng.uniform(
        [0.5, 0.1, 0.05, 0.2, 0.05], [1, 0.4, 0.5, 0.8, 0.7]
    )
    distance = np.linspace(0, 1, actions)
    reward = -effort * distance ** rng.choice([1, 2]) - (np.arange(states) == 1)[:, None]
    fixed = np.zeros((states, actions, states))
    fixed[1, :, 1], fixed[1, :, 2 % states] = 1 - recovery, recovery
    fixed[2:, :, 0], fixed[2:, :, -1] = waning, 1 - waning

    def transition(t, u):
        moves = fixed.copy()
        moves[0, :, 1] = transmission * (1 - distance) * u[1]
        moves[0, :, 0] = 1 - moves[0, :, 1]
        return moves

    initial, horizon = [1 - ill, ill, 0][:states], int(rng.integers(20, 100))
    sizes = dict(states=int(states), actions=int(actions), horizon=horizon)
    return dict(reward=reward, transition=transition, initial=initial, **sizes)


def epidemic_gap(seed, **stop):
    """The share of the uniform policy's exploitability that a run leaves, by NumPy."""
    terms = generate(seed)
    policy = amsa.solve(game=amsa.Game(**terms), stop=stop).solution.policy.values[0][:, None]

    def model(t, joint):
        return terms["reward"], terms["transition"](t, joint.sum((0, 2)))

    dense = dense_mfg.Game(terms["states"], terms["actions"], model, terms["initial"])
    uniform = np.full_like(policy, 1 / terms["actions"])
    found, first = (dense_mfg.score_finite(dense, each) for each in (policy, uniform))
    return found.exploitability / first.exploitability


@pytest.mark.parametrize("seed", [21, 30, 57])
def test_an_epidemic_whose_equilibrium_is_a_pattern_in_time(seed):
    assert epidemic_gap(seed, relative=1e-4, iterations=250) <= 1e-4
