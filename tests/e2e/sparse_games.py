"""Seeded stationary games whose crowds mix slowly, as game files; and their exploitability."""

import h5py
import numpy as np
from scipy import sparse, spatial
from scipy.sparse import linalg


def landscape(random, places):
    """A hill with a few long waves on it, over places in the unit cube."""
    height = -2 * np.abs(places - random.uniform(0.3, 0.7, places.shape[1])).sum(1)
    for _ in range(3):
        wave = random.normal(0, 3, places.shape[1])
        height += random.uniform(0, 0.1) * np.cos(places @ wave + random.uniform(0, 7))
    return height


def walk(random, places, neighbours, steps):
    """Each action aims at a neighbour, the first of which is the place itself, and then slips."""
    still = random.uniform(0.4, 0.8)
    chance = np.r_[still, np.full(neighbours.shape[1] - 1, (1 - still) / (neighbours.shape[1] - 1))]
    cost = random.uniform(0.5, 2) / steps * (np.arange(neighbours.shape[1]) > 0)
    return neighbours[neighbours], chance, landscape(random, places)[:, None] - cost


def grid(random, states, axes=2):
    side = round(states ** (1 / axes))
    cells = np.indices([side] * axes).reshape(axes, -1).T
    moves = np.vstack([np.zeros(axes, int), np.eye(axes, dtype=int), -np.eye(axes, dtype=int)])
    aims = (cells[:, None] + moves).transpose(2, 0, 1)
    return walk(random, cells / side, np.ravel_multi_index(aims, [side] * axes, "clip"), side)


def cube(random, states):
    return grid(random, states, axes=3)


def ring(random, states):
    angle = 2 * np.pi * np.arange(states) / states
    places = 0.5 + 0.3 * np.c_[np.cos(angle), np.sin(angle)]
    return walk(random, places, (np.arange(states)[:, None] + [0, -1, 1]) % states, states)


def shuffled(random, states):
    successors, chance, reward = grid(random, states)
    order = random.permutation(len(reward))
    return np.argsort(order)[successors][order], chance, reward[order]


def geometric(random, states):
    """Jittered points, each linked to its six nearest."""
    side = round(states**0.5)
    places = (np.indices([side, side]).reshape(2, -1).T + random.random((side**2, 2))) / side
    return walk(random, places, spatial.KDTree(places).query(places, 7)[1], side)


def savings(random, states, incomes=5):
    """Households move up to three levels of assets, and their income drifts."""
    levels = states // incomes
    income, assets = np.divmod(np.arange(incomes * levels), levels)
    kept = np.clip(assets[:, None] + np.arange(-3, 4), 0, levels - 1)
    earned = np.exp(np.linspace(-0.5, 0.5, incomes))[income] + 0.6 * assets / levels
    later = np.clip(income[:, None] + [-1, 0, 1], 0, incomes - 1)
    drift = random.uniform(0.03, 0.1)
    reward = np.log(earned[:, None] - 0.08 * (kept - assets[:, None]))
    return later[:, None] * levels + kept[..., None], [drift, 1 - 2 * drift, drift], reward


def scattered(random, states):
    """Random successors, which mix fast."""
    return random.integers(states, size=(states, 4, 4)), 0.25, random.random((states, 4))


FAMILIES = {
    make.__name__: make for make in (grid, cube, ring, shuffled, geometric, savings, scattered)
}


def write(path, family, states, seed, discount=0.9, congestion=1.0, **datasets):
    """A discount of None is the average reward. Returns the rewards [state, action]."""
    successors, chance, reward = FAMILIES[family](np.random.default_rng(seed), states)
    write_moves(path, successors, chance, discount, congestion, reward=reward, **datasets)
    return reward


def write_moves(path, successors, chance, discount, congestion, **datasets):
    states, actions, count = successors.shape
    chances = np.broadcast_to(chance, successors.shape).flatten()
    starts = count * np.arange(states * actions + 1)
    rows = sparse.csr_matrix((chances, successors.flatten(), starts), (states * actions, states))
    rows.sum_duplicates()
    with h5py.File(path, "w") as file:
        file.attrs.update(kind="mfg", criterion="discounted" if discount else "average")
        if discount:
            file.attrs["discount"] = discount
        for part in ("indptr", "indices", "data"):
            file[f"transition/{part}"] = getattr(rows, part)
        file["congestion"] = np.full(states, congestion)
        file["congestion"].attrs["floor"] = 1e-3 / states
        for name, values in datasets.items():
            file[name] = values


