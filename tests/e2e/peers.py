"""The adaptors on the libraries' own objects. test_python_adaptors.py runs this where those are."""

import gymnasium
import numpy as np
import package  # noqa: F401
import pytest
import scipy.sparse
import torch
import mfglib.alg  # noqa: F401, without which mfglib.scoring cannot be imported
from mfglib.env import Environment
from mfglib.scoring import exploitability_score
from quantecon.markov import DiscreteDP, random_discrete_dp

import amsa

ENVIRONMENTS = [name for name, made in vars(Environment).items() if isinstance(made, classmethod)]


def test_there_are_ten():
    assert len(ENVIRONMENTS) == 10


@pytest.mark.parametrize("name", ENVIRONMENTS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-5)])
def test_mfglib_gives_the_same_exploitability(name, dtype, tolerance):
    torch.set_default_dtype(dtype)
    environment = getattr(Environment, name)()
    game, shape = amsa.from_mfglib(environment), (environment.T + 1, *environment.S, *environment.A)
    torch.manual_seed(0)
    for sharpness in (0, 1, 5):
        logits = sharpness * torch.randn(shape[0], game.states, game.actions)
        policy = logits.softmax(-1).reshape(shape)
        found, expected = (
            amsa.evaluate(game, policy=policy),
            exploitability_score(environment, policy),
        )
        scale = 1 if dtype == torch.float64 else 1 + abs(found["return"]) + expected
        assert abs(found.exploitability - expected) <= tolerance * scale
    assert torch.get_default_dtype() == dtype


def test_mfglib_agrees_with_a_solution_from_two_ranks_of_plain_functions():
    torch.set_default_dtype(torch.float32)
    weights, moves = torch.rand(2, 2), torch.eye(2)[:, None, :].expand(2, 2, 2)
    environment = Environment(
        T=2,
        S=(2,),
        A=(2,),
        mu0=torch.tensor([0.75, 0.25]),
        r_max=2,
        reward_fn=lambda env, t, crowd: -crowd - 0.1 * weights @ crowd,  # single precision only
        transition_fn=lambda env, t, crowd: moves.roll(t, 0),
    )
    result = amsa.solve(amsa.from_mfglib(environment), stop={"relative": 1e-3}, ranks=2)
    policy = torch.tensor(result.solution.policy[0].values, dtype=torch.float32)
    assert result.status == "converged"
    assert exploitability_score(environment, policy) == pytest.approx(
        result.metrics.exploitability.item(), abs=1e-6
    )


@pytest.mark.parametrize("discount", [0.95, 1])
@pytest.mark.parametrize("name", ["FrozenLake", "FrozenLake8x8", "CliffWalking", "Taxi"])
def test_gymnasium_gives_the_values_of_value_iteration(name, discount):
    env = gymnasium.make(max(key for key in gymnasium.registry if key.startswith(f"{name}-v")))
    table = env.unwrapped.P
    moves = [(s, a, *move) for s in table for a in table[s] for move in table[s][a]]
    state, action, chance, to, paid, ends = map(np.array, zip(*moves, strict=True))
    value = np.zeros(len(table))
    for _ in range(5000):
        q = np.zeros((len(table), env.action_space.n))
        np.add.at(q, (state, action), chance * (paid + discount * ~ends * value[to]))
        value = q.max(axis=1)
    result = amsa.solve(amsa.from_gymnasium(env, discount=discount))
    np.testing.assert_allclose(result.solution.value[0, : len(table)], value, atol=1e-7)
    start = env.unwrapped.initial_state_distrib
    assert result["metrics/return"].item() == pytest.approx(start @ value, abs=1e-7)


@pytest.mark.parametrize("form", ["product", "pairs", "sparse"])
def test_quantecon_gives_the_same_values(form):
    ddp = random_discrete_dp(50, 4, beta=0.95, k=5, random_state=0)
    reward, rows = ddp.R.copy(), ddp.Q
    reward[::3, 1:3] = -np.inf
    state, action = np.nonzero(np.isfinite(reward))
    listed = (scipy.sparse.csr_matrix if form == "sparse" else np.asarray)(rows[state, action])
    if form == "product":
        ddp = DiscreteDP(reward, rows, 0.95)
    else:
        ddp = DiscreteDP(reward[state, action][::-1], listed[::-1], 0.95, state[::-1], action[::-1])
    found, expected = amsa.solve(amsa.from_quantecon(ddp)).solution, ddp.solve()
    np.testing.assert_allclose(found.value[0], expected.v, rtol=1e-9)
    np.testing.assert_array_equal(found.policy[0].argmax("action"), expected.sigma)
