"""Laws and values of chains that hardly mix, against rational arithmetic and closed forms."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from awkward_games import Game
from exact_chains import Chain, exact
from precise_oracle import exploitability
from scipy import sparse
from scipy.special import softmax
from support import amsa, assert_same_bits, evaluate, read, write_game

AVERAGE = dict(criterion="average")


def write_chain(folder, terms, transition, **datasets):
    rows = sparse.csr_matrix(transition)
    rows.eliminate_zeros()
    parts = {f"transition/{name}": getattr(rows, name) for name in ("indptr", "indices", "data")}
    return write_game(folder / "game.h5", terms, **parts, **datasets)


def score(path, *words, **options):
    output = path.parent / "scored.h5"
    evaluate(f"game.file={path}", *words, "--output", output, **options)
    return read(output)


def leaky_game(random, states):
    """Rows and policies with one large entry, and others down to 1e-300."""

    def shares(count, large):
        weights = random.uniform(0.5, 1, count) * 10.0 ** -random.choice([0, 8, 160, 300], count)
        weights[large] = 1
        return weights / weights.sum()

    transition = np.zeros((states, 2, states))
    for state, action in np.ndindex(states, 2):
        targets = random.choice(states, random.integers(1, 3), replace=False)
        targets[0] = targets[0] if state in targets or random.random() < 0.6 else state
        transition[state, action, targets] = shares(len(targets), 0)
    policy = np.array([shares(2, random.integers(2)) for _ in range(states)])
    return transition, policy


def test_many_leaky_chains_in_a_shuffled_game(tmp_path):
    """Among them are periodic ones, transient states, and several closed classes."""
    random, count, states, discount = np.random.default_rng(7), 30, 5, 1 - 1e-9
    parts = [leaky_game(random, states) for _ in range(count)]
    chains, order = [Chain(*part) for part in parts], random.permutation(count * states)
    initial = random.dirichlet(np.ones(count))[:, None] * np.eye(states)[0]
    reward = random.normal(size=(count, states))
    moves = sparse.block_diag([rows.reshape(-1, states) for rows, _ in parts], "csr")
    path = write_chain(
        tmp_path,
        dict(discount=discount),
        moves[(2 * order[:, None] + [0, 1]).ravel()][:, order],
        reward=reward.ravel()[order, None] * [1, 1],
        initial=initial.ravel()[order],
        **{"user/policy": np.concatenate([policy for _, policy in parts])[order]},
    )
    found = score(path, "--policy", f"{path}:/user/policy")
    law = np.array(
        [exact(u) @ chain.limit() for u, chain in zip(initial, chains, strict=True)], float
    )
    np.testing.assert_allclose(found["solution/mean_field"][0], law.ravel()[order], 1e-12, 1e-300)
    value = np.array(
        [c.value(exact(r), discount) for c, r in zip(chains, reward, strict=True)], float
    )
    np.testing.assert_allclose(found["solution/value"][0], value.ravel()[order], 1e-11)
    assert_same_bits(found, score(path, "--policy", f"{path}:/user/policy", ranks=3))


@pytest.mark.parametrize("seed", range(10))
def test_the_gain_and_the_bias_of_a_leaky_chain(seed, tmp_path):
    random, states = np.random.default_rng(seed), 6
    transition, policy = leaky_game(random, states)
    moves = np.einsum("sa,san->sn", policy, transition)
    moves[moves < 1e-200] = 0
    chain, reward = Chain(moves[:, None], np.ones((states, 1))), random.normal(size=states)
    initial = random.dirichlet(np.ones(states))
    found = score(write_chain(tmp_path, AVERAGE, moves, reward=reward[:, None], initial=initial))
    gain = float(exact(initial) @ chain.limit() @ exact(reward))
    assert found["metrics/return"][0] == pytest.approx(gain, abs=1e-14)
    bias = chain.bias(exact(reward))
    bias = (bias - bias.mean()).astype(float)
    np.testing.assert_allclose(found["solution/value"][0], bias, 0, 1e-12 * abs(bias).max())


def metropolis(energy):
    """A walk on a grid whose law is softmax(-energy)."""
    cells = np.arange(energy.size).reshape(energy.shape)
    one = np.r_[cells[1:].ravel(), cells[:, 1:].ravel()]
    other = np.r_[cells[:-1].ravel(), cells[:, :-1].ravel()]
    source, target = np.r_[one, other], np.r_[other, one]
    rates = np.exp(np.minimum(0, energy.flat[source] - energy.flat[target])) / 5
    moves = sparse.csr_matrix((rates, (source, target)), shape=(energy.size,) * 2)
    return (moves + sparse.diags(1 - np.ravel(moves.sum(1)))).tocsr()


def two_wells(decades, length, width):
    along, across = np.meshgrid(np.linspace(0, 1, length), np.arange(width) / width, indexing="ij")
    return -decades * np.log(10) * np.cos(2 * np.pi * along) / 2 + along + across


@pytest.mark.parametrize(
    ("decades", "length", "width", "shuffled"),
    [(400, 200, 1, False), (5000, 100, 3, True), (16, 12, 80, False), (400, 40, 60, False)],
)
@pytest.mark.long_after(3)
def test_two_wells_get_their_shares(decades, length, width, shuffled, tmp_path):
    """On the wide grids iteration is tried first. It converges, with everyone in the first well."""
    energy, states = two_wells(decades, length, width), length * width
    order = np.random.default_rng(0).permutation(states) if shuffled else np.arange(states)
    reward, law = np.linspace(0, 1, states), softmax(-energy.ravel())
    moves = metropolis(energy)[order][:, order]
    path = write_chain(
        tmp_path, AVERAGE, moves, reward=reward[order, None], initial=1.0 * (order == 0)
    )
    found = score(path, ranks=2)
    np.testing.assert_allclose(found["solution/mean_field"][0], law[order], 1e-9, 1e-300)
    assert found["metrics/return"][0] == pytest.approx(law @ reward, 1e-10)


def test_a_steep_policy_on_a_grid(tmp_path):
    """Moves are sure, and the policy is the Metropolis walk of a landscape with many wells."""
    side, random = 48, np.random.default_rng(2)
    energy = np.kron(random.uniform(0, 60, (8, 8)), np.ones((6, 6)))
    x, y = np.divmod(np.arange(side**2), side)
    steps = [(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)]
    to = np.stack(
        [(x + i).clip(0, side - 1) * side + (y + j).clip(0, side - 1) for i, j in steps], 1
    )
    policy = np.exp(np.minimum(0, energy.reshape(-1, 1) - energy.flat[to])) / 5
    policy[:, -1] = 1 - policy[:, :-1].sum(1)
    moves = sparse.identity(side**2, format="csr")[to.ravel()]
    tables = {"reward": random.normal(size=to.shape), "user/policy": policy}
    path = write_chain(tmp_path, dict(discount=0.9), moves, **tables)
    found = score(path, "--policy", f"{path}:/user/policy")["solution/mean_field"][0]
    np.testing.assert_allclose(found, softmax(-energy.ravel()), 1e-9)


def towns(random, size, leaks):
    """Two shuffled towns that mix fast and evenly. Everyone leaves at their town's rate."""
    inside = (
        sum(sparse.identity(size, format="csr")[random.permutation(size)] for _ in range(4)) / 4
    )
    between = [[1 - leaks[0], leaks[0]], [leaks[1], 1 - leaks[1]]]
    order = random.permutation(2 * size)
    moves = sparse.kron(between, inside, "csr")[order][:, order]
    return moves, 1.0 * (order < size)


