"""The mdp system: the plain optimum of a decision process."""

import itertools

import h5py
import numpy as np
import pytest
from dense_mdp import (
    CRITERIA,
    SHAPES,
    TWISTS,
    awkward_game,
    exploitability,
    save,
    uniform,
    values,
)
from support import (
    amsa,
    assert_reproducible,
    build_plugin,
    evaluate,
    read,
    refusal,
    solve,
    write_game,
)

FAMILY = list(enumerate(itertools.product(SHAPES, CRITERIA, TWISTS)))
QUICK = [
    case if case[0] % 12 == 0 else pytest.param(*case, marks=pytest.mark.long) for case in FAMILY
]


def reported_values(game, result):
    found = result.get("solution/gain", result["solution/value"])[0]
    return found[0] if "horizon" in game else found


def assert_honest(game, plain, result, share):
    """The values and metrics are the policy's, whose gap is within a share of the uniform one's."""
    policy, states = result["solution/policy"][0], len(plain["initial"])
    own = values(game, policy)
    size = np.ptp(plain["reward"]) + np.abs(own[:states]).max()
    np.testing.assert_allclose(reported_values(game, result), own, rtol=1e-9, atol=1e-9 * size)
    assert result["metrics/return"][0] == pytest.approx(own[0], abs=1e-9 * size)
    gap, slack = exploitability(game, policy), 1e-10 * size + 1e-7 * np.ptp(plain["reward"])
    assert result["metrics/exploitability"][0] == pytest.approx(gap, abs=slack)
    assert gap <= share * exploitability(plain, uniform(plain)) + slack


@pytest.mark.parametrize(("seed", "kind"), QUICK)
def test_the_default_is_the_optimum_in_every_state(tmp_path, seed, kind):
    game, plain = awkward_game(seed, *kind)
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game))
    assert_honest(game, plain, result, 0)
    scale = np.ptp(plain["reward"])
    np.testing.assert_allclose(reported_values(game, result), values(game), 1e-9, 1e-7 * scale)
    assert abs(result["metrics/q_error"][0]) <= 1e-8 * scale


@pytest.mark.long
@pytest.mark.parametrize(("seed", "kind"), FAMILY[:75:2])
def test_the_same_where_chains_are_solved_by_iteration(tmp_path, seed, kind):
    game, plain = awkward_game(seed, *kind, states=300)
    assert_honest(game, plain, solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game)), 0)


@pytest.mark.parametrize(("seed", "kind"), QUICK[::3])
@pytest.mark.parametrize("sampler", ["agents", "states"])
def test_sampled_defaults_get_there(tmp_path, sampler, seed, kind):
    game, plain = awkward_game(1000 + seed, *kind)
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), f"sampler.name={sampler}")
    assert_honest(game, plain, result, 1e-2)


@pytest.mark.parametrize(
    ("criterion", "words"),
    [
        ("0.9", "method=amsa sampler.name=agents"),
        ("average", "method=msa sampler.name=states"),
        ("finite", "method=amsa sampler.name=states"),
        ("finite", "method=msa sampler.agents=400 stop.relative=1e-2"),
        ("episodic", "steps.q.initial=0.5"),
    ],
)
def test_q_learning_gets_there_beside_a_pit(tmp_path, criterion, words):
    game, plain = awkward_game(2, "random", criterion, "pit")
    result = solve(tmp_path / "r.h5", save(tmp_path / "g.h5", game), *words.split())
    assert result["@method"] in ("amsa", "msa")
    assert_honest(game, plain, result, 1e-2)


@pytest.mark.parametrize("criterion", ["0.9", "average", "finite"])
def test_a_given_policy_is_scored_and_improved(tmp_path, criterion):
    game, plain = awkward_game(3, "traps", criterion, "plain")
    game["legal"] = game["reward"] < game["reward"].max(axis=1, keepdims=True)
    policy = uniform(game) * np.random.default_rng(0).random(uniform(game).shape)
    policy /= policy.sum(axis=-1, keepdims=True)
    file, source = save(tmp_path / "g.h5", game), write_game(tmp_path / "p.h5", policy=policy)
    found = evaluate(file, "--policy", f"{source}:/policy", "--output", tmp_path / "e.h5")
    assert_honest(game, plain, read(tmp_path / "e.h5"), 10)
    assert found["exploitability"] == pytest.approx(exploitability(game, policy), rel=1e-6)
    result = solve(tmp_path / "r.h5", file, f"start.policy={source}:/policy")
    assert result["history/exploitability"][0, 0] == pytest.approx(found["exploitability"])
    assert_honest(game, plain, result, 0)
    q = result["solution/q"][0]
    assert np.all(q[..., ~game["legal"]] == -np.inf)
    if criterion == "0.9":
        best = game["reward"] + 0.9 * game["transition"] @ values(game)
        np.testing.assert_allclose(q[game["legal"]], best[game["legal"]], rtol=1e-12)
        error = np.abs(read(tmp_path / "e.h5")["solution/q"][0] - best)[game["legal"]].max()
        assert found["q_error"] == pytest.approx(error)


