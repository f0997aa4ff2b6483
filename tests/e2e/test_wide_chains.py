"""Chains that are too wide to eliminate and mix slowly, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.special import softmax
from support import amsa, assert_same_bits, evaluate, read
from test_chains import AVERAGE, metropolis, score, two_wells, write_chain

SIDE = 170
ALONG, ACROSS = np.indices((SIDE, SIDE)) / SIDE
HILLS = np.cos(5 * ALONG) + np.sin(3 * ACROSS + 2 * ALONG)
LEFT = (ALONG < 0.5).ravel()


@pytest.mark.long
def test_the_law_the_gain_and_the_bias_take_few_passes(tmp_path):
    moves, law, reward = metropolis(HILLS), softmax(-HILLS.ravel()), ALONG.ravel()
    path = write_chain(tmp_path, AVERAGE, moves, reward=reward[:, None])
    found = score(path, "metrics.passes=3000")
    np.testing.assert_allclose(found["solution/mean_field"][0], law, 1e-9)
    assert found["metrics/return"][0] == pytest.approx(law @ reward, 1e-11)
    bias = found["solution/value"][0]
    np.testing.assert_allclose(bias - moves @ bias, reward - law @ reward, 0, 1e-8)
    assert_same_bits(found, score(path, "metrics.passes=3000", ranks=3))


@pytest.mark.long
@pytest.mark.parametrize("second", [ALONG, -ACROSS], ids=["same gain", "another"])
def test_two_closed_halves_keep_their_crowds(second, tmp_path):
    half = metropolis(HILLS)
    initial = np.repeat([0.9, 0.1], SIDE**2) / SIDE**2
    moves, reward = sparse.block_diag([half, half]), np.r_[ALONG.ravel(), second.ravel()]
    found = score(write_chain(tmp_path, AVERAGE, moves, reward=reward[:, None], initial=initial))
    law = np.kron([0.9, 0.1], softmax(-HILLS.ravel()))
    np.testing.assert_allclose(found["solution/mean_field"][0], law, 1e-8)
    assert found["metrics/return"][0] == pytest.approx(law @ reward, 1e-9)


@pytest.mark.long
@pytest.mark.parametrize("decades", [2, 6, 100])
@pytest.mark.parametrize("terms", [dict(discount=0.9), AVERAGE], ids=str)
def test_two_wells_get_their_shares_or_no_number(decades, terms, tmp_path):
    energy, output = two_wells(decades, SIDE, SIDE), tmp_path / "scored.h5"
    tables = dict(reward=1.0 * LEFT[:, None], initial=LEFT / LEFT.sum())
    path = write_chain(tmp_path, terms, metropolis(energy), **tables)
    amsa("evaluate", f"game.file={path}", "--output", output, status=None)
    found = read(output)["metrics/return"][0] * (1 - terms.get("discount", 0))
    if decades <= 2 or not np.isnan(found):
        assert found == pytest.approx(softmax(-energy.ravel()) @ LEFT, 1e-7)


@pytest.mark.parametrize("discount", [0.99999, 1])
def test_the_values_of_a_long_walk_to_a_goal(discount, tmp_path):
    goal = (ALONG == 0).ravel()
    moves = sparse.diags(1.0 * ~goal) @ metropolis(HILLS) + sparse.diags(1.0 * goal)
    terms, cost = dict(kind="mdp", discount=discount), -1.0 * ~goal
    found = score(write_chain(tmp_path, terms, moves, reward=cost[:, None]))["solution/value"][0]
    inner = sparse.identity((~goal).sum()) - discount * moves.tocsr()[~goal][:, ~goal]
    np.testing.assert_allclose(found[~goal], spsolve(inner.tocsc(), cost[~goal]), 1e-8)
    np.testing.assert_allclose(found[goal], 0, 0, 1e-7)


def test_a_large_games_yardstick_is_at_most_a_thousandth_too_strict():
    found = evaluate("game.name=grid_crowd", f"game.width={SIDE}", f"game.height={SIDE}")
    assert 1 <= found["relative_gap"] <= 1.001