@pytest.mark.parametrize("leaks", [(1e-300, 0), (1e-60, 1e-90)], ids=str)
def test_wells_too_large_for_elimination_give_no_number(leaks, tmp_path):
    moves, first = towns(np.random.default_rng(1), 2000, leaks)
    path = write_chain(
        tmp_path, dict(discount=0.9), moves, reward=first[:, None], initial=first / 2000
    )
    done = amsa("evaluate", f"game.file={path}", "--output", tmp_path / "scored.h5", status=None)
    assert np.isnan(read(tmp_path / "scored.h5")["metrics/exploitability"]).all()
    assert "hardly ever leaves" in done.stdout + done.stderr


def test_a_gain_across_such_wells_gives_no_number(tmp_path):
    """The crowd's law is plain, but the first town will come to it in the end."""
    moves, first = towns(np.random.default_rng(1), 2000, (1e-30, 0))
    path = write_chain(tmp_path, AVERAGE, moves, reward=first[:, None], initial=(1 - first) / 2000)
    amsa("evaluate", f"game.file={path}", "--output", tmp_path / "scored.h5", status=None)
    assert np.isnan(read(tmp_path / "scored.h5")["metrics/exploitability"]).all()


@pytest.mark.parametrize(("leaks", "share"), [((0, 0), 0.9), ((1e-4, 3e-4), 0.75), ((1e-3, 0), 0)])
def test_large_towns_that_are_closed_or_well_linked_are_scored(leaks, share, tmp_path):
    moves, first = towns(np.random.default_rng(1), 2000, leaks)
    initial = (0.1 + 0.8 * first) / 2000
    path = write_chain(tmp_path, AVERAGE, moves, reward=first[:, None], initial=initial)
    found = score(path)
    assert found["solution/mean_field"][0] @ first == pytest.approx(share, abs=1e-9)
    assert found["metrics/return"][0] == pytest.approx(share, abs=1e-9)


