"""The exploitability of a small game by its definition, in decimal arithmetic of 600 digits.

Nothing underflows or cancels there, so the long run is simply a discount next to 1."""

from decimal import Decimal, localcontext

import numpy as np

# The leak of a policy from outside, whose probabilities may be 1e-300; and that of a best response.
OWN_LEAK, BEST_LEAK = Decimal("1e-9000"), Decimal("1e-250")
exact = np.frompyfunc(lambda x: Decimal(float(x)), 1, 1)


def rows(probabilities):
    probabilities = exact(probabilities)
    return probabilities / probabilities.sum(-1, keepdims=True)


def occupancy(chain, leak):
    """leak (I - (1 - leak) P)^-1, by taking out the returns to one state after another."""
    size = len(chain)
    table = np.hstack([(1 - leak) * chain, leak * exact(np.eye(size))])
    for k in range(size):
        table[k, k] = 0
        table[k] /= table[k].sum()
        entering, table[:, k] = table[:, k].copy(), 0
        table += entering[:, None] * table[k]
    return table[:, size:]


def follow(policy, array):
    return (policy.reshape(policy.shape + (1,) * (array.ndim - policy.ndim)) * array).sum(1)


def best_mean_reward(transition, reward, leak):
    """The optimal values times the leak, by Howard's policy iteration."""
    states, choice = np.arange(len(reward)), reward.argmax(1)
    while True:
        value = occupancy(transition[states, choice], leak) @ reward[states, choice]
        q = leak * reward + (1 - leak) * (transition @ value)
        better = (q.max(1) > q[states, choice] + Decimal("1e-550")).astype(bool)
        if not better.any():
            return value
        choice = np.where(better, q.argmax(1), choice)


def stationary_gap(game, transition, reward, initial, policy):
    chain = follow(policy, transition)
    crowd = initial @ occupancy(chain, OWN_LEAK)
    reward = reward - (exact(game.crowding) * crowd)[:, None]
    leak = 1 - exact(game.discount)
    own = occupancy(chain, leak or OWN_LEAK) @ follow(policy, reward)
    gap = (best_mean_reward(transition, reward, leak or BEST_LEAK) - own) / (leak or 1)
    return max(initial @ gap, crowd @ gap)


def finite_gap(game, transition, reward, initial, policy):
    crowds = [initial]
    for layer in policy[:-1]:
        crowds.append(crowds[-1] @ follow(layer, transition))
    own = best = 0 * initial
    for layer, crowd in zip(policy[::-1], crowds[::-1], strict=True):
        earned = reward - (exact(game.crowding) * crowd)[:, None]
        own, best = follow(layer, earned + transition @ own), (earned + transition @ best).max(1)
    return initial @ (best - own)


def zero_sum_gap(game, transition, reward, initial, policy1, policy2):
    leak = 1 - exact(game.discount)
    against2 = [follow(policy2, array.swapaxes(1, 2)) for array in (transition, reward)]
    against1 = [follow(policy1, array) for array in (transition, -reward)]
    return initial @ (best_mean_reward(*against2, leak) + best_mean_reward(*against1, leak)) / leak


def exploitability(game, *policies):
    """Of a game of awkward_games.py, for its one policy or those of two players."""
    gap = (
        zero_sum_gap if game.kind == "zero_sum" else finite_gap if game.horizon else stationary_gap
    )
    with localcontext() as context:
        context.prec = 600
        arrays = rows(game.transition), exact(game.reward), rows(game.initial)
        return float(gap(game, *arrays, *map(rows, policies)))
