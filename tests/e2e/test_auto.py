"""What method auto reaches on mean-field games with a model, and what it promises besides."""

import shutil
import signal

import dense_games
import dense_mfg
import h5py
import numpy as np
import pytest
from launching import FOREVER, background, wait_until
from support import (
    DATA,
    assert_reproducible,
    assert_same_bits,
    read,
    refusal,
    resume,
    solve,
    write_game,
)

DISCOUNTED = {"criterion": "discounted", "discount": 0.9}
AVERAGE = {"criterion": "average"}


def game(name, **parameters):
    return [f"game.name={name}", *(f"game.{key}={value}" for key, value in parameters.items())]


TO_REST = "stop.iterations=10000"  # past the point at which a run stops itself


def share(result):
    return result["metrics/exploitability"][0] / result["history/exploitability"][0, 0]


def ring_arrays(size, noise=(-1, 0, 1), unit=1, shift=0):
    """The reference files' ring: a place to be near, a cost of moving, and congestion."""
    states = np.arange(size)
    transition = np.zeros((size, 3, size))
    for action in range(3):
        for slip in noise:
            transition[states, action, (states + action - 1 + slip) % size] += 1 / len(noise)
    reward = (1 - abs(states - size // 2) / (size // 2))[:, None] - np.array([1, 0, 1]) / size
    return transition, unit * reward + shift


def write_congested(path, terms, transition, reward, unit=1):
    size = len(reward)
    write_game(path, terms, transition=transition, reward=reward, congestion=np.full(size, unit))
    with h5py.File(path, "a") as file:
        file["congestion"].attrs["floor"] = 1e-3 / size
    return f"game.file={path}"


def ring(folder, size, terms, unit=1, **options):
    arrays = ring_arrays(size, unit=unit, **options)
    return write_congested(folder / "ring.h5", terms, *arrays, unit=unit)


def dense_congested(transition, reward):
    size = len(reward)

    def model(_, joint):
        return reward - np.log(dense_mfg.mass(joint) + 1e-3 / size), transition

    return dense_mfg.Game(size, reward.shape[1], model)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("random", 1e-9),
        ("ring_discounted", 1e-4),
        ("grid_discounted", 1e-6),
        ("ring_average", 1e-3),
        ("ring_finite", 1e-8),
    ],
)
@pytest.mark.parametrize(("method", "ran"), [("auto", "portfolio"), ("newton", "newton")])
@pytest.mark.long_after(3)
def test_the_reference_games_come_to_rest(tmp_path, name, target, method, ran):
    words = [f"game.file={DATA}/mfg_{name}.h5", f"method={method}", TO_REST]
    result = solve(tmp_path / "result.h5", *words)
    assert (result["@method"], result["@status"]) == (ran, "finished")
    assert share(result) <= target
    assert result["history/samples"][0, -1] == result["history/samples"][0, -2], "it never rested"


@pytest.mark.parametrize("unit", [0.01, 1000])
@pytest.mark.parametrize(("name", "target"), [("random", 1e-9), ("grid_discounted", 1e-6)])
def test_reference_games_in_other_units(tmp_path, name, target, unit):
    path = shutil.copy(DATA / f"mfg_{name}.h5", tmp_path)
    with h5py.File(path, "a") as file:
        for key in {"reward", "reward_coupling", "congestion"} & set(file):
            file[key][...] = unit * file[key][...]
    assert share(solve(tmp_path / "result.h5", f"game.file={path}", TO_REST)) <= target


@pytest.mark.parametrize(
    ("size", "terms", "unit", "target"),
    [
        (25, DISCOUNTED, 1000, 1e-4),
        (100, DISCOUNTED, 0.01, 1e-4),
        (25, AVERAGE, 0.01, 1e-3),
        (100, AVERAGE, 1000, 1e-3),
        (400, DISCOUNTED, 1, 1e-4),
        (5, {"criterion": "finite", "horizon": 5}, 1000, 1e-8),
        (20, {"criterion": "finite", "horizon": 20}, 0.01, 1e-8),
    ],
)
def test_rings_of_other_sizes_and_units(tmp_path, size, terms, unit, target):
    assert share(solve(tmp_path / "result.h5", ring(tmp_path, size, terms, unit))) <= target