def rooms(width):
    """The walls [x, y] of four by four rooms, each side of which has a door."""
    side = width // 4
    along = np.arange(width) % side
    line = (along == side - 1) & (np.arange(width) < 3 * side)
    shut = (along < side // 8) | (along >= side // 8 + side // 4)
    return np.outer(line, shut) | np.outer(shut, line)


def write_map(path, walls):
    path.write_text("".join("".join(line) + "\n" for line in np.where(walls.T, "#", ".")))


def write_crowd(path, walls, congestion):
    """The game grid_crowd on a square, with another congestion."""
    width, wall = len(walls), walls.flatten()
    cells = np.indices(walls.shape).reshape(2, -1, 1)
    moves = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])

    def move(places):
        there = places[..., None] + moves.reshape(2, *[1] * (places.ndim - 1), 5)
        blocked = wall[np.ravel_multi_index(there, walls.shape, "clip")]
        return np.where(blocked, places[..., None], there)

    successors = np.ravel_multi_index(move(move(cells[..., 0])), walls.shape, "clip")
    successors[wall] = np.flatnonzero(wall)[:, None, None] + 1  # nobody is there
    reward = -(2 * np.abs(cells - width // 2).sum(0) + 1.6 * (np.arange(5) > 0)) / width
    chance, initial = [0.6, 0.1, 0.1, 0.1, 0.1], ~wall / (~wall).sum()
    write_moves(path, successors, chance, 0.9, congestion, reward=reward, initial=initial)


def write_beach(path, states):
    """A ring with a bar in the middle and much noise, under the average reward."""
    places, moves = np.arange(states)[:, None], np.array([-1, 0, 1])
    reward = 1 - 2 * np.abs(places / states - 0.5) - np.abs(moves) / states
    successors = ((places + moves)[..., None] + moves) % states
    write_moves(path, successors, 1 / 3, None, 1.0, reward=reward)


def transitions(datasets):
    parts = tuple(datasets[f"transition/{part}"][()] for part in ("data", "indices", "indptr"))
    return sparse.csr_matrix(parts, (datasets["reward"].size, len(datasets["reward"])))


def stationary_law(chain):
    """Of an irreducible chain, by state reduction, which never subtracts. It keeps to the band."""
    order = sparse.csgraph.reverse_cuthill_mckee(chain.tocsr())
    rates = chain[order][:, order].toarray()
    band = np.abs(np.subtract(*rates.nonzero())).max()
    for k in range(len(rates) - 1, 0, -1):
        near = slice(max(0, k - band), k)
        rates[near, k] /= rates[k, near].sum()
        rates[near, near] += np.outer(rates[near, k], rates[k, near])
    law = np.ones(len(rates))
    for k in range(1, len(rates)):
        law[k] = law[:k] @ rates[:k, k]
        law[: k + 1] /= max(law[k], 1)
    return law[np.argsort(order)] / law.sum()


def best_values(rows, reward, discount):
    """By Howard's iteration."""
    states, actions = reward.shape
    choice, every = reward.argmax(1), np.arange(states)
    while True:
        matrix = sparse.identity(states) - discount * rows[every * actions + choice]
        value = linalg.spsolve(matrix.tocsc(), reward[every, choice])
        q = reward + discount * (rows @ value).reshape(reward.shape)
        better = q.max(1) > q[every, choice] + 1e-13 * np.abs(value).max()
        if not better.any():
            return value
        choice = np.where(better, q.argmax(1), choice)


def exploitability(path, policy=None):
    """Of a policy, or else of the uniform one, in a file whose states all reach each other.

    The average reward is taken as the limit of discounts, to about seven digits.
    """
    with h5py.File(path) as file:
        reward, discount = file["reward"][()], file.attrs.get("discount", 1)
        rows = transitions(file)
        congestion, floor = file["congestion"][()], file["congestion"].attrs["floor"]
    states, legal = len(reward), np.isfinite(reward)
    policy = legal / legal.sum(1, keepdims=True) if policy is None else policy
    chain = sparse.block_diag(policy[:, None], "csr") @ rows
    law = stationary_law(chain)
    reward = reward - (congestion * np.log(law + floor))[:, None]
    earned = (policy * np.where(legal, reward, 0)).sum(1)
    reward, earned = reward - law @ earned, earned - law @ earned
    if discount == 1:
        return 1e-10 * law @ best_values(rows, reward, 1 - 1e-10)
    own = linalg.spsolve((sparse.identity(states) - discount * chain).tocsc(), earned)
    gap = best_values(rows, reward, discount) - own
    return max(gap.mean(), law @ gap)
