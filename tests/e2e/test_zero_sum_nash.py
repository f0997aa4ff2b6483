"""The Nash equilibrium that a zero-sum game gets by default, and what its metrics say."""

import h5py
import numpy as np
import pytest
from exact_answers import finite_gap, matrix_value, random_game, save
from support import assert_reproducible, evaluate, refusal, solve
from zero_sum_games import KINDS, awkward_game, exploitability, state_gaps, uniform_exploitability


def policies(result):
    return result["solution/policy1"][0], result["solution/policy2"][0]


def solve_game(folder, game, *words):
    return solve(folder / "r.h5", save(folder / "game.h5", game), *words)


def matrix(payoff):
    reward = np.array(payoff, dtype=float)[None]
    return dict(reward=reward, transition=np.ones((*reward.shape, 1)), discount=0.0)


def yardstick(folder, game):
    """From a pair of policies that takes each player's second action."""
    states, *actions = game["reward"].shape
    with h5py.File(folder / "pair.h5", "w") as file:
        file["one"], file["two"] = (np.eye(count)[[1] * states] for count in actions)
    given = ["--policy1", f"{folder}/pair.h5:/one", "--policy2", f"{folder}/pair.h5:/two"]
    metrics = evaluate(save(folder / "game.h5", game), *given)
    return metrics["exploitability"] / metrics["relative_gap"]


@pytest.mark.long_after(len(KINDS))
@pytest.mark.parametrize("seed", range(10 * len(KINDS)))
def test_awkward_games_are_solved_in_every_state(tmp_path, seed):
    kind, game = awkward_game(seed)
    gaps = state_gaps(game, *policies(solve_game(tmp_path, game)))
    assert gaps.max() < 1e-8 * uniform_exploitability(game), kind


@pytest.mark.parametrize("seed", [4, 6, 8, 9])
def test_the_metric_of_an_early_iterate_is_exact(tmp_path, seed):
    _, game = awkward_game(seed)
    result = solve_game(tmp_path, game, "sampler.agents=16", "stop.iterations=30")
    expected = exploitability(game, *policies(result))
    assert result["metrics/exploitability"][0] == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("seed", "sampler"),
    [
        (3, "method=amsa sampler.agents=64"),
        (6, "method=amsa sampler.name=states"),
        (7, "method=amsa"),
        (9, "method=msa"),
    ],
)
def test_learners_approach_the_equilibrium(tmp_path, seed, sampler):
    _, game = awkward_game(seed)
    result = solve_game(tmp_path, game, *sampler.split(), "stop.iterations=20000")
    assert exploitability(game, *policies(result)) < 0.01 * uniform_exploitability(game)


@pytest.mark.long_after(6)
@pytest.mark.parametrize("seed", [6, 8, 10, *range(3000, 3048)])
@pytest.mark.parametrize("sampler", ["agents=256", "name=states", "agents=1"])
def test_sampled_defaults_get_there(tmp_path, seed, sampler):
    _, game = awkward_game(seed)
    result = solve_game(tmp_path, game, f"sampler.{sampler}")
    assert result["@method"] == "certainty_equivalence"
    assert exploitability(game, *policies(result)) < 0.01 * uniform_exploitability(game)


def test_the_big_match_keeps_its_digits(tmp_path):
    """Player 1's first action ends the game, and is taken with a chance of about 1 - discount."""
    discount, transition, reward = 0.999999, np.zeros((3, 2, 2, 3)), np.zeros((3, 2, 2))
    transition[0, 0, 0, 1] = transition[0, 0, 1, 2] = transition[0, 1, :, 0] = 1
    transition[1, ..., 1] = transition[2, ..., 2] = reward[1] = 1
    reward[0] = np.eye(2)
    result = solve_game(tmp_path, dict(transition=transition, reward=reward, discount=discount))
    assert result["solution/value"][0, 0] == pytest.approx(0.5 / (1 - discount), rel=1e-8)
    assert policies(result)[0][0, 0] == pytest.approx((1 - discount) / (2 - discount), rel=1e-6)


def test_a_game_in_which_newtons_method_circles(tmp_path):
    transition, reward = np.zeros((2, 2, 2, 2)), np.zeros((2, 2, 2))
    stays = np.array([[1, 1 / 3], [1, 1]])
    transition[0, ..., 0], transition[0, ..., 1], transition[1, ..., 1] = stays, 1 - stays, 1
    reward[0] = [[3, 6], [2, 1]]
    game = dict(transition=transition, reward=reward, discount=0.75)
    assert state_gaps(game, *policies(solve_game(tmp_path, game))).max() < 1e-12


@pytest.mark.parametrize("penalty", [1e9, 1e20])
def test_huge_payoffs_that_cancel_in_a_mixture(tmp_path, penalty):
    """Player 2 must mix evenly but for 1 / penalty, and not err towards the second row."""
    game = matrix([[0.72, 0.25], [-penalty, penalty], [0.66, 0.65], [0.07, 0.29]])
    assert exploitability(game, *policies(solve_game(tmp_path, game))) < 1e-12


def test_soccer_at_a_discount_near_one(tmp_path):
    """Undamped steps wander here, between pairs of policies that stall the game."""
    result = solve(tmp_path / "r.h5", "game.name=soccer", "game.discount=0.9999")
    assert result["metrics/relative_gap"][0] < 1e-8


