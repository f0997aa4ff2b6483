"""Dense solvers for zero_sum, robust_q and tdc, which share no method with the program's."""

import h5py
import numpy as np
from scipy.optimize import linprog
from scipy.special import entr, logsumexp
from support import write_game

AGENTS = ["sampler.agents=256", "stop.iterations=100000"]


def load(path):
    """A game file's datasets and discount, with those of /reference under their own names."""
    with h5py.File(path) as file:
        items = [*file.items(), *file.get("reference", {}).items()]
        game = {name: item[()] for name, item in items if isinstance(item, h5py.Dataset)}
        return game | {"discount": file.attrs["discount"]}


def save(path, game):
    kind = "zero_sum" if game["reward"].ndim == 3 else "mdp"
    datasets = {name: value for name, value in game.items() if name not in ("discount", "horizon")}
    attributes = {"kind": kind} | {name: game[name] for name in game.keys() - datasets.keys()}
    return f"game.file={write_game(path, attributes, **datasets)}"


def random_game(seed, *shape, branching=5, discount=0.9):
    """Rows with a few random successors, and rewards uniform on (0,1)."""
    random = np.random.default_rng(seed)
    rows = np.zeros((np.prod(shape), shape[0]))
    for row in rows:
        row[random.choice(shape[0], branching, replace=False)] = random.dirichlet([1] * branching)
    transition = rows.reshape(*shape, shape[0])
    return dict(transition=transition, reward=random.random(shape), discount=discount)


def fixed_point(operator, start):
    for _ in range(100000):
        start, last = operator(start), start
        if np.abs(start - last).max() <= 1e-14 * np.abs(start).max():
            return start
    raise AssertionError("no fixed point")


# ---- Zero-sum games ----


def duality_gap(game, policy1, policy2, entropy):
    """The two best responses' values apart, by soft value iteration."""
    states = len(policy1)

    def best(sign, other, indices, legal):
        def respond(value):
            stage = sign * game["reward"] + game["discount"] * game["transition"] @ value
            own = np.where(legal, np.einsum(indices, stage, other), -np.inf)
            top = entropy * logsumexp(own / entropy, axis=1) if entropy else own.max(axis=1)
            return top - entropy * entr(other).sum(axis=1)

        return fixed_point(respond, np.zeros(states))

    upper = best(1, policy2, "sab,sb->sa", game.get("legal1", True))
    lower = -best(-1, policy1, "sab,sa->sb", game.get("legal2", True))
    return game.get("initial", np.full(states, 1 / states)) @ (upper - lower)


def finite_gap(game, policy1, policy2):
    """The same over a horizon, for a policy at each time, from a uniform start."""
    upper = lower = np.zeros(len(game["reward"]))
    for pi, phi in zip(policy1[::-1], policy2[::-1], strict=True):
        high, low = (
            game["reward"] + game["discount"] * game["transition"] @ v for v in (upper, lower)
        )
        upper = np.einsum("sab,sb->sa", high, phi).max(axis=1)
        lower = np.einsum("sab,sa->sb", low, pi).min(axis=1)
    return np.mean(upper - lower)


def pair_value(game, policy1, policy2, entropy):
    chain = np.einsum("sabt,sa,sb->st", game["transition"], policy1, policy2)
    reward = np.einsum("sab,sa,sb->s", game["reward"], policy1, policy2)
    reward += entropy * (entr(policy1).sum(axis=1) - entr(policy2).sum(axis=1))
    return np.linalg.solve(np.eye(len(chain)) - game["discount"] * chain, reward)


def matrix_value(payoff):
    rows, columns = payoff.shape
    return linprog(
        [0] * columns + [1],
        A_ub=np.c_[payoff, -np.ones(rows)],
        b_ub=np.zeros(rows),
        A_eq=[[1] * columns + [0]],
        b_eq=[1],
        bounds=[(0, None)] * columns + [(None, None)],
    ).fun


# ---- Robust Q-learning ----


def worst_mean(transition, value, radius):
    """The dual's best value over its kinks and the stationary point of each piece."""
    if radius == 0:
        return transition @ value
    order = np.argsort(value)
    p, v = transition[..., order], value[order] - value.min()
    mass = p.cumsum(axis=-1)
    safe = np.maximum(mass, 1e-300)
    mean = (p * v).cumsum(axis=-1) / safe
    variance = np.maximum((p * v * v).cumsum(axis=-1) / safe - mean**2, 0)
    stationary = mean + np.sqrt(variance / np.maximum((1 + radius) * mass - 1, 1e-9))
    eta = np.concatenate([stationary, np.broadcast_to(v, p.shape)], axis=-1)
    squares = np.einsum("sat,sact->sac", p, np.maximum(eta[..., None] - v, 0) ** 2)
    return value.min() + (eta - np.sqrt((1 + radius) * squares)).max(axis=-1)


def robust_backup(game, q, radius):
    value = np.where(game.get("legal", True), q, -np.inf).max(axis=1)
    return game["reward"] + game["discount"] * worst_mean(game["transition"], value, radius)


def robust_q(game, radius):
    return fixed_point(lambda q: robust_backup(game, q, radius), np.zeros_like(game["reward"]))


# ---- TDC ----


def td_system(game):
    """The behaviour's stationary distribution d, and A and b of the root A w = b."""
    behavior = np.einsum("sat,sa->st", game["transition"], game["behavior_policy"])
    target = np.einsum("sat,sa->st", game["transition"], game["target_policy"])
    states, features = len(target), game["features"]
    balance = np.r_[behavior.T - np.eye(states), np.ones((1, states))]
    d = np.linalg.lstsq(balance, np.r_[np.zeros(states), 1], rcond=None)[0]
    weighted = features.T * d
    reward = (game["reward"] * game["target_policy"]).sum(axis=1)
    return d, weighted @ (features - game["discount"] * target @ features), weighted @ reward


def td_values(game):
    features = game["features"] / np.abs(game["features"]).max(axis=0)
    _, a, b = td_system(game | {"features": features})
    return features @ np.linalg.lstsq(a, b, rcond=1e-10)[0]


def projected_bellman_error(game, weights):
    d, a, b = td_system(game)
    residual = b - a @ weights
    covariance = (game["features"].T * d) @ game["features"]
    return np.sqrt(residual @ np.linalg.pinv(covariance, rcond=1e-12) @ residual)
