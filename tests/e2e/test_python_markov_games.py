"""General-sum games from Python: arrays, simulators, files and plots."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
from general_sum_games import random_game, with_illegal_actions
from package import assert_same_bits

import amsa


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def policies_of(result, players):
    return [result["solution"][f"policy{i + 1}"].values[0] for i in range(players)]


def simulator_of(game):
    running = game.transition.cumsum(-1)

    def step(t, state, action, rng):
        drawn = (running[(state, *action)] < rng.random(len(state))[:, None]).sum(1)
        return np.minimum(drawn, len(running) - 1)

    return amsa.MarkovGame(game.reward, step=step, discount=game.discount)


def test_two_matrices_are_a_game_in_normal_form():
    payoffs = [[[3, 0], [1, 2]], [[0, 4], [1, 0]]]
    game = amsa.MarkovGame(payoffs, players=["Ann", "Bob"], actions=[["U", "D"], [10, 20]])
    result = amsa.solve(game)
    assert result["solution"]["policy1"].sel(action1="D").item() == pytest.approx(0.8)
    assert result["solution"]["policy2"].sel(action2=20).item() == pytest.approx(0.5)
    assert result["solution"]["return"].sel(player="Bob").item() == pytest.approx(0.8)
    assert amsa.evaluate(game, policy=[[1, 0], [1, 0]]).largest_gap == pytest.approx(4)
    titles = [
        panel.get_suptitle() for row in amsa.plot.figure(result).subfigs for panel in row.subfigs
    ]
    assert set(titles) >= {"policy1", "policy2", "return"}


@pytest.mark.parametrize("horizon", [None, 3])
def test_arrays_and_their_file_give_the_same_equilibrium(horizon):
    game = with_illegal_actions(random_game(6, (2, 3, 2), 0, 2, [0.9, 0.5, 0.8]), 0)
    terms = {"discount": game.discount, "horizon": horizon}
    if horizon:
        game.horizon, game.terminal = horizon, np.random.default_rng(0).random((3, 6))
        terms["terminal_reward"] = game.terminal
    rows = scipy.sparse.csr_array(game.transition.reshape(-1, 6))
    arrays = amsa.MarkovGame(game.reward, rows, legal=game.legal, **terms)
    result = amsa.solve(arrays)
    assert game.largest_gap(policies_of(result, 3)) < 1e-10
    masks = {f"legal{i + 1}": mask for i, mask in enumerate(game.legal)}
    path = amsa.write_game("game.h5", rows, game.reward, kind="markov_game", **masks, **terms)
    assert_same_bits(result, amsa.solve(game={"file": path}))
    low, high = amsa.simulate(result, game=arrays).return_interval
    assert (np.abs(result["solution"]["return"].values[0] - (low + high) / 2) < high - low).all()


def test_an_sgame_that_can_end():
    game = random_game(4, (2, 2), 1, discount=[0.9, 0.8])
    game.reward[:, 3], game.transition[3] = 0, np.eye(4)[3]
    peer = SimpleNamespace(
        num_states=3,
        nums_actions=np.full((3, 2), 2),
        u=np.moveaxis(game.reward[:, :3], 0, 1),
        phi=game.transition[:3, ..., :3],
        delta=np.array(game.discount),
        state_labels=list("xyz"),
        player_labels=list("pq"),
    )
    result = amsa.solve(amsa.from_sgamesolver(peer))
    policies = policies_of(result, 2)
    assert game.largest_gap(policies) < 1e-10
    np.testing.assert_allclose(result["solution"]["value"][0], game.values(policies)[0], atol=1e-10)


def test_a_simulator_is_learnt_with_an_interval():
    game = random_game(5, (2, 2, 2), 2, 3, [0.8, 0.7, 0.6])
    result = amsa.solve(simulator_of(game), stop={"iterations": 30})
    own, best = game.values(policies_of(result, 3))
    metrics = {name: values.item() for name, values in result["metrics"].data_vars.items()}
    assert result.attrs["method"] == "certainty_equivalence"
    assert (
        metrics["exploitability_low"]
        <= (best - own).mean(1).sum()
        <= metrics["exploitability_high"]
    )
    assert metrics["exploitability_high"] < 0.05


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"reward": np.ones((3, 2, 2))}, "for 2 to 20 players"),
        ({"discount": [0.5] * 3}, "3 entries for 2 players"),
        ({"transition": np.ones((1, 3, 2, 1))}, r"\[1, 2, 3, 1\]"),
        ({"legal": [[[1, 1]], [[1, 1]]]}, r"\[1, 3\]"),
        ({"actions": [["a", "b"], ["c"]]}, "the reward's axis has 3"),
    ],
)
def test_bad_arrays(given, message):
    with pytest.raises(amsa.Error, match=message):
        amsa.MarkovGame(**{"reward": np.ones((2, 2, 3)), **given})
