"""Decision processes that are large enough to be solved to a tolerance, against value iteration."""

import numpy as np
import pytest
from scipy import sparse
from support import assert_reproducible, assert_same_bits, resume, solve, write_game

DISCOUNT, SIDE, ACTIONS = 0.95, 131, 4
STATES = SIDE**2


def generate(kind, seed=0):
    """Rows by state and action, and rewards that are -infinity where illegal."""
    random = np.random.default_rng(seed)
    x, y = np.divmod(np.arange(STATES), SIDE)
    steps = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    to = np.stack([(x + i).clip(0, SIDE - 1) * SIDE + (y + j).clip(0, SIDE - 1) for i, j in steps])
    to, chance = to.T.repeat(ACTIONS, 0), np.tile(0.025 + 0.9 * np.eye(4), (STATES, 1))
    reward = random.random((STATES, ACTIONS)) + 1e3
    if kind != "grid":
        to = random.integers(STATES, size=(STATES * ACTIONS, 6))
        chance = random.dirichlet(np.ones(6), len(to)) * (random.random(to.shape) < 0.9) + 1e-9
        chance /= chance.sum(1, keepdims=True)
    if kind == "jumps":  # each action has offsets of its own
        to = (np.arange(STATES)[:, None, None] + to[:ACTIONS]).reshape(to.shape) % STATES
    if kind == "fines":
        reward[:, 1:][random.random((STATES, 3)) < 0.1] = -1e15
        reward[:, 1:][random.random((STATES, 3)) < 0.1] = -np.inf
    starts = np.arange(0, to.size + 1, to.shape[1])
    rows = sparse.csr_matrix((chance.ravel(), to.ravel(), starts), shape=(len(to), STATES))
    rows.sum_duplicates()
    return rows, reward


def save(path, rows, reward):
    parts = {f"transition/{name}": getattr(rows, name) for name in ("indptr", "indices", "data")}
    legal = np.isfinite(reward)
    terms = dict(kind="mdp", discount=DISCOUNT)
    write_game(path, terms, reward=np.where(legal, reward, 0), legal=legal, **parts)
    return f"game.file={path}"


def action_values(rows, reward, guess, policy=None):
    """Of a policy, or the best ones. Sweeps until the error is 1e-9."""
    value = guess - 1e3 / (1 - DISCOUNT)
    while True:
        q = reward - 1e3 + DISCOUNT * (rows @ value).reshape(reward.shape)
        last = value
        value = q.max(1) if policy is None else (policy * np.where(policy > 0, q, 0)).sum(1)
        if np.abs(value - last).max() <= max(1e-9 * (1 - DISCOUNT), 1e-14 * np.abs(value).max()):
            return q + 1e3 / (1 - DISCOUNT), value + 1e3 / (1 - DISCOUNT)


@pytest.mark.parametrize(
    "kind",
    ["grid", "fines", *(pytest.param(k, marks=pytest.mark.long) for k in ("mixed", "jumps"))],
)
def test_the_metrics_bound_the_errors_on_the_way_to_the_optimum(kind, tmp_path):
    rows, reward = generate(kind)
    game, path = save(tmp_path / "game.h5", rows, reward), tmp_path / "r.h5"
    results = [solve(path, game, "stop.iterations=0")]
    results += [resume(path, f"stop.iterations={count}") for count in (1, 3)]
    best_q, best = action_values(rows, reward, results[-1]["solution/value"][0])
    ordinary = reward > 0
    for result, share in zip(results, [np.inf, 1e-5, 1e-9], strict=True):
        value, bound = result["solution/value"][0], result["metrics/exploitability"][0]
        own = action_values(rows, reward, value, result["solution/policy"][0])[1]
        assert (best - own).max() <= bound + 1e-8
        low, high = (result[f"metrics/exploitability_{end}"][0] for end in ("low", "high"))
        assert low <= (best - own).mean() + 1e-8 and high == bound
        assert np.abs(value - own).max() <= bound + 1e-8
        assert np.abs(result["solution/q"][0][ordinary] - best_q[ordinary]).max() <= bound + 1e-8
        assert result["metrics/relative_gap"][0] <= share
    first = results[0]
    uniform = action_values(
        rows, np.where(ordinary, reward, reward[ordinary].min()), best, first["solution/policy"][0]
    )[1]
    yardstick = first["metrics/exploitability"][0] / first["metrics/relative_gap"][0]
    assert 0.9 < yardstick / (best - uniform).mean() < 1.001


def test_a_looser_tolerance_takes_fewer_passes(tmp_path):
    game = save(tmp_path / "game.h5", *generate("grid"))
    loose, usual = (
        solve(tmp_path / "r.h5", game, *words) for words in (["stop.relative=1e-3"], [])
    )
    assert loose["@status"] == usual["@status"] == "converged"
    assert usual["metrics/relative_gap"][0] <= 1e-8
    assert loose["history/samples"][0, -1] < usual["history/samples"][0, -1]
    unscored = solve(tmp_path / "r.h5", game, "stop.iterations=2", "metrics.exploitability=false")
    np.testing.assert_array_equal(unscored["history/samples"], usual["history/samples"])


@pytest.mark.long
@pytest.mark.parametrize("kind", ["grid", "fines", "jumps"])
@pytest.mark.parametrize("iterations", [1, 3])
def test_the_bits_do_not_depend_on_ranks_or_resumes(kind, iterations, tmp_path):
    game = save(tmp_path / "game.h5", *generate(kind))
    whole = assert_reproducible(tmp_path, game, iterations=iterations, ranks=(2,))
    solve(tmp_path / "r.h5", game, "stop.iterations=0")
    assert_same_bits(whole, resume(tmp_path / "r.h5", f"stop.iterations={iterations}"))
