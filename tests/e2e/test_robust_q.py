"""The robust_q system and its games."""

import itertools

import numpy as np
import pytest
from exact_answers import AGENTS, load, random_game, robust_backup, robust_q, save, worst_mean
from scipy.optimize import minimize
from support import DATA, assert_reproducible, evaluate, read, refusal, solve

REFERENCE = DATA / "robust_q.h5"
FILE = f"game.file={REFERENCE}"
ROBUST = "system.name=robust_q"


def error(result, expected):
    return np.abs(result["solution/q"][0] - expected).max() / np.abs(expected).max()


def test_the_dual_that_judges_these_tests_equals_the_primal():
    random = np.random.default_rng(0)
    for radius in (0.1, 1, 10):
        p, value = random.dirichlet([1] * 5), random.normal(size=5)
        rules = [
            dict(type="eq", fun=lambda q: q.sum() - 1),
            dict(type="ineq", fun=lambda q, p=p, r=radius: r - ((q - p) ** 2 / p).sum()),
        ]
        primal = minimize(value.dot, p, bounds=[(0, 1)] * 5, constraints=rules, tol=1e-12).fun
        assert worst_mean(p[None, None], value, radius)[0, 0] == pytest.approx(primal, abs=1e-6)


def test_agents_reach_the_reference_and_the_metric_is_exact(tmp_path):
    game = load(REFERENCE)
    result = solve(tmp_path / "r.h5", FILE, ROBUST, "system.radius=0.1", *AGENTS)
    assert error(result, game["q"]) < 0.002
    q = result["solution/q"][0]
    residual = np.abs(robust_backup(game, q, 0.1) - q).max() / (1 - game["discount"])
    assert result["metrics/q_error"][0] == pytest.approx(residual, rel=1e-8)
    np.testing.assert_array_equal(result["solution/policy"][0], np.eye(4)[q.argmax(axis=1)])


@pytest.mark.parametrize("method", ["auto", "amsa", "msa"])
def test_the_exact_sampler_reaches_the_reference(tmp_path, method):
    result = solve(tmp_path / "r.h5", FILE, ROBUST, f"method={method}", "stop.iterations=10000")
    assert error(result, load(REFERENCE)["q"]) < 1e-9


@pytest.mark.parametrize("radius", [0, 1e-4, 1, 100])
@pytest.mark.long_after(2)
def test_value_iteration_at_any_radius(tmp_path, radius):
    game = random_game(1, 40, 3, branching=9)
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), f"system.radius={radius}")
    assert error(result, robust_q(game, radius)) < 1e-10


@pytest.mark.parametrize(("branching", "radius"), [(1, 1), (5, 1), (5, 0)])
def test_agents_at_kinks_and_without_a_radius(tmp_path, branching, radius):
    game = random_game(2, 20, 4, branching=branching)
    words = [save(tmp_path / "g.h5", game), f"system.radius={radius}"]
    assert error(solve(tmp_path / "r.h5", *words, *AGENTS), robust_q(game, radius)) < 0.002


def test_a_radius_lost_in_rounding_is_refused():
    assert "give 0" in refusal("check", FILE, "system.radius=1e-30")


def test_a_radius_alone_selects_the_system(tmp_path):
    assert error(solve(tmp_path / "r.h5", FILE, "system.radius=0.1"), load(REFERENCE)["q"]) < 1e-9
    assert "below 1" in refusal("check", FILE, "system.radius=0.1", "game.discount=1")


@pytest.mark.parametrize("penalty", [-1e3, -1e13, -1e20])
def test_the_yardstick_is_the_range_of_ordinary_values(tmp_path, penalty):
    game = random_game(5, 20, 4)
    game["reward"] = 1e-3 * game["reward"] + 0.05
    spread = np.ptp(game["reward"][:, 1:])
    game["reward"][:, 0] = penalty
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), ROBUST)
    assert result["metrics/relative_gap"][0] <= 1e-8
    yardstick = result["history/q_error"][0, 1] / result["history/relative_gap"][0, 1]
    assert yardstick == pytest.approx(spread / (1 - game["discount"]))


