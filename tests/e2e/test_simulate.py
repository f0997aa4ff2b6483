"""amsa simulate against N-player games small enough to solve exactly, and against its limit."""

import json
from itertools import product

import dense_games
import dense_mfg
import h5py
import numpy as np
import pytest
import walk
from support import DATA, amsa, build_plugin, read, refusal, solve, write_game


def simulate(result, *words, **options):
    return json.loads(amsa("simulate", result, *words, "--json", **options).stdout)


def assert_estimates(found, name, expected, widest):
    """Within four standard errors, by an interval narrow enough to mean something."""
    low, high = found[f"{name}_interval"]
    assert abs(found[name] - expected) <= high - low + 1e-9
    assert high - low < widest


def solved(folder, *words):
    """The path and the content of a result that is still some way from equilibrium."""
    steps = ["method=omd", "steps.policy.initial=0.1", "stop.iterations=2"]
    return folder / "result.h5", solve(folder / "result.h5", *words, *steps)


@pytest.fixture(scope="module")
def beach(tmp_path_factory):
    return solved(tmp_path_factory.mktemp("beach"), "game.name=beach_bar", "trials=2")[0]


def enumerate_play(game, policies, limit, weights):
    """Follows the joint law of all players' states. Returns each one's return and the distances.

    Player i has policies[i] and belongs to population i // each.
    """
    populations, states, actions = game.shape
    each = len(policies) // populations
    owners = np.arange(len(policies)) // each
    places = list(product(range(states), repeat=len(policies)))
    law = np.array([game.initial[owners, place].prod() for place in places])
    earned, distance = np.zeros(len(policies)), np.zeros(populations)
    for t, weight in enumerate(weights[:-1]):
        later = 0
        for chance, place in zip(law, places, strict=True):
            for chosen in product(range(actions), repeat=len(policies)):
                odds = chance * policies[range(len(policies)), t, place, chosen].prod()
                joint = np.zeros(game.shape)
                np.add.at(joint, (owners, place, chosen), 1 / each)
                reward, transition = game.model(t, joint)
                earned += odds * weight * np.broadcast_to(reward, game.shape)[owners, place, chosen]
                distance += odds * abs(joint.sum(-1) - limit[t]).sum(-1) / 2 / (len(weights) - 1)
                rows = transition[place, chosen]
                later = later + odds * rows[range(len(policies)), places].prod(-1)
        law = later
    terminal = np.broadcast_to(game.terminal, game.initial.shape)
    return earned + weights[-1] * law @ terminal[owners, places], distance


def assert_exact(found, game, policy, best, limit, weights):
    """`policy` and `best` are [time, population, state, action]."""
    each = found["players"]
    policies = np.repeat(policy.swapaxes(0, 1), each, 0)
    earned, distance = enumerate_play(game, policies, limit, weights)
    for p, measures in enumerate(found["populations"]):
        changed = policies.copy()
        changed[p * each] = best[:, p]
        gain = enumerate_play(game, changed, limit, weights)[0][p * each] - earned[p * each]
        assert_estimates(measures, "return", earned[p * each], widest=0.2)
        assert_estimates(measures, "distance", distance[p], widest=0.01)
        assert_estimates(measures, "gain", gain, widest=0.05)
    assert found["gain"] == pytest.approx(sum(p["gain"] for p in found["populations"]))


SIR = dict(levels=2, transmission=2, recovery=0.4, waning=0.3, infected=0.4, high_risk=0.3)
BEACH = dict(n=3, bar_loc=1, log_eps=1e-3, p_still=0.6)


