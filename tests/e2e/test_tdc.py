"""The tdc system and its games."""

import numpy as np
import pytest
from exact_answers import (
    AGENTS,
    load,
    projected_bellman_error,
    random_game,
    save,
    td_system,
    td_values,
)
from support import DATA, assert_reproducible, refusal, solve

REFERENCE = DATA / "tdc.h5"
FILE = f"game.file={REFERENCE}"


def error(result, game, expected=None):
    expected = td_values(game) if expected is None else expected
    values = game["features"] @ result["solution/weights"][0]
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def assert_exact_metric(result, game):
    expected = projected_bellman_error(game, result["solution/weights"][0])
    assert result["metrics/projected_bellman_error"][0] == pytest.approx(expected, rel=1e-6)


def off_policy_game(seed, features=5):
    random = np.random.default_rng([seed, 1])
    return random_game(seed, 20, 4) | dict(
        features=np.c_[np.ones(20), random.normal(size=(20, features - 1))],
        target_policy=random.dirichlet([1] * 4, size=20),
        behavior_policy=random.dirichlet([9] * 4, size=20),
    )


def test_agents_reach_the_reference_and_the_metric_is_exact(tmp_path):
    game = load(REFERENCE)
    result = solve(tmp_path / "r.h5", FILE, "system.name=tdc", *AGENTS)
    assert error(result, game, game["features"] @ game["weights"]) < 0.0015
    assert_exact_metric(result, game)


def test_units_and_dependent_features_do_not_matter(tmp_path):
    game = off_policy_game(0)
    features = np.c_[game["features"], game["features"][:, 1:3].sum(axis=1)]
    game |= dict(reward=1e7 * game["reward"], features=features * [1e-6, 1, 1e5, 3, 1e9, 1e-2])
    assert error(solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), *AGENTS), game) < 0.0015


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 7))
def test_agents_solve_other_games(tmp_path, seed):
    game = off_policy_game(seed, features=2 + seed)
    game["reward"] *= 1000.0 ** (seed % 3 - 1)
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), *AGENTS, f"seed={seed}")
    assert error(result, game) < 0.0015


@pytest.mark.parametrize("agents", [3, 2000])
@pytest.mark.long_after(1)
def test_the_bits_do_not_depend_on_ranks_or_resumes(tmp_path, agents):
    assert_reproducible(tmp_path, FILE, f"sampler.agents={agents}", iterations=70, ranks=(2, 4))


@pytest.mark.parametrize("name", ["baird", "boyan_chain", "random_walk"])
def test_the_built_in_games_converge_by_default(tmp_path, name):
    assert solve(tmp_path / "r.h5", f"game.name={name}")["metrics/relative_gap"][0] < 2e-3


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 1e4)])
def test_the_yardstick_is_the_error_for_rewards_of_mean_zero(tmp_path, scale, shift):
    game = off_policy_game(0)
    mean = td_system(game)[0] @ (game["reward"] * game["target_policy"]).sum(axis=1)
    expected = projected_bellman_error(game | {"reward": game["reward"] - mean}, np.zeros(5))
    game["reward"] = scale * game["reward"] + shift
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), "stop.iterations=0")
    found = result["metrics/projected_bellman_error"][0] / result["metrics/relative_gap"][0]
    assert found == pytest.approx(scale * expected, rel=1e-6, abs=0)


def test_what_tdc_cannot_do_is_refused(tmp_path):
    assert "below 1" in refusal("check", "game.name=baird", "game.discount=1")
    assert "system.name=mdp" in refusal("check", "game.name=garnet", "system.name=tdc")
    assert "use agents" in refusal("check", FILE, "sampler.name=exact")
    words = ["game.name=random_walk", "game.behavior=1", f"output.file={tmp_path}/r.h5"]
    assert "state 0, action 0" in refusal("run", *words, ranks=2)


# ---- The built-in games ----


def test_bairds_counterexample_converges(tmp_path):
    transition = np.zeros((7, 2, 7))
    transition[:, 0, :6], transition[:, 1, 6] = 1 / 6, 1
    game = dict(
        transition=transition,
        reward=np.zeros((7, 2)),
        discount=0.99,
        features=np.c_[np.diag([2] * 6 + [1]), [1] * 6 + [2]],
        target_policy=np.tile([0, 1], (7, 1)),
        behavior_policy=np.tile([6 / 7, 1 / 7], (7, 1)),
    )
    result = solve(tmp_path / "r.h5", "game.name=baird", *AGENTS)
    start = np.array([1, 1, 1, 1, 1, 1, 10, 1])
    first = result["history/projected_bellman_error"][0, 0]
    assert first == pytest.approx(projected_bellman_error(game, start))
    assert_exact_metric(result, game)
    values = game["features"] @ result["solution/weights"][0]
    assert np.linalg.norm(values) < 0.01 * np.linalg.norm(game["features"] @ start)


def test_boyan_chain(tmp_path):
    transition = np.zeros((14, 1, 14))
    transition[0, 0, 13] = transition[1, 0, 0] = transition[13, 0, 12] = 1
    for state in range(2, 13):
        transition[state, 0, state - 2 : state] = 0.5
    hats = [np.interp(range(13), [0, 4, 8, 12], peak) for peak in np.eye(4)[::-1]]
    game = dict(
        transition=transition,
        reward=np.c_[[0, -2] + [-3] * 11 + [0]],
        discount=0.95,
        features=np.r_[np.transpose(hats), np.zeros((1, 4))],
        target_policy=np.ones((14, 1)),
        behavior_policy=np.ones((14, 1)),
    )
    result = solve(tmp_path / "r.h5", "game.name=boyan_chain", "sampler.agents=256")
    assert_exact_metric(result, game)
    assert error(result, game) < 0.003


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("tabular", np.eye(5)),
        ("inverted", 1 - np.eye(5)),
        ("dependent", [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1]]),
    ],
)
def test_random_walk(tmp_path, name, features):
    features = features / np.linalg.norm(features, axis=1, keepdims=True)
    reward = np.zeros((6, 2))
    reward[4, 1] = 1
    game = dict(
        transition=np.eye(6)[[[5, 1], [0, 2], [1, 3], [2, 4], [3, 5], [2, 2]]],
        reward=reward,
        discount=0.95,
        features=np.r_[features, 0 * features[:1]],
        target_policy=np.tile([0.3, 0.7], (6, 1)),
        behavior_policy=np.full((6, 2), 0.5),
    )
    words = ["game.name=random_walk", f"game.features={name}", "game.target=0.7"]
    result = solve(tmp_path / "r.h5", *words, "sampler.agents=256")
    assert_exact_metric(result, game)
    assert error(result, game) < 0.02