@pytest.mark.parametrize(
    ("words", "target"),
    [
        (game("grid_crowd", width=8, height=8), 1e-6),
        pytest.param(game("grid_crowd", width=32, height=32), 1e-6, marks=pytest.mark.long),
        (game("random_mfg", states=15, actions=5, seed=1), 1e-9),
        (game("random_mfg", states=60, actions=20, seed=2), 1e-9),
    ],
)
def test_grids_and_random_games_of_other_sizes(tmp_path, words, target):
    assert share(solve(tmp_path / "result.h5", *words, TO_REST)) <= target


@pytest.mark.parametrize("terms", [DISCOUNTED, {"criterion": "finite", "horizon": 6}])
def test_a_unit_that_is_a_power_of_two_changes_no_bit_of_the_policy(tmp_path, terms):
    plain, scaled = (
        solve(tmp_path / "result.h5", ring(tmp_path, 20, terms, unit), "stop.iterations=60")
        for unit in (1, 2.0**-20)
    )
    assert share(plain) < 0.01
    np.testing.assert_array_equal(plain["solution/policy"], scaled["solution/policy"])


@pytest.mark.parametrize("terms", [DISCOUNTED, AVERAGE, {"criterion": "finite", "horizon": 6}])
def test_a_large_constant_in_the_rewards_does_no_harm(tmp_path, terms):
    assert share(solve(tmp_path / "result.h5", ring(tmp_path, 30, terms, shift=1e4))) <= 1e-4


def test_a_huge_penalty_does_no_harm(tmp_path):
    transition, reward = ring_arrays(30)
    reward[::3, 0] = -1e9
    words = write_congested(tmp_path / "game.h5", DISCOUNTED, transition, reward)
    assert solve(tmp_path / "result.h5", words)["metrics/exploitability"][0] < 1e-4


@pytest.mark.parametrize(("terms", "discount"), [(DISCOUNTED, 0.9), (AVERAGE, 1)])
def test_a_crowd_that_would_rather_stand_still(tmp_path, terms, discount):
    """With no noise, the limit of the crowd hangs on the ratios of vanishing probabilities."""
    result = solve(tmp_path / "result.h5", ring(tmp_path, 20, terms, noise=(0,)))
    dense = dense_congested(*ring_arrays(20, noise=(0,)))
    found = dense_mfg.score(dense, result["solution/policy"], discount).exploitability
    assert found <= 1e-4 * result["history/exploitability"][0, 0]


@pytest.mark.parametrize("terms", [DISCOUNTED, AVERAGE])
def test_two_crowds_that_never_meet_keep_their_sizes(tmp_path, terms):
    transition, reward = np.zeros((20, 3, 20)), np.zeros((20, 3))
    for block, size in ((slice(6), 6), (slice(6, 20), 14)):
        transition[block, :, block], reward[block] = ring_arrays(size)
    crowding = -10 * np.eye(20)[:, None].repeat(3, 1)
    arrays = dict(transition=transition, reward=reward, reward_coupling=crowding)
    words = f"game.file={write_game(tmp_path / 'game.h5', terms, **arrays)}"
    result = solve(tmp_path / "result.h5", words)
    dense = dense_mfg.Game(
        20, 3, lambda _, joint: (reward - 10 * dense_mfg.mass(joint), transition)
    )
    found = dense_mfg.score(dense, result["solution/policy"], terms.get("discount", 1))
    assert found.exploitability <= 1e-5 * result["history/exploitability"][0, 0]


MFGLIB = {
    "beach_bar": dict(horizon=12, n=15, bar_loc=4, p_still=0.8),
    "building_evacuation": dict(horizon=8, n_floor=3, floor_l=4, floor_w=5, eta=0.5),
    "conservative_treasure_hunting": dict(n=4, r=[1, 2, 3, 1.5]),
    "crowd_motion": dict(horizon=7, torus_l=9, torus_w=12, c=4, seed=3),
    "equilibrium_price": dict(horizon=9, d=30, s_inv=6, Q=4),
    "left_right": dict(initial=[0.2, 0.5, 0.3]),
    "linear_quadratic": dict(horizon=9, el=7, sigma=1.1, delta=0.37, k=0.3),
    "random_linear": dict(horizon=6, n=6, seed=6),
    "rock_paper_scissors": dict(horizon=9),
    "susceptible_infected": dict(horizon=21, initial=[0.7, 0.3]),
}