@pytest.mark.parametrize(
    ("name", "given", "players"),
    [
        ("susceptible_infected", dict(horizon=4), 3),
        ("beach_bar", dict(BEACH, horizon=3, discount=0.7, initial=[0.5, 0.2, 0.3]), 2),
        ("random_linear", dict(n=2, m=2, seed=1, horizon=3), 3),
        ("sir", dict(SIR, illness=[1, 2], effort=0.5, care=0.2, horizon=3), 1),
    ],
)
def test_few_players_against_enumeration(name, given, players, tmp_path):
    words = [f"game.{key}={value}" for key, value in given.items()]
    path, result = solved(tmp_path, f"game.name={name}", *words)
    game, discount = getattr(dense_games, name)(**given), given.get("discount", 1)
    game.initial = np.atleast_2d(given.get("initial", game.initial))
    policy = result["solution/policy"].reshape(-1, *game.shape)
    limit, models = dense_mfg.flow(game, policy)
    best = np.eye(game.actions)[dense_mfg.action_values(game, models, None, discount).argmax(-1)]
    found = simulate(path, f"players={players}", "episodes=30000")
    assert_exact(found, game, policy, best, limit, discount ** np.arange(len(policy) + 1))


def test_few_players_of_a_discounted_game_against_enumeration(tmp_path):
    words = [f"game.{key}={value}" for key, value in BEACH.items()]
    terms = ["game.criterion=discounted", "game.discount=0.4"]
    path, result = solved(tmp_path, "game.name=beach_bar", *words, *terms)
    found, game = simulate(path, "players=2", "episodes=10000"), dense_games.beach_bar(**BEACH)
    assert found["steps"] == 16
    game.initial = dense_mfg.stationary_density(game, result["solution/policy"])
    policy = np.repeat(result["solution/policy"][None], 16, 0)
    limit, models = dense_mfg.flow(game, policy)
    best = np.eye(3)[dense_mfg.action_values(game, models, None, 0.4)[[0] * 16].argmax(-1)]
    assert_exact(found, game, policy, best, limit, 0.4 ** np.arange(17))


@pytest.mark.parametrize(
    "game",
    [
        ["game.name=random_mfg"],
        ["game.name=predator_prey", "game.horizon=3", "game.size=2"],
        ["game.name=equilibrium_price", "game.criterion=discounted", "game.discount=0.5"],
    ],
)
def test_many_players_approach_the_limit(game, tmp_path):
    path, result = solved(tmp_path, *game)
    steps = ["steps=20"] if game == ["game.name=random_mfg"] else []
    few, many = (simulate(path, f"players={n}", "episodes=30", *steps) for n in (200, 5000))
    assert few["distance"] / many["distance"] == pytest.approx(5, rel=0.2)  # as 1 / sqrt(N)
    assert many["limit_return"] == pytest.approx(result["metrics/return"][0])
    assert many["exploitability"] == pytest.approx(result["metrics/exploitability"][0])
    assert many["settled_gap"] == pytest.approx(result["metrics/settled_gap"][0])
    assert_estimates(many, "return", many["limit_return"], 0.01 * abs(many["limit_return"]))
    assert_estimates(many, "gain", many["settled_gap"], 0.5 * many["settled_gap"])


def test_a_deviator_heads_for_the_closed_class_of_the_higher_gain(tmp_path):
    """From state 0, action 1 pays 100 once but leads to a class that pays less for ever."""
    transition = np.eye(3)[[[0, 1, 2], [1, 1, 1], [2, 2, 2]]]
    reward = [[0, 100, 0], [1, 1, 1], [2, 2, 2]]
    game = write_game(
        tmp_path / "game.h5",
        {"criterion": "average"},
        transition=transition,
        reward=reward,
        initial=[1, 0, 0],
    )
    with h5py.File(tmp_path / "policy.h5", "w") as file:
        file["policy"] = np.eye(3)[[0, 0, 0]]
    scored = ["--policy", tmp_path / "policy.h5", "--output", tmp_path / "scored.h5"]
    amsa("evaluate", f"game.file={game}", *scored)
    found = simulate(tmp_path / "scored.h5", "players=5", "episodes=2")
    assert found["exploitability"] == pytest.approx(2)
    assert found["gain"] == pytest.approx(2, abs=0.2)


