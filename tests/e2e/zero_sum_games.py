"""A seeded family of awkward zero-sum games, and their exploitability in 80-digit arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
from exact_answers import random_game

KINDS = [
    "plain",
    "ties",
    "repeated",
    "sure_moves",
    "traps",
    "unreachable",
    "episodes",
    "lines",
    "cells",
    "pit",
    "leaky_pit",
    "matrix",
]


def with_pit(game, penalty, leaky):
    """Player 1's first action may lead to the last state, which only costs."""
    transition = game["transition"]
    transition[..., 0] += transition[..., -1]
    transition[..., -1] = 0
    transition[:, 0] /= 2
    transition[:, 0, :, -1] = 0.5
    if not leaky:
        transition[-1] = np.eye(len(transition))[-1]
    game["reward"][-1] = -penalty


def awkward_game(seed, penalty=None, plain_units=False):
    """The kind of game `seed`, and the game, in which all penalties can be avoided."""
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    states = 1 if kind == "matrix" else int(random.integers(4, 9))
    shape = (states, *random.integers(3, 6, size=2))
    branching = 1 if kind in ("matrix", "sure_moves") else int(random.integers(2, 4))
    discount = random.choice([0.5, 0.9, 0.9, 0.99, 0.9999])
    game = random_game(seed, *shape, branching=branching, discount=discount)
    transition, reward = game["transition"], game["reward"]
    scale, shift = random.choice([1, 1, 1e-3, 1e-9, 1e4]), random.choice([0, -0.5, -0.5, 1e3, -1e6])
    penalty = penalty or random.choice([1e9, 1e20])
    if plain_units:
        scale, shift = 1, 0
    if kind == "ties":
        reward[:] = np.floor(3 * reward)
    if kind == "repeated":
        for table in (transition, reward):
            table[:, 1], table[:, :, 1] = table[:, 0], table[:, :, 0]
            table[:, 1] = table[:, 0]
    if kind in ("traps", "episodes"):
        transition[-2:] = np.eye(states)[-2:, None, None]
    if kind == "unreachable":
        transition[..., 0] += transition[..., -1]
        transition[..., -1] = 0
        game["initial"] = np.eye(states)[0]
    if kind == "episodes":
        transition[:-2] *= 0.95
        transition[:-2, ..., -1] += 0.05
        reward[:-2] -= 0.5
        reward[-2:], game["discount"], shift = 0, 1.0, 0
    reward[:] = scale * (reward + shift)
    penalty *= max(scale, 1)
    if kind == "lines":
        reward[:, 0], reward[:, 1:, -1] = -penalty, penalty
    if kind == "cells":
        reward[:, 0, 0], reward[:, -1, -1] = -penalty, penalty
    if kind.endswith("pit"):
        with_pit(game, penalty, kind == "leaky_pit")
    return kind, game


def solve_linear(matrix, vector):
    """Gauss-Jordan without pivoting, which suits I - discount P."""
    table = np.c_[matrix, vector]
    for k in range(len(table)):
        row = table[k] / table[k, k]
        table = table - np.outer(table[:, k], row)
        table[k] = row
    return table[:, -1]


def best_values(reward, transition):
    """By policy iteration; the discount is in `transition`."""
    states = np.arange(len(reward))
    choice = reward.argmax(axis=1)
    while True:
        value = solve_linear(
            np.eye(len(states), dtype=object) - transition[states, choice], reward[states, choice]
        )
        q = reward + transition @ value
        better = q.max(axis=1) > value + Decimal("1e-35")
        if not better.any():
            return value
        choice = np.where(better, q.argmax(axis=1), choice)


def state_gaps(game, policy1, policy2):
    """Each state's two best responses' values apart."""
    with localcontext(prec=80):
        exact = np.vectorize(lambda x: Decimal(float(x)), otypes=[object])
        pi, phi, rows = (
            exact(table) / exact(table).sum(axis=-1, keepdims=True)
            for table in (policy1, policy2, game["transition"])
        )
        rows *= min(Decimal(game["discount"]), 1 - Decimal("1e-25"))
        pi, phi, reward = pi[:, :, None], phi[:, None, :], exact(game["reward"])
        upper = best_values((reward * phi).sum(axis=2), (rows * phi[..., None]).sum(axis=2))
        lower = -best_values(-(reward * pi).sum(axis=1), (rows * pi[..., None]).sum(axis=1))
        return (upper - lower).astype(float)


def exploitability(game, policy1, policy2):
    gaps = state_gaps(game, policy1, policy2)
    return game["initial"] @ gaps if "initial" in game else gaps.mean()


def uniform_exploitability(game):
    """With the penalties clipped to the other rewards' range."""
    reward = game["reward"]
    ordinary = reward[np.abs(reward) < np.abs(reward).max()]
    if np.abs(ordinary).max() > np.abs(reward).max() / 100:
        ordinary = reward
    states, rows, columns = reward.shape
    clipped = game | {"reward": reward.clip(ordinary.min(), ordinary.max())}
    return exploitability(clipped, np.ones((states, rows)), np.ones((states, columns)))
