"""The zero_sum system and its games."""

import itertools

import h5py
import numpy as np
import pytest
from exact_answers import AGENTS, duality_gap, load, matrix_value, pair_value, random_game, save
from support import DATA, amsa, assert_reproducible, evaluate, refusal, solve

REFERENCE = DATA / "zero_sum.h5"
FILE = f"game.file={REFERENCE}"
EXACT = ["sampler.name=exact", "output.metrics_every=1000"]


def policies(result):
    return result["solution/policy1"][0], result["solution/policy2"][0]


def assert_policies(result, expected, within):
    for found, wanted in zip(policies(result), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=within)


def equilibrium(folder, game, entropy):
    """The program's exact solution, once a gap computed here has vouched for it."""
    words = [save(folder / "game.h5", game), f"system.entropy={entropy}"]
    found = policies(solve(folder / "exact.h5", *words, *EXACT))
    assert duality_gap(game, *found, entropy) < 1e-11 * np.abs(game["reward"]).max()
    return words, found


def with_illegal_actions(game):
    random = np.random.default_rng(0)
    for name, actions in zip(["legal1", "legal2"], game["reward"].shape[1:], strict=True):
        legal = random.random((len(game["reward"]), actions)) < 0.6
        legal[np.arange(len(legal)), random.integers(actions, size=len(legal))] = True
        game[name] = legal
    return game


@pytest.mark.parametrize("method", ["auto", "amsa"])
def test_agents_reach_the_reference_and_the_metrics_are_exact(tmp_path, method):
    game = load(REFERENCE)
    result = solve(tmp_path / "r.h5", FILE, "system.entropy=0.1", *AGENTS, f"method={method}")
    assert_policies(result, [game["policy1"], game["policy2"]], 0.01)
    pair = policies(result)
    for name, entropy in [("duality_gap", 0.1), ("exploitability", 0)]:
        expected = duality_gap(game, *pair, entropy)
        assert result[f"metrics/{name}"][0] == pytest.approx(expected, abs=1e-11)
    for name, entropy in [("regularized_value", 0.1), ("value", 0)]:
        expected = pair_value(game, *pair, entropy)
        np.testing.assert_allclose(result[f"solution/{name}"][0], expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("method", ["auto", "amsa", "msa"])
def test_the_exact_sampler_reaches_the_reference(tmp_path, method):
    game = load(REFERENCE)
    result = solve(tmp_path / "r.h5", FILE, "system.entropy=0.1", *EXACT, f"method={method}")
    assert_policies(result, [game["policy1"], game["policy2"]], 1e-9)
    np.testing.assert_allclose(result["solution/regularized_value"][0], game["value"], atol=1e-9)


@pytest.mark.parametrize("words", [[], ["system.entropy=0"]])
def test_without_entropy_the_values_are_those_of_linear_programs(tmp_path, words):
    result = solve(tmp_path / "r.h5", FILE, *words)
    expected = load(REFERENCE)["value_unregularized"]
    np.testing.assert_allclose(result["solution/value"][0], expected, rtol=0, atol=1e-8)
    assert result["metrics/exploitability"][0] < 1e-12


def test_the_summary_shows_both_gaps(tmp_path):
    done = amsa("run", FILE, "system.entropy=0.1", f"output.file={tmp_path}/r.h5")
    assert "duality_gap" in done.stdout and "exploitability           0.5" in done.stdout


@pytest.mark.parametrize(
    "words", [[*AGENTS, "method=amsa"], ["sampler.name=states", "stop.iterations=100000"]]
)
def test_illegal_actions_get_no_probability(tmp_path, words):
    game = with_illegal_actions(random_game(1, 7, 4, 3))
    settings, expected = equilibrium(tmp_path, game, 0.1)
    result = solve(tmp_path / "r.h5", *settings, *words)
    assert_policies(result, expected, 0.01)
    assert not policies(result)[0][~game["legal1"]].any()
    assert not policies(result)[1][~game["legal2"]].any()


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, -1000)])
@pytest.mark.parametrize("entropy", [0, 0.1])
@pytest.mark.parametrize("method", ["auto", "amsa"])
def test_the_units_of_the_rewards_do_not_matter(tmp_path, scale, shift, entropy, method):
    game = random_game(2, 10, 3, 3)
    short = ["sampler.agents=64", "stop.iterations=3000", f"method={method}"]
    words = [save(tmp_path / "game.h5", game), f"system.entropy={entropy}"]
    plain = solve(tmp_path / "plain.h5", *words, *short)
    game["reward"] = scale * game["reward"] + shift
    words = [save(tmp_path / "game.h5", game), f"system.entropy={entropy * scale}"]
    assert_policies(solve(tmp_path / "r.h5", *words, *short), policies(plain), 1e-4)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_agents_solve_other_games(tmp_path, seed):
    game = random_game(seed, 10, 3, 3 + seed % 2, branching=2 + seed)
    scale = 100.0 ** (seed % 3 - 1)
    game["reward"] = (2 * game["reward"] - 1) * scale
    words, expected = equilibrium(tmp_path, game, 0.1 * scale)
    assert_policies(solve(tmp_path / "r.h5", *words, *AGENTS, f"seed={seed}"), expected, 0.01)