def test_the_file_holds_the_paths_behind_the_measures(tmp_path):
    path, result = solved(tmp_path, "game.name=crowd_modelling_2d", "game.horizon=12")
    found = simulate(path, "players=40", "episodes=7", "--output", tmp_path / "paths.h5")
    saved, game = read(tmp_path / "paths.h5"), dense_games.crowd_modelling_2d()
    state, action = saved["state"], saved["action"]
    assert state.shape == (7, 12, 40)
    assert game.legal[0, state, action].all()
    transition = game.model(0, np.ones(game.shape))[1]
    assert transition[state[:, :-1], action[:, :-1], state[:, 1:]].min() > 0
    histogram = np.eye(169)[state].mean(2)
    np.testing.assert_allclose(
        saved["reward"], -np.log(np.take_along_axis(histogram, state, 2)), atol=1e-12
    )
    np.testing.assert_allclose(saved["return"], saved["reward"].sum(1).mean(1))
    distance = abs(histogram - result["solution/mean_field"]).sum(-1).mean(1) / 2
    np.testing.assert_allclose(saved["distance"], distance)
    margin = 2.4469 * distance.std(ddof=1) / np.sqrt(7)  # Student's t with 6 degrees of freedom
    assert found["distance_interval"] == pytest.approx(
        distance.mean() + np.array([-margin, margin])
    )


def test_same_bits_on_more_ranks_than_episodes_and_other_bits_with_another_seed(tmp_path):
    path = solved(tmp_path, "game.name=sir", "game.horizon=9", "game.infected=0.2")[0]
    words = [path, "players=300", "episodes=3", "trajectories=5", "--output", tmp_path / "paths.h5"]
    alone, saved = simulate(*words), read(tmp_path / "paths.h5")
    assert saved["state"].shape == (3, 9, 2, 5)
    assert list(saved["population"]) == [b"low risk", b"high risk"]
    for ranks in (2, 4):
        assert simulate(*words, ranks=ranks) == alone
        np.testing.assert_equal(read(tmp_path / "paths.h5"), saved)
    assert simulate(*words, "seed=1")["return"] != alone["return"]


def test_a_simulator_is_played_like_its_model_but_has_no_gain(tmp_path):
    model, simulator = (
        f"game.plugin={build_plugin(walk.PLUGIN, tmp_path / flag, f'-D{flag}')}"
        for flag in ("MODEL", "SIMULATOR")
    )
    path, terms = tmp_path / "result.h5", ["game.criterion=finite", "game.horizon=5"]
    solve(path, simulator, *terms, "sampler.agents=5000", "stop.iterations=20")
    assert "game.plugin=" in refusal("simulate", path, "players=20")
    found, expected = (simulate(path, "players=20", game) for game in (simulator, model))
    assert found["gain"] is found["exploitability"] is None
    assert expected["gain"] is not None
    for name in ("return", "distance"):
        assert_estimates(found, name, expected[name], 0.05 * abs(expected[name]))


def test_the_table_and_a_changed_game(beach):
    done = amsa("simulate", beach, "players=50", "game.bar_loc=0")
    changed = amsa("evaluate", "--policy", beach, "game.bar_loc=0", "--json").stdout
    assert f"({json.loads(changed)['return']:.6g} in the limit)" in done.stdout
    assert "has 2 trials" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "players: say how many"),
        (["players=0"], "players"),
        (["player=5"], "did you mean players"),
        (["players=5", "steps=7"], "lasts its horizon, 3"),
        (["players=5", "trajectories=2"], "add --output"),
        (["players=5", "--trial", "2"], "are 0 to 1"),
        (["players=5", "game.n=5"], "shape"),
        (["players=5", "--output", "result.h5"], "is no earlier simulation"),
    ],
)
def test_bad_requests(words, cause, beach):
    before = beach.read_bytes()
    assert cause in refusal("simulate", beach, *words, cwd=beach.parent)
    assert beach.read_bytes() == before


def test_other_files_and_too_much_memory_are_refused(beach, tmp_path):
    solve(tmp_path / "nested.h5", "system.name=nested", "stop.iterations=1")
    assert "no result of the mfg system" in refusal("simulate", tmp_path / "nested.h5", "players=5")
    assert "mfg_random.h5" in refusal("simulate", DATA / "mfg_random.h5", "players=5")
    huge = ["players=1e9", "episodes=1e6", "trajectories=1e9", "--output", tmp_path / "huge.h5"]
    assert "not enough memory" in amsa("simulate", beach, *huge, status=1).stderr
