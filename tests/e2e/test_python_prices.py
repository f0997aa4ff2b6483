"""Outputs, unknowns and the planner for games of Python functions; and docs/prices.md."""

import numpy as np
import package  # noqa: F401
import pytest
from manual import examples
from scipy.optimize import minimize

import amsa


def run_chapter(with_simulator):
    names = {}
    for block in examples("prices.md", "python"):
        if with_simulator or "step=" not in block:
            exec(block, names)
    return names


def test_the_chapter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_chapter(with_simulator=False)
    game, cleared, planned, price = map(names.get, ["game", "cleared", "planned", "price"])
    assert cleared.status == planned.status == "converged"
    supply = cleared.solution.mean_field.values[0] @ names["product"]
    assert supply == pytest.approx(0.8 / price, rel=1e-6)
    assert f"game.price {price:.6g}" in " ".join(repr(cleared).split())
    assert amsa.evaluate(game=game, policy=cleared).relative_gap < 1e-8
    assert names["bonds"].solution.unknowns.item() == pytest.approx(1.01279, abs=2e-4)
    assert planned.metrics.price_of_anarchy > 1.01
    figure = amsa.plot.figure(planned, "mean_field")
    bars = [[bar.get_height() for bar in each] for each in figure.axes[0].containers]
    crowds = [cleared.solution.mean_field[0], planned.solution.mean_field[0]]
    np.testing.assert_allclose(bars, crowds, atol=1e-6)


@pytest.mark.long
def test_the_chapters_simulator_finds_the_same_price(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_chapter(with_simulator=True)
    assert names["learnt"].status == "converged"
    assert names["learnt"].solution.unknowns.item() == pytest.approx(names["price"], rel=0.01)


@pytest.mark.parametrize("sees", ["states", "actions"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(i, marks=pytest.mark.long) for i in (1, 2, 3))])
def test_a_planner_whose_crowd_enters_everything(sees, seed):
    """The rows sum to 1 only in a crowd of 1."""
    random = np.random.default_rng(seed)
    width = 3 if sees == "states" else 6
    cost, final = random.normal(size=(3, 2, width)), random.normal(size=(3, width))
    moves = random.dirichlet(np.ones(3), size=(3, 2, width))
    calls = {
        "reward": lambda t, u: -((cost @ u.ravel()) ** 2) - 0.1 * t,
        "transition": lambda t, u: np.einsum("sakn,k->san", moves, u.ravel()),
        "terminal_reward": lambda t, u: -((final @ u.ravel()) ** 2),
    }

    def welfare(first):
        crowd, total = np.full(3, 1 / 3), 0
        for t, policy in enumerate(np.stack([first, 1 - first], -1).reshape(3, 3, 2)):
            joint = crowd[:, None] * policy
            seen = crowd if sees == "states" else joint
            total += 0.9**t * (joint * calls["reward"](t, seen)).sum()
            crowd = np.einsum("sa,san->n", joint, calls["transition"](t, seen))
        seen = crowd if sees == "states" else crowd[:, None] * policy
        return total + 0.9**3 * crowd @ calls["terminal_reward"](3, seen)

    game = amsa.Game(states=3, actions=2, horizon=3, discount=0.9, sees=sees, **calls)
    result = amsa.solve(game=game, system={"objective": "social"})
    starts = random.random((3, 9))
    rival = -min(minimize(lambda x: -welfare(x), x, bounds=[(0, 1)] * 9).fun for x in starts)
    assert result.status == "converged"
    assert welfare(result.solution.policy.values[0, ..., 0].ravel()) >= rival - 1e-9


def test_the_equilibrium_under_the_tolls_is_the_planners_policy():
    free, slope = np.array([1.0, 1.5, 2.0]), np.array([4.0, 2.0, 1.0])

    def roads(toll):
        return amsa.Game(
            states=1,
            actions=3,
            horizon=1,
            sees="actions",
            transition=np.ones((1, 3, 1)),
            reward=lambda t, u: -free - slope * u**2 - toll,
        )

    planned = amsa.solve(game=roads(0), system={"objective": "social"}).solution
    tolled = amsa.solve(game=roads(planned.toll.values[0, 0])).solution
    np.testing.assert_allclose(planned.toll[0, 0], 2 * slope * planned.policy[0, 0] ** 2, atol=1e-8)
    np.testing.assert_allclose(tolled.policy, planned.policy, atol=1e-6)


def test_an_output_must_be_one_number():
    arrays = {"reward": np.zeros((2, 1)), "transition": np.full((2, 1, 2), 0.5)}
    game = amsa.Game(states=2, actions=1, discount=0.5, outputs={"all": lambda t, u: u}, **arrays)
    with pytest.raises(amsa.Error, match=r"outputs: all gave the shape \[2\]"):
        amsa.solve(game=game)
