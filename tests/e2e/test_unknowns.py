"""Settings of a game that are found from targets, checked on the market of plugins/market.c."""

import csv
import re

import numpy as np
import pytest
from support import (
    ROOT,
    amsa,
    assert_reproducible,
    assert_same_bits,
    build_plugin,
    evaluate,
    refusal,
    resume,
    solve,
)

CLEAR = ["unknowns.game.price=[0.5,3]", "targets.excess=0"]
SIZES = np.arange(40)


def plugin(factory, *flags):
    return (
        f"game.plugin={build_plugin(ROOT / 'tests/plugins/market.c', factory.mktemp('m'), *flags)}"
    )


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return plugin(tmp_path_factory)


def found(result):
    keys = [key.decode().removeprefix("game.") for key in result["solution/unknown"]]
    return dict(zip(keys, result["solution/unknowns"][0], strict=True))


def judge(policy, price=1, cost=0.3, crowding=1, discount=0.9):
    """The supply that a policy settles at, and the most that a firm then gains by deviating."""
    moves = np.zeros((40, 2, 40))
    for action, growth in enumerate([0.05, 0.4 + 0.3 * price / (1 + price)]):
        for to, chance in (
            (np.minimum(SIZES + 3, 39), growth),
            (SIZES // 2, 0.1),
            (SIZES, 0.9 - growth),
        ):
            moves[SIZES, action, to] += chance
    chain = np.einsum("sa,san->sn", policy, moves)
    supply = np.linalg.matrix_power(chain, 4096).mean(0) @ np.sqrt(SIZES / 40)
    reward = price * np.sqrt(SIZES / 40)[:, None] - [0, 0.3 * (cost + crowding * supply)]
    best = own = np.linalg.solve(np.eye(40) - discount * chain, (policy * reward).sum(1))
    for _ in range(600):
        best = (reward + discount * moves @ best).max(1)
    return supply, (best - own).mean()


@pytest.mark.parametrize(
    ("words", "given", "wanted"),
    [
        (CLEAR, {}, lambda price: 0.8 / price),
        (["unknowns.game.price=30", "targets.excess=0"], {}, lambda price: 0.8 / price),
        (["unknowns.game.discount=0.99", "targets.supply=0.5"], {}, lambda discount: 0.5),
        # Every firm invests at this cost, and at ten times as much.
        (
            ["unknowns.game.cost=0.01", "targets.supply=0.336"],
            {"price": 2, "crowding": 0.3},
            lambda cost: 0.336,
        ),
        # Without crowding the supply is a step function, and firms must split at a step.
        (["unknowns.game.cost=[0,5]", "targets.supply=0.4"], {"crowding": 0}, lambda cost: 0.4),
        (
            ["unknowns={game.price: 1, game.cost: [0, 2]}", "targets={supply: 0.45, excess: 0}"],
            {},
            lambda price, cost: 0.8 / price,
        ),
        # From the middle of these brackets, neither unknown moves the supply.
        (
            [
                "unknowns={game.price: [0.5, 6], game.cost: [0, 20]}",
                "targets={supply: 0.3636, excess: 0}",
            ],
            {"crowding": 3},
            lambda price, cost: 0.3636,
        ),
    ],
)
def test_the_answer_is_an_equilibrium_that_meets_its_targets(
    market, tmp_path, words, given, wanted
):
    result = solve(tmp_path / "r.h5", market, *words, *(f"game.{k}={v}" for k, v in given.items()))
    supply, gap = judge(result["solution/policy"][0], **given, **found(result))
    assert supply == pytest.approx(wanted(**found(result)), rel=1e-5)
    assert gap < 1e-7
    assert result["metrics/target_error"][0] < 1e-5
    assert result["history/unknowns"][0, -1].tolist() == list(found(result).values())


def test_a_target_over_a_horizon_is_the_mean(tmp_path):
    words = ["game.horizon=30", "unknowns.game.transmission=[0.1,0.6]", "targets.infected=0.03"]
    result = solve(tmp_path / "r.h5", "game.name=sir", *words)
    infected = result["solution/mean_field"][0, :, :, 1] @ [0.8, 0.2]
    assert infected.mean() == pytest.approx(0.03, rel=1e-5)
    assert evaluate("--policy", tmp_path / "r.h5")["relative_gap"] < 1e-8
    assert evaluate("--policy", tmp_path / "r.h5", "game.transmission=0.6")["relative_gap"] > 0.01


@pytest.mark.parametrize("stop", [[], ["stop.relative=1e-3"], ["stop.tolerance=1e-3"]])
def test_a_bracket_without_a_root_gives_the_values_at_its_ends(market, tmp_path, stop):
    result = solve(
        tmp_path / "r.h5", market, "unknowns.game.price=[2,3]", CLEAR[1], *stop, status=3
    )
    ends = re.search(r"no root: excess is (\S+) at 2 and (\S+) at 3", result["@reason"]).groups()
    for price, told in zip((2, 3), ends, strict=True):
        plain = solve(tmp_path / "end.h5", market, f"game.price={price}")
        assert float(told) == pytest.approx(plain["solution/outputs"][0, 0], rel=1e-5)
    assert result["metrics/relative_gap"][0] < 1e-8
    assert result["@iteration"] < 200


def test_a_target_out_of_reach_ends_the_search(market, tmp_path):
    result = solve(tmp_path / "r.h5", market, "unknowns.game.cost=1", "targets.supply=2", status=3)
    assert "came nearer to the targets" in result["@reason"]


def test_other_commands_take_the_values_that_were_found(market, tmp_path):
    result = solve(tmp_path / "r.h5", market, *CLEAR)
    scored = evaluate("--policy", tmp_path / "r.h5", market, *CLEAR)
    assert scored["return"] == pytest.approx(result["metrics/return"][0], rel=1e-12)
    amsa("simulate", tmp_path / "r.h5", market, "players=4", cwd=tmp_path)
    assert "only a run finds them" in refusal("evaluate", market, *CLEAR)


def test_a_sweep_lists_the_unknowns_and_outputs(market, tmp_path):
    words = [market, "unknowns.game.price=1", "sweep.targets.revenue=[0.5,1]"]
    amsa("sweep", *words, "--dir", tmp_path / "grid")
    with open(tmp_path / "grid/sweep.csv", newline="") as file:
        for row, wanted in zip(csv.DictReader(file), (0.5, 1), strict=True):
            assert float(row["revenue"]) == pytest.approx(wanted, rel=1e-6)
            assert float(row["price"]) * float(row["supply"]) == pytest.approx(wanted, rel=1e-6)


def test_a_wide_bracket_does_not_excuse_a_miss(market, tmp_path):
    words = ["unknowns.game.price=[0.0001,20]", CLEAR[1], "stop.relative=1e-3"]
    assert abs(solve(tmp_path / "r.h5", market, *words)["solution/outputs"][0, 0]) < 2e-3


def test_the_same_bits_on_any_ranks_and_across_a_resume(market, tmp_path):
    assert_reproducible(tmp_path, market, *CLEAR, "output.record=theta", iterations=150, ranks=(2,))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["unknowns.game.prize=1", CLEAR[1]], "did you mean game.price?"),
        (["unknowns.price=1", CLEAR[1]], "write unknowns.game.price"),
        (["unknowns.game.price=[-1,1]", CLEAR[1]], "-1 is out of range"),
        (["unknowns.game.price=[1,2,3]", CLEAR[1]], "a bracket [LOW,HIGH]"),
        (["unknowns.game.discount=[0.5,1]", CLEAR[1]], "at game.discount = 1"),
        ([CLEAR[0], "targets.demand=1"], "choose from supply, excess, revenue"),
        ([CLEAR[0]], "there are 0 for 1"),
    ],
)
def test_bad_settings_are_named(market, tmp_path, words, message):
    assert message in refusal("run", market, *words, cwd=tmp_path)