def test_drawn_successors_and_illegal_actions(tmp_path):
    game = random_game(3, 20, 4)
    legal = game["legal"] = game["reward"] < game["reward"].max(axis=1, keepdims=True)
    words = [save(tmp_path / "g.h5", game), ROBUST, "sampler.name=states", "stop.iterations=100000"]
    result = solve(tmp_path / "r.h5", *words)
    q = result["solution/q"][0]
    np.testing.assert_allclose(q[legal], robust_q(game, 0.1)[legal], rtol=0.003)
    assert np.all(q[~legal] == -np.inf) and not result["solution/policy"][0][~legal].any()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_units_of_the_rewards_do_not_matter(tmp_path, scale):
    game, short = random_game(4, 20, 4), [ROBUST, "sampler.agents=64", "stop.iterations=3000"]
    plain = solve(tmp_path / "plain.h5", save(tmp_path / "g.h5", game), *short)
    scaled = save(tmp_path / "g.h5", game | {"reward": scale * game["reward"]})
    assert error(solve(tmp_path / "r.h5", scaled, *short), scale * plain["solution/q"][0]) < 1e-7


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_agents_solve_other_games(tmp_path, seed):
    game = random_game(seed, 20, 4, branching=1 + 2 * seed)
    game["reward"] *= 1000.0 ** (seed % 3 - 1) * (-1) ** seed
    result = solve(
        tmp_path / "r.h5", save(tmp_path / "g.h5", game), ROBUST, *AGENTS, f"seed={seed}"
    )
    assert error(result, robust_q(game, 0.1)) < 0.002


def test_evaluate_gives_a_policys_robust_values(tmp_path):
    game, q = load(REFERENCE), np.zeros((20, 4))
    for _ in range(350):
        q = game["reward"] + game["discount"] * worst_mean(game["transition"], q.mean(axis=1), 0.1)
    evaluate(FILE, ROBUST, "--output", tmp_path / "uniform.h5")
    assert error(read(tmp_path / "uniform.h5"), q) < 1e-12


@pytest.mark.parametrize(
    "words",
    [
        "sampler.agents=3",
        "sampler.agents=2000",
        "sampler.name=states",
        "method=amsa",
        "method=auto",
    ],
)
@pytest.mark.long_after(2)
def test_the_bits_do_not_depend_on_ranks_or_resumes(tmp_path, words):
    game = ["game.name=garnet", "game.states=70", ROBUST]
    assert_reproducible(tmp_path, *game, words, iterations=70, ranks=(2, 4))


# ---- The built-in games ----


def test_cliff_walk(tmp_path):
    cells = list(itertools.product(range(12), range(4)))
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    transition, reward = np.zeros((48, 4, 48)), np.full((48, 4), -1.0)
    for s, (x, y) in enumerate(cells):
        if y == 0 and x > 0:
            transition[s, :, s if x == 11 else 0], reward[s] = 1, 0 if x == 11 else -100
            continue
        for action, (move, (dx, dy)) in itertools.product(range(4), enumerate(moves)):
            aim = cells.index((x + dx, y + dy)) if (x + dx, y + dy) in cells else s
            transition[s, action, aim] += 0.025 + 0.9 * (move == action)
    expected = robust_q(dict(transition=transition, reward=reward, discount=0.9), 0.1)
    assert error(solve(tmp_path / "r.h5", "game.name=cliff_walk", ROBUST), expected) < 1e-10


def test_a_garnet_has_uniform_rewards_and_its_branching(tmp_path):
    """Nature can do nothing with one successor, and something with two."""

    def q(*words):
        return solve(tmp_path / "r.h5", "game.name=garnet", "game.states=500", ROBUST, *words)[
            "solution/q"
        ]

    rewards = np.sort(q("game.discount=0").ravel())
    np.testing.assert_allclose(rewards, np.linspace(0, 1, 2000), atol=0.04)
    np.testing.assert_allclose(q("game.branching=1"), q("game.branching=1", "system.radius=0"))
    assert np.all(q("game.branching=2") < q("game.branching=2", "system.radius=0"))