@pytest.mark.parametrize("entropy", [0, 1e-12, 1e-5, 0.01, 30])
@pytest.mark.parametrize("payoffs", ["real", "ties"])
def test_stage_games_are_solved_at_any_entropy(tmp_path, entropy, payoffs):
    """With no discount, each state is a matrix game of its own."""
    game = with_illegal_actions(random_game(3, 200, 9, 6, discount=0))
    if payoffs == "ties":
        game["reward"] = np.floor(3 * game["reward"])
    equilibrium(tmp_path, game, entropy)


@pytest.mark.parametrize(
    "words",
    [
        "sampler.agents=3",
        "sampler.agents=2000 method=amsa",
        "sampler.name=states",
        "method=amsa",
        "method=auto",
        "system.entropy=0.1",
        "system.entropy=0.1 sampler.agents=2000 method=amsa",
        pytest.param("system.entropy=0.1 sampler.agents=2000", marks=pytest.mark.long),
    ],
)
@pytest.mark.long_after(3)
def test_the_bits_do_not_depend_on_ranks_or_resumes(tmp_path, words):
    game = save(tmp_path / "game.h5", with_illegal_actions(random_game(4, 70, 2, 3)))
    assert_reproducible(tmp_path, game, *words.split(), iterations=70, ranks=(2, 4))


def test_a_run_starts_from_a_pair_of_policies(tmp_path):
    first = solve(tmp_path / "first.h5", FILE)
    words = [f"start.policy={tmp_path}/first.h5", "sampler.agents=9", "stop.iterations=0"]
    assert_policies(solve(tmp_path / "r.h5", FILE, *words), policies(first), 1e-14)


def test_the_average_reward_is_refused():
    message = refusal("check", "game.name=soccer", "game.criterion=average")
    assert "game.criterion=discounted" in message


# ---- The built-in games ----


def test_matrix_game(tmp_path):
    result = solve(tmp_path / "r.h5", "game.name=matrix_game")
    assert_policies(result, [[np.array([4, 2, 1]) / 7]] * 2, 1e-14)
    payoff = np.random.default_rng(5).normal(size=(7, 4))
    words = ["game.name=matrix_game", f"game.payoff={payoff.tolist()}"]
    value = solve(tmp_path / "r.h5", *words)["solution/value"][0, 0]
    assert value == pytest.approx(matrix_value(payoff), abs=1e-9)


def test_random_zero_sum_follows_its_seed(tmp_path):
    words = ["game.name=random_zero_sum", "game.states=2000", "game.actions=1", "game.discount=0"]
    one, two = (
        solve(tmp_path / "r.h5", *words, f"game.seed={seed}")["solution/value"][0]
        for seed in (1, 2)
    )
    np.testing.assert_allclose(np.sort(one), np.linspace(0, 1, 2000), atol=0.04)
    assert abs(np.corrcoef(one, two)[0, 1]) < 0.1


def littmans_soccer():
    cells = list(itertools.product(range(5), range(4)))
    boards = [(ball, a, b) for ball in (0, 1) for a in cells for b in cells if a != b]
    index = {board: i for i, board in enumerate(boards)}
    kick_offs = [index[ball, (3, 1), (1, 2)] for ball in (0, 1)]
    moves = [(0, -1), (0, 1), (1, 0), (-1, 0), (0, 0)]
    transition, reward = np.zeros((760, 5, 5, 760)), np.zeros((760, 5, 5))
    for s, a, b, order in itertools.product(range(760), range(5), range(5), [(0, 1), (1, 0)]):
        ball, *at = boards[s]
        for player in order:
            dx, dy = moves[(a, b)[player]]
            aim = at[player][0] + dx, at[player][1] + dy
            if ball == player and aim in [[(-1, 1), (-1, 2)], [(5, 1), (5, 2)]][player]:
                reward[s, a, b] += 0.5 - player
                transition[s, a, b, kick_offs] += 0.25
                break
            if aim == at[1 - player]:
                ball = 1 - player
            elif aim in cells:
                at[player] = aim
        else:
            transition[s, a, b, index[ball, at[0], at[1]]] += 0.5
    return dict(transition=transition, reward=reward, discount=0.9)


def test_soccer_follows_littmans_rules(tmp_path):
    pair = np.random.default_rng(6).dirichlet([0.5] * 5, size=(2, 760))
    with h5py.File(tmp_path / "pair.h5", "w") as file:
        file["one"], file["two"] = pair
    given = ["--policy1", f"{tmp_path}/pair.h5:/one", "--policy2", f"{tmp_path}/pair.h5:/two"]
    evaluate("game.name=soccer", *given, "--output", tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        found = file["solution/value"][0]
    np.testing.assert_allclose(found, pair_value(littmans_soccer(), *pair, 0), rtol=0, atol=1e-12)
