"""Games of Python functions in one process."""

import functools
import io
import os
import pickle
import signal
import sys
import traceback

import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from package import assert_same_bits, run
from python_games import exploitability, game, random_policy, ring
from support import ROOT

import amsa
from amsa._function import reads

SMALL = {"states": 3, "actions": 2, "horizon": 2, "transition": np.full((3, 2, 3), 1 / 3)}
SMALL["reward"] = lambda t, u: -u[:, None] * [1, 2]


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("sees", ["states", "actions"])
@pytest.mark.parametrize(("states", "form"), [(40, "dense"), (150, "sparse")])
def test_a_finite_game_is_scored_as_numpy_scores_it(sees, states, form):
    def last(t, u):
        return t * u.reshape(states, -1)[:, -1] ** 2

    terms = {"horizon": 4, "discount": 0.9, "terminal_reward": last}
    policy = random_policy(4, states, 3)
    found = amsa.evaluate(game=game(states, sees, form, **terms), policy=policy)
    expected = exploitability(ring(states, sees, **terms), policy)
    assert found["exploitability"] == found.exploitability == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("sees", ["states", "actions"])
@pytest.mark.parametrize("terms", [{"horizon": 5}, {"discount": 0.8}], ids=str)
def test_the_solution_is_an_equilibrium_by_numpy(sees, terms):
    result = amsa.solve(game=game(6, sees, **terms))
    assert result.status == "converged"
    assert exploitability(ring(6, sees, **terms), result.solution.policy[0].values) < 1e-6
    assert os.listdir() == []


@pytest.mark.long
@pytest.mark.parametrize("terms", [{"horizon": 4}, {"discount": 0.8}], ids=str)
@pytest.mark.parametrize(
    ("form", "settings"),
    [
        *(
            ("dense", {"method": name})
            for name in ("auto", "newton", "omd", "fictitious_play", "amsa")
        ),
        ("dense", {"sampler.agents": 20000}),
        ("dense", {"sampler.name": "states", "sampler.draws": 100}),
        ("step", {"sampler.agents": 20000}),
        ("step", {"sampler.name": "states", "sampler.draws": 100}),
    ],
    ids=str,
)
def test_methods_and_samplers_approach_the_equilibrium(terms, form, settings):
    result = amsa.solve(settings, game=game(6, form=form, **terms), stop={"iterations": 300})
    policy, model = result.solution.policy[0].values, ring(6, **terms)
    assert exploitability(model, policy) < 0.05 * exploitability(model, 0 * policy + 1 / 3)


def test_a_function_is_not_called_for_each_state_or_pass():
    terms, asked = ring(100, horizon=3), []

    def counted(name, t, u):
        asked.append(name)
        return terms[name](t, u)

    spies = {name: functools.partial(counted, name) for name in ("reward", "transition")}
    amsa.evaluate(game=amsa.Game(**terms | spies))
    assert 6 <= len(asked) <= 12  # the yardstick may ask about another crowd


def test_a_dependence_that_begins_at_a_threshold_counts():
    def transition(t, u):
        return np.eye(3)[[[1, 1], [2, 2] if u[1] == 1 and t == 1 else [0, 0], [2, 2]]]

    terms = {"transition": transition, "reward": [[0], [0], [1]], "initial": [1, 0, 0]}
    assert amsa.evaluate(game=amsa.Game(**SMALL | terms | {"horizon": 3}))["return"] == 1


def test_which_arguments_a_function_reads():
    class Model:
        def __call__(self, t, u):
            """Without u."""
            return t

    def nested(t, u):
        return [u[i] for i in range(2)]

    assert [reads(Model(), 0), reads(Model(), 1), reads(lambda t, u: 0, 1)] == [True, False, False]
    for hidden in (nested, lambda *all: all[1], lambda t, u: locals(), np.add, lambda t, u: (t, u)):
        assert reads(hidden, 1)


