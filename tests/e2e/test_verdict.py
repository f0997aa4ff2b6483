"""What an answer is worth: the gaps, the yardstick, the stopping rules, and the reasons."""

import csv
import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from awkward_games import Game, generate
from precise_oracle import exploitability
from support import ROOT, amsa, assert_reproducible, build_plugin, evaluate, read, solve, write_game


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.h5"


@pytest.fixture
def fork(tmp_path):
    """All start in state 0, and choose for good a town that pays 1 - u or 0.8 - u."""
    arrays = dict(
        transition=np.eye(3)[[[1, 2], [1, 1], [2, 2]]],
        reward=np.repeat([[0], [1], [0.8]], 2, 1),
        reward_coupling=-np.repeat(np.diag([0.0, 1, 1])[:, None], 2, 1),
        initial=[1.0, 0, 0],
    )
    return f"game.file={write_game(tmp_path / 'fork.h5', {'discount': 0.9}, **arrays)}"


def score(folder, source, **policies):
    with h5py.File(folder / "policy.h5", "w") as file:
        file.update(policies)
    flags = [word for name in policies for word in (f"--{name}", f"{folder}/policy.h5:/{name}")]
    return evaluate(source, *flags)


def test_a_crowd_that_took_the_wrong_way_for_good_is_exploitable(fork, tmp_path):
    found = score(tmp_path, fork, policy=[[1.0, 0]] * 3)
    expected = dict(initial_gap=9 * 0.8, settled_gap=0, exploitability=9 * 0.8, relative_gap=8)
    expected |= dict(exploitability_low=9 * 0.8, exploitability_high=9 * 0.8)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert score(tmp_path, fork, policy=[[0.6, 0.4]] * 3)["relative_gap"] < 1e-13


def test_a_better_class_behind_a_huge_toll_counts_in_the_average_reward(tmp_path):
    """From state 0, the toll leads through state 1 to state 2, which pays 1 a step for good."""
    arrays = dict(transition=np.eye(3)[[[0, 1], [2, 0], [2, 2]]], initial=[1.0, 0, 0])
    arrays["reward"] = [[0.25, -1e20], [-1e20, 0], [1, 1]]
    game = write_game(tmp_path / "toll.h5", {"criterion": "average"}, **arrays)
    found = score(tmp_path, f"game.file={game}", policy=[[1.0, 0], [0, 1], [1, 0]])
    assert found["exploitability"] == pytest.approx(0.75)


def test_welfare_weighs_the_populations_by_their_shares(path):
    result = solve(path, "game.name=sir", "game.horizon=20", "stop.iterations=0")
    returns = (result["solution/mean_field"][0, 0] * result["solution/value"][0, 0]).sum(-1)
    assert result["metrics/return"][0] == pytest.approx(returns.sum())
    assert result["metrics/welfare"][0] == pytest.approx(returns @ [0.8, 0.2])


def test_the_summary_prints_aggregates(path):
    words = ["game.name=sir", "game.horizon=20", "stop.iterations=0", f"output.file={path}"]
    printed = amsa("run", *words).stdout
    infected = read(path)["solution/aggregates"][0, :, 0]
    assert f"{infected.mean():.6g} on average, {infected[-1]:.6g} at the end" in printed


def with_pit(game, penalty):
    """Player 1 gains an action into a new state that costs `penalty` and leads to state 0."""
    transition = np.pad(
        game.transition, [(0, 1), (0, 1), *[(0, 0)] * (game.reward.ndim - 2), (0, 1)]
    )
    transition[:-1, -1, ..., -1] = transition[-1, ..., 0] = 1
    reward = np.pad(game.reward, [(0, 1), (0, 1), *[(0, 0)] * (game.reward.ndim - 2)], "edge")
    reward[-1] = -penalty
    grown = dict(initial=np.append(game.initial, 0), crowding=np.append(game.crowding, 0))
    return replace(game, transition=transition, reward=reward, **grown)