def test_rewards_and_transitions_that_depend_on_time(tmp_path):
    source = tmp_path / "tides.c"
    source.write_text("""#include <amsa/game.h>
static int setup(void *game, amsa_game_info *info, amsa_error *error) {
  info->states = 3, info->actions = 2;
  info->reward_sees = info->transition_sees = AMSA_SEES_TIME;
  return 0;
}
static void reward(const void *game, const amsa_field *f, int64_t first, int count, double *r) {
  for (int i = 0; i < 2 * count; i++) r[i] = (3 * (2 * first + i) + 5 * f->time) % 7;
}
static int move(const void *game, const amsa_field *f, int64_t s, int a, int64_t *to, double *p) {
  for (int i = 0; i < 3; i++) to[i] = i, p[i] = i == (s + a + f->time) % 3 ? 0.8 : 0.1;
  return 3;
}
AMSA_GAME(tides) = {AMSA_GAME_HEADER, .name = "tides", .kind = AMSA_MDP, .criterion = AMSA_FINITE,
                    .horizon = 5, .setup = setup, .reward = reward, .transition = move};
""")
    value = np.zeros(3)
    for t in reversed(range(5)):
        later = 0.1 * value.sum() + 0.7 * value[(np.c_[:3] + np.arange(2) + t) % 3]
        value = ((3 * np.arange(6).reshape(3, 2) + 5 * t) % 7 + later).max(axis=1)
    plugin = f"game.plugin={build_plugin(source, tmp_path)}"
    for sampler in ("exact", "states", "agents"):
        result = solve(tmp_path / "r.h5", plugin, f"sampler.name={sampler}", "stop.relative=1e-9")
        np.testing.assert_allclose(result["solution/value"][0, 0], value)


def write_moves(path, following, reward, discount):
    """A game with sure moves, which starts in state 0."""
    rows = np.arange(following.size + 1)
    sparse = {"indptr": rows, "indices": following.ravel(), "data": np.ones(following.size)}
    initial = np.arange(len(following)) == 0
    datasets = {f"transition/{name}": part for name, part in sparse.items()}
    attributes = {"kind": "mdp", "discount": discount}
    write_game(path, attributes, reward=reward, initial=initial.astype(float), **datasets)
    return f"game.file={path}"


@pytest.mark.parametrize("scattered", [False, True])
@pytest.mark.parametrize(("step", "discount"), [(0, 0.9), (-1, 0.9), (-1, 1.0)])
def test_a_far_goal_is_found_from_every_state(tmp_path, scattered, step, discount):
    """Scattered over many others, the corridor's states are beyond elimination."""
    length, states = 500, 4000 if scattered else 500
    place = np.r_[0, 1 + np.random.default_rng(0).permutation(states - 1)]
    place = place if scattered else np.arange(states)
    ahead = np.minimum(np.arange(states) + 1, length - 1)
    following, reward = np.empty((states, 2), int), np.full((states, 2), float(step))
    following[place] = np.c_[place, place[ahead]]
    following[place[length:], 1] = place[np.arange(length, states) % length]
    reward[place[length - 1]] += 1
    result = solve(tmp_path / "r.h5", write_moves(tmp_path / "g.h5", following, reward, discount))
    assert np.all(result["solution/policy"][0, place[: length - 1], 1] == 1)
    left = np.arange(length)[::-1]
    expected = -left if discount == 1 else 10 * (step + discount**left)
    np.testing.assert_allclose(
        result["solution/value"][0, place[:length]], expected, 1e-11, -1e-13 * step
    )