@pytest.mark.parametrize("default", [True, False])
@pytest.mark.parametrize("name", MFGLIB)
def test_mfglibs_games(tmp_path, name, default):
    words = game(name, **({} if default else MFGLIB[name]))
    iterations = 2000 if name == "susceptible_infected" else 150
    assert share(solve(tmp_path / "result.h5", *words, f"stop.iterations={iterations}")) <= 1e-3


@pytest.mark.long
def test_a_wide_grid_on_two_ranks(tmp_path):
    words = game("grid_crowd", width=128, height=128)
    assert share(solve(tmp_path / "result.h5", *words, "stop.iterations=600", ranks=2)) <= 0.01


@pytest.mark.parametrize("terms", [DISCOUNTED, AVERAGE, {"criterion": "finite", "horizon": 5}])
def test_entropy_gives_the_policy_that_is_the_softmax_of_its_own_values(tmp_path, terms):
    entropy, discount = 0.3, terms.get("discount", 1)
    result = solve(
        tmp_path / "result.h5", ring(tmp_path, 12, terms), f"system.entropy={entropy}", TO_REST
    )
    transition, reward = ring_arrays(12)
    policies, densities = result["solution/policy"][0], result["solution/mean_field"][0]
    if "horizon" not in terms:
        policies, densities = [policies], [densities] * 3000
    value, answers = np.zeros(12), []
    for density in densities[::-1]:
        q = reward - np.log(density + 1e-3 / 12)[:, None] + discount * transition @ value
        weights = np.exp((q - q.max(1, keepdims=True)) / entropy)
        answers.insert(0, dense_mfg.normalised(weights))
        value = q.max(1) + entropy * np.log(weights.sum(1))
        value -= value.mean()
    np.testing.assert_allclose(policies, answers[: len(policies)], atol=1e-9)


@pytest.mark.parametrize(
    "words",
    [
        game("grid_crowd", width=9, height=11),
        game("garnet_mfg", states=700, criterion="average"),
        game("predator_prey", size=9, horizon=4),
        game("equilibrium_price", s_inv=70, horizon=3, d=20),
    ],
    ids=lambda words: words[0],
)
@pytest.mark.long_after(1)
def test_the_same_bits_on_any_ranks_and_across_a_resume(tmp_path, words):
    result = assert_reproducible(tmp_path, *words, iterations=20, ranks=(3,))
    assert share(result) < 0.2
    portable = {"AMSA_ISA": "portable"}
    assert_same_bits(result, solve(tmp_path / "p.h5", *words, "stop.iterations=20", env=portable))


@pytest.mark.parametrize("pause", [0, 1, 33, 700])
def test_a_resume_from_any_stage(tmp_path, pause):
    words = [ring(tmp_path, 20, DISCOUNTED), "stop.iterations=1000"]
    solve(tmp_path / "paused.h5", words[0], f"stop.iterations={pause}")
    assert_same_bits(solve(tmp_path / "whole.h5", *words), resume(tmp_path / "paused.h5", words[1]))


@pytest.mark.long
def test_a_signal_stops_a_run_that_then_resumes_to_the_same_bits(tmp_path):
    words, path = game("grid_crowd", width=96, height=96), tmp_path / "stopped.h5"
    saving = [f"output.file={path}", "output.checkpoint_seconds=0.5"]
    with background("run", *words, *saving, FOREVER) as process:
        wait_until(path.exists)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 75
    total = f"stop.iterations={read(path)['@iteration'] + 30}"
    assert_same_bits(solve(tmp_path / "whole.h5", *words, total), resume(path, total))


@pytest.mark.parametrize(
    "words", [game("crowd_modelling"), game("garnet_mfg", states=700)], ids=lambda words: words[0]
)
def test_a_warm_start_is_not_given_up_for_a_worse_policy(tmp_path, words):
    rough = solve(tmp_path / "rough.h5", *words, "stop.iterations=8")
    start = f"start.policy={tmp_path}/rough.h5"
    gaps = solve(tmp_path / "warm.h5", *words, start, "stop.iterations=30")
    gaps = gaps["history/exploitability"][0]
    assert gaps[0] == pytest.approx(rough["metrics/exploitability"][0], rel=1e-6)
    assert gaps.max() <= 1.02 * gaps[0]
    assert gaps[-1] < gaps[0] / 10


