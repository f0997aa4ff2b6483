"""What zero_sum, mdp, robust_q and tdc must all do."""

import h5py
import numpy as np
import pytest
from exact_answers import duality_gap, random_game, robust_q, save, td_values
from support import DATA, ROOT, assert_same_bits, build_plugin, evaluate, refusal, solve

FILES = [
    [f"game.file={DATA}/{name}.h5", f"system.name={name}"]
    for name in ("zero_sum", "robust_q", "tdc")
]
SHORT = ["sampler.agents=100", "stop.iterations=200"]


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulator")
    return f"game.plugin={build_plugin(ROOT / 'tests/plugins/simulated_game.c', folder)}"


def simulators_model(*actions):
    states = np.eye(5)
    transition = 0.75 * states[(np.c_[:5] + np.arange(4) + 1) % 5] + 0.25 * states[0]
    reward = np.arange(20) ** 2 % 7 / 4
    shape = (5, *actions)
    return dict(
        transition=transition.reshape(*shape, 5), reward=reward.reshape(shape), discount=0.8
    )


@pytest.mark.parametrize("sampler", ["agents", "states"])
def test_simulators_are_solved(tmp_path, simulator, sampler):
    words = [simulator, "sampler.agents=200" if sampler == "agents" else "sampler.name=states"]
    words.append("stop.iterations=10000")
    result = solve(tmp_path / "r.h5", *words, "game.players=two", "system.entropy=0.1")
    pair = result["solution/policy1"][0], result["solution/policy2"][0]
    assert duality_gap(simulators_model(2, 2), *pair, 0.1) < 1e-3
    assert 0 < result["metrics/duality_gap"][0] < 1e-3

    result = solve(tmp_path / "r.h5", *words, "system.name=robust_q")
    np.testing.assert_allclose(result["solution/q"][0], robust_q(simulators_model(4), 0.1), 0.01)
    assert np.isnan(result["metrics/q_error"][0])

    result = solve(tmp_path / "r.h5", *words, "system.name=mdp")
    np.testing.assert_allclose(result["solution/q"][0], robust_q(simulators_model(4), 0), 0.01)
    assert result["metrics/exploitability_high"][0] < 1e-2 and result["@estimated"]


def test_tdc_evaluates_on_a_simulator(tmp_path, simulator):
    game = simulators_model(4) | dict(
        features=np.c_[np.ones(5), :5],
        target_policy=np.tile([0.1, 0.2, 0.3, 0.4], (5, 1)),
        behavior_policy=np.full((5, 4), 0.25),
    )
    words = [simulator, "sampler.agents=200", "stop.iterations=10000"]
    weights = solve(tmp_path / "r.h5", *words)["solution/weights"][0]
    np.testing.assert_allclose(game["features"] @ weights, td_values(game), rtol=0.005)


@pytest.mark.parametrize("game", FILES)
def test_the_portable_path_gives_the_same_bits(tmp_path, game):
    portable = solve(tmp_path / "portable.h5", *game, *SHORT, env={"AMSA_ISA": "portable"})
    assert_same_bits(solve(tmp_path / "r.h5", *game, *SHORT), portable)


@pytest.mark.parametrize("game", FILES)
def test_a_run_starts_from_recorded_levels(tmp_path, game):
    first = solve(tmp_path / "first.h5", *game, *SHORT, "method=amsa", "output.record=[theta,f]")
    recorded = [name for name in first if name.startswith(("history/theta/", "history/f/"))]
    recorded = [name for name in recorded if first[name].ndim > 2]
    with h5py.File(tmp_path / "start.h5", "w") as file:
        for name in recorded:
            file[name.removeprefix("history/")] = first[name][0, -1]
    words = [f"start.file={tmp_path}/start.h5", "output.record=[theta,f]"]
    second = solve(tmp_path / "second.h5", *game, *SHORT, *words)
    assert len(recorded) == 6
    for name in recorded:
        np.testing.assert_array_equal(second[name][0, 0], first[name][0, -1], err_msg=name)


@pytest.mark.parametrize("words", ["sampler.agents=7", "sampler.name=states", "method=auto"])
@pytest.mark.parametrize(("reward", "discount"), [(0, 0.9), (-3, 0.9), (2, 0)])
def test_constant_rewards_give_constant_values(tmp_path, words, reward, discount):
    for name, shape in [("value", (3, 2, 2)), ("q", (3, 2))]:
        game = random_game(0, *shape, branching=2, discount=discount)
        game = save(tmp_path / "g.h5", game | {"reward": np.full(shape, reward)})
        result = solve(tmp_path / "r.h5", game, words, "stop.iterations=100")
        np.testing.assert_allclose(result[f"solution/{name}"], reward / (1 - discount), atol=1e-12)


ZERO_SUM, MDP = "game.name=random_zero_sum", "game.name=garnet"
FINITE = "game.criterion=finite game.horizon=3"


@pytest.mark.parametrize(
    "words",
    [
        f"{ZERO_SUM} stop.iterations=0",
        f"{ZERO_SUM} {FINITE}",
        f"{ZERO_SUM} {FINITE} sampler.agents=9",
        f"{ZERO_SUM} sampler.agents=9 system.entropy=0.1",
        f"{MDP} sampler.agents=9",
        f"{MDP} sampler.agents=9 game.criterion=average",
        f"{MDP} sampler.agents=9 {FINITE}",
    ],
)
def test_a_results_policy_evaluates_to_its_metrics(tmp_path, words):
    result = solve(tmp_path / "r.h5", "game.states=9", "stop.iterations=2", *words.split())
    metrics = evaluate("--policy", tmp_path / "r.h5")
    assert metrics["exploitability"] == result["metrics/exploitability"][0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{MDP} method=policy_iteration sampler.agents=9", "policy_iteration needs sampler.name"),
        (f"{MDP} method=certainty_equivalence", "certainty_equivalence needs samples"),
        (f"{ZERO_SUM} method=shapley_iteration", "shapley_iteration needs a system.entropy"),
        (f"{ZERO_SUM} method=damped_newton {FINITE}", "damped_newton needs a game without a hor"),
        (f"{ZERO_SUM} steps.estimate.initial=2", "steps.estimate.initial: 2 is outside"),
    ],
)
def test_a_refusal_names_what_is_at_fault(words, cause):
    assert cause in refusal("check", *words.split())