def test_arrays_alone_are_a_decision_process():
    reward = [[0, 1], [2, -np.inf]]
    terms = {"states": ["poor", "rich"], "actions": [0.5, 2], "reward": reward, "discount": 0.5}
    moves = np.float32([[[0, 1], [1, 0]], [[0.1, 0.9], [np.nan, 7]]])
    for transition in (moves, scipy.sparse.coo_matrix(moves.reshape(4, 2))):
        result = amsa.solve(amsa.Game(**terms, transition=transition))
        rich = (2 + 0.05 * 2) / (1 - 0.45)  # the poor stay, for 1 / (1 - 0.5)
        np.testing.assert_allclose(result.solution.value[0], [2, rich], rtol=1e-7)
        assert result.solution.policy.sel(trial=0, state="poor", action=2) == 1
    assert "mean_field" not in result.solution
    assert "mean_field" in amsa.solve(amsa.Game(**terms, transition=moves, kind="mfg")).solution
    once = amsa.solve(amsa.Game(**terms | {"discount": 0}, transition=moves))
    np.testing.assert_array_equal(once.solution.value[0], [1, 2])


def test_the_average_reward_and_a_simulated_decision_process():
    shuttle = {"states": 2, "actions": 2, "reward": [[0, 0], [1, 3]]}
    moves = np.eye(2)[[[0, 1], [1, 0]]]
    result = amsa.solve(amsa.Game(**shuttle, transition=moves, criterion="average"))
    assert result["metrics/return"].item() == pytest.approx(1.5)
    simulated = amsa.Game(**shuttle, step=lambda *a: a[2] ^ a[3], kind="mdp", discount=0.5)
    np.testing.assert_allclose(amsa.solve(simulated).solution.value[0], [2, 4], rtol=1e-6)


def test_a_result_prints_its_verdict_and_is_a_tree():
    result = amsa.solve(game=amsa.Game(**SMALL))
    for text in (repr(result), str(pickle.loads(pickle.dumps(result))), result._repr_html_()):
        assert "converged after" in text and "relative_gap" in text
    assert len(repr(result).splitlines()) < 12
    assert "exploitability" in repr(result.metrics) and "converged" in repr(result.isel(trial=0))


@pytest.mark.parametrize(
    ("terms", "settings"),
    [
        ({"horizon": 3, "actions": ["gauche", "ici", "à droite"]}, {}),
        ({"horizon": 2, "axes": {"row": ["a", "b"], "x": np.arange(20) / 2}}, {}),
        ({"horizon": 3}, {"trials": 2, "method": "amsa", "stop.iterations": 20}),
    ],
)
def test_a_result_that_is_not_kept_is_the_one_that_a_file_would_hold(terms, settings):
    made = game(40, **terms)
    unkept, kept = amsa.solve(made, settings), amsa.solve(made, settings, output={"file": "r.h5"})
    assert unkept.groups == kept.groups
    assert set(kept.attrs) - set(unkept.attrs) == {"digest", "game_fingerprint"} & set(kept.attrs)
    for name in set(unkept.attrs) - {"config", "seconds"}:
        np.testing.assert_array_equal(unkept.attrs[name], kept.attrs[name], strict=True)
    for path in kept.groups[1:]:
        one, other = (tree[path].to_dataset() for tree in (unkept, kept))
        assert one.dtypes == other.dtypes
        one, other = (data.drop_vars("seconds", errors="ignore") for data in (one, other))
        xr.testing.assert_identical(one, other)


