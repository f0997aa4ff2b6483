"""The paper's method, with steps left out. The long cases print their shares."""

import shutil

import h5py
import numpy as np
import pytest
from support import DATA, assert_reproducible, evaluate, solve, write_game

LEVELS = ("policy", "mean_field", "value")
MANY = "sampler.agents=65536"
SAMPLERS = {
    "one agent": ["sampler.agents=1", "method=amsa"],
    "agents": ["sampler.agents=1000", "method=amsa"],
    "states": ["sampler.name=states", "method=amsa"],
    "exact": ["sampler.name=exact", "method=amsa"],
}


def ring(folder, size, criterion, unit=1.0, offset=0.0):
    """Agents on a ring are drawn to its middle, pay to move and shun crowds."""
    cell, move = np.arange(size), np.array([-1, 0, 1])
    transition = np.zeros((size, 3, size))
    for action in range(3):
        for noise in move:
            transition[cell, action, (cell + move[action] + noise) % size] += 1 / 3
    reward = 1 - np.abs(cell - size // 2)[:, None] / (size // 2) - np.abs(move) / size
    extra = {"average": {}, "discounted": {"discount": 0.9}, "finite": {"horizon": size}}
    path = write_game(
        folder / "ring.h5",
        {"criterion": criterion, **extra[criterion]},
        transition=transition,
        reward=unit * (reward + offset),
        congestion=np.full(size, unit),
    )
    return [f"game.file={path}"]


def dense(folder, size, unit=1.0, offset=0.0):
    """Random transitions that mix at once, and rewards coupled through two aggregates."""
    random, actions = np.random.default_rng(size), size // 3
    transition = random.random((size, actions, size)) ** 4
    path = write_game(
        folder / "dense.h5",
        {"criterion": "average"},
        transition=transition / transition.sum(axis=2, keepdims=True),
        reward=unit * (0.5 * random.random((size, actions)) + offset),
        aggregate=random.random((2, size)),
        reward_coupling=-0.5 * unit * random.random((size, actions, 2)),
    )
    return [f"game.file={path}"]


def game(folder, kind, size, **rewards):
    if kind == "grid":
        return ["game.name=grid_crowd", f"game.width={size}", f"game.height={size}"]
    return (
        dense(folder, size, **rewards) if kind == "dense" else ring(folder, size, kind, **rewards)
    )


def run(folder, *words, iterations):
    return solve(folder / "result.h5", "method=amsa", *words, f"stop.iterations={iterations}")


def share(result):
    """The last exploitability over the first, which is the uniform policy's."""
    return result["metrics/exploitability"] / result["history/exploitability"][:, 0]


@pytest.mark.parametrize(
    ("kind", "size", "words", "iterations", "target"),
    [
        ("dense", 24, ["sampler.agents=4096"], 1500, 5e-4),
        ("dense", 24, ["sampler.agents=1"], 300000, 0.05),
        ("dense", 24, ["sampler.agents=1", "system.gradient=vanilla"], 300000, 0.05),
        ("dense", 24, ["sampler.agents=256", "method=msa"], 3000, 0.01),
        ("dense", 24, ["sampler.agents=256", "steps.estimate.initial=0.1"], 3000, 0.01),
        ("dense", 24, SAMPLERS["states"], 3000, 0.02),
        ("discounted", 20, ["sampler.agents=8192"], 8000, 0.02),
        ("discounted", 60, SAMPLERS["exact"], 10000, 1e-3),
        ("discounted", 20, [*SAMPLERS["exact"], "system.gradient=vanilla"], 10000, 0.01),
        ("average", 60, ["sampler.agents=8192"], 10000, 0.1),
        ("average", 80, SAMPLERS["exact"], 10000, 0.05),
        ("finite", 8, ["sampler.agents=4096"], 2000, 5e-3),
        ("finite", 12, SAMPLERS["exact"], 3000, 1e-3),
        ("finite", 8, [*SAMPLERS["states"], "sampler.draws=8"], 3000, 0.05),
        ("grid", 8, ["sampler.agents=256"], 10000, 0.1),
    ],
)
def test_converges(tmp_path, kind, size, words, iterations, target):
    assert share(run(tmp_path, *game(tmp_path, kind, size), *words, iterations=iterations)) < target


@pytest.mark.parametrize(
    ("name", "words", "target"),
    [
        ("rock_paper_scissors", ["sampler.agents=2000"], 0.2),  # cycles if the lag is underrated
        ("predator_prey", ["sampler.agents=1000"], 0.03),  # three populations
        ("predator_prey", SAMPLERS["exact"], 3e-3),
    ],
)
def test_games_that_cycle(tmp_path, name, words, target):
    assert share(run(tmp_path, f"game.name={name}", *words, iterations=1500)) < target


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_without_rewards_the_policy_stays(tmp_path, sampler):
    words = [*ring(tmp_path, 8, "discounted", unit=0.0), *SAMPLERS[sampler]]
    np.testing.assert_array_equal(run(tmp_path, *words, iterations=300)["solution/policy"], 1 / 3)


@pytest.mark.parametrize(("sampler", "most"), [(SAMPLERS["exact"], 0.01), ([MANY], 0.05)])
def test_a_warm_start_is_not_thrown_away(tmp_path, sampler, most):
    """A cold start passes through policies that are worse than the uniform one."""
    words = ring(tmp_path, 30, "discounted")
    solve(tmp_path / "good.h5", *words, *SAMPLERS["exact"])
    start = [f"start.policy={tmp_path}/good.h5", "output.metrics_every=10"]
    result = run(tmp_path, *words, *sampler, *start, iterations=150)
    assert result["history/exploitability"].max() < most * evaluate(*words)["exploitability"]


@pytest.mark.parametrize("sampler", ["agents", "states", "exact"])
def test_a_wrong_pure_policy_is_left(tmp_path, sampler):
    words = dense(tmp_path, 12)
    with h5py.File(tmp_path / "pure.h5", "w") as file:
        file["policy"] = np.eye(4)[np.zeros(12, int)]
    start = f"start.policy={tmp_path}/pure.h5:/policy"
    words += ["trials=5"] * (sampler == "agents")  # one in six keeps a nearly tied action
    result = run(tmp_path, *words, *SAMPLERS[sampler], start, iterations=5000)
    assert np.median(share(result)) < 0.01


@pytest.mark.parametrize("entropy", [0.01, 10])
def test_entropy_leads_to_the_softmax_of_the_values(tmp_path, entropy):
    reward = np.array([[0.0, 0.01, 0.02]])
    path = write_game(
        tmp_path / "bandit.h5", {"discount": 0.9}, transition=np.ones((1, 3, 1)), reward=reward
    )
    words = [f"game.file={path}", *SAMPLERS["exact"], f"system.entropy={entropy}"]
    weights = np.exp(reward / entropy)
    policy = run(tmp_path, *words, iterations=3000)["solution/policy"][0]
    np.testing.assert_allclose(policy, weights / weights.sum(), atol=1e-6)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_unit_of_the_rewards_changes_the_policy_step_alone(tmp_path, sampler):
    """A power of two scales every rounding error too, so the runs agree to the last bit."""
    unit = 2.0**20
    plain, scaled = (
        run(tmp_path, *ring(tmp_path, 12, "average", unit=u), *SAMPLERS[sampler], iterations=1500)
        for u in (1.0, unit)
    )
    np.testing.assert_array_equal(plain["solution/policy"], scaled["solution/policy"])
    for level, factor in zip(LEVELS, (unit, 1, 1), strict=True):
        steps = f"history/step/{level}"
        assert plain[steps][0, -1] > 0
        np.testing.assert_array_equal(plain[steps], factor * scaled[steps])


@pytest.mark.parametrize("offset", [-100, 100])
def test_one_agent_outlasts_an_offset_of_the_rewards(tmp_path, offset):
    words = [*dense(tmp_path, 24, offset=offset), "sampler.agents=1"]
    assert share(run(tmp_path, *words, iterations=300000)) < 0.05


@pytest.mark.parametrize("level", LEVELS)
def test_a_given_step_is_used_as_given(tmp_path, level):
    step = f"steps.{level}={{initial: 0.02, delay: 50, power: 0.5}}"
    result = run(tmp_path, *dense(tmp_path, 12), "sampler.agents=500", step, iterations=2000)
    schedule = 0.02 / np.sqrt(1 + result["history/iteration"] / 50)
    np.testing.assert_allclose(result[f"history/step/{level}"][0], schedule, rtol=1e-13)
    assert share(result) < 0.5


def test_the_recorded_steps_are_the_ones_taken(tmp_path):
    words = ["sampler.agents=500", "output.metrics_every=1", "output.record=[theta,f]"]
    result = run(tmp_path, *dense(tmp_path, 12), *words, iterations=60)
    theta, f, step = (result[f"history/{name}/policy"][0] for name in ("theta", "f", "step"))
    assert len(np.unique(step)) > 30
    np.testing.assert_array_equal(theta[1:], (theta - step[:, None, None] * f)[:-1])


@pytest.mark.parametrize(
    ("criterion", "sampler", "gradient"),
    [
        ("average", "one agent", "natural"),
        ("discounted", "states", "vanilla"),
    ],
)
@pytest.mark.long_after(1)
def test_same_bits_on_any_ranks_and_across_a_resume(tmp_path, criterion, sampler, gradient):
    words = [*ring(tmp_path, 70, criterion), *SAMPLERS[sampler], f"system.gradient={gradient}"]
    assert_reproducible(tmp_path, *words, iterations=1203, ranks=(3,))


@pytest.mark.parametrize(
    ("criterion", "gradient"),
    [([], "natural"), (["game.criterion=finite", "game.horizon=2"], "vanilla")],
)
@pytest.mark.long_after(1)
def test_same_bits_when_agents_meet_a_model_in_blocks(tmp_path, criterion, gradient):
    words = [*game(tmp_path, "grid", 58), *criterion, "sampler.agents=4000"]
    words += ["method=amsa", f"system.gradient={gradient}", "output.metrics_every=150"]
    result = assert_reproducible(tmp_path, *words, iterations=300, ranks=(3,))
    assert result["history/step/policy"][0, -1] > 0


@pytest.mark.long
def test_same_bits_from_a_warm_start_that_one_block_holds(tmp_path):
    """Only the last rank's states have a pure policy, and so the largest logits and operator."""
    policy = np.full((70, 3), 1 / 3)
    policy[64:] = [0, 1, 0]
    with h5py.File(tmp_path / "start.h5", "w") as file:
        file["policy"] = policy
    words = [
        *ring(tmp_path, 70, "average"),
        *SAMPLERS["exact"],
        f"start.policy={tmp_path}/start.h5:/policy",
    ]
    assert_reproducible(tmp_path, *words, iterations=200, ranks=(3,))


def check(folder, name, words, iterations, target):
    result = run(folder, *words, f"output.metrics_every={iterations // 40}", iterations=iterations)
    history = result["history/exploitability"]
    late = (history[:, -10:] / history[:, :1]).max()
    ends = " ".join(f"{end:.1e}" for end in share(result))
    print(f"\n{name}: {ends} at the end, at most {late:.1e} in the last quarter")
    assert share(result).max() < target


@pytest.mark.long
@pytest.mark.parametrize(("seed", "unit"), list(enumerate([1, 0.01, 1000])))
@pytest.mark.parametrize(
    ("name", "agents", "iterations", "target"),
    [
        ("random", 65536, 5000, 5e-4),
        ("random", 1, 2000000, 0.05),
        ("random", 65536, 20000, 2e-4),
        ("ring_discounted", 65536, 20000, 0.02),
        ("grid_discounted", 65536, 20000, 0.02),
        ("ring_average", 65536, 20000, 0.1),
        ("ring_finite", 65536, 3000, 5e-3),
    ],
)
def test_reference_games(tmp_path, name, agents, iterations, target, seed, unit):
    path = shutil.copyfile(DATA / f"mfg_{name}.h5", tmp_path / "game.h5")
    with h5py.File(path, "r+") as file:
        for term in {"reward", "reward_coupling", "congestion"} & set(file):
            file[term][...] = unit * file[term][()]
    words = [f"game.file={path}", f"sampler.agents={agents}", f"seed={seed}"]
    check(tmp_path, f"{name}, {agents} agents, {iterations}, x{unit}", words, iterations, target)


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "size", "unit", "target"),
    [
        ("dense", 15, 0.01, 2e-4),
        ("dense", 60, 1000, 2e-4),
        ("discounted", 25, 0.01, 0.02),
        ("discounted", 70, 1, 0.02),
        ("discounted", 100, 1000, 0.02),
        ("grid", 8, 1, 0.02),
        ("grid", 32, 1, 0.02),
        ("average", 25, 1000, 0.1),
        ("average", 30, 1, 0.1),
        ("average", 34, 1, 0.1),
        ("average", 38, 1, 0.1),
        ("average", 100, 0.01, 0.1),
        ("finite", 5, 1000, 5e-3),
        ("finite", 20, 0.01, 5e-3),
    ],
)
def test_half_to_double_the_size(tmp_path, kind, size, unit, target):
    words = [*game(tmp_path, kind, size, unit=unit), MANY]
    check(tmp_path, f"{kind} {size}, x{unit}", words, 3000 if kind == "finite" else 20000, target)
