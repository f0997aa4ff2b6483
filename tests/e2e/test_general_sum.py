"""General-sum games of N players, against an oracle in NumPy."""

import re

import h5py
import numpy as np
import pytest
from general_sum_games import (
    Game,
    drawn_game,
    normal_form,
    only_irrational,
    random_game,
    with_illegal_actions,
)
from support import (
    ROOT,
    amsa,
    assert_reproducible,
    build_plugin,
    evaluate,
    read,
    refusal,
    solve,
    write_game,
)

EYE = np.eye(3)
SEXES = normal_form([[3, 0], [0, 2]], [[2, 0], [0, 3]])


def assert_solved(game, result, within=1e-9, trial=0):
    policies = game.policies(result, trial)
    assert result["@status"] == "converged"
    assert game.largest_gap(policies) <= within
    values = game.values(policies)[0]
    np.testing.assert_allclose(result["solution/value"][trial], values, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("states", "actions", "successors"),
    [(5, (2, 4, 5), None), (20, (4, 4), 3), (40, (2, 2, 2, 2), None), (150, (2, 2), 3)],
)
def test_random_games(tmp_path, states, actions, successors):
    game = random_game(states, actions, 0, successors)
    assert_solved(game, game.solve(tmp_path, sparse=bool(successors)))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(30))
def test_the_family_of_random_games(tmp_path, seed):
    game = drawn_game(seed)
    assert_solved(game, game.solve(tmp_path, sparse=seed % 2), within=1e-8)


@pytest.mark.parametrize(
    "game",
    [
        normal_form(np.roll(EYE, 1, 1) * [1, 2, 3], np.roll(EYE, 1, 0) * [3, 1, 2]),
        normal_form([[3, 3], [2, 5], [0, 6]], [[3, 3], [2, 6], [3, 1]]),
        normal_form([[1, 0, 0], [0, 2, 2], [0, 2, 2]], [[0, 1, 1], [3, 0, 0], [3, 0, 0]]),
        normal_form(np.ones((2, 2)), np.ones((2, 2))),
        normal_form(*np.random.default_rng(0).random((7,) + (2,) * 7)),
    ],
    ids=["shapley", "degenerate", "duplicates", "constant", "seven players"],
)
def test_games_in_normal_form(tmp_path, game):
    assert_solved(game, game.solve(tmp_path), within=1e-11)


def test_an_irrational_equilibrium(tmp_path):
    game = only_irrational()
    for policy in game.policies(game.solve(tmp_path)):
        assert policy[0, 0] == pytest.approx(np.sqrt(2) - 1, abs=1e-12)


def test_tied_rewards_and_certain_moves(tmp_path):
    game = random_game(20, (3, 3), 1, successors=1)
    game.reward = np.floor(3 * game.reward)
    assert_solved(game, game.solve(tmp_path))


def test_each_player_has_own_actions_and_discount(tmp_path):
    game = with_illegal_actions(random_game(12, (3, 4, 2), 2, 3, [0.5, 0.99, 0.0]), 0)
    assert_solved(game, game.solve(tmp_path))
    game.discount = 0.7
    assert_solved(
        game, solve(tmp_path / "b.h5", f"game.file={tmp_path}/game.h5", "game.discount=0.7")
    )


def test_a_finite_horizon(tmp_path):
    game = with_illegal_actions(random_game(9, (3, 3, 2), 3, 2, [1.0, 0.9, 1.0]), 1)
    game.horizon, game.terminal = 6, np.random.default_rng(0).normal(size=(3, 9))
    result = game.solve(tmp_path)
    assert result["@method"] == "backward_induction"
    assert_solved(game, result)


@pytest.mark.parametrize("horizon", [0, 4])
def test_the_certificate_of_any_policy(tmp_path, horizon):
    game = random_game(37, (2, 3, 2), 4, 3, [0.9, 0.6, 0.99])
    game.horizon, rng = horizon, np.random.default_rng(1)
    shape = (horizon, 37) if horizon else (37,)
    policies = [rng.dirichlet(np.ones(count), shape) for count in (2, 3, 2)]
    path = write_game(tmp_path / "p.h5", **{f"policy{i + 1}": p for i, p in enumerate(policies)})
    found = evaluate(f"game.file={game.write(tmp_path / 'game.h5')}", "--policy", path)
    own, best = game.values(policies)
    gaps = best - own
    assert found["largest_gap"] == pytest.approx(gaps.max(), rel=1e-10)
    assert found["exploitability"] == pytest.approx(
        (gaps[0] if horizon else gaps).mean(1).sum(), rel=1e-10
    )


