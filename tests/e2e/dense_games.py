"""The built-in mean-field games as dense NumPy arrays, transcribed from their definitions."""

from itertools import product

import numpy as np
from dense_mfg import Game, mass

STEPS = [(1, 0), (-1, 0), (0, 1), (0, -1)]


def table(states, actions, outcomes):
    """Transitions from a function that lists (next state, probability)."""
    transition = np.zeros((states, actions, states))
    for s, a in np.ndindex(states, actions):
        for successor, probability in outcomes(s, a):
            transition[s, a, successor] += probability
    return transition


def flat(cell, shape):
    return np.ravel_multi_index(tuple(cell), shape, mode="clip")


def noisy_walk(shape, moves, still, walls=None, clip_twice=False):
    walls = np.zeros(shape, bool).ravel() if walls is None else walls.ravel()

    def outcomes(s, a):
        here = np.array(np.unravel_index(s, shape))
        aim = here if walls[flat(here + moves[a], shape)] else here + moves[a]
        aim = np.clip(aim, 0, np.array(shape) - 1) if clip_twice else aim
        for noise, chance in [((0, 0), still)] + [(step, (1 - still) / 4) for step in STEPS]:
            end = flat(aim + noise, shape)
            yield flat(aim, shape) if walls[end] else end, chance

    return table(len(walls), 5, outcomes)


def distances(shape, cell):
    return np.abs(np.indices(shape).reshape(2, -1).T - cell).sum(1)[:, None]


def twister_words(seed, count):
    return np.random.RandomState(seed).randint(0, 2**32, count, dtype=np.uint32).astype(object)