def with_fine(game, penalty):
    """Player 1 gains a copy of the last action that costs `penalty`."""
    wider = [(0, 0), (0, 1)] + [(0, 0)] * (game.reward.ndim - 2)
    reward = np.pad(game.reward, wider, constant_values=-penalty)
    return replace(
        game, transition=np.pad(game.transition, [*wider, (0, 0)], "edge"), reward=reward
    )


# Dense games with plain rewards: mean-field, decision process and zero-sum.
@pytest.mark.parametrize(
    ("seed", "terms"),
    [
        (0, (0.9, 0)),
        (0, (1.0, 0)),
        (0, (1.0, 4)),
        (96, (0.9, 0)),
        (96, (1.0, 4)),
        (48, (0.9, 0)),
    ],
)
def test_the_relative_gap_ignores_scale_shift_and_avoided_penalties(seed, terms, tmp_path):
    game = replace(generate(seed), discount=terms[0], horizon=terms[1])
    names = ("policy1", "policy2") if game.kind == "zero_sum" else ("policy",)
    times = (game.horizon,) * bool(game.horizon)
    states, *actions = game.reward.shape
    rng = np.random.default_rng(seed)
    policies = [rng.dirichlet(np.ones(count), (*times, states)) for count in actions]

    def relative_gap(variant):
        wide = []
        for policy, count in zip(policies, variant.reward.shape[1:], strict=True):
            more = len(variant.reward) - states, count - policy.shape[-1]
            policy = np.pad(policy, [(0, 0)] * len(times) + [(0, more[0]), (0, 0)], "edge")
            wide.append(np.pad(policy, [(0, 0)] * (len(times) + 1) + [(0, more[1])]))
        source = f"game.file={variant.write(tmp_path / 'game.h5')}"
        return score(tmp_path, source, **dict(zip(names, wide, strict=True)))["relative_gap"]

    share = exploitability(game, *policies) / exploitability(game, *map(np.ones_like, policies))
    small = replace(game, reward=1e-7 * game.reward, crowding=1e-7 * game.crowding)
    for variant in (game, small, replace(game, reward=game.reward - 1e6)):
        assert relative_gap(variant) == pytest.approx(share, rel=1e-6)
    for penalise in (with_fine, with_pit):
        mild, harsh = (relative_gap(penalise(game, penalty)) for penalty in (1e3, 1e20))
        assert mild == pytest.approx(harsh, rel=1e-9)
        # At the last step the pit is harmless, and two players' yardstick keeps every action.
        same = game.kind != "zero_sum" and not (game.horizon and penalise is with_pit)
        assert mild == pytest.approx(share, rel=1e-9 if same else 0.75)


def with_ladder(game, penalty):
    """Each fine is less than 30 times the one before."""
    for rung in range(7):
        game = with_fine(game, min(penalty, 40 * 20**rung))
    return game


def with_fee(game, penalty):
    """Beside a fine, all pay as much on their way in."""
    game = with_pit(with_fine(game, penalty), penalty)
    return replace(game, initial=np.eye(len(game.initial))[-1])


def with_leak(game, penalty):
    """Beside a fine, every move has a tiny chance to lead into a pit."""
    game = with_pit(with_fine(game, penalty), penalty)
    return replace(game, transition=game.transition + 1e-15 * np.eye(len(game.initial))[-1])


@pytest.mark.parametrize("seed", [0, 96, 48])
@pytest.mark.parametrize("penalise", [with_ladder, with_fee, with_leak])
def test_no_other_penalty_lets_an_avoidable_one_swell_the_yardstick(seed, penalise, tmp_path):
    plain = replace(generate(seed), discount=0.9, horizon=0)
    game = penalise(plain, 1e9)
    policies = [np.zeros((len(game.reward), count)) for count in game.reward.shape[1:]]
    for policy, count in zip(policies, plain.reward.shape[1:], strict=True):
        policy[:, :count] = 1 / count
    names = ("policy1", "policy2") if game.kind == "zero_sum" else ("policy",)
    source = f"game.file={game.write(tmp_path / 'game.h5')}"
    found = score(tmp_path, source, **dict(zip(names, policies, strict=True)))
    assert 0.2 < found["relative_gap"] < 5


