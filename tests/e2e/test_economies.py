"""aiyagari and huggett, and paths between stationary results. The answers in data/economies.json
are those of the endogenous grid method, which interpolates marginal values."""

import json

import numpy as np
import pytest
from support import DATA, evaluate, refusal, resume, solve

AIYAGARI, HUGGETT = map(
    json.loads((DATA / "economies.json").read_text()).get, ["aiyagari", "huggett"]
)


def settings(game, **changes):
    return [f"game.{key}={json.dumps(value)}" for key, value in (game | changes).items()]


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    path = tmp_path_factory.mktemp("steady") / "steady.h5"
    return str(path), solve(path, *settings(AIYAGARI["game"]))


def test_the_steady_state_has_the_known_capital_and_its_prices(steady):
    result = steady[1]
    capital = result["solution/aggregates"].item()
    assert capital == pytest.approx(AIYAGARI["K"], rel=2e-3)
    output = capital**0.36
    prices = [0.36 * output / capital - 0.08, 0.64 * output, output, capital / output]
    assert list(result["solution/output"]) == [b"r", b"w", b"Y", b"K_over_Y"]
    assert result["solution/outputs"][0] == pytest.approx(prices, rel=1e-12)


def test_capital_follows_the_known_path_after_a_shock(tmp_path, steady):
    path, known = steady[0], AIYAGARI["transition"]
    ends = {"initial": path, "terminal_value": path, "productivity": known["productivity"]}
    result = solve(tmp_path / "path.h5", *settings(AIYAGARI["game"], **ends))
    swing = max(known["K"]) - known["K"][0]
    assert result["solution/aggregates"].ravel() == pytest.approx(known["K"], abs=0.03 * swing)
    assert result["metrics/relative_gap"] < 1e-8 and result["@iteration"] <= 2


def test_a_discount_is_found_for_a_capital_ratio_and_a_path_goes_on_with_it(tmp_path):
    path, game = tmp_path / "steady.h5", AIYAGARI["game"] | {"discount": "auto"}
    found = solve(path, *settings(game), "unknowns.game.discount=[0.9,0.96]", "targets.K_over_Y=3")
    known = AIYAGARI["calibration"]["discount"]
    assert found["solution/unknowns"].item() == pytest.approx(known, abs=5e-4)
    ends = {"initial": str(path), "terminal_value": str(path), "horizon": 10}
    stay = solve(tmp_path / "path.h5", *settings(game, **ends))
    assert stay["solution/outputs"][0, :, 3] == pytest.approx(3, rel=1e-5)


@pytest.mark.parametrize("given", ["[0.9,1.1]", "1"])
def test_huggetts_market_clears_at_the_known_price(tmp_path, given):
    """At 0.9 the poorest cannot pay their debts."""
    words = [*settings(HUGGETT["game"]), f"unknowns.game.price={given}", "targets.assets=0"]
    found = solve(tmp_path / "result.h5", *words)
    assert found["solution/unknowns"].item() == pytest.approx(HUGGETT["price"], abs=2e-4)
    assert abs(found["solution/aggregates"].item()) < 1e-5


def test_values_are_found_after_the_linear_solver_breaks_down(tmp_path):
    game = {"name": "aiyagari", "choice": "continuous", "discount": 0.998, "curvature": 2}
    game |= {"income": [0.22313016014842982], "income_transition": [[1]], "assets": 60}
    game |= {"min_assets": 0, "max_assets": 10, "alpha": 0.3905783556327983}
    words = settings(game, depreciation=0.09163143826400404)
    result = solve(tmp_path / "result.h5", *words)
    assert result["solution/aggregates"].item() == pytest.approx(10)  # r stays above impatience


def test_capital_stays_positive_while_a_finite_economy_runs_down(tmp_path):
    game = AIYAGARI["game"] | {"assets": 80, "min_assets": -1, "criterion": "finite", "horizon": 30}
    result = solve(tmp_path / "result.h5", *settings(game))
    assert result["metrics/relative_gap"] < 1e-8 and result["solution/aggregates"].min() > 0


