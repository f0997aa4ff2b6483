"""The games for which the portfolio needs its later stages."""

from dataclasses import replace

import dense_games
import dense_mfg
import numpy as np
import pytest
from awkward_games import Game, fork, generate
from support import assert_same_bits, resume, solve
from test_awkward_games import judge


def source(folder, game):
    return f"game.file={game.write(folder / 'game.h5')}"


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.parametrize("discount", [0.9, 1])
def test_a_crowd_that_chooses_for_good_splits_so_that_the_towns_pay_alike(
    tmp_path, discount, shift
):
    transition, initial = fork(None, 3, 2)
    reward = shift + np.array([[0, 0], [1, 1], [0.8, 0.8]])
    game = Game("towns", "mfg", transition, reward, initial, discount, crowding=np.ones(3))
    result = solve(tmp_path / "result.h5", source(tmp_path, game))
    np.testing.assert_allclose(result["solution/mean_field"].ravel(), [0, 0.6, 0.4], atol=1e-4)


@pytest.mark.parametrize("seed", [17, 39, 50, 122, 194, 197])
def test_games_on_which_descent_and_implicit_steps_stall(tmp_path, seed):
    assert judge(seed, tmp_path) == 0


@pytest.mark.long
def test_99_percent_of_the_awkward_games_are_solved(tmp_path):
    seeds = [seed for seed in range(5000, 5720) if generate(seed).kind == "mfg"]
    failed = [seed for seed in seeds if judge(seed, tmp_path)]
    assert len(failed) <= len(seeds) / 100, failed


@pytest.mark.parametrize("discount", [0.5, 1], ids=["homotopy", "double_oracle"])
def test_the_same_bits_on_any_ranks_and_across_a_resume(tmp_path, discount):
    game = replace(generate(59, sizes=(36, 37)), discount=discount)
    words, path = [source(tmp_path, game), "output.metrics_every=1"], tmp_path / "paused.h5"
    whole = solve(tmp_path / "whole.h5", *words, "stop.relative=1e-7")
    assert solve(path, *words, "stop.relative=1e-2", ranks=2)["@iteration"] < whole["@iteration"]
    assert_same_bits(whole, resume(path, "stop.relative=1e-7"))


@pytest.mark.parametrize(("criterion", "discount"), [("discounted", 0.9), ("average", 1)])
@pytest.mark.parametrize("changed", [{}, dict(el=7, sigma=1.1, delta=0.37, k=0.3)])
def test_linear_quadratic_without_a_horizon(tmp_path, criterion, discount, changed):
    words = [f"game.{key}={value}" for key, value in dict(changed, criterion=criterion).items()]
    result = solve(tmp_path / "result.h5", "game.name=linear_quadratic", *words)
    defaults = dict(el=5, m=2, sigma=3, delta=0.1, k=1, q=0.01, kappa=0.5, c_term=1)
    terms = defaults | changed
    plain, positions = (
        dense_games.linear_quadratic(**terms),
        np.arange(-terms["el"], terms["el"] + 1),
    )

    def model(t, joint):
        """Moves jump at the mean 0, which a symmetric crowd has but for rounding."""
        return plain.model(t, joint * (abs((positions[:, None] * joint).sum()) > 1e-12))

    dense = dense_mfg.Game(len(positions), 5, model)
    found = dense_mfg.score(dense, result["solution/policy"], discount).exploitability
    assert found <= 1e-4 * result["history/exploitability"][0, 0]


def test_damped_responses_have_the_same_bits_on_any_ranks_and_across_a_resume(tmp_path):
    words = ["game.name=susceptible_infected", "output.metrics_every=1", "stop.relative=1e-6"]
    whole, path = solve(tmp_path / "whole.h5", *words), tmp_path / "paused.h5"
    assert whole["@iteration"] < 300
    solve(path, *words, "stop.iterations=120", ranks=2, status=3)
    assert_same_bits(whole, resume(path, "stop.iterations=1000"))