def uniform_over(plain, game):
    times = (game.horizon,) * bool(game.horizon)
    policies = [np.zeros((*times, len(game.reward), count)) for count in game.reward.shape[1:]]
    for policy, count in zip(policies, plain.reward.shape[1:], strict=True):
        policy[..., :count] = 1 / count
    return policies


def with_hazard(game, payoff):
    """A tenth of all moves pass through a new state that pays `payoff` and leads to state 0."""
    others = [(0, 0)] * (game.reward.ndim - 1)
    transition = np.pad(0.9 * game.transition, [(0, 1), *others, (0, 1)])
    transition[:-1, ..., -1], transition[-1, ..., 0] = 0.1, 1
    reward = np.pad(game.reward, [(0, 1), *others], constant_values=payoff)
    grown = dict(initial=np.append(game.initial, 0), crowding=np.append(game.crowding, 0))
    return replace(game, transition=transition, reward=reward, **grown)


def with_trap(game, penalty):
    """A pit that nobody leaves."""
    game = with_pit(game, penalty)
    game.transition[-1] = np.eye(len(game.initial))[-1]
    return game


def swap_players(game):
    return replace(
        game, transition=game.transition.swapaxes(1, 2), reward=-game.reward.swapaxes(1, 2)
    )


def with_two_pits(game, penalty):
    return swap_players(with_pit(swap_players(with_pit(game, penalty)), penalty))


@pytest.mark.parametrize("payoff", [-1e8, 1e8])
@pytest.mark.parametrize(
    ("seed", "terms", "penalise"),
    [
        (0, (0.9, 0), with_pit),
        (0, (1.0, 0), with_pit),
        (0, (1.0, 4), with_pit),
        (96, (0.9, 0), with_fine),
        (96, (1.0, 0), with_trap),
        (48, (0.9, 0), with_pit),
        (48, (0.9, 0), with_two_pits),
        (48, (1.0, 4), with_two_pits),
        (1288, (0.9, 0), with_pit),  # all plain actions secure the same
    ],
)
def test_a_recurring_huge_payoff_lets_no_pit_swell_the_yardstick(
    seed, terms, penalise, payoff, tmp_path
):
    """The yardstick is the gap of the policy that is uniform over the actions of the plain game."""
    plain = replace(generate(seed), discount=terms[0], horizon=terms[1])
    game = penalise(with_hazard(plain, payoff), 1e8)
    policies = uniform_over(plain, game)
    names = ("policy1", "policy2") if game.kind == "zero_sum" else ("policy",)
    source = f"game.file={game.write(tmp_path / 'game.h5')}"
    found = score(tmp_path, source, **dict(zip(names, policies, strict=True)))
    if not (game.horizon and game.kind == "zero_sum"):
        assert found["exploitability"] == pytest.approx(exploitability(game, *policies), rel=1e-4)
    # At the last step the pit is harmless.
    assert found["relative_gap"] == pytest.approx(1, rel=0.25 if game.horizon else 1e-4)


@pytest.mark.parametrize("seed", [0, 48])
def test_a_bad_start_beside_a_recurring_fee_and_a_pit_is_not_converged(seed, tmp_path, path):
    plain = replace(generate(seed, (33, 40)), discount=0.9, horizon=0)
    game = with_pit(with_hazard(plain, -1e6), 1e6)
    names = ("policy1", "policy2") if game.kind == "zero_sum" else ("policy",)
    start = write_game(
        tmp_path / "start.h5", **dict(zip(names, uniform_over(plain, game), strict=True))
    )
    words = [f"game.file={game.write(tmp_path / 'game.h5')}", "stop.relative=1e-4"]
    stuck = [*words, f"start.policy={start}" + ":/policy" * (len(names) == 1), "stop.iterations=0"]
    alone, shared = (solve(path, *stuck, ranks=ranks, status=3) for ranks in (1, 2))
    assert alone["metrics/relative_gap"] == shared["metrics/relative_gap"] > 0.5
    assert solve(path, *words)["metrics/exploitability"] < 1e-4 * alone["metrics/exploitability"]


