"""Munchausen mirror descent against its formula, and against OpenSpiel's figure."""

import dense_games
import dense_mfg
import numpy as np
import pytest
from support import DATA, assert_reproducible, solve
from test_benchmark_games import OTHER


def munchausen(game, policy, temperature, discount):
    """One update, as Lauriere et al. (2022) write it. A stationary game is a very long one."""
    if policy.ndim == 4:
        layers, models = policy, dense_mfg.flow(game, policy)[1]
    else:
        crowd = dense_mfg.stationary_density(game, policy)
        layers, models = [policy] * 300, [game.model(0, crowd[..., None] * policy)] * 300
    later, updated = game.terminal + np.zeros_like(game.initial), []
    for layer, (reward, transition) in zip(layers[::-1], models[::-1], strict=True):
        bonus = temperature * np.log(np.where(game.legal, layer, 1))
        q = reward + bonus + discount * dense_mfg.backup(transition, later)
        later = (layer * (q - bonus)).sum(-1)
        weights = game.legal * np.exp((q - game.best(q)[..., None]) / temperature)
        updated.insert(0, dense_mfg.normalised(weights))
    return np.array(updated) if policy.ndim == 4 else updated[0]


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("sir", OTHER["sir"] | {"horizon": 6}),
        ("beach_bar", OTHER["beach_bar"] | {"horizon": 5}),
        ("beach_bar", OTHER["beach_bar"] | {"criterion": "discounted", "discount": 0.8}),
    ],
)
def test_it_follows_its_formula(name, terms, tmp_path):
    game = getattr(dense_games, name)(**terms)
    times = [terms["horizon"]] if "horizon" in terms else []
    policy = dense_mfg.normalised(np.broadcast_to(1.0 * game.legal, [*times, *game.shape]))
    for _ in range(7):
        policy = munchausen(game, policy, 5, terms.get("discount", 1))
    words = [f"game.{key}={value}" for key, value in {"name": name, **terms}.items()]
    words += ["method=munchausen", "steps.policy.initial=0.2", "stop.iterations=7"]
    found = solve(tmp_path / "result.h5", *words)["solution/policy"][0]
    np.testing.assert_allclose(found, policy.reshape(found.shape), atol=1e-11)
    assert np.ptp(found) > 0.1


def test_it_gives_the_figure_of_openspiels_munchausen_test(tmp_path):
    words = [f"game.file={DATA}/openspiel_crowd.h5", "method=munchausen"]
    result = solve(
        tmp_path / "result.h5", *words, "steps.policy.initial=0.01", "stop.iterations=10"
    )
    assert result["metrics/exploitability"][0] == pytest.approx(2.27366, abs=5e-6)


def test_the_same_bits_on_any_ranks_and_across_a_resume(tmp_path):
    words = ["game.name=garnet_mfg", "game.states=70", "method=munchausen"]
    assert_reproducible(tmp_path, *words, iterations=9, ranks=(3,))