def test_a_zero_sum_game_has_its_value(tmp_path):
    game = random_game(15, (3, 4), 5, 3, 0.9)
    game.reward[1] = -game.reward[0]
    path = write_game(
        tmp_path / "zero.h5",
        {"kind": "zero_sum", "discount": 0.9},
        reward=game.reward[0],
        transition=game.transition,
    )
    value = solve(tmp_path / "value.h5", f"game.file={path}")["solution/value"][0]
    np.testing.assert_allclose(
        game.solve(tmp_path)["solution/value"][0], [value, -value], atol=1e-9
    )


def test_neither_units_nor_avoided_penalties_matter(tmp_path):
    gaps = []
    for penalty, unit, shift in [(-1e3, 1, 0), (-1e20, 1, 0), (-1e9, 1e-6, 1e-3)]:
        game = random_game(10, (3, 3), 6, 3, 0.9)
        game.reward[0, :, 2] = game.reward[1, :, :, 0] = penalty
        game.reward = game.reward * unit + shift
        result = game.solve(tmp_path)
        assert result["@status"] == "converged"
        assert game.largest_gap(game.policies(result)) <= 1e-9 * unit
        fixed = [np.tile(row, (10, 1)) for row in ([0.5, 0.5, 0], [0, 0.5, 0.5])]
        path = write_game(tmp_path / "p.h5", policy1=fixed[0], policy2=fixed[1])
        gaps.append(evaluate(f"game.file={tmp_path}/game.h5", "--policy", path)["relative_gap"])
    np.testing.assert_allclose(gaps, gaps[0], rtol=1e-6)


def test_a_penalty_that_must_be_paid_counts_in_full(tmp_path):
    game = normal_form([[-1e7, -1e7], [0, -3e7], [1e-3, -3e7]], [[1, 0], [0, 1], [0, 1]])
    assert_solved(game, game.solve(tmp_path), within=1e-6)


def test_trials_list_the_distinct_equilibria(tmp_path):
    path = SEXES.write(tmp_path / "game.h5")
    with h5py.File(path, "a") as file:
        file["coords/player"] = ["Ann", "Bob"]
        file["coords/action1"] = file["coords/action2"] = ["opera", "football"]
    out = tmp_path / "result.h5"
    text = amsa("run", f"game.file={path}", "trials=12", f"output.file={out}").stdout
    assert sum(map(int, re.findall(r"Equilibrium \d of 3, in (\d+) trial", text))) == 12
    assert re.findall(r"Ann +value (.*)", text)[0] == "1.2; opera: 0.6, football: 0.4"
    assert set(re.findall(r"Bob +value (\S*);", text)) == {"1.2", "2", "3"}
    result = read(out)
    assert list(result["solution/player"]) == [b"Ann", b"Bob"]
    for trial in range(12):
        assert_solved(SEXES, result, trial=trial)
    amsa("export", out, "--csv", tmp_path / "tables")
    assert "0,Bob,0,1.2" in (tmp_path / "tables/value.csv").read_text()
    assert "[trial 12, player 2, state 1]" in amsa("show", out).stdout


def test_a_start_keeps_its_equilibrium(tmp_path):
    game = random_game(20, (3, 3), 7, 3)
    found = game.solve(tmp_path, "trials=2")
    assert not np.allclose(*found["solution/policy1"])
    start = write_game(
        tmp_path / "p.h5", **{f"policy{i}": found[f"solution/policy{i}"][1] for i in (1, 2)}
    )
    game.reward[0, 0] += 1e-4
    again = game.solve(tmp_path, f"start.policy={start}")
    assert_solved(game, again)
    np.testing.assert_allclose(
        again["solution/policy1"][0], found["solution/policy1"][1], atol=0.01
    )


