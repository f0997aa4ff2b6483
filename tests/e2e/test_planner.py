"""system.objective=social, against general optimisers."""

import dataclasses

import numpy as np
import pytest
from epidemic_planner import Epidemic
from scipy.optimize import minimize
from support import ROOT, amsa, assert_reproducible, build_plugin, evaluate, read, refusal, solve

SOCIAL = "system.objective=social"
LONG = pytest.mark.long


@pytest.mark.parametrize(
    "game",
    [
        Epidemic(horizon=12, transmission=1.5, effort=3),
        pytest.param(Epidemic(), marks=LONG),
        pytest.param(Epidemic(horizon=80, transmission=0.4, infected=0.05, effort=3), marks=LONG),
    ],
)
def test_no_optimiser_beats_the_epidemics_planner_and_its_tolls_enforce_it(game, tmp_path):
    words = ["game.name=sir", *(f"game.{k}={v}" for k, v in dataclasses.asdict(game).items())]
    shown = amsa("run", *words, SOCIAL, cwd=tmp_path).stdout
    result, nash = read(tmp_path / "result.h5"), solve(tmp_path / "nash.h5", *words)
    policy, toll = result["solution/policy"][0], result["solution/toll"][0]
    welfare = game.forward(policy[:, None])[1][0]
    rival = game.optimise(iterations=100 + game.horizon).max()
    print(f"the planner's welfare is {welfare:.8g}, and the optimiser's {rival:.8g}")
    assert welfare >= rival
    assert game.gap(policy, toll) < 1e-7 < 0.01 < game.gap(policy, 0 * toll)
    assert result["metrics/welfare"][0] == pytest.approx(welfare, rel=1e-12)
    anarchy = nash["metrics/welfare"][0] / welfare
    assert result["metrics/price_of_anarchy"][0] == pytest.approx(anarchy, rel=1e-6)
    assert "This optimum is local" in shown
    scored = evaluate("--policy", tmp_path / "result.h5")
    assert scored["exploitability"] == result["metrics/exploitability"][0]


def test_the_toll_on_a_logarithmic_aversion_to_crowds_is_constant(tmp_path):
    """With r = -log u, an agent costs the others in its state u / u."""
    result = solve(tmp_path / "r.h5", "game.name=beach_bar", SOCIAL)
    crowded = result["solution/mean_field"][0] > 1e-6
    toll = (result["solution/toll"][0] * result["solution/policy"][0]).sum(-1)
    np.testing.assert_allclose(toll[crowded], 1, atol=1e-7)


@pytest.mark.parametrize("criterion", ["discounted", "average"])
def test_a_stationary_crowd_that_moves_the_transitions(criterion, tmp_path):
    """plugins/endemic.c: only the care of the susceptible matters."""
    care = np.arange(5) / 5

    def settle(policy):
        infected = 0.1
        for _ in range(300):
            risk = 1 - np.exp(-(1 - care) * (1.5 * infected + 0.002))
            stays = np.array([1 / (policy @ risk), 1 / 0.2, 1 / 0.05])
            infected = (infected + stays[1] / stays.sum()) / 2
        return stays / stays.sum(), risk

    def cost(weights):
        crowd, _ = settle(weights / weights.sum())
        return crowd[0] * (weights @ care**2) / weights.sum() + 6 * crowd[1]

    plugin = build_plugin(ROOT / "tests/plugins/endemic.c", tmp_path)
    result = solve(
        tmp_path / "r.h5", f"game.plugin={plugin}", f"game.criterion={criterion}", SOCIAL
    )
    policy, toll = result["solution/policy"][0], result["solution/toll"][0]
    least = minimize(cost, np.ones(5), bounds=[(1e-12, 1)] * 5, tol=1e-12).fun
    steps = 1 / 0.03 if criterion == "discounted" else 1
    assert -result["metrics/welfare"][0] / steps == pytest.approx(least, rel=1e-6)

    onward = np.stack([settle(policy[0])[1], [0.2] * 5, [0.05] * 5])
    value, discount = np.zeros(3), 1 - 1 / steps if steps > 1 else 1
    for _ in range(1500):
        later = value[:, None] + onward * (np.roll(value, -1) - value)[:, None]
        q = -(care**2) - np.array([[0], [6], [0]]) - toll + discount * later
        value = q.max(1)
    np.testing.assert_allclose((policy * q).sum(1), value, atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    "words",
    [
        ["game.name=crowd_modelling", "game.size=40", "game.horizon=4"],
        pytest.param(["game.name=garnet_mfg", "game.states=70"], marks=LONG),
    ],
)
def test_the_same_bits_on_any_ranks_and_across_a_resume(words, tmp_path):
    result = assert_reproducible(tmp_path, *words, SOCIAL, iterations=400, ranks=(2,))
    assert result["metrics/welfare"][0] > result["metrics/equilibrium_welfare"][0] - 1e-9


def test_the_planner_needs_exact_sweeps(tmp_path):
    message = refusal("run", "game.name=sir", SOCIAL, "sampler.agents=100", cwd=tmp_path)
    assert "system.objective: social needs sampler.name=exact" in message