def test_an_exception_arrives_with_its_traceback_and_spares_the_checkpoint():
    def reward(t, u):
        if 0.3335 < u[0] < 0.34:
            raise ZeroDivisionError("mine")
        return -u[:, None] * [1, 2] + [[0.1, 0], [0, 0], [0, 0]]

    terms = SMALL | {"reward": reward, "transition": np.eye(3)[[[0, 1], [1, 2], [2, 0]]]}
    settings = {"method": "omd", "steps.policy.initial": 1e-3, "output.file": "r.h5"}
    amsa.solve(settings, game=amsa.Game(**terms), stop={"iterations": 2})
    with pytest.raises(ZeroDivisionError, match="mine") as raised:
        amsa.resume("r.h5", game=amsa.Game(**terms), stop={"iterations": 10000})
    assert traceback.extract_tb(raised.tb)[-1].name == "reward"
    assert amsa.load("r.h5").iteration == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"reward": lambda t, u: np.ones((2, 3))}, r"reward: its shape is \[2, 3\]"),
        ({"reward": lambda t, u: None}, "real numbers, not NoneType"),
        ({"reward": lambda u: 0}, r"reward: it must take \(t, u\)"),
        ({"reward": lambda t, u: u * [1, np.nan, 1]}, "state 1, action 0: the reward .* nan"),
        ({"reward": lambda t, u: [[0, -np.inf]]}, "to bar an action, give `legal`"),
        ({"actions": 3, "reward": np.ones(3)}, r"by state use \[:, None\]"),
        ({"transition": np.ones((2, 3, 3))}, r"\[state, action, state\] = \[3, 2, 3\]"),
        ({"transition": lambda t, u: np.ones((3, 2, 3)) * u / 2}, "sum to 0.5"),
        ({"successors": np.eye(3)[[[0, 0]] * 3]}, "state 0, action 0 leads to state 1"),
        ({"transition": None}, "give it, or for a simulator"),
        ({"transition": None, "step": lambda t, u, s, a, rng: s + 0.5}, "whole numbers"),
        ({"transition": None, "step": lambda t, u, s, a, rng: s + 1}, "3, which is not a state"),
        ({"transition": None, "step": lambda t, u, s, a, rng: 0}, "next state of each"),
        ({"states": 2.5}, "whole number"),
        ({"initial": [1, 1, 1]}, "sums to 3"),
        ({"criterion": "average"}, "horizon: it belongs to a finite game"),
        ({"parameters": {"eta": 1}}, "no function has an argument eta"),
        ({"sees": "action"}, "none of states, actions"),
    ],
)
def test_a_mistake_is_named(change, cause):
    with pytest.raises(amsa.Error, match=cause):
        amsa.solve(game=amsa.Game(**SMALL | change))


def test_the_check_finds_randomness_from_elsewhere():
    assert "horizon: 3" in amsa.check(game=game(5, form="step", horizon=3))
    assert "horizon: 3" in amsa.check(game=game(5, "actions", horizon=3))
    wild = {"transition": None, "step": lambda t, u, s, a, rng: np.random.randint(3, size=len(s))}
    with pytest.raises(amsa.Error, match="take all randomness from `rng`"):
        amsa.check(game=amsa.Game(**SMALL | wild))


@pytest.mark.parametrize("form", ["dense", "step"])
def test_a_resume_has_the_same_bits_and_refuses_another_game(form):
    terms, output = ring(6, form=form, discount=0.8), {"file": "r.h5"}
    whole = amsa.solve(game=amsa.Game(**terms), stop={"iterations": 7})
    amsa.solve(game=amsa.Game(**terms), stop={"iterations": 3}, output=output)
    assert_same_bits(whole, amsa.resume("r.h5", game=amsa.Game(**terms), stop={"iterations": 7}))
    with pytest.raises(amsa.Error, match="give it again"):
        amsa.resume("r.h5")
    other = amsa.Game(**terms | {"reward": lambda t, u: terms["reward"](t, u**1.01)})
    with pytest.raises(amsa.Error, match=r"game\.fingerprint: it cannot change"):
        amsa.solve(game=other, stop={"iterations": 7}, output=output, mode="continue")