def test_a_pure_and_wrong_start_is_left(tmp_path):
    with h5py.File(tmp_path / "start.h5", "w") as file:
        file["policy"] = np.tile([1.0, 0, 0], (30, 1))
    words = [ring(tmp_path, 30, DISCOUNTED), f"start.policy={tmp_path}/start.h5"]
    assert share(solve(tmp_path / "result.h5", *words)) < 1e-4


@pytest.mark.parametrize("terms", [DISCOUNTED, AVERAGE, {"criterion": "finite", "horizon": 4}])
def test_with_exploitability_off_the_solution_holds_good_estimates(tmp_path, terms):
    words = ring(tmp_path, 12, terms)
    scored = solve(tmp_path / "scored.h5", words, TO_REST)
    plain = solve(tmp_path / "plain.h5", words, TO_REST, "metrics.exploitability=false")
    np.testing.assert_array_equal(plain["solution/policy"], scored["solution/policy"])
    for name in ("solution/mean_field", "solution/value"):
        np.testing.assert_allclose(plain[name], scored[name], atol=1e-4)


def test_a_goal_is_met_between_history_points_and_leaves_no_trace_in_a_longer_run(tmp_path):
    words, path = [*game("crowd_modelling_2d", horizon=10), "trials=2"], tmp_path / "result.h5"
    every = solve(path, *words, "stop.iterations=15", "output.metrics_every=1")
    gaps = every["history/relative_gap"][0]
    goal = f"stop.relative={gaps[14]}"
    early = solve(path, *words, goal, ranks=2)
    assert early["@status"] == "converged" and early["@iteration"] == gaps[:15].argmin() > 10
    longer = ["stop.iterations=22", "stop.relative=auto"]
    assert_same_bits(solve(tmp_path / "whole.h5", *words, *longer), resume(path, *longer))


def test_every_iteration_does_work_until_the_method_rests(tmp_path):
    words = ["game.name=susceptible_infected", "stop.iterations=100", "output.metrics_every=1"]
    passes = np.diff(solve(tmp_path / "result.h5", *words)["history/samples"][0]) / (51 * 2 * 2)
    assert passes.min() >= 1


@pytest.mark.parametrize(
    "words",
    [
        ["steps.policy.initial=0.1"],
        ["steps.value.power=0.5"],
        ["steps.estimate.initial=0.5"],
        ["system.gradient=vanilla"],
    ],
    ids=lambda words: words[0],
)
def test_where_auto_is_amsa(tmp_path, words):
    words = ["game.name=grid_crowd", "stop.iterations=3", *words]
    result = solve(tmp_path / "auto.h5", *words)
    assert result["@method"] == "amsa"
    assert_same_bits(result, solve(tmp_path / "amsa.h5", *words, "method=amsa"))


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        game("crowd_motion", torus_l=400, torus_w=400),
        game("grid_crowd", width=300, height=400, criterion="finite", horizon=5),
        game("garnet_mfg", states=700000, criterion="finite", horizon=3),
    ],
    ids=lambda words: words[0],
)
def test_large_finite_games(tmp_path, words):
    result = solve(tmp_path / "result.h5", *words, "stop.relative=1e-3", "stop.iterations=1000")
    assert share(result) <= 1.01e-3


def test_a_method_without_a_step_refuses_one():
    words = ["game.name=beach_bar", "steps.policy.initial=1"]
    assert "no such step" in refusal("check", *words, "method=newton")
    assert "no such step" in refusal("check", *words, "method=portfolio")


def test_the_epidemics_equilibrium_by_an_independent_account(tmp_path):
    result = solve(tmp_path / "result.h5", "game.name=susceptible_infected")
    dense = dense_games.susceptible_infected()
    found = dense_mfg.score(dense, result["solution/policy"][0][:, None]).exploitability
    assert found <= 1e-3 * result["history/exploitability"][0, 0]


def test_samples_of_a_very_wide_crowd_go_to_a_method_with_brief_iterations(tmp_path):
    words = [*game("grid_crowd", width=510, height=510), "sampler.agents=1000"]
    words += ["stop.iterations=2", "metrics.exploitability=false"]
    assert solve(tmp_path / "result.h5", *words)["@method"] == "amsa"