def leaning_line(states, odds):
    """A walk that leans to the nearer end, a little more or less by the action."""
    lean = np.where(np.arange(states) < states / 2, 1 / odds, odds)[:, None] * [0.8, 1.25]
    up, down = 0.5 * lean / (1 + lean), 0.5 / (1 + lean)
    up[-1] = down[0] = 0
    here = np.eye(states)[:, None]
    moves = np.roll(here, 1, 2) * up[..., None] + np.roll(here, -1, 2) * down[..., None]
    return up, down, moves + here * (1 - up - down)[..., None]


def best_gain_on_a_line(up, down, reward):
    """Policy iteration with 300 digits, on the closed forms of the law and the bias's steps."""
    up, down, reward = np.vectorize(Decimal, otypes=[object])([up, down, reward])
    states, choice, last = np.arange(len(up)), np.zeros(len(up), int), None
    with localcontext() as context:
        context.prec = 300
        while not np.array_equal(choice, last):
            rises, falls, paid = up[states, choice], down[states, choice], reward[states, choice]
            law = np.r_[1, np.cumprod(rises[:-1] / falls[1:])]
            gain = law @ paid / law.sum()
            steps = np.r_[0, np.cumsum(law * (gain - paid))[:-1] / (law * rises)[:-1], 0][:, None]
            last, choice = choice, (reward + up * steps[1:] - down * steps[:-1]).argmax(1)
    return float(gain)


def test_the_best_response_sees_into_a_well_that_it_cannot_leave(tmp_path):
    states = 200
    up, down, moves = leaning_line(states, 3)
    reward = np.cos(np.arange(states) / states * 4 * np.pi)[:, None]
    reward = reward + 0.3 * np.random.default_rng(2).normal(size=(states, 2))
    found = score(write_chain(tmp_path, AVERAGE, moves.reshape(-1, states), reward=reward))
    best = found["metrics/return"][0] + found["metrics/exploitability"][0]
    assert best == pytest.approx(best_gain_on_a_line(up, down, reward), 1e-12)


