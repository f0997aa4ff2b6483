"""Games of Python functions, and their exploitability by NumPy alone."""

import numpy as np
import package  # noqa: F401
import scipy.sparse

import amsa


def ring(states=40, sees="states", form="dense", **terms):
    """The arguments of a Game. Rewards and moves depend on the time, and on the crowd far away."""
    place, moves = np.arange(states), np.array([-1, 0, 1])
    to = (place[:, None] + moves) % states

    def mass(u):
        return u.sum(axis=1) if sees == "actions" else u

    def speed(t, u):
        return 0.9 / (1 + 0.05 * t + states * np.roll(mass(u), states // 2) / 4)

    def reward(t, u):
        rush = u[:, 2].sum() ** 2 * (moves == 1) if sees == "actions" else 0
        liked = np.cos(2 * np.pi * (place - t) / states) - np.sqrt(1 + states * mass(u))
        return liked[:, None] - 0.1 * abs(moves) - rush

    def transition(t, u):
        chance = speed(t, u)[:, None, None]
        rows = (
            chance * np.eye(states)[to] + (1 - chance) * np.eye(states)[(place + 1) % states, None]
        )
        return scipy.sparse.csr_array(rows.reshape(-1, states)) if form == "sparse" else rows

    def step(t, u, state, action, rng):
        following = (state + 1) % states
        arrives = rng.random(len(state)) < speed(t, u)[state]
        following[arrives] = to[state, action][arrives]
        return following + 0 * rng.integers(2, size=arrives.sum()).sum()  # draws of any number

    moving = {"step": step} if form == "step" else {"transition": transition}
    initial = (1 + place % 3) / (1 + place % 3).sum()
    sizes = {"states": states, "actions": 3, "sees": sees, "initial": initial}
    return {**sizes, "reward": reward, **moving, **terms}


def game(*arguments, **options):
    return amsa.Game(**ring(*arguments, **options))


def exploitability(terms, policy):
    """Of a dense game's arguments. A stationary one is followed until it has settled."""

    def seen(mass, shares):
        return mass[:, None] * shares if terms["sees"] == "actions" else mass

    finite, discount = "horizon" in terms, terms.get("discount", 1)
    mass, layers = terms["initial"], []
    for t in range(terms["horizon"] if finite else 5000):
        now, shares = (t, policy[t]) if finite else (0, policy)
        u = seen(mass, shares)
        layers.append((shares, terms["reward"](now, u), terms["transition"](now, u)))
        pushed = np.einsum("s,sa,san->n", mass, shares, layers[-1][2])
        mass = pushed if finite else (mass + pushed) / 2
    own = best = np.zeros(len(mass))
    if "terminal_reward" in terms:
        own = best = terms["terminal_reward"](len(layers), seen(mass, policy[-1]))
    for shares, reward, rows in reversed(layers) if finite else [layers[-1]] * 400:
        own = (shares * (reward + discount * rows @ own)).sum(axis=1)
        best = (reward + discount * rows @ best).max(axis=1)
    return max(terms["initial"] @ (best - own), 0 if finite else mass @ (best - own))


def random_policy(*shape):
    return np.random.default_rng(0).dirichlet(np.ones(shape[-1]), shape[:-1])
