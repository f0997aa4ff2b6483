"""Games in which agents choose a point on an axis, against NumPy's best responses."""

import json

import h5py
import numpy as np
import pytest
from savers import ASSETS, Saver
from support import (
    ROOT,
    amsa,
    assert_reproducible,
    assert_same_bits,
    build_plugin,
    evaluate,
    refusal,
    solve,
)

BOTH, CONCAVE, MONOTONE, NONE = ["concave", "monotone"], ["concave"], ["monotone"], []
PATH = {"horizon": 12, "bequest": 3}
GAMES = [
    (BOTH, {}),
    (NONE, {}),
    (CONCAVE, {"bounded": False, "death": 0.05}),
    (MONOTONE, {"wedge": 0.3, "discount": 0.75}),
    (BOTH, {"wedge": 0.3, "discount": 0.75, "crowding": 0.01}),
    (BOTH, {"crowding": 0.02}),
    (BOTH, {**PATH, "crowding": 0.01, "seasons": 0.3}),
    (CONCAVE, {**PATH, "bounded": False, "wedge": 0.2, "death": 0.1}),
    (BOTH, {"horizon": 101, "discount": 0.8}),
]
# Their values are not concave, and best choices jump.
JUMPY = [
    (BOTH, {"bonus": 0.3}),
    (CONCAVE, {**PATH, "bonus": 0.3}),
    (NONE, {"fixed": 0.03}),
    (NONE, {**PATH, "fixed": 0.03, "bounded": False}),
]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    source = ROOT / "tests" / "plugins" / "saver.c"
    return f"game.plugin={build_plugin(source, tmp_path_factory.mktemp('saver'))}"


def settings(promises, terms):
    terms = {"promises": promises, "discount": 0.9, **terms}
    finite = ["game.criterion=finite"] * ("horizon" in terms)
    return [*finite, *(f"game.{key}={json.dumps(value)}" for key, value in terms.items())]


def write(path, choice):
    with h5py.File(path, "w") as file:
        file["choice"] = choice
    return path


@pytest.mark.parametrize(("promises", "terms"), GAMES, ids=str)
def test_the_solution_is_an_equilibrium_by_numpy(tmp_path, plugin, promises, terms):
    result = solve(tmp_path / "result.h5", plugin, *settings(promises, terms))
    gap, crowd, value = Saver(**terms).score(result["solution/choice"][0])
    assert result["metrics/exploitability"][0] == pytest.approx(gap, abs=1e-8)
    assert result["metrics/relative_gap"] < 1e-8 and gap < 1e-7
    assert result["@iteration"] <= 5 and "solution/policy" not in result
    np.testing.assert_allclose(result["solution/mean_field"][0], crowd, atol=1e-10)
    np.testing.assert_allclose(result["solution/value"][0], value, atol=1e-6)
    np.testing.assert_allclose(result["solution/aggregates"][0, ..., 0], crowd @ ASSETS, atol=1e-9)


@pytest.mark.parametrize(("promises", "terms"), [GAMES[3], GAMES[6], *JUMPY[:3]], ids=str)
def test_poor_choices_are_scored_against_the_best(tmp_path, plugin, promises, terms):
    shape = (terms["horizon"], 90) if "horizon" in terms else (90,)
    choice = 0.25 + 0.7 * ASSETS - 0.1 * np.random.default_rng(0).random(shape)
    file = write(tmp_path / "choice.h5", np.maximum(choice, 0))
    found = evaluate(plugin, *settings(promises, terms), "--policy", file)
    expected = Saver(**terms).score(np.maximum(choice, 0))[0]
    assert found["exploitability"] == pytest.approx(expected, rel=1e-9)
    assert 0.01 < found["relative_gap"] < 10


@pytest.mark.long
@pytest.mark.parametrize(("promises", "terms"), JUMPY, ids=str)
def test_the_gap_is_true_where_choices_jump(tmp_path, plugin, promises, terms):
    result = solve(tmp_path / "result.h5", plugin, *settings(promises, terms), status=None)
    gap = Saver(**terms).score(result["solution/choice"][0])[0]
    assert result["metrics/exploitability"][0] == pytest.approx(gap, abs=1e-9)
    assert gap < 1e-3


