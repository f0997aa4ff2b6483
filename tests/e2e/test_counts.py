"""Counted agents under the default learner. tests/unit/test_agents.c has their law."""

import pytest
from support import assert_reproducible, solve

GAME = ["game.name=random_mfg", "game.states=6", "game.actions=3"]


@pytest.mark.parametrize("agents", [10**9, 10**12])
def test_very_many_agents_find_the_equilibrium(agents, tmp_path):
    exact = solve(tmp_path / "exact.h5", *GAME, "stop.tolerance=1e-10")
    found = solve(tmp_path / "found.h5", *GAME, f"sampler.agents={agents}", "stop.iterations=300")
    assert found["state/census"].sum() == agents
    # The learner's crowd rests on the tallies alone, so it shows an error in them.
    crowd = exact["solution/mean_field"].ravel()
    assert found["state/theta/mean_field"].ravel() == pytest.approx(crowd, abs=agents**-0.5)
    assert found["metrics/relative_gap"][0] < 1e-4


@pytest.mark.long
def test_a_trillion_agents_give_the_same_bits(tmp_path):
    words = ["game.name=garnet_mfg", "game.states=100", "sampler.agents=1e12"]
    assert_reproducible(tmp_path, *words, iterations=24)
