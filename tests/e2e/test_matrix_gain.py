"""The default learner of mean-field games."""

import h5py
import learner_games
import numpy as np
import pytest
import simulators
from simulators import ENDEMIC, FIRMS, hidden, plugin
from support import DATA, ROOT, assert_reproducible, evaluate, read, refusal, solve, write_game

RING = f"game.file={DATA / 'mfg_ring_discounted.h5'}"


def learn(path, *words, samples, iterations=100, horizon=1):
    """With about so many samples, of which the agents take half."""
    agents = f"sampler.agents={int(samples / (2 * iterations * horizon))}"
    length = f"stop.iterations={iterations}", f"output.metrics_every={iterations}"
    result = solve(path, *words, agents, *length, timeout=3000)
    assert result["@method"] == "matrix_gain"
    assert 0.8 * samples <= result["history/samples"].max() <= 1.01 * samples
    return result


def fork(folder):
    """Whoever takes a road stays in its town, which pays less the more live there."""
    coupling = np.zeros((3, 2, 3))
    coupling[1, :, 1] = coupling[2, :, 2] = -1
    path = write_game(
        folder / "fork.h5",
        {"discount": 0.9},
        transition=np.eye(3)[[[1, 2], [1, 1], [2, 2]]],
        reward=np.array([[0, 0], [1, 1], [0.8, 0.8]]),
        reward_coupling=coupling,
        initial=np.eye(3)[0],
    )
    return f"game.file={path}"


def test_the_fork_splits_as_it_must(tmp_path):
    result = solve(tmp_path / "r.h5", fork(tmp_path), "sampler.name=agents")
    assert result["@status"] == "converged"
    assert result["solution/policy"][0, 0] == pytest.approx([0.6, 0.4], abs=1e-5)


def test_a_way_out_that_nobody_wants_stays_empty(tmp_path):
    """Any chance of it, however small, would take the whole crowd in the end."""
    transition = np.zeros((3, 3, 3))
    transition[:2, :2, :2] = [[[0.8, 0.2], [0.3, 0.7]], [[0.6, 0.4], [0.1, 0.9]]]
    transition[:2, 2, 2] = transition[2, :, 2] = 1
    reward = np.array([[1, 0.8, 1], [1.2, 1, 1], [0, 0, 0]])
    arrays = {"reward": reward, "congestion": [1, 1, 0], "initial": [0.5, 0.5, 0]}
    path = write_game(tmp_path / "g.h5", {"discount": 0.9}, transition=transition, **arrays)
    for agents in (30, 3000):
        words = f"game.file={path}", f"sampler.agents={agents}", "stop.iterations=100"
        assert solve(tmp_path / "r.h5", *words)["solution/mean_field"][0, 2] == 0


def test_a_simulator_whose_moves_see_the_crowd(tmp_path):
    result = learn(tmp_path / "r.h5", hidden(ENDEMIC, tmp_path), samples=1e7)
    assert simulators.share(simulators.endemic(), result["solution/policy"][0]) < 0.02


@pytest.mark.parametrize("seed", [*range(0, 36, 7), 1009])
def test_a_part_of_the_family(tmp_path, seed):
    check_family_member(tmp_path, seed)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1000, 1216))
def test_the_family(tmp_path, seed):
    check_family_member(tmp_path, seed)


def check_family_member(folder, seed):
    name = learner_games.write(seed, folder / "game.h5")
    with h5py.File(folder / "game.h5") as file:
        horizon = file.attrs.get("horizon", 1)
    result = learn(folder / "r.h5", f"game.file={folder / 'game.h5'}", samples=8e7, horizon=horizon)
    assert result["metrics/relative_gap"][0] < 0.03, name


@pytest.mark.parametrize("sampler", ["sampler.agents=1", "sampler.name=states"])
def test_a_single_trajectory_and_no_trajectory(tmp_path, sampler):
    length = f"stop.iterations={1000000 if 'agents' in sampler else 5000}"
    result = solve(tmp_path / "r.h5", RING, sampler, length)
    assert result["@method"] == "matrix_gain"
    assert result["metrics/relative_gap"][0] < 0.08


@pytest.mark.parametrize(
    "game",
    [
        [RING],
        [f"game.file={DATA / 'mfg_ring_average.h5'}"],
        ["game.name=predator_prey", "game.size=3", "game.horizon=4"],
    ],
)
def test_a_given_entropy_leads_to_the_exact_methods_policy(tmp_path, game):
    words = [*game, "system.entropy=0.5"]
    exact = solve(tmp_path / "exact.h5", *words, "stop.iterations=200")
    learnt = solve(tmp_path / "r.h5", *words, "sampler.agents=1e10", "stop.iterations=40")
    np.testing.assert_allclose(learnt["solution/policy"], exact["solution/policy"], atol=2e-3)