@pytest.mark.parametrize("payoff", [-1e8, 1e8])
def test_nor_does_a_pit_swell_the_yardstick_of_a_wide_process(payoff, tmp_path):
    """It is too wide to eliminate, and its uniform policy keeps the pit at an ordinary price."""
    rng = np.random.default_rng(0)
    moves = np.eye(280)[rng.integers(280, size=(280, 2, 3))].mean(2)
    plain = Game("wide", "mdp", moves, rng.random((280, 2)), np.ones(280) / 280, 0.9, 0, 0)
    game = with_pit(with_hazard(plain, payoff), 1e8)
    (policy,) = uniform_over(plain, game)
    found = score(tmp_path, f"game.file={game.write(tmp_path / 'game.h5')}", policy=policy)
    assert 0.2 < found["relative_gap"] < 5


@pytest.mark.parametrize("payoff", [-1e8, 1e8])
def test_nor_that_of_a_general_sum_game(payoff, tmp_path):
    plain = replace(generate(48), discount=0.9, horizon=0)
    game = with_pit(with_hazard(plain, payoff), 1e8)
    other = np.random.default_rng(0).random(game.reward.shape)
    arrays = dict(transition=game.transition, reward=[game.reward, other])
    source = write_game(tmp_path / "game.h5", {"kind": "markov_game", "discount": 0.9}, **arrays)
    first, second = uniform_over(plain, game)
    found = score(tmp_path, f"game.file={source}", policy1=first, policy2=second)
    assert 0.2 < found["relative_gap"] < 5


@pytest.mark.parametrize("penalty", [0, 1e9])
def test_a_symmetric_game_has_a_yardstick_although_uniform_solves_it(penalty, tmp_path):
    arrays = dict(transition=np.tile(np.eye(3)[[0, 1, 2, 0, 1, 2]], (3, 1, 1)))
    arrays["reward"] = np.tile([0, 0, 0, -penalty, -penalty, -penalty], (3, 1))
    arrays["reward_coupling"] = -np.repeat(np.eye(3)[:, None], 6, 1)
    source = f"game.file={write_game(tmp_path / 'towns.h5', {'discount': 0.9}, **arrays)}"
    assert score(tmp_path, source, policy=[[1 / 3] * 3 + [0] * 3] * 3)["relative_gap"] < 1e-10
    assert 1 < score(tmp_path, source, policy=[[1.0] + [0] * 5] * 3)["relative_gap"] < 1000


@pytest.mark.parametrize("kind", ["mfg", "mdp"])
def test_where_every_policy_is_an_equilibrium_the_relative_gap_is_0(kind, tmp_path, path):
    rng = np.random.default_rng(1)
    transition, potential = rng.dirichlet(np.ones(4), (4, 3)), rng.random(4)
    arrays = dict(transition=transition, reward=potential[:, None] - 0.9 * transition @ potential)
    game = write_game(tmp_path / "flat.h5", {"kind": kind, "discount": 0.9}, **arrays)
    source = f"game.file={game}"
    assert score(tmp_path, source, policy=rng.dirichlet(np.ones(3), 4))["relative_gap"] == 0
    assert solve(path, source)["@status"] == "converged"


def test_a_gap_that_drowns_in_rounding_is_no_convergence(tmp_path, path):
    """All pay 1e20 on their way in, which leaves the first choice's worth no digit."""
    arrays = dict(transition=np.eye(3)[[[1, 2], [1, 1], [2, 2]]], initial=[1.0, 0, 0])
    arrays["reward"] = np.repeat([[-1e20], [1], [0]], 2, 1)
    source = f"game.file={write_game(tmp_path / 'toll.h5', {'discount': 0.9}, **arrays)}"
    for words in ([], ["stop.tolerance=1e-6", "stop.iterations=20"]):
        assert solve(path, source, *words, status=3)["@status"] == "unconverged"


