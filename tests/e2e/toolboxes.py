"""A decision process in the arrays of other programs, and its values by value iteration."""

import numpy as np
from support import refusal, solve

DISCOUNT = 0.8


def process(states=5, actions=3, seed=0):
    """[S, A, S'] and a reward of the same shape. Both are exact in half precision."""
    random = np.random.default_rng(seed)
    transition = random.multinomial(8, np.ones(states) / states, (states, actions)) / 8
    return transition, random.integers(-9, 10, transition.shape).astype(float)


P, BY_TRANSITION = process()
R = BY_TRANSITION[..., 0]


def action_first(array):
    return np.ascontiguousarray(array.transpose(1, 0, 2))


def action_last(array):
    return np.ascontiguousarray(array.transpose(0, 2, 1))


def optimum(transition=P, reward=R, discount=DISCOUNT):
    if reward.ndim == 3:
        reward = (transition * reward).sum(-1)
    value = np.zeros(len(transition))
    for _ in range(500):
        value = (reward.reshape(len(value), -1) + discount * transition @ value).max(1)
    return value


def assert_solved(path, right, *words, discount=DISCOUNT, **options):
    words += (f"game.discount={discount}",) if discount else ()
    result = solve(path.with_name("r.h5"), f"game.file={path}", *words, **options)
    np.testing.assert_allclose(result["solution/value"][0], right, atol=1e-6)
    return result


def refused(path, *words, **options):
    return refusal("check", f"game.file={path}", *words, **options)