@pytest.mark.long
@pytest.mark.parametrize("name", ["aiyagari", "huggett"])
def test_choices_on_a_grid_come_near_continuous_ones(tmp_path, name):
    chances = [[0.6, 0.4, 0], [0.2, 0.6, 0.2], [0, 0.4, 0.6]]
    game = {"name": name, "crra": 2, "income": [0.3, 1, 2], "income_transition": chances}
    game |= {"discount": 0.8, "assets": 50, "min_assets": 0, "max_assets": 5, "curvature": 1.2}
    grid, free = (
        solve(tmp_path / "result.h5", *settings(game, choice=choice), "stop.relative=1e-6")
        for choice in ("grid", "continuous")
    )
    assert grid["solution/aggregates"] == pytest.approx(free["solution/aggregates"], abs=0.05)
    assert grid["solution/value"] == pytest.approx(free["solution/value"], rel=0.02)


@pytest.mark.parametrize(
    "game",
    [
        {"name": "aiyagari", "assets": 60, "choice": "continuous"},
        pytest.param({"name": "random_mfg", "criterion": "discounted"}, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_a_path_from_a_steady_state_to_itself_stays_there(tmp_path, game):
    start = solve(tmp_path / "steady.h5", *settings(game), "stop.relative=1e-11")
    ends = dict.fromkeys(["initial", "terminal_value"], str(tmp_path / "steady.h5"))
    words = settings(game, criterion="finite", horizon=6, **ends)
    path = solve(tmp_path / "path.h5", *words, "stop.relative=1e-11")
    for name in ("solution/mean_field", "solution/value"):
        np.testing.assert_allclose(path[name][0], np.repeat(start[name], 6, axis=0), atol=1e-5)
    assert resume(tmp_path / "path.h5")["@status"] == path["@status"]
    solve(tmp_path / "steady.h5", *settings(game, discount=0.5))
    assert "has changed since" in refusal("resume", tmp_path / "path.h5")


def test_the_ends_may_be_datasets_and_are_never_replaced(tmp_path, steady):
    path, game = steady[0], AIYAGARI["game"] | {"horizon": 2}
    ends = {"initial": f"{path}:/solution/mean_field", "terminal_value": f"{path}:/solution/value"}
    result = solve(tmp_path / "path.h5", *settings(game, **ends))
    assert result["solution/aggregates"].ravel() == pytest.approx(
        [steady[1]["solution/aggregates"].item()] * 2, rel=1e-6
    )
    words = [*settings(game, **ends), f"output.file={path}", "--force"]
    assert "would replace an input" in refusal("run", *words)


def test_a_list_of_terminal_values_is_discounted_like_a_reward():
    game = settings({"name": "huggett", "assets": 3, "horizon": 2})
    low, high = (evaluate(*game, f"game.terminal_value={[x] * 6}")["return"] for x in (0, 1))
    assert high - low == pytest.approx(0.96**2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"income": [1, 2, 3]}, "with game.income_transition"),
        ({"income_transition": [[1, 0, 0]]}, "a row of 2 probabilities"),
        ({"income_transition": [[0.5, 0.5], [0.5, 0.4]]}, "row 2 sums to 0.9"),
        ({"min_assets": 20}, "not below game.max_assets"),
        ({"curvature": 50, "min_assets": 1}, "two levels equal"),
        ({"productivity": [1, 2]}, "must be finite"),
        ({"productivity": [1, 2], "criterion": "finite", "horizon": 3}, "one for each time"),
        ({"terminal_value": [1, 2], "horizon": 3}, "has 2 entries"),
        ({"terminal_value": [1, 2], "criterion": "discounted"}, "only with game.criterion=finite"),
        ({"initial": "absent.h5"}, "absent.h5"),
    ],
)
def test_bad_settings_are_named(changes, message):
    assert message in refusal("check", *settings({"name": "aiyagari"}, **changes))


def test_a_result_of_another_size_is_no_end_of_a_path(steady):
    message = refusal("check", "game.name=aiyagari", f"game.initial={steady[0]}")
    assert "game.initial" in message and "[400]" in message