def uniforms(seed, sequence, index):
    """amsa_random_word (Philox4x32-10), then amsa_random_uniform (SplitMix64) for ever."""
    low = 2**32 - 1
    c, key = [index // 2, 0, sequence, 0], [seed & low, seed >> 32]
    for _ in range(10):
        p, q = 0xD2511F53 * c[0], 0xCD9E8D57 * c[2]
        c = [q >> 32 ^ c[1] ^ key[0], q & low, p >> 32 ^ c[3] ^ key[1], p & low]
        key = [key[0] + 0x9E3779B9 & low, key[1] + 0xBB67AE85 & low]
    word = c[index % 2 * 2] | c[index % 2 * 2 + 1] << 32
    while True:
        x = word = (word + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        yield (((x ^ x >> 31) >> 12) + 0.5) / 2**52


def random_rewards(seed, states, actions):
    draws = [next(uniforms(seed, 1, row)) for row in range(states * actions)]
    return np.reshape(draws, (states, actions))


def random_mfg(states, actions, seed, **_):
    rows = [np.fromiter(uniforms(seed, 0, i), float, states) for i in range(states * actions)]
    p0 = np.reshape(rows, (states, actions, states)) ** 4
    p0, r = p0 / p0.sum(-1, keepdims=True), random_rewards(seed, states, actions)

    def model(t, joint):
        return 0.5 * r + 0.5 * (1 - mass(joint)), 0.8 * p0 + 0.2 * mass(joint).ravel()

    return Game(states, actions, model)


def garnet_mfg(states, actions, branching, crowding, seed, **_):
    def outcomes(s, a):
        draws, row = uniforms(seed, 0, s * actions + a), {}
        for last in range(states - branching, states):
            drawn = int(next(draws) * (last + 1))
            row[last if drawn in row else drawn] = -np.log(next(draws))
        assert len(row) == branching
        return [(successor, weight / sum(row.values())) for successor, weight in row.items()]

    p, r = table(states, actions, outcomes), random_rewards(seed, states, actions)
    return Game(states, actions, lambda t, j: (r - crowding * np.log(mass(j) + 0.001 / states), p))


def grid_crowd(width, height, walls=None, **_):
    shape, states = (width, height), width * height
    p = noisy_walk(shape, [(0, 0), *STEPS], 0.6, walls)
    r = (-2 * distances(shape, (width // 2, height // 2)) - 1.6 * (np.arange(5) > 0)) / width
    start = None if walls is None else ~walls.ravel() / (~walls).sum()
    return Game(states, 5, lambda t, j: (r - np.log(mass(j) + 0.001 / states), p), start)


def beach_bar(n, bar_loc, log_eps, p_still, **_):
    noise = [(0, p_still), (-1, (1 - p_still) / 2), (1, (1 - p_still) / 2)]
    p = table(n, 3, lambda s, a: [(np.clip(s + a - 1 + e, 0, n - 1), c) for e, c in noise])
    s, a = np.indices((n, 3))
    r = -np.minimum((s - bar_loc) % n, (bar_loc - s) % n) - abs(a - 1) / n
    return Game(n, 3, lambda t, j: (r - np.log(mass(j) + log_eps), p))


def building_evacuation(n_floor, floor_l, floor_w, log_eps, eta, evac_r, **_):
    shape, states = (n_floor, floor_l, floor_w), n_floor * floor_l * floor_w

    def outcomes(s, a):
        f, i, j = np.unravel_index(s, shape)
        down, up = (i, j) == (0, 0), (i, j) == (floor_l - 1, floor_w - 1)
        ends = [(f, i + 1, j), (f, i - 1, j), (f, i, j - 1), (f, i, j + 1)]
        return [(flat([*ends, (f - down, i, j), (f + up, i, j)][a], shape), 1)]

    p, safe = table(states, 6, outcomes), evac_r * (np.indices(shape)[0].reshape(-1, 1) == 0)
    return Game(states, 6, lambda t, j: (safe - eta * np.log(np.maximum(mass(j), log_eps)), p))


def conservative_treasure_hunting(n, horizon, r=None, c=None, **_):
    r, c, eye = np.array(r or [1] * n), c or [1] * horizon, np.eye(n)

    def model(t, joint):
        d = np.array([((joint[0] - np.outer(unit, unit)) ** 2).sum() for unit in eye])
        k = (t > 0) * c[t - 1] * d[:, None, None]
        return (t > 0) * np.diag(r * (1 - d / 2)), (eye + k) / (1 + n * k)

    return Game(n, n, model)


def crowd_motion(torus_l, torus_w, loc_change_freq, c, log_eps, p_still, seed, horizon=1, **_):
    shape, words = (torus_l, torus_w), iter(twister_words(seed, 2 * horizon))
    p, path = noisy_walk(shape, [*STEPS, (0, 0)], p_still), [np.array(shape) // 2]
    for t in range(1, horizon):
        moves = loc_change_freq and t % loc_change_freq == 0
        to = path[-1] + [2 * (next(words) % 2) - 1 if moves else 0 for _ in shape]
        path.append(to if (to >= 0).all() and (to < shape).all() else path[-1])

    def model(t, joint):
        return c * (1 - distances(shape, path[t]) / sum(shape)) - np.log(mass(joint) + log_eps), p

    return Game(torus_l * torus_w, 5, model)


def equilibrium_price(s_inv, Q, H, d, e0, sigma, c, **_):
    s, a = np.indices((s_inv + 1, (Q + 1) * (H + 1)))
    q, h = np.divmod(a, H + 1)
    p = np.eye(s_inv + 1)[np.minimum(np.maximum(s - q, 0) + h, s_inv)]
    cost = c[0] * q + c[1] * q**2 + c[2] * h + (c[2] + c[3]) * np.maximum(q - s, 0) + c[4] * s
    return Game(*s.shape, lambda t, j: ((d / (e0 + (q * j).sum())) ** (1 / sigma) * q - cost, p))


def left_right(**_):
    p = table(3, 2, lambda s, a: [(1 + a, 1)])
    return Game(3, 2, lambda t, j: (mass(j) * [[0], [-1], [-2]], p), [1, 0, 0])


def linear_quadratic(el, m, sigma, delta, k, q, kappa, c_term, horizon=0, **_):
    x, u = np.meshgrid(np.arange(-el, el + 1), np.arange(-m, m + 1), indexing="ij")
    z = np.arange(-3, 4) * sigma
    chance = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()

    def model(t, joint):
        gap = (x * joint).sum() - x
        to = np.rint((x + (k * gap + u) * delta)[..., None] + sigma * z * np.sqrt(delta))
        p = chance @ np.eye(2 * el + 1)[np.clip(to, -el, el).astype(int) + el]
        running = delta * (-(u**2) / 2 + q * u * gap - kappa * gap**2 / 2)
        return -c_term * gap**2 / 2 if t == horizon - 1 else running, p

    return Game(*x.shape, model)


def random_linear(n, m, seed, **_):
    words = twister_words(seed, 4 * (n**2 + n**3))
    draws = 2 * m * ((words[::2] * 2**32 + words[1::2]) % 2**53 / 2**53).astype(float) - m
    r1, r2 = draws[: 2 * n**2].reshape(2, n, n)
    p1, p2 = draws[2 * n**2 :].reshape(2, n, n, n)

    def model(t, joint):
        weight = np.exp(p1 @ joint[0] + p2)
        return r1 @ joint[0] + r2, (weight / weight.sum(0)).transpose(1, 2, 0)

    return Game(n, n, model)


def rock_paper_scissors(**_):
    p = table(4, 3, lambda s, a: [(1 + a, 1)])
    pay = np.array([[0, 0, 0, 0], [0, 0, -1, 2], [0, 4, 0, -2], [0, -3, 6, 0]])
    return Game(4, 3, lambda t, j: (pay @ mass(j), p), [1, 0, 0, 0])


def susceptible_infected(**_):
    def model(t, joint):
        ill = np.array([[0.81 * joint[0, 1].sum(), 0], [0.7, 0.7]])
        return np.array([[0, -0.5], [-1, -1.5]]), np.stack([1 - ill, ill], -1)

    return Game(2, 2, model, [0.4, 0.6])


def crowd_modelling(size, horizon=0, **_):
    p = table(size, 3, lambda s, a: [((s + a - 1 + e) % size, 1 / 3) for e in (-1, 0, 1)])
    x, a = np.indices((size, 3))
    place, effort = 1 - abs(x - size // 2) / max(size // 2, 1), abs(a - 1) / size

    def model(t, joint):
        return place - np.log(mass(joint) + 1e-25) - (t != horizon - 1) * effort, p

    return Game(size, 3, model)


def crowd_modelling_2d(**_):
    """The four rooms."""
    walls = np.ones((13, 13), bool)
    walls[1:12, 1:12] = False
    walls[6] = walls[:, 6] = True
    walls[6, [3, 9]] = walls[[3, 9], 6] = False
    walls, offsets = walls.ravel(), np.array([-1, -13, 0, 13, 1])
    legal = np.array([offsets == 0 if walls[s] else ~walls[s + offsets] for s in range(169)])

    def outcomes(s, a):
        reached = s + offsets[a] * legal[s, a]
        return [(reached + noise, 1 / legal[reached].sum()) for noise in offsets[legal[reached]]]

    p = table(169, 5, outcomes)
    return Game(169, 5, lambda t, j: (-np.log(mass(j) + 1e-25), p), np.eye(169)[14], legal)


def predator_prey(populations, size, **_):
    moves, far = [(0, 0), (1, 0), (0, 1), (0, -1), (-1, 0)], size - 1
    p = noisy_walk((size, size), moves, 0.2, clip_twice=True)
    if populations == 3:
        chase, starts = [(0, -1, 1), (1, 0, -1), (-1, 1, 0)], [(0, 0), (far, 0), (0, far)]
    else:
        chase = [(0, 1, 0, -1), (-1, 0, 1, 0), (0, -1, 0, 1), (1, 0, -1, 0)]
        starts = [(0, 0), (0, far), (far, far), (far, 0)]

    def model(t, joint):
        return np.tensordot(chase, mass(joint), 1) - np.log(mass(joint) + 1e-25), p

    return Game(size**2, 5, model, np.eye(size**2)[[x * size + y for x, y in starts]])


def consumption(capital, levels, income, alpha=0.33, depreciation=0.05):
    """[income, assets, next assets]"""
    interest, wage = alpha * capital ** (alpha - 1) - depreciation, (1 - alpha) * capital**alpha
    return wage * np.array(income)[:, None, None] + (1 + interest) * levels[:, None] - levels


def aiyagari(assets, max_assets, income, persistence, alpha, depreciation, penalty, **_):
    levels = np.linspace(1e-10, max_assets, assets)
    p = np.zeros((2, assets, assets, 2, assets))
    for z, to, a in product(range(2), range(2), range(assets)):
        p[z, :, a, to, a] = persistence if z == to else 1 - persistence

    def model(t, joint):
        capital = np.tile(levels, 2) @ mass(joint).ravel()
        c = consumption(capital, levels, income, alpha, depreciation).reshape(-1, assets)
        c = c / max(income)
        reward = np.where(c > 0, np.log(np.maximum(c, np.exp(-penalty))), c - penalty)
        reward = reward + np.log(max(income))
        return reward, p.reshape(2 * assets, assets, 2 * assets)

    return Game(2 * assets, assets, model)


def sir(levels, transmission, recovery, waning, infected, high_risk, illness, effort, care, **_):
    d, ill = np.arange(levels) / levels, np.array([[0], [1], [0]])
    illness = np.array(illness)[:, None, None]

    def model(t, joint):
        exposure = np.array([1 - high_risk, high_risk]) @ joint[:, 1] @ (1 - d)
        caught = 1 - np.exp(-transmission * (1 - d) * exposure)
        rest = [[0, 1 - recovery, recovery], [waning, 0, 1 - waning]]
        p = np.array([[[1 - c, c, 0], *rest] for c in caught]).transpose(1, 0, 2)
        return -effort * d**2 - ill * (illness + care * (1 - d)), p

    start = [[1 - infected, infected, 0]] * 2
    return Game(3, levels, model, start, terminal=-(ill * illness)[..., 0] / recovery)
