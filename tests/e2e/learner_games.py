"""A seeded family of mean-field games of the kinds that people learn from samples."""

import numpy as np
from support import write_game


def moves(S, A, outcomes):
    """From outcomes(s, a), a list of (successor, probability); successors are clipped."""
    P = np.zeros((S, A, S))
    for s in range(S):
        for a in range(A):
            for to, chance in outcomes(s, a):
                P[s, a, np.clip(to, 0, S - 1)] += chance
    return P


def ladder(rng):
    """Effort raises quality, whose price falls with the mean quality."""
    S, A, decay = rng.integers(8, 40), rng.integers(3, 6), rng.uniform(0.1, 0.4)
    up, quality = np.arange(A) / (2 + np.arange(A)), np.linspace(0, 1, S) ** rng.uniform(0.7, 2)
    P = moves(
        S,
        A,
        lambda s, a: [
            (0, 0.01),
            (s + 1, 0.99 * up[a] * (1 - decay)),
            (s - 1, 0.99 * (1 - up[a]) * decay),
            (s, 0.99 * (up[a] * decay + (1 - up[a]) * (1 - decay))),
        ],
    )
    return {
        "transition": P,
        "reward": S / 4 * quality[:, None] - rng.uniform(0.02, 0.1) * np.arange(A) ** 2,
        "aggregate": quality[None],
        "reward_coupling": np.tile(-S / 2 * quality[:, None, None], (1, A, 1)),
        "initial": np.eye(S)[0],
    }


def ring(rng):
    """Walkers who dislike crowds, and may slip."""
    S, slip = rng.integers(6, 40), rng.choice([0, 0.02, 0.1, 0.3])
    P = moves(
        S,
        3,
        lambda s, a: [
            ((s + a - 1) % S, 1 - slip),
            ((s - 1) % S, slip / 2),
            ((s + 1) % S, slip / 2),
        ],
    )
    view = np.cos(2 * np.pi * np.arange(S) / S * rng.integers(1, 4)) + 0.3 * rng.random(S)
    return {
        "transition": P,
        "reward": view[:, None] - rng.uniform(0.05, 0.5) * np.array([1, 0, 1]),
        "congestion": np.full(S, rng.uniform(0.2, 1.5)),
    }


def queue(rng):
    """Jobs wait for a service that slows with everybody's demand."""
    S, A, arrival = rng.integers(4, 14), 3, rng.uniform(0.15, 0.35)
    served = np.array([0.05, 0.35, 0.6])
    P = moves(
        S, A, lambda s, a: [(s + 1, arrival), (s - 1, served[a]), (s, 1 - arrival - served[a])]
    )
    slowing = moves(S, A, lambda s, a: [(s - 1, -0.8 * served[a]), (s, 0.8 * served[a])])
    return {
        "transition": P,
        "transition_coupling": slowing[..., None],
        "reward": -np.arange(S)[:, None] / S - rng.uniform(0.1, 0.5) * np.arange(A) ** 2 / 4,
        "aggregate": np.tile(np.arange(A) / 2, (1, S, 1)),
        "initial": np.eye(S)[0],
    }


def contagion(rng):
    """Care lowers the chance of catching what others have."""
    A, strength = rng.integers(2, 6), rng.uniform(0.5, 0.95)
    care, leaves = np.arange(A) / A, [0.002, rng.uniform(0.1, 0.3), rng.uniform(0.03, 0.3)]
    P = moves(3, A, lambda s, a: [((s + 1) % 3, leaves[s]), (s, 1 - leaves[s])])
    catching = np.zeros((3, A, 3, 1))
    catching[0, :, 1, 0], catching[0, :, 0, 0] = strength * (1 - care), -strength * (1 - care)
    return {
        "transition": P,
        "transition_coupling": catching,
        "reward": -(care**2) - rng.uniform(2, 8) * np.eye(3)[1][:, None],
        "aggregate": np.eye(3)[1:2],
        "initial": np.array([0.95, 0.05, 0]),
    }


def savings(rng):
    """Sure moves on a grid of assets, a random income, and a return that falls with savings."""
    levels, stay = rng.integers(5, 14), rng.uniform(0.6, 0.9)
    S, assets = 2 * levels, np.tile(np.arange(levels), 2)
    legal = (assets[:, None] + np.arange(3) >= 1) & (assets[:, None] + np.arange(3) <= levels)
    P = moves(S, 3, lambda s, a: [(s + a - 1, stay), ((s + a - 1 + levels) % S, 1 - stay)])
    eaten = np.repeat([1.2, 3], levels)[:, None] + 0.08 * assets[:, None] - (np.arange(3) - 1)
    return {
        "transition": P,
        "legal": legal,
        "reward": np.log(eaten),
        "aggregate": assets[None] / levels,
        "reward_coupling": np.tile(-0.1 * assets[:, None, None], (1, 3, 1)),
    }


def network(rng):
    """Random successors, and actions that grow dear with their use."""
    S, A = rng.integers(5, 60), rng.integers(2, 6)
    P = moves(
        S, A, lambda s, a: zip(rng.integers(S, size=3), rng.dirichlet(np.ones(3)), strict=True)
    )
    return {
        "transition": P,
        "reward": rng.random((S, A)),
        "aggregate": np.tile(np.eye(A)[:, None], (1, S, 1)),
        "reward_coupling": np.tile(-rng.uniform(0.5, 3) * np.eye(A), (S, 1, 1)),
        "congestion": np.full(S, rng.uniform(0, 0.3)),
    }


KINDS = [ladder, ring, queue, contagion, savings, network]


def write(seed, path):
    """Returns the game's name. Rewards have a unit and an offset of their own."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    arrays, unit = kind(rng), 10 ** rng.uniform(-3, 3)
    arrays["reward"] = arrays["reward"] + rng.choice([0, 100])
    for name in {"reward", "reward_coupling", "congestion"} & arrays.keys():
        arrays[name] = unit * arrays[name]
    terms = [
        {"discount": rng.choice([0.9, 0.95, 0.99])},
        {"criterion": "average"},
        {"horizon": rng.integers(5, 30)},
    ][seed // len(KINDS) % 3]
    write_game(path, {"kind": "mfg", **terms}, **arrays)
    return f"{kind.__name__} {terms}"