def test_a_plugin_keeps_its_own_key_terminal_value(tmp_path, plugin):
    source = (ROOT / "tests" / "plugins" / "saver.c").read_text()
    (tmp_path / "own.c").write_text(source.replace("bequest", "terminal_value"))
    own = f"game.plugin={build_plugin(tmp_path / 'own.c', tmp_path)}"
    renamed = evaluate(own, *settings(BOTH, {"horizon": 3, "terminal_value": 3}))
    assert renamed == evaluate(plugin, *settings(BOTH, {"horizon": 3, "bequest": 3}))


def test_the_relative_gap_ignores_units_and_avoided_penalties(tmp_path, plugin):
    file = write(tmp_path / "choice.h5", 0.2 + 0.7 * ASSETS)

    def gap(**terms):
        words = settings(NONE, {"bounded": False, **terms})
        return evaluate(plugin, *words, "--policy", file)["relative_gap"]

    assert [gap(scale=1e-9), gap(scale=1e6, shift=-1e8)] == pytest.approx([gap()] * 2, rel=1e-6)
    assert gap(outside=-1e20) == pytest.approx(gap(outside=-1e3), rel=1e-9)


def test_a_choice_that_cannot_be_paid_for_is_infinitely_exploitable(tmp_path, plugin):
    file = write(tmp_path / "choice.h5", np.full(90, 3.0))
    amsa("evaluate", plugin, "--policy", file, "--output", tmp_path / "scored.h5")
    with h5py.File(tmp_path / "scored.h5") as scored:
        assert scored["metrics/exploitability"][0] == np.inf
    assert "axis runs from" in refusal("evaluate", plugin, "--policy", write(file, ASSETS + 1))


@pytest.mark.long
@pytest.mark.parametrize(("promises", "terms"), [GAMES[5], GAMES[6], JUMPY[1]], ids=str)
def test_ranks_resumes_and_instruction_sets_give_the_same_bits(tmp_path, plugin, promises, terms):
    words = [plugin, *settings(promises, terms)]
    whole = assert_reproducible(tmp_path, *words, iterations=4, ranks=(2, 3))
    portable = solve(tmp_path / "a.h5", *words, "stop.iterations=4", env={"AMSA_ISA": "portable"})
    assert_same_bits(whole, portable)


def test_a_result_is_evaluated_exported_and_started_from(tmp_path):
    game, path = ["game.name=aiyagari", "game.choice=continuous"], tmp_path / "result.h5"
    result = solve(path, *game)
    assert evaluate("--policy", path)["return"] == pytest.approx(result["metrics/return"][0])
    begun = solve(tmp_path / "begun.h5", *game, f"start.policy={path}", "stop.iterations=0")
    assert begun["metrics/relative_gap"] < 1e-8
    amsa("export", path, "--csv", tmp_path / "tables")
    lines = (tmp_path / "tables" / "choice.csv").read_text().splitlines()
    assert [float(line.split(",")[-1]) for line in lines[1:]] == list(result["solution/choice"][0])
    assert "continuous choice" in refusal("simulate", path, "players=10")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["game.promises=[concave]", "game.bounded=false", "game.outside=-99"], "declared concave"),
        (["game.promises=[concave]", "game.wedge=-0.5"], "declared concave"),
        (["game.promises=[monotone]", "game.scale=-1"], "declared monotone"),
        (["game.blind=true"], "must add AMSA_SEES_AGGREGATES"),
        (["game.bounded=false", "game.crowding=0.2"], "no choice has a finite reward"),
        (["game.bounded=false", "game.outside=1e200"], "give -infinity"),
        (["sampler.agents=100"], "leave out `sampler`"),
        (["system.entropy=0.1"], "leave out `system.entropy`"),
        (["system.name=mdp"], "only mfg"),
        (["method=omd"], "choose from auto, newton"),
        (["game.criterion=average"], "discounted or finite"),
    ],
)
def test_check_refuses(plugin, words, message):
    assert message in refusal("check", plugin, *words)
