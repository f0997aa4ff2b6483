"""The exploitability of a mean-field game that is only a simulator."""

import numpy as np
import pytest
import simulators
from simulators import ENDEMIC, FIRMS, hidden, plugin
from support import ROOT, evaluate, refusal, solve

GRID = ["game.width=5", "game.criterion=average"]
BUILT_IN = {
    "grid_crowd": GRID,
    "sir": ["game.horizon=12", "game.infected=0.1"],
    "random_linear": ["game.n=6", "game.horizon=3"],  # 36 aggregates, too many for slopes
}


def simulator(name, folder):
    if name == "firms":
        return [plugin(FIRMS, folder)]
    if name == "endemic":
        return [hidden(ENDEMIC, folder)]
    return [hidden(ROOT / "games" / f"{name}.c", folder), *BUILT_IN[name]]


def truth(name, path, policy):
    if name in BUILT_IN:
        return evaluate(f"game.name={name}", *BUILT_IN[name], "--policy", path)["exploitability"]
    return simulators.exploitability(getattr(simulators, name)(), policy)


def covered(name, folder, learnt_for, trials, samples):
    """How many intervals hold the truth, and their median width over the yardstick."""
    game, start = simulator(name, folder), folder / "start.h5"
    solve(start, *game, f"stop.iterations={learnt_for}", "metrics.exploitability=false")
    scored = solve(
        folder / "r.h5",
        *game,
        f"start.policy={start}",
        "stop.iterations=0",
        f"trials={trials}",
        f"metrics.samples={samples:.0f}",
    )
    true = truth(name, folder / "r.h5", scored["solution/policy"][0])
    low, high = scored["metrics/exploitability_low"], scored["metrics/exploitability_high"]
    assert np.all((low <= scored["metrics/exploitability"]) & (low < high))
    yardstick = scored["state/yardstick"][0]
    np.testing.assert_allclose(scored["metrics/relative_gap"], high / yardstick, rtol=1e-9)
    return np.sum((low <= true) & (true <= high)), np.median(high - low) / yardstick


@pytest.mark.parametrize("name", ["firms", "endemic", "grid_crowd"])
def test_a_few_intervals_hold_the_truth(tmp_path, name):
    count, width = covered(name, tmp_path, 0, trials=12, samples=5e5)
    assert count >= 9  # at 95%, fewer have a chance of 0.002
    assert width < 0.5


@pytest.mark.long
@pytest.mark.parametrize("learnt_for", [0, 30, 1000])
@pytest.mark.parametrize("name", ["firms", "endemic", *BUILT_IN])
def test_ninety_intervals_in_a_hundred_hold_the_truth(tmp_path, name, learnt_for):
    count, width = covered(name, tmp_path, learnt_for, trials=100, samples=2e6)
    print(f"{name} after {learnt_for} iterations: {count} cover, width {width:.2g}")
    assert count >= 90


def test_evaluate_scores_a_simulator(tmp_path):
    found = evaluate(*simulator("firms", tmp_path))
    true = simulators.exploitability(simulators.firms())
    assert 0.98 * true < found["exploitability_low"] <= true
    assert true <= found["exploitability_high"] < 1.02 * true
    assert found["relative_gap"] == pytest.approx(1, abs=0.06)


def test_scoring_changes_nothing_that_is_learnt(tmp_path):
    words = [*simulator("endemic", tmp_path), "stop.iterations=30"]
    results = [
        solve(tmp_path / "r.h5", *words, word)
        for word in ("seed=0", "metrics.exploitability=false", "metrics.samples=300000")
    ]
    for other in results[1:]:
        for name in ("solution/policy", "history/samples", "state/tallies"):
            np.testing.assert_array_equal(results[0][name], other[name])


def test_a_tolerance_counts_by_the_upper_end(tmp_path):
    most = 0.2 * simulators.exploitability(simulators.firms())
    result = solve(tmp_path / "r.h5", *simulator("firms", tmp_path), f"stop.tolerance={most}")
    assert result["@status"] == "converged"
    assert result["metrics/exploitability_high"][0] <= most
    assert result["history/exploitability"][0, :-1].min() <= most  # the estimate got there sooner
    assert simulators.exploitability(simulators.firms(), result["solution/policy"][0]) <= most


def test_a_game_with_a_model_is_not_scored_from_samples():
    assert "only a game that is a simulator" in refusal("run", "game.name=sir", "metrics.samples=9")
