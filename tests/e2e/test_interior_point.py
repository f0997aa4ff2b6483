"""Large stationary games, which `auto` gives to the interior-point method."""

import h5py
import numpy as np
import pytest
import sparse_games
from support import assert_reproducible, read, solve

long = pytest.mark.long
SETTINGS = [(0.9, 1.0), (0.9, 0.05), (0.99, 0.2), (None, 1.0), (None, 0.05)]


def crowd(width):
    return ["game.name=grid_crowd", f"game.width={width}", f"game.height={width}"]


def solve_file(game, goal):
    """Checks the answer and its score against the oracle."""
    stop = [f"stop.relative={goal}", "stop.iterations=100"]
    result = solve(game.with_name("out.h5"), f"game.file={game}", *stop)
    assert (result["@method"], result["@status"]) == ("interior_point", "converged")
    gap = sparse_games.exploitability(game, result["solution/policy"][0])
    assert gap <= goal * sparse_games.exploitability(game)
    assert result["metrics/exploitability"][0] == pytest.approx(gap, rel=0.01, abs=1e-7)
    return result


def steps(result):
    return result["history/iteration"][-1]


@pytest.mark.parametrize(
    ("family", "discount", "congestion"),
    [("cube", 0.9, 0.05), ("geometric", None, 0.05), ("savings", 0.9, 1), ("scattered", 0.9, 1)],
)
@pytest.mark.long_after(2)
def test_games_that_are_no_grids(tmp_path, family, discount, congestion):
    sparse_games.write(tmp_path / "game.h5", family, 1024, 0, discount, congestion)
    assert steps(solve_file(tmp_path / "game.h5", 1e-3)) <= 40


@long
@pytest.mark.parametrize(("discount", "congestion"), SETTINGS)
@pytest.mark.parametrize("family", sparse_games.FAMILIES)
def test_the_seeded_family(tmp_path, family, discount, congestion):
    sparse_games.write(tmp_path / "game.h5", family, 1100, 100, discount, congestion)
    solve_file(tmp_path / "game.h5", 1e-3)


def test_a_long_ring_under_the_average_reward(tmp_path):
    sparse_games.write_beach(tmp_path / "game.h5", 1500)
    assert steps(solve_file(tmp_path / "game.h5", 1e-6)) <= 20


def test_illegal_actions_are_never_taken(tmp_path):
    reward = sparse_games.write(tmp_path / "game.h5", "grid", 1024, 1)
    illegal = np.random.default_rng(0).random(reward.shape) < [0.5, 0.1, 0.1, 0.1, 0]
    with h5py.File(tmp_path / "game.h5", "a") as file:
        file["reward"][...] = np.where(illegal, -np.inf, reward)
    assert not solve_file(tmp_path / "game.h5", 1e-3)["solution/policy"][0][illegal].any()


def test_nobody_stands_in_a_wall(tmp_path):
    walls = sparse_games.rooms(40)
    sparse_games.write_map(tmp_path / "map.txt", walls)
    words = ["game.name=grid_crowd", f"game.map={tmp_path / 'map.txt'}", "stop.relative=1e-4"]
    result = solve(tmp_path / "out.h5", *words)
    assert steps(result) <= 20
    np.testing.assert_array_equal(result["solution/mean_field"][0] == 0, walls.flatten())


@pytest.mark.parametrize("width", [40, pytest.param(96, marks=long)])
def test_rooms_that_end_empty(tmp_path, width):
    sparse_games.write_crowd(tmp_path / "game.h5", sparse_games.rooms(width), congestion=0.05)
    words = [f"game.file={tmp_path / 'game.h5'}", "stop.relative=0.01", "stop.iterations=80"]
    result = solve(tmp_path / "out.h5", *words)
    assert np.median(result["solution/mean_field"][0]) < 1e-3 / width**2


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=long)])
def test_a_crowd_that_starts_in_one_state_of_a_long_ring(tmp_path, ranks):
    sparse_games.write(tmp_path / "game.h5", "ring", 3000, 0)
    words = [f"game.file={tmp_path / 'game.h5'}", "stop.iterations=5"]
    even = solve(tmp_path / "even.h5", *words)
    with h5py.File(tmp_path / "game.h5", "a") as file:
        file["initial"] = 1.0 * (np.arange(3000) == 1234)
    result = solve(tmp_path / "out.h5", *words, ranks=ranks)
    np.testing.assert_allclose(result["solution/policy"], even["solution/policy"], atol=0.05)
    assert result["metrics/settled_gap"][0] < 0.5 * result["history/settled_gap"][0, 0]


@long
def test_a_large_chain_that_mixes_fast(tmp_path):
    words = ["game.name=garnet_mfg", "game.states=100000", "stop.iterations=60"]
    assert solve(tmp_path / "out.h5", *words, "stop.relative=1e-3")["@status"] == "converged"


@long
def test_no_size_falls_back_on_the_learner(tmp_path):
    result = solve(tmp_path / "out.h5", *crowd(320), "stop.relative=0.01")
    assert result["@method"] == "interior_point" and steps(result) <= 15


def test_a_good_start_is_not_lost(tmp_path):
    good = solve(tmp_path / "good.h5", *crowd(32), "stop.relative=1e-5")
    words = [*crowd(32), f"start.policy={tmp_path / 'good.h5'}", "stop.iterations=5"]
    again = solve(tmp_path / "again.h5", *words)
    np.testing.assert_allclose(again["solution/policy"][0], good["solution/policy"][0], rtol=1e-12)


def test_an_entropy_gives_the_soft_best_response(tmp_path):
    reward = sparse_games.write(tmp_path / "game.h5", "grid", 1024, 2)
    words = [f"game.file={tmp_path / 'game.h5'}", "system.entropy=0.1", "stop.iterations=20"]
    result = solve(tmp_path / "out.h5", *words)
    reward = reward - np.log(result["solution/mean_field"][0] + 1e-3 / 1024)[:, None]
    rows, value = sparse_games.transitions(read(tmp_path / "game.h5")), np.zeros(1024)
    for _ in range(300):
        q = reward + 0.9 * (rows @ value).reshape(reward.shape)
        value = 0.1 * np.logaddexp.reduce(q / 0.1, axis=1)
    soft = np.exp((q - value[:, None]) / 0.1)
    np.testing.assert_allclose(result["solution/policy"][0], soft, atol=1e-5)


def test_ranks_and_resumes_give_the_same_bits_while_states_empty(tmp_path):
    sparse_games.write(tmp_path / "game.h5", "grid", 1024, 0, congestion=0.05)
    assert_reproducible(tmp_path, f"game.file={tmp_path / 'game.h5'}", iterations=24, ranks=(2,))


@long
@pytest.mark.parametrize(("family", "iterations"), [("ring", 60), ("scattered", 12)])
def test_so_they_do_when_another_method_goes_on(tmp_path, family, iterations):
    sparse_games.write(tmp_path / "game.h5", family, 1024, 0)
    assert_reproducible(tmp_path, f"game.file={tmp_path / 'game.h5'}", iterations=iterations)


@long
def test_so_they_do_with_a_multigrid_of_several_blocks(tmp_path):
    assert_reproducible(tmp_path, *crowd(150), iterations=8, ranks=(2, 3))
