"""The built-in general-sum games against their definitions, and playing an equilibrium."""

import json
from itertools import product

import numpy as np
import pytest
from general_sum_games import Game, random_game
from scipy.optimize import fsolve
from support import ROOT, amsa, assert_reproducible, build_plugin, read, refusal, solve


def profits(utility):
    """Each firm's price maximises its profit against the others', at a cost of 5."""

    def shares(price):
        return np.exp(utility - price) / (1 + np.exp(utility - price).sum())

    start = np.maximum(utility - 1, 6)
    price = fsolve(lambda p: (p - 5) * (1 - shares(p)) - 1, start, xtol=1e-13)
    return 5 * (price - 5) * shares(price)


def oligopoly(firms, levels, common_shock):
    """With entry and exit, and investments of 0 and 2.5."""
    quality = np.linspace(-7, 20, levels)
    utility = np.where(quality < 12, quality, 12 + np.log(2 - np.exp(np.minimum(12 - quality, 0))))
    entry = 1 + np.abs(quality - 5).argmin()
    places = list(product(range(levels + 1), repeat=firms))
    reward = np.zeros((firms, len(places)) + (3,) * firms)
    moves = np.zeros((len(places),) + (3,) * firms + (len(places),))
    for s, place in enumerate(map(np.array, places)):
        earned, active = np.zeros(firms), place > 0
        if active.any():
            earned[active] = profits(utility[place[active] - 1])
        for choice in map(np.array, product(range(3), repeat=firms)):
            spent = 2.5 * (choice == 2) * active
            stays = choice > 0
            reward[:, s, *choice] = earned - spent + (active & ~stays) - 10 * (stays & ~active)
            rise = 3 * spent / (1 + 3 * spent)
            for up, down in product(product((0, 1), repeat=firms), repeat=2):
                fall = np.where(down, 0.7, 0.3)
                chance = fall[0] * (len(set(down)) == 1) if common_shock else fall.prod()
                to = stays * np.clip(
                    np.where(active, place, entry) + up - np.array(down), 1, levels
                )
                moves[s, *choice, places.index(tuple(to))] += (
                    chance * np.where(up, rise, 1 - rise).prod()
                )
    legal = [np.array([[1, 1, place[i] > 0] for place in places]) for i in range(firms)]
    return Game(reward, moves, 0.925, legal)


def fishery(levels, efforts):
    stock, effort = np.linspace(0, 1, levels), np.linspace(0, 0.5, efforts)
    own = np.array(np.meshgrid(effort, effort, effort, indexing="ij"))[:, None]
    total = own.sum(0)
    left = stock[:, None, None, None] * np.exp(-total)
    caught = (stock[:, None, None, None] - left) * own / np.maximum(total, 1e-300)
    grown = left + 0.8 * left * (1 - left)
    moves = sum(
        np.maximum(1 - np.abs(np.minimum(shock * grown, 1)[..., None] - stock) * (levels - 1), 0)
        / 3
        for shock in (0.8, 1, 1.2)
    )
    return Game(caught - 0.2 * own, moves, 0.95)


def assert_solves(game, result):
    policies = game.policies(result)
    assert game.largest_gap(policies) < 1e-8
    np.testing.assert_allclose(result["solution/value"][0], game.values(policies)[0], atol=1e-8)


@pytest.mark.parametrize(
    ("firms", "levels", "common"), [(2, 5, False), pytest.param(3, 3, True, marks=pytest.mark.long)]
)
def test_the_oligopoly(tmp_path, firms, levels, common):
    words = [f"game.firms={firms}", f"game.levels={levels}", f"game.common_shock={common}"]
    result = solve(tmp_path / "result.h5", "game.name=oligopoly", "game.investments=2", *words)
    assert_solves(oligopoly(firms, levels, common), result)


def test_the_fishery(tmp_path):
    words = ["game.fishers=3", "game.levels=9", "game.efforts=4"]
    assert_solves(fishery(9, 4), solve(tmp_path / "result.h5", "game.name=fishery", *words))


def test_saturated_profits_do_not_make_the_rest_penalties(tmp_path):
    result = solve(tmp_path / "result.h5", "game.name=oligopoly")
    assert result["@status"] == "converged"
    assert result["history/relative_gap"][0, 0] == pytest.approx(1)


@pytest.mark.long
@pytest.mark.parametrize("levels", [50, 100])
def test_large_ladders(tmp_path, levels):
    words = ["game.name=oligopoly", "game.entry=false", f"game.levels={levels}"]
    assert solve(tmp_path / "result.h5", *words)["metrics/largest_gap"][0] < 1e-9


@pytest.mark.long
def test_circling_best_replies_are_settled_with_the_same_bits(tmp_path):
    """Sweeps alone do not solve it."""
    words = ["game.name=fishery", "game.levels=150", "game.efforts=9"]
    result = assert_reproducible(tmp_path, *words, iterations=3, ranks=(3,))
    assert result["metrics/largest_gap"][0] < 1e-10


@pytest.mark.long
def test_a_simulator_is_learnt_with_the_same_bits(tmp_path):
    source = f'-DGAME="{ROOT}/games/fishery.c"'
    plugin = build_plugin(ROOT / "tests/plugins/as_simulator.c", tmp_path, source)
    words = [f"game.plugin={plugin}", "game.fishers=3", "game.levels=9", "game.efforts=4"]
    result = assert_reproducible(tmp_path, *words, iterations=20, ranks=(3,))
    game = fishery(9, 4)
    own, best = game.values(game.policies(result))
    low, high = (result[f"metrics/exploitability_{end}"][0] for end in ("low", "high"))
    assert low <= (best - own)[:, -1].sum() + 1e-12 <= high + 1e-11


@pytest.mark.parametrize("horizon", [0, 3])
def test_simulated_returns_agree_with_the_values(tmp_path, horizon):
    game = random_game(40, (2, 3, 2), 0, 3, [0.5, 0.8, 0.7])
    if horizon:
        game.horizon, game.terminal = horizon, np.random.default_rng(0).random((3, 40))
    values = game.values(game.policies(game.solve(tmp_path)))[0]
    values = (values[0] if horizon else values).mean(1)
    words = ["simulate", tmp_path / "result.h5", "episodes=3000", "--json"]
    found = json.loads(amsa(*words, "--output", tmp_path / "play.h5").stdout)
    np.testing.assert_allclose(found["values"], values)
    for player, value in zip(found["populations"], values, strict=True):
        margin = player["return_interval"][1] - player["return"]
        assert abs(player["return"] - value) < 2 * margin < 0.05
    play = read(tmp_path / "play.h5")
    joint = (play["state"], *np.moveaxis(play["action"], -1, 0))
    np.testing.assert_array_equal(play["reward"], np.moveaxis(game.reward[:, *joint], 0, -1))
    assert game.transition[*(part[:, :-1] for part in joint), play["state"][:, 1:]].min() > 0
    if horizon:
        assert json.loads(amsa(*words, ranks=3).stdout) == found
        assert "has its own 3" in refusal(*words, "players=5")
