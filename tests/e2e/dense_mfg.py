"""Mean-field games as dense NumPy arrays: exploitability and the two baselines, by definition.

A game's `model(t, joint)` takes the state-action distribution [population, state, action] and gives
rewards that broadcast to that shape, and transitions [state, action, next state]. A policy is
[(time,) population, state, action].
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog


@dataclass
class Game:
    states: int
    actions: int
    model: Callable
    initial: object = None
    legal: object = True
    terminal: object = 0.0

    def __post_init__(self):
        start = np.full(self.states, 1 / self.states) if self.initial is None else self.initial
        self.initial = np.atleast_2d(start).astype(float)
        self.shape = (len(self.initial), self.states, self.actions)
        self.legal = np.broadcast_to(self.legal, self.shape)

    def best(self, q):
        return np.where(self.legal, q, -np.inf).max(-1)


@dataclass
class Score:
    earned: float  # the return
    exploitability: float
    density: np.ndarray


def mass(joint):
    return joint.sum(-1, keepdims=True)


def normalised(weights):
    return weights / mass(weights)


def backup(transition, value):
    return np.einsum("san,pn->psa", transition, value)


def flow(game, policy):
    """The densities of a finite horizon, and the model at each time."""
    densities, models = [game.initial], []
    for t, layer in enumerate(policy):
        joint = densities[-1][..., None] * layer
        models.append(game.model(t, joint))
        densities.append(np.einsum("psa,san->pn", joint, models[-1][1]))
    return np.array(densities[:-1]), models


def action_values(game, models, policy=None, discount=1):
    """Those of a policy, or else of the best response."""
    value, layers = game.terminal + np.zeros_like(game.initial), []
    for t, (reward, transition) in reversed(list(enumerate(models))):
        layers.insert(0, reward + discount * backup(transition, value))
        value = game.best(layers[0]) if policy is None else (policy[t] * layers[0]).sum(-1)
    return np.array(layers)


def score_finite(game, policy, discount=1):
    density, models = flow(game, policy)
    own = (policy[0] * action_values(game, models, policy, discount)[0]).sum(-1)
    best = game.best(action_values(game, models, None, discount)[0])
    return Score((game.initial * own).sum(), (game.initial * (best - own)).sum(), density)


def stationary_density(game, policy):
    """The limit of u <- (u + u P(u)) / 2. Nothing is subtracted, so tiny densities are exact too.

    Once u has all but stopped, or if the kernel does not depend on it, a step is 2^200 of them.
    """

    def lazy_chain(density):
        transition = game.model(0, density[..., None] * policy)[1]
        return (np.eye(game.states) + np.einsum("psa,san->psn", policy, transition)) / 2

    density = game.initial
    elsewhere = normalised(np.random.default_rng(0).random(density.shape) ** 8)
    leap = np.array_equal(lazy_chain(density), lazy_chain(elsewhere))
    for step in range(5100):
        chain = lazy_chain(density)
        for _ in range(200 * leap):
            chain = normalised(chain @ chain)
        before, density = density, normalised(np.einsum("ps,psn->pn", density, chain))
        if leap and np.allclose(density, before, rtol=1e-13, atol=1e-40):
            return density
        leap = leap or step > 5000 or abs(density - before).max() < 1e-15
    raise ArithmeticError("the mean field has no limit")


def best_gains(reward, transition, legal):
    """The linear programme of a multichain MDP: least g with g >= P g and g + h >= r + P h."""
    here = np.eye(len(legal))[legal.nonzero()[0]]
    drift = transition[legal] - here
    rows = np.block([[drift, 0 * drift], [-here, drift]])
    bounds = np.concatenate([np.zeros(len(here)), -reward[legal]])
    tight = dict(primal_feasibility_tolerance=1e-10, dual_feasibility_tolerance=1e-10)
    found = linprog(np.repeat([1, 0], len(legal)), rows, bounds, bounds=(None, None), options=tight)
    return found.x[: len(legal)]


def own_values(policy, reward, transition, discount):
    """With a discount of 1, the gains."""
    chain, earned = np.einsum("psa,san->psn", policy, transition), mass(policy * reward)
    if discount < 1:
        return np.linalg.solve(np.eye(len(transition)) - discount * chain, earned)[..., 0]
    chain = (np.eye(len(transition)) + chain) / 2
    for _ in range(200):
        chain = normalised(chain @ chain)
    return (chain @ earned)[..., 0]


def score_stationary(game, policy, discount=1):
    """A discount of 1 stands for the average reward."""
    density = stationary_density(game, policy)
    reward, transition = game.model(0, density[..., None] * policy)
    reward = np.broadcast_to(reward, game.shape)
    own = (density[..., None] * policy * reward).sum()
    if discount == 1:
        best = [best_gains(r, transition, ok) for r, ok in zip(reward, game.legal, strict=True)]
    else:
        own, best = own / (1 - discount), np.zeros_like(density)
        for _ in range(1 + int(np.log(1e-16) / np.log(discount))):
            best = game.best(reward + discount * backup(transition, best))
    gap = best - own_values(policy, reward, transition, discount)
    return Score(own, max((density * gap).sum(), (game.initial * gap).sum()), density)


def score(game, policy, discount=1):
    return (score_finite if policy.ndim == 4 else score_stationary)(game, policy, discount)


def mirror_descent(game, horizon, step):
    """Yields the policy after 0, 1, 2, ... updates."""
    logits = np.where(game.legal, 0, -np.inf) + np.zeros((horizon, 1, 1, 1))
    while True:
        yield (policy := normalised(np.exp(logits - logits.max(-1, keepdims=True))))
        logits = logits + step * action_values(game, flow(game, policy)[1], policy)


def fictitious_play(game, horizon):
    policy, count = normalised(game.legal + np.zeros((horizon, 1, 1, 1))), 1
    while True:
        yield policy
        density, models = flow(game, policy)
        q = action_values(game, models)
        best = normalised(1.0 * game.legal * (q >= game.best(q)[..., None] - 1e-10))
        joint = count * density[..., None] * policy + flow(game, best)[0][..., None] * best
        policy, count = normalised(np.where(mass(joint) > 0, joint, game.legal)), count + 1