@pytest.mark.parametrize("penalty", [-1e9, -1e20])
def test_a_penalty_paid_once_does_not_hide_a_better_gain(tmp_path, penalty):
    """Two traps, each with a way into the other that has the penalty."""
    reward = np.array([[penalty, 0, 1 + 1e-6], [penalty, 0, 1]])
    game = dict(transition=np.eye(2)[[[1, 0, 0], [0, 1, 1]]], reward=reward, criterion="average")
    source = write_game(tmp_path / "p.h5", policy=np.eye(3)[[0, 2]])
    found = evaluate(save(tmp_path / "g.h5", game), "--policy", f"{source}:/policy")
    assert found["exploitability"] == pytest.approx(1e-6)


# ---- A discount of 1 ----

# Action 0 stays, and action 1 leads on to the goal, state 3.
ONWARD = np.array([[0, 1], [1, 2], [2, 3], [3, 3]])


@pytest.mark.parametrize("sampler", ["exact", "agents"])
@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ([[-1, -1], [-1, -1], [-1, -1]], [-3, -2, -1]),  # a wall at a cost
        ([[0, 0], [0, 0], [0, 1]], [1, 1, 1]),  # free loops tie with the way to the prize
        ([[-1, -1], [0, -2], [-1, 1]], [-1, 0, 1]),  # a free loop beats the goal
    ],
)
def test_policies_that_never_end(tmp_path, sampler, reward, expected):
    game = write_moves(tmp_path / "g.h5", ONWARD, np.r_[reward, [[0.0, 0]]], 1.0)
    result = solve(tmp_path / "r.h5", game, f"sampler.name={sampler}")
    np.testing.assert_allclose(result["solution/value"][0], [*expected, 0], atol=1e-12)


def test_a_policy_that_pays_for_ever_has_an_infinite_gap(tmp_path):
    game = write_moves(tmp_path / "g.h5", ONWARD, np.repeat([[-1.0], [-1], [-1], [0]], 2, 1), 1.0)
    source = write_game(tmp_path / "p.h5", policy=np.eye(2)[[1, 0, 1, 0]])
    amsa("evaluate", game, "--policy", f"{source}:/policy", "--output", tmp_path / "e.h5")
    with h5py.File(tmp_path / "e.h5") as result:
        np.testing.assert_allclose(result["solution/value"][0], [-np.inf, -np.inf, -1, 0])
        assert result["metrics/exploitability"][0] == np.inf
    result = solve(tmp_path / "r.h5", game, f"start.policy={source}:/policy")
    np.testing.assert_allclose(result["solution/value"][0], [-3, -2, -1, 0])


@pytest.mark.parametrize(
    ("reward", "cause"),
    [([[-1, -1], [1e-9, -1], [-1, -1], [0, 0]], "earns without end"), (-np.ones((4, 2)), "stops")],
)
def test_an_infinite_optimum_is_no_answer(tmp_path, reward, cause):
    game = write_moves(tmp_path / "g.h5", ONWARD, reward, 1.0)
    done = amsa("run", game, f"output.file={tmp_path}/r.h5", "--quiet", status=3)
    assert cause in done.stderr


def test_a_crowd_needs_a_discount():
    assert "average" in refusal(
        "check", "game.name=grid_crowd", "game.criterion=discounted", "game.discount=1"
    )
    assert "below 1" in refusal(
        "check", "game.name=cliff_walk", "game.discount=1", "system.name=mfg"
    )


# ---- The same bits ----


@pytest.mark.parametrize(
    "words",
    [
        "game.name=garnet game.states=3000 game.discount=0.9999",
        "game.name=cliff_walk game.height=8 game.discount=1 sampler.name=states",
        "game.name=garnet game.states=70 game.criterion=average sampler.agents=2000",
        *[
            pytest.param(words, marks=pytest.mark.long)
            for words in (
                "game.name=cliff_walk game.width=150 game.height=200 game.discount=1",
                "game.name=garnet game.states=3000 game.criterion=average",
                "game.name=garnet game.states=70 game.criterion=finite game.horizon=4",
                "game.name=garnet game.states=70 sampler.agents=3",
                "game.name=garnet game.states=70 method=amsa sampler.agents=2000",
                "game.name=garnet game.states=70 method=msa sampler.name=states",
            )
        ],
    ],
)
@pytest.mark.long_after(1)
def test_the_bits_do_not_depend_on_ranks_or_resumes(tmp_path, words):
    iterations = 21 if "sampler" in words else 2
    assert_reproducible(tmp_path, *words.split(), iterations=iterations, ranks=(2,))