RANDOM = ["game.name=random_mfg", "game.states=6", "game.actions=3"]


@pytest.mark.parametrize(
    ("words", "status", "code", "bounds", "reason"),
    [
        ([], "converged", 0, (0, 1e-8), "reached 1e-08"),
        (["method=amsa", "sampler.agents=4096"], "converged", 0, (1e-8, 1e-3), "reached 0.001"),
        (["method=fictitious_play"], "converged", 0, (1e-8, 1e-4), "budget"),
        (["system.entropy=1"], "unconverged", 3, (1e-2, 1), "stopped gaining"),
        (["stop.iterations=0"], "finished", 0, (1, 1 + 1e-12), "stop.iterations"),
        (["stop.relative=0.1", "method=amsa"], "converged", 0, (1e-4, 0.1), "stop.relative"),
        (
            ["stop.relative=0.1", "stop.iterations=0"],
            "unconverged",
            3,
            (1, 1 + 1e-12),
            "stop.relative",
        ),
        (
            ["stop.tolerance=1e-30", "stop.relative=2"],
            "converged",
            0,
            (1, 1 + 1e-12),
            "stop.relative",
        ),
    ],
)
def test_the_stopping_rules(path, words, status, code, bounds, reason):
    printed = amsa("run", *RANDOM, *words, f"output.file={path}", status=code).stdout
    result, shown = read(path), json.loads(amsa("show", path, "--json").stdout)
    assert result["@status"] == shown["status"] == printed.split()[0] == status
    assert bounds[0] <= result["metrics/relative_gap"][0] == shown["relative_gap"] <= bounds[1]
    assert reason in result["@reason"] == shown["reason"] and result["@reason"] in printed
    assert result["@reason"] in amsa("resume", path, status=code).stdout


def test_an_answer_that_cannot_be_scored_is_not_converged(path):
    result = solve(path, *RANDOM, "metrics.exploitability=false", status=3)
    assert "cannot be scored" in result["@reason"]
    amsa("resume", path, "metrics.exploitability=true")
    assert read(path)["@status"] == "converged"


@pytest.mark.parametrize("metric", ["mean_field_error", "gradient_norm"])
def test_a_metric_that_is_small_far_from_equilibrium_proves_nothing(fork, path, metric):
    words = [f"stop.metric={metric}", "stop.tolerance=1e-6"]
    result = solve(path, fork, *words, "stop.iterations=0", status=3)
    assert result[f"metrics/{metric}"][0] <= 1e-6
    assert "relative_gap" in result["@reason"]
    assert solve(path, *RANDOM, *words)["metrics/relative_gap"][0] <= 1e-4