def test_the_gradient_counts_what_an_action_does_to_the_shares_of_wells(tmp_path):
    """On a line the gain has a closed form, whose differences give the gradient."""
    states, reward = 80, np.random.default_rng(0).normal(size=(80, 2))
    up, down, moves = leaning_line(states, 1e5)

    def gain(logits):
        policy = softmax(logits, 1)
        rises = np.log((policy * up).sum(1)[:-1] / (policy * down).sum(1)[1:])
        return softmax(np.r_[0, rises.cumsum()]) @ (policy * reward).sum(1)

    nudges = 1e-4 * np.eye(2 * states).reshape(-1, states, 2)
    gradient = [(gain(nudge) - gain(-nudge)) / 2e-4 for nudge in nudges]
    order = np.random.default_rng(1).permutation(states)
    moves = moves[order][..., order].reshape(-1, states)
    found = score(write_chain(tmp_path, AVERAGE, moves, reward=reward[order]), ranks=2)
    assert found["metrics/gradient_norm"][0] == pytest.approx(np.linalg.norm(gradient), 1e-6)


def settled_crowd(folder, base, coupling, watched, initial):
    """Of the chain base + coupling u(watched)."""
    tables = dict(
        transition=np.array(base, float)[:, None],
        transition_coupling=np.array(coupling, float)[:, None, :, None],
        aggregate=np.eye(len(base))[None, watched],
        reward=np.zeros((len(base), 1)),
    )
    path = write_game(folder / "game.h5", dict(discount=0.9), initial=initial, **tables)
    return score(path)["solution/mean_field"][0]


def test_a_crowd_that_steers_its_own_tiny_leaks_settles(tmp_path):
    """u 1e-30 (1 + 4 u) = (1 - u) 3e-30 at u = 1/2."""
    base, coupling = [[1, 1e-30], [3e-30, 1]], [[-4e-30, 4e-30], [0, 0]]
    found = settled_crowd(tmp_path, base, coupling, 0, [1.0, 0])
    np.testing.assert_allclose(found, [0.5, 0.5], 1e-7)


def test_an_epidemic_that_dies_out_spares_those_it_has_not_reached(tmp_path):
    crowd = np.array([0.99, 0.01, 0])
    base = np.array([[1, 0, 0], [0, 0.8, 0.2], [0, 0, 1]])
    coupling = np.array([[-0.3, 0.3, 0], [0, 0, 0], [0, 0, 0]])
    found = settled_crowd(tmp_path, base, coupling, 1, crowd)
    for _ in range(5000):
        crowd = (crowd + crowd @ (base + crowd[1] * coupling)) / 2
    np.testing.assert_allclose(found, crowd, 0, 1e-9)


def ladder_of_leaks(seed):
    """Every action stays or falls back, but may have a chance of down to 1e-24 to climb."""
    random = np.random.default_rng(seed)
    states, actions = random.integers(4, 9), random.integers(2, 4)
    moves = np.zeros((states, actions, states))
    for state, action in np.ndindex(states, actions):
        moves[state, action, state if random.random() < 0.4 else random.integers(max(state, 1))] = 1
        if random.random() < 0.6:
            rung = min(state + 1, states - 1) if random.random() < 0.7 else random.integers(states)
            moves[state, action, rung] += 10.0 ** -random.integers(4, 25)
    if random.random() < 0.7:
        moves[-1] = np.eye(states)[-1]
    reward = random.random((states, actions))
    reward[-1] += random.random()
    moves, even = moves / moves.sum(-1, keepdims=True), np.ones(states) / states
    return Game(str(seed), "mfg", moves, reward, even, discount=1.0, crowding=0 * even)


@pytest.mark.parametrize(
    "seed",
    [16, 18, 20, 21, 26, 53, *(pytest.param(s, marks=pytest.mark.long) for s in range(60, 260))],
)
def test_the_best_response_follows_leaks_of_several_steps(seed, tmp_path):
    game = ladder_of_leaks(seed)
    found = evaluate(f"game.file={game.write(tmp_path / 'game.h5')}")["exploitability"]
    assert found == pytest.approx(exploitability(game, np.ones_like(game.reward)), abs=1e-9)