@pytest.mark.long
def test_a_simulated_market_clears_on_two_ranks_across_a_resume(market, tmp_path, tmp_path_factory):
    simulator = plugin(tmp_path_factory, "-DSIMULATOR")
    solve(tmp_path / "r.h5", simulator, *CLEAR, "stop.iterations=6000", ranks=2)
    result = resume(tmp_path / "r.h5", simulator, "stop.iterations=auto", ranks=2)
    price = found(result)["price"]
    assert judge(result["solution/policy"][0], price)[0] == pytest.approx(0.8 / price, rel=0.01)
    assert price == pytest.approx(
        found(solve(tmp_path / "e.h5", market, *CLEAR))["price"], rel=0.01
    )


@pytest.mark.long
def test_a_sampled_search_has_the_same_bits(tmp_path, tmp_path_factory):
    words = [plugin(tmp_path_factory, "-DSIMULATOR"), "unknowns.game.price=1.3", CLEAR[1]]
    whole = solve(tmp_path / "whole.h5", *words, "stop.iterations=9000")
    assert len(set(whole["history/unknowns"][0, -3:, 0])) > 1
    solve(tmp_path / "r.h5", *words, "stop.iterations=7000", ranks=3)
    assert_same_bits(whole, resume(tmp_path / "r.h5", words[0], "stop.iterations=9000", ranks=2))