@pytest.mark.parametrize("seed", [7, 8, 9])
def test_the_yardstick_ignores_the_size_of_an_avoided_penalty(tmp_path, seed):
    for penalty in (1e3, 1e20):
        game = awkward_game(seed, penalty, plain_units=True)[1]
        assert yardstick(tmp_path, game) == pytest.approx(uniform_exploitability(game), rel=1e-9)


@pytest.mark.parametrize("cost", [1e-4, 1e-17])
def test_large_payoffs_that_cannot_be_avoided_count_in_the_yardstick(tmp_path, cost):
    game = random_game(5, 6, 3, 3)
    game["reward"] *= cost
    game["reward"][0], game["reward"][1] = 1, -1
    expected = exploitability(game, np.ones((6, 3)), np.ones((6, 3)))
    assert yardstick(tmp_path, game) == pytest.approx(expected, rel=1e-9)


def test_the_yardstick_where_the_uniform_pair_is_an_equilibrium(tmp_path):
    payoff = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
    plain = yardstick(tmp_path, matrix(payoff))
    assert 0.01 < plain < 0.2
    assert yardstick(tmp_path, matrix(1e-9 * (payoff + 5))) == pytest.approx(
        1e-9 * plain, abs=1e-20
    )


@pytest.mark.parametrize("sampler", ["sampler.name=exact", "sampler.agents=8"])
def test_a_flat_game_has_no_gap(tmp_path, sampler):
    game = random_game(0, 6, 2, 3, discount=0.9999)
    game["reward"][:] = 0.3
    result = solve_game(tmp_path, game, sampler)
    assert result["metrics/relative_gap"][0] == 0
    np.testing.assert_allclose(result["solution/value"][0], 0.3 / (1 - 0.9999), rtol=1e-12)


def test_play_that_need_not_end_is_refused_without_a_discount(tmp_path):
    _, game = awkward_game(KINDS.index("episodes"))
    game["transition"][1, 0, 2] = np.eye(len(game["reward"]))[1]
    message = refusal("run", save(tmp_path / "game.h5", game), f"output.file={tmp_path}/r.h5")
    assert "state 1 the players can keep it going" in message


def finite_game(states):
    game = random_game(1, states, 3, 2, discount=0.95)
    return game | dict(horizon=4)


FINITE = ["game.criterion=finite"]


def test_a_finite_game_is_solved_backwards(tmp_path):
    game = finite_game(5)
    result = solve_game(tmp_path, game, *FINITE)
    value = np.zeros(5)
    for t in reversed(range(4)):
        stage = game["reward"] + 0.95 * game["transition"] @ value
        value = np.array([matrix_value(payoff) for payoff in stage])
        np.testing.assert_allclose(result["solution/value"][0, t], value, rtol=0, atol=1e-9)
        secured = np.einsum("sa,sab->sb", policies(result)[0][t], stage).min(axis=1)
        np.testing.assert_allclose(secured, value, rtol=0, atol=1e-9)


def test_a_finite_games_exploitability(tmp_path):
    game = finite_game(5)
    result = solve_game(tmp_path, game, *FINITE, "stop.iterations=0")
    upper = lower = np.zeros(5)
    for _ in range(4):
        upper = (game["reward"] + 0.95 * game["transition"] @ upper).mean(axis=2).max(axis=1)
        lower = (game["reward"] + 0.95 * game["transition"] @ lower).mean(axis=1).min(axis=1)
    assert result["metrics/exploitability"][0] == pytest.approx(np.mean(upper - lower), rel=1e-12)
    assert result["metrics/relative_gap"][0] == pytest.approx(1, rel=1e-12)


def test_a_finite_games_policies_are_evaluated(tmp_path):
    game = finite_game(5)
    actions, random = game["reward"].shape[1:], np.random.default_rng(0)
    pi, phi = (random.dirichlet(np.ones(count), (4, 5)) for count in actions)
    with h5py.File(tmp_path / "pair.h5", "w") as file:
        file["one"], file["two"] = pi, phi
    given = ["--policy1", f"{tmp_path}/pair.h5:/one", "--policy2", f"{tmp_path}/pair.h5:/two"]
    metrics = evaluate(save(tmp_path / "game.h5", game), *FINITE, *given)
    assert metrics["exploitability"] == pytest.approx(finite_gap(game, pi, phi), rel=1e-12)


def test_a_finite_games_bits_do_not_depend_on_ranks(tmp_path):
    game = save(tmp_path / "game.h5", finite_game(70))
    assert_reproducible(tmp_path, game, *FINITE, iterations=3, ranks=(2,))


@pytest.mark.parametrize("sampler", ["sampler.agents=9", "sampler.name=states"])
def test_a_finite_game_is_learnt(tmp_path, sampler):
    game = finite_game(5)
    pair = policies(solve_game(tmp_path, game, *FINITE, sampler))
    uniform = np.full((4, 5, 3), 1 / 3), np.full((4, 5, 2), 1 / 2)
    assert finite_gap(game, *pair) < 2e-3 * finite_gap(game, *uniform)


@pytest.mark.parametrize("word", ["method=amsa", "system.entropy=0.1"])
def test_a_finite_game_takes_no_steps_and_no_entropy(word):
    assert "backward induction" in refusal(
        "check", "game.name=soccer", *FINITE, "game.horizon=3", word
    )