def test_an_unsolved_game_keeps_its_best_policy(tmp_path):
    game = random_game(300, (4, 4), 8, 3)
    words = ["stop.iterations=3", "stop.relative=1e-8", "output.metrics_every=1"]
    result = game.solve(tmp_path, *words, sparse=True, status=3)
    history = result["history/largest_gap"][0]
    assert result["@status"] == "unconverged"
    assert "best policies so far" in result["@reason"]
    assert (np.diff(history) <= 0).all()
    assert game.largest_gap(game.policies(result)) == pytest.approx(history[-1], rel=1e-8)


@pytest.mark.parametrize(
    ("states", "horizon", "iterations"),
    [
        (100, 0, 3),
        pytest.param(140, 0, 12, marks=pytest.mark.long),
        pytest.param(70, 3, 1, marks=pytest.mark.long),
    ],
)
def test_same_bits(tmp_path, states, horizon, iterations):
    game = random_game(states, (4, 4), 9, 3, [0.95, 0.96])
    game.horizon = horizon
    path = game.write(tmp_path / "game.h5", sparse=True)
    assert_reproducible(tmp_path, f"game.file={path}", iterations=iterations, ranks=(3,))


def test_a_plugin(tmp_path):
    plugin = build_plugin(ROOT / "tests/plugins/contribution.c", tmp_path)
    gives = np.indices((2, 2, 2))
    level = np.arange(4)[:, None, None, None]
    reward = np.array([level - (0.3 + 0.2 * i) * gives[i] for i in range(3)])
    rise = np.broadcast_to((0.1 + 0.25 * gives.sum(0))[..., None], (4, 2, 2, 2, 1))
    up, down = (np.eye(4)[np.clip(level + step, 0, 3)] for step in (1, -1))
    game = Game(reward, rise * up + (1 - rise) * down, [0.9, 0.8, 0.7])
    result = solve(tmp_path / "result.h5", f"game.plugin={plugin}")
    assert_solved(game, result)
    assert list(result["solution/action3"]) == [b"keep", b"give"]
    assert "passed" in amsa("check", f"game.plugin={plugin}").stdout


def test_minus_infinity_bars_an_own_action(tmp_path):
    game = normal_form([[-np.inf, -np.inf], [1, 0]], [[np.nan, 5], [0, 1]])
    policies = game.policies(game.solve(tmp_path))
    np.testing.assert_array_equal(policies, [[[0, 1]], [[0, 1]]])


@pytest.mark.parametrize(
    ("attributes", "datasets", "message"),
    [
        ({}, {"reward": np.ones((2, 3, 3))}, "a game of one state needs that axis too"),
        ({}, {"reward": np.ones((2, 2, 3, 3))}, "/transition is missing"),
        ({}, {"legal3": [[1, 1]]}, "only 2 players"),
        ({}, {"legal2": [[1, 1]]}, "[state, action] is [1, 3]"),
        ({}, {"legal1": [[0, 0]]}, "no legal action"),
        ({}, {"transition": np.ones((1, 3, 2, 1))}, "is [1, 2, 3, 1] in this game"),
        ({"discount": [0.5] * 3}, {}, "3 entries for 2 players"),
        ({"discount": 1}, {"transition": np.ones((1, 2, 3, 1))}, "needs one below 1"),
        ({"axes": "reversed"}, {}, "reverse the axes"),
        ({}, {"reward": [[[[0, -np.inf], [0, 0]]]] * 2}, "player 1's reward is -inf"),
    ],
)
def test_bad_files(tmp_path, attributes, datasets, message):
    datasets = {"reward": np.ones((2, 1, 2, 3)), **datasets}
    path = write_game(tmp_path / "game.h5", {"kind": "markov_game", **attributes}, **datasets)
    assert message in refusal("check", f"game.file={path}")


def test_named_axes_in_another_order_are_refused(tmp_path):
    path = random_game(2, (2, 2), 0).write(tmp_path / "game.h5")
    with h5py.File(path, "a") as file:
        file["reward"].attrs["axes"] = "state,player,action1,action2"
    assert "axis 0 is named state" in refusal("check", f"game.file={path}")