def test_ctrl_c_saves_and_then_raises():
    terms, calls = ring(6, horizon=3), []

    def reward(t, u):
        calls.append(t)
        if len(calls) == 100:
            signal.raise_signal(signal.SIGINT)
        return terms["reward"](t, u)

    settings = {"game": amsa.Game(**terms | {"reward": reward}), "method": "fictitious_play"}
    with pytest.raises(KeyboardInterrupt) as raised:
        amsa.solve(settings, stop={"iterations": 10**9}, output={"file": "r.h5"})
    assert raised.value.result.status == amsa.load("r.h5").status == "stopped"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    calls.clear()
    with pytest.raises(KeyboardInterrupt) as unkept:
        amsa.solve(settings, stop={"iterations": 10**9})
    assert unkept.value.result.status == "stopped"
    stop = {"iterations": raised.value.result.iteration + 5}
    assert_same_bits(amsa.solve(settings, stop=stop), amsa.resume("r.h5", settings, stop=stop))


@pytest.mark.parametrize("place", ["terminal", "ipykernel.iostream", "log"])
def test_progress_shows_in_a_terminal_and_a_notebook(monkeypatch, place):
    members = {"isatty": lambda self: place == "terminal", "__module__": place}
    monkeypatch.setattr(sys, "stderr", type("Stream", (io.StringIO,), members)())
    with pytest.warns(UserWarning, match="stopped"):
        stop = {"seconds": 0.3, "iterations": 10**9}
        amsa.solve(game=game(6, horizon=3), method="fictitious_play", stop=stop)
    assert ("/1000000000, exploitability" in sys.stderr.getvalue()) == (place != "log")


def test_a_sweep_gives_each_point_its_parameters():
    def transition(t, u, slip):
        return np.tile([1 - slip, slip, 0], (3, 2, 1))

    terms = {"reward": lambda t, u, pay: pay * u * [0, 1, 0], "transition": transition}
    paid = amsa.Game(**SMALL | terms, initial=[1, 0, 0], parameters={"pay": 1, "slip": 0})
    grid = {"game.pay": [1, 2.5], "game.slip": np.array([0, 0.5])}
    table = amsa.sweep(game=paid, sweep=grid, directory="points")
    np.testing.assert_allclose(table["return"], table["game.pay"] * table["game.slip"] ** 2)
    assert len(table) == 4 and amsa.load("points/point-0003.h5").status == "converged"


def test_players_earn_what_a_binomial_crowd_gives():
    # Each of N players meets the others in its state with chance 1/3, and counts itself.
    crowded = amsa.Game(**SMALL | {"reward": lambda t, u: -u})
    found = amsa.simulate(amsa.solve(game=crowded), game=crowded, players=4, episodes=2000)
    low, high = found.return_interval
    assert abs(found["return"] + 2 * (1 + 3 / 3) / 4) < high - low < 0.03
    assert found.limit_return == pytest.approx(-2 / 3)


def test_the_other_commands_also_take_the_programs_games():
    result = amsa.solve(game={"name": "beach_bar", "n": 5}, stop={"iterations": 2})
    assert amsa.evaluate(policy=result).exploitability == result.metrics.exploitability.item()
    assert amsa.simulate(result, players=3, episodes=2).limit_return == result["metrics/return"]
    assert "n: 4" in amsa.check(game={"name": "beach_bar"})
    assert len(amsa.sweep(game={"name": "beach_bar"}, sweep={"game.n": [4, 5]})) == 2


def test_a_start_may_be_an_array():
    policy, stop = random_policy(3, 6, 3), {"iterations": 0}
    result = amsa.solve(game=game(6, horizon=3), method="omd", start={"policy": policy}, stop=stop)
    np.testing.assert_allclose(result.solution.policy[0], policy)


@pytest.mark.long
@pytest.mark.parametrize("name", ["crowd", "economy", "epidemic", "market"])
def test_the_examples_converge_and_draw(name, tmp_path):
    printed = run((ROOT / "run" / "examples" / f"{name}.py").read_text(), tmp_path)
    assert printed.startswith("converged after") and "Warning" not in printed
    assert (tmp_path / f"{name}.png").stat().st_size
