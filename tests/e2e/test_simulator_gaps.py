"""The interval for the exploitability of a simulated decision process or zero-sum game."""

import dense_mdp
import numpy as np
import pytest
from dense_simulator import simulate
from exact_answers import duality_gap, finite_gap, random_game
from support import amsa, assert_reproducible, evaluate, read, solve, write_game

LONG = pytest.mark.long


def named_game(name):
    if name in dense_mdp.CRITERIA:
        return dense_mdp.awkward_game(5, "corridor", name, "pit", states=12)[0]
    game = random_game(3, 6, 3, 2, branching=3)
    return game | {"horizon": 4} if name == "finite pair" else game


def true_gap(game, policies, entropy=0):
    if len(policies) == 1:
        return dense_mdp.exploitability(game, *policies)
    if "horizon" in game:
        return finite_gap(game, *policies)
    return duality_gap(game, *policies, entropy)


def policies_of(result, trial=0):
    return [result[name][trial] for name in sorted(result) if name.startswith("solution/policy")]


def intervals(result):
    return (result[f"metrics/exploitability_{end}"] for end in ("low", "high"))


def rough_policies(folder, game):
    """Random policies that shun a pit, and the file that has them."""
    states, *actions = game["reward"].shape
    shape = (game["horizon"], states) if "horizon" in game else states
    found = [np.random.default_rng(n).dirichlet(np.ones(n), shape) for n in actions]
    if len(actions) == 1:
        found[0][..., -1] = 0
        found[0] /= found[0].sum(axis=-1, keepdims=True)
    names = ["policy"] if len(actions) == 1 else ["policy1", "policy2"]
    tables = {f"solution/{name}": table for name, table in zip(names, found, strict=True)}
    return found, write_game(folder / "given.h5", **tables)


@pytest.mark.parametrize(
    ("name", "iterations", "trials"),
    [
        ("0.9", 0, 10),
        ("pair", 1, 10),
        *[
            pytest.param(name, iterations, 100, marks=LONG)
            for name in (*dense_mdp.CRITERIA, "pair", "finite pair")
            for iterations in (0, 1, 1000)
        ],
    ],
)
def test_it_covers_the_truth(tmp_path, name, iterations, trials):
    """Policies are random, learnt from one batch, or learnt about as well as they are scored."""
    game = named_game(name)
    words = [simulate(tmp_path, game), f"start.policy={rough_policies(tmp_path, game)[1]}"]
    words += ["sampler.agents=50", "metrics.samples=200000", "output.metrics_every=1000"]
    result = solve(tmp_path / "r.h5", *words, f"stop.iterations={iterations}", f"trials={trials}")
    truth = np.array([true_gap(game, policies_of(result, trial)) for trial in range(trials)])
    low, high = intervals(result)
    covered = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
    print(name, iterations, "covered:", covered.sum(), "gap:", truth.mean(), (high - low).mean())
    assert covered.sum() >= (90 if trials == 100 else 8)


@pytest.mark.parametrize("name", ["average", "finite", "episodic", "finite pair"])
def test_a_given_policy_is_evaluated(tmp_path, name):
    game = named_game(name)
    policies, file = rough_policies(tmp_path, game)
    words = [simulate(tmp_path, game), "metrics.samples=1000000", "--output", tmp_path / "e.h5"]
    for i in range(len(policies)):
        option = f"policy{i + 1}" if len(policies) > 1 else "policy"
        words += [f"--{option}", f"{file}:/solution/{option}"]
    found, truth = evaluate(*words), true_gap(game, policies)
    assert 0.9 * truth < found["exploitability_low"] < truth < found["exploitability_high"]
    assert found["exploitability_high"] < 1.1 * truth
    assert np.isfinite(read(tmp_path / "e.h5")["solution/value"]).all()


def test_the_yardstick_is_the_models(tmp_path):
    game = named_game("pair")
    found = evaluate(simulate(tmp_path, game), "metrics.samples=100000")
    uniform = duality_gap(game, np.full((6, 3), 1 / 3), np.full((6, 2), 1 / 2), 0)
    assert found["exploitability_high"] / found["relative_gap"] == pytest.approx(uniform, rel=0.02)


@pytest.mark.parametrize(("name", "entropy"), [("0.9", 0), ("pair", 0), ("pair", 0.1)])
def test_a_tolerance_is_met_by_the_upper_end(tmp_path, name, entropy):
    game = named_game(name)
    words = [
        simulate(tmp_path, game),
        "stop.tolerance=0.02" if not entropy else "stop.tolerance=1e-3",
    ]
    result = solve(tmp_path / "r.h5", *words, *[f"system.entropy={entropy}"] * (entropy > 0))
    assert result["@status"] == "converged"
    assert true_gap(game, policies_of(result), entropy) < (1e-3 if entropy else 0.02)
    low, high = intervals(result)
    assert low[0] - 1e-9 <= true_gap(game, policies_of(result)) <= high[0] + 1e-9
    assert entropy or high[0] <= 0.02


def test_too_few_samples_show_no_convergence(tmp_path):
    words = [simulate(tmp_path, named_game("pair")), "stop.relative=1e-4", "stop.iterations=2"]
    amsa("run", *words, f"output.file={tmp_path}/r.h5", status=3)


def test_with_a_model_it_is_one_point():
    for game in ("garnet", "random_zero_sum"):
        found = evaluate(f"game.name={game}", "game.states=9")
        assert found["exploitability_low"] == found["exploitability"] > 0
        assert found["exploitability_high"] == found["exploitability"]


@pytest.mark.parametrize(
    ("actions", "words", "ranks"),
    [
        ((2, 2), "sampler.name=states", (3,)),
        *[
            pytest.param(actions, f"{sampler} {words}", (2, 3, 5), marks=LONG)
            for sampler in ("sampler.name=states", "sampler.agents=500")
            for actions, words in (
                ((3,), ""),
                ((3,), "game.criterion=average"),
                ((3,), "game.criterion=finite game.horizon=3"),
                ((2, 2), ""),
                ((2, 2), "system.entropy=0.1"),
                ((2, 2), "game.criterion=finite game.horizon=3"),
            )
        ],
    ],
)
@pytest.mark.long
def test_the_bits_do_not_depend_on_ranks_or_resumes(tmp_path, actions, words, ranks):
    plugin = simulate(tmp_path, random_game(0, 70 if len(ranks) == 1 else 140, *actions))
    words = [plugin, *words.split(), "output.metrics_every=10"]
    result = assert_reproducible(tmp_path, *words, iterations=20, ranks=ranks)
    assert np.all(result["history/exploitability_high"] > 0)