def test_a_good_start_is_kept_and_a_bad_one_does_no_harm(tmp_path):
    best = solve(tmp_path / "exact.h5", RING)["solution/policy"][0]
    worst = write_game(tmp_path / "worst.h5", policy=np.eye(3)[best.argmin(axis=1)])
    words = [RING, "sampler.agents=1e6", "stop.iterations=50"]
    cold, good, bad = (
        solve(tmp_path / "r.h5", *words, start)["metrics/relative_gap"][0]
        for start in (
            "seed=0",
            f"start.policy={tmp_path}/exact.h5",
            f"start.policy={worst}:/policy",
        )
    )
    assert good < 1e-6 and bad < 2 * cold


@pytest.mark.parametrize("word", ["steps.policy.initial=0.1", "system.gradient=vanilla"])
def test_the_papers_settings_select_the_papers_method(tmp_path, word):
    result = solve(tmp_path / "r.h5", RING, "sampler.agents=64", "stop.iterations=1", word)
    assert result["@method"] == "amsa"


def test_it_needs_samples():
    assert "matrix_gain needs samples" in refusal("run", RING, "method=matrix_gain")


GRID = ["game.name=grid_crowd", "game.width=12"]
SIR = ROOT / "games" / "sir.c"
CASES = {
    "firms": lambda folder: [plugin(FIRMS, folder), "sampler.agents=700"],
    "blocks of a simulator": lambda folder: [
        plugin(FIRMS, folder),
        "game.sizes=170",
        "game.efforts=2",
        "sampler.name=states",
    ],
    "counts": lambda folder: [*GRID, "sampler.agents=1e9"],
    "an epidemic": lambda folder: [hidden(SIR, folder), "game.horizon=4", "sampler.agents=50"],
    "trials": lambda folder: [plugin(FIRMS, folder), "sampler.agents=200", "trials=2"],
}


@pytest.mark.parametrize(
    ("case", "ranks"),
    [
        ("counts", (2,)),
        *(pytest.param(case, (2, 3, 5), marks=pytest.mark.long) for case in CASES),
    ],
)
def test_the_same_bits(tmp_path, case, ranks):
    assert_reproducible(tmp_path, *CASES[case](tmp_path), iterations=12, ranks=ranks)
    whole, paused = read(tmp_path / "whole.h5"), read(tmp_path / "paused.h5")
    for name in ("state/tallies", "state/moves"):
        np.testing.assert_array_equal(whole[name], paused[name])


@pytest.mark.long
@pytest.mark.parametrize(
    ("words", "horizon", "samples", "most"),
    [
        ([ENDEMIC], 1, 1e8, 0.003),
        (["game.name=grid_crowd", "game.width=32"], 1, 1e8, 0.03),
        (["game.name=grid_crowd", "game.width=100"], 1, 1e9, 0.08),
        ([RING], 1, 1e8, 0.02),
        ([f"game.file={DATA / 'mfg_ring_average.h5'}"], 1, 1e8, 0.05),
        (["game.name=susceptible_infected"], 51, 1e8, 0.05),
    ],
)
def test_the_median_gap_of_five_trials(tmp_path, words, horizon, samples, most):
    words = [plugin(ENDEMIC, tmp_path)] if words == [ENDEMIC] else words
    size = {"samples": samples, "iterations": 1000, "horizon": horizon}
    gaps = learn(tmp_path / "r.h5", *words, "trials=5", **size)["metrics/relative_gap"]
    print(*words, f"median {np.median(gaps):.2g}, worst {gaps.max():.2g}")
    assert np.median(gaps) <= most


@pytest.mark.long
def test_firms_by_default(tmp_path):
    result = solve(tmp_path / "r.h5", plugin(FIRMS, tmp_path), "trials=5")
    shares = [simulators.share(simulators.firms(), policy) for policy in result["solution/policy"]]
    sizes = [simulators.mean_size(policy) for policy in result["solution/policy"]]
    print("firms", shares, sizes)
    assert result["@status"] == "converged"
    assert max(shares) < 0.01
    assert sizes == pytest.approx([207.81] * 5, rel=0.02)


@pytest.mark.long
@pytest.mark.parametrize("which", range(10))
def test_simulators_of_other_kinds_by_default(tmp_path, which):
    source, path = simulators.PLUGINS / "ten_games.c", tmp_path / "r.h5"
    words = [f"game.which={which}", "trials=5"]
    result = solve(path, hidden(source, tmp_path), *words, status=None, timeout=3000)
    model = [plugin(source, tmp_path), words[0]]
    uniform, shares = evaluate(*model)["exploitability"], []
    for policy in result["solution/policy"]:
        given = write_game(tmp_path / "policy.h5", policy=policy)
        shares.append(evaluate(*model, "--policy", f"{given}:/policy")["exploitability"] / uniform)
    print(which, np.round(shares, 5), result["metrics/relative_gap"].round(4), result["@status"])
    assert np.median(shares) <= 0.02
    assert np.all((np.array(shares) <= 0.01) | (result["metrics/relative_gap"] > 0.01))
