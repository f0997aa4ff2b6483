"""A continuous choice in a game of Python functions, its paths and its plots."""

import numpy as np
import pytest
from package import assert_same_bits
from savers import LEVELS, Saver

import amsa

INCOME, ASSETS = [0.4, 1.6], 30 * np.linspace(0, 1, 120) ** 2
BUILT_IN = {"name": "aiyagari", "choice": "continuous", "income": INCOME, "crra": 2}
BUILT_IN |= {"assets": 120, "min_assets": 0, "max_assets": 30, "curvature": 2, "discount": 0.94}


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def economy(productivity=(1,), **changes):
    def cash(t, z, state, alpha):
        output = productivity[t] * z.K**alpha
        return (1 - alpha) * output * state.income + (0.95 + alpha * output / z.K) * state.assets

    terms = {
        "axes": {"income": INCOME, "assets": ASSETS},
        "reward": lambda t, z, s, choice, alpha: -1 / np.maximum(cash(t, z, s, alpha) - choice, 0),
        "bounds": lambda t, z, s, alpha: (0, cash(t, z, s, alpha)),
        "transition": [[0.9, 0.1], [0.1, 0.9]],
        "aggregates": {"K": lambda state: state.assets},
        "outputs": {"Y": lambda t, z, alpha: productivity[t] * z["K"] ** alpha},
        "parameters": {"alpha": 0.33},
    }
    return amsa.ChoiceGame(**{"discount": 0.94, "concave": True, **terms, **changes})


@pytest.fixture(scope="module")
def steady():
    return amsa.solve(game=economy())


@pytest.fixture(scope="module")
def path(steady):
    shock = 1 + 0.05 * 0.7 ** np.arange(25)
    game = economy(shock, horizon=25, initial=steady, terminal_reward=steady, discount=None)
    return shock, amsa.solve(game=game)


def test_it_has_the_steady_state_and_the_path_of_the_built_in_game(steady, path):
    built_in = amsa.solve(game=BUILT_IN)
    ends = {"initial": built_in, "terminal_value": built_in, "productivity": path[0]}
    undiscounted = {key: value for key, value in BUILT_IN.items() if key != "discount"}
    for own, other in [(steady, built_in), (path[1], amsa.solve(game=undiscounted | ends))]:
        assert own.solution.choice.dims[-2:] == ("income", "assets")
        np.testing.assert_allclose(own.solution.choice, other.solution.choice, atol=1e-4)
        output = (result.solution.outputs.sel(output="Y") for result in (own, other))
        np.testing.assert_allclose(*output, rtol=1e-6)


@pytest.mark.long
def test_a_discount_is_found_from_a_target_and_goes_with_the_values(steady):
    target = steady.solution.outputs.item()
    unknowns = {"game.discount": [0.9, 0.96]}
    found = amsa.solve(game=economy(discount=None), unknowns=unknowns, targets={"Y": target})
    assert economy(discount=None, horizon=2, terminal_reward=found).discount == pytest.approx(0.94)


def test_arrays_of_choices_are_scored_as_numpy_scores_them():
    saver = Saver(bounded=False, fixed=0.05, death=0.1, seasons=0.2, bequest=2, horizon=4)

    def reward(t, z, state, choice):
        c = state.income + (1.12 - 0.03 * z.mean) * state.assets - choice
        return np.log(np.maximum(c, 0)) - 0.05 * (choice != state.assets)

    game = amsa.ChoiceGame(
        axes={"income": [0.5, 1.5], "assets": LEVELS},
        reward=reward,
        transition=lambda t, z: saver.shocks(t),
        aggregates={"mean": np.tile(LEVELS, (2, 1))},
        terminal_reward=lambda t, z, state: 2 * (1 - 0.1 * z.mean) * np.log(1 + state.assets),
        horizon=4,
        discount=0.9,
    )
    choice = np.tile(0.1 + 0.8 * LEVELS, (4, 2, 1))
    expected = saver.score(choice.reshape(4, -1))[0]
    assert amsa.evaluate(game=game, policy=choice).exploitability == pytest.approx(expected)
    solved = amsa.solve(game=game, stop={"relative": 1e-4})
    assert amsa.evaluate(game=game, policy=solved).relative_gap < 1e-4


def test_it_resumes_with_the_same_game_alone():
    whole = amsa.solve(game=economy(), stop={"iterations": 2})
    amsa.solve(game=economy(), stop={"iterations": 1}, output={"file": "result.h5"})
    with pytest.raises(amsa.Error, match="fingerprint"):
        amsa.resume("result.h5", game=economy([1.1]))
    assert_same_bits(whole, amsa.resume("result.h5", game=economy(), stop={"iterations": 2}))


@pytest.mark.long
def test_ranks_give_the_same_bits(steady):
    assert_same_bits(steady, amsa.solve(game=economy(), ranks=2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": lambda t, z, s, choice: choice**2}, "declared concave"),
        ({"reward": lambda t, z, s, y: -((y + s.assets) ** 2), "monotone": True}, "monotone"),
        ({"reward": lambda t, z, s, choice: np.log(3 - choice)}, "give -infinity"),
        ({"reward": lambda t, z, s, choice: choice[:2]}, "gave the shape"),
        ({"reward": lambda t, z, s, choice: np.random.rand()}, "two answers"),
        ({"bounds": lambda t, z, s: (2, 1)}, "bounded by 2 and 1"),
        ({"bounds": lambda t, z, s: s.assets}, "must give a pair"),
        ({"transition": np.eye(3)}, r"must be \[2, 2\]"),
        ({"transition": lambda t, z: np.eye(2) * z.K}, "not z"),
        ({"axes": {"income": INCOME, "assets": ASSETS[::-1]}}, "numbers that rise"),
    ],
)
def test_check_refuses(changes, message):
    with pytest.raises(amsa.Error, match=message):
        amsa.check(game=economy(**changes))


def test_an_exception_comes_back_from_the_middle_of_a_run():
    def reward(t, z, state, choice):
        return state.wealth if z.K < 8 else -((choice - 1) ** 2)

    with pytest.raises(AttributeError, match="no wealth; the names are number, income, assets"):
        amsa.solve(game=economy(reward=reward))


def test_plots_have_the_choice_and_the_crowd_along_the_axis_and_aggregates_over_time(path):
    solution = path[1].solution.isel(trial=0)
    plots = {axes.get_ylabel(): axes for axes in amsa.plot.figure(path[1]).get_axes()}
    x, y = plots["choice"].lines[1].get_data()
    np.testing.assert_array_equal(x, ASSETS[: len(x)])
    np.testing.assert_array_equal(y, solution.choice[0, 1, : len(x)])
    crowd = plots["share of the population up to here"]
    assert sum(line.get_ydata()[-1] for line in crowd.lines) == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(plots["K"].lines[0].get_ydata(), solution.aggregates[:, 0])
    np.testing.assert_array_equal(plots["Y"].lines[0].get_ydata(), solution.outputs[:, 0])