def test_a_sweep_has_the_same_verdicts(tmp_path):
    (tmp_path / "grid.yaml").write_text("sweep: {system.entropy: [0, 1]}\n")
    amsa("sweep", tmp_path / "grid.yaml", *RANDOM, "--dir", tmp_path / "out", status=3)
    with open(tmp_path / "out/sweep.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["converged", "unconverged"]
    for row in rows:
        result = read(tmp_path / "out" / row["file"])
        assert (row["status"], row["reason"]) == (result["@status"], result["@reason"])
        assert float(row["relative_gap"]) == result["metrics/relative_gap"][0]


def test_a_run_that_stops_itself_does_so_at_the_same_place_after_a_pause(tmp_path, path):
    words = [*RANDOM, "system.entropy=1", "trials=2", "sampler.agents=64"]
    whole = solve(tmp_path / "whole.h5", *words, status=3)
    solve(path, *words, "stop.iterations=777", ranks=2)
    amsa("resume", path, "stop.iterations=auto", ranks=3, status=3)
    for name in ("@reason", "trials/iteration", "history/relative_gap"):
        np.testing.assert_array_equal(read(path)[name], whole[name])


def test_an_equilibrium_that_the_crowd_does_not_reach_is_named_and_kept(tmp_path, path):
    plugin = f"game.plugin={build_plugin(ROOT / 'tests/plugins/slow_service.c', tmp_path)}"
    result = solve(path, plugin, status=3)
    assert "fixed point" in result["@reason"] and "game.initial" in result["@reason"]
    # Joining is worth 6 - 0.9 / (0.1 + 0.9 service), which is 0 in equilibrium.
    load = -np.log((0.9 / 6 - 0.1) / 0.9 / 0.9) / 5
    assert result["solution/fixed_point"][0] == pytest.approx([1 - load, load], abs=1e-4)
    assert result["solution/mean_field"][0, 1] < load / 2
    assert_reproducible(tmp_path, plugin, iterations=150, ranks=(2,))


@pytest.mark.parametrize("terms", [(0.9, 0), (1.0, 4)])
@pytest.mark.parametrize("player", [0, 1])
def test_a_fee_and_a_pit_of_either_player_leave_a_zero_sum_gap_its_size(player, terms, tmp_path):
    plain = replace(generate(48), discount=terms[0], horizon=terms[1])
    game = replace(with_pit(plain, 1e9), initial=np.eye(len(plain.initial) + 1)[-1])
    policies = uniform_over(plain, game)
    if player:
        game, policies = swap_players(game), policies[::-1]
    source = f"game.file={game.write(tmp_path / 'game.h5')}"
    found = score(tmp_path, source, policy1=policies[0], policy2=policies[1])
    assert 0.2 < found["relative_gap"] < 5


@pytest.mark.parametrize(
    ("states", "criterion", "system"),
    [
        (30, "discounted", "mdp"),
        (30, "episodic", "mdp"),
        (30, "discounted", "robust_q"),
        (70000, "discounted", "mdp"),
    ],
)
def test_two_best_rewards_that_nearly_tie_do_not_make_penalties_of_the_rest(
    states, criterion, system, tmp_path, path
):
    rng = np.random.default_rng(0)
    reward, successor = rng.random((states, 2)), rng.integers(states, size=(states, 2, 2))
    if criterion == "episodic":
        reward[-1], successor[-1], successor[:-1, :, 1] = 0, states - 1, states - 1
    moves = {"data": np.full(4 * states, 0.5), "indices": successor.ravel()}
    moves["indptr"] = np.arange(0, 4 * states + 1, 2)
    moves = {f"transition/{name}": values for name, values in moves.items()}
    terms = {"kind": "mdp", "discount": 1.0 if criterion == "episodic" else 0.9}

    def yardstick(second):
        reward[0, 0], reward[1, 0] = 1.02, second
        game = write_game(tmp_path / "game.h5", terms, reward=reward, **moves)
        words = [f"game.file={game}", f"system.name={system}", "stop.iterations=0", "--force"]
        result = solve(path, *words)
        metric = "exploitability" if system == "mdp" else "q_error"
        return result[f"metrics/{metric}"][0] / result["metrics/relative_gap"][0]

    assert yardstick(1.02 - 1e-9) == pytest.approx(yardstick(1.01), rel=0.05)


@pytest.mark.parametrize("seed", [27, 111])
def test_a_best_reward_that_the_crowd_barely_moves_in_time_sets_no_scale(seed, tmp_path, path):
    """It is the top of each step's rewards, so their best few lie close together."""
    rng = np.random.default_rng(seed)
    transition = rng.random((6, 2, 6)) ** 6
    transition /= transition.sum(-1, keepdims=True)
    reward, crowding = rng.random((6, 2)), np.full(6, 0.01)
    game = Game("plain", "mfg", transition, reward, np.full(6, 1 / 6), 1, 5, crowding)
    result = solve(path, f"game.file={game.write(tmp_path / 'game.h5')}", "stop.iterations=0")
    assert 0.5 < result["metrics/relative_gap"][0] < 2
