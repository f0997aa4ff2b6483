"""A Markov chain's laws and values in rational arithmetic, which neither rounds nor underflows."""

from fractions import Fraction

import numpy as np
from scipy.sparse.csgraph import connected_components

exact = np.vectorize(Fraction, otypes=[object])


def solve(matrix, right):
    rows = np.c_[matrix, right]
    for k in range(len(rows)):
        pivot = k + np.flatnonzero(rows[k:, k])[0]
        rows[[k, pivot]] = rows[[pivot, k]]
        rows[k] = rows[k] / rows[k, k]
        for i in np.flatnonzero(rows[:, k]):
            if i != k:
                rows[i] = rows[i] - rows[i, k] * rows[k]
    return rows[:, len(rows) :]


class Chain:
    """What a state does not pass on, it keeps, so that its row sums to exactly 1."""

    def __init__(self, transition, policy):
        moves = (exact(policy)[:, :, None] * exact(transition)).sum(1)
        self.eye = exact(np.eye(len(moves)))
        self.outflow = self.eye * moves.sum(1) - moves  # I - P

    def limit(self):
        """The mean of P^t over all t."""
        linked = self.outflow != 0
        count, part = connected_components(linked, connection="strong")
        equations, right = self.outflow.copy(), 0 * self.eye
        for inside in (part == k for k in range(count)):
            if not linked[inside][:, ~inside].any():
                balance = self.outflow[inside][:, inside].T.copy()
                balance[0] = Fraction(1)
                law = solve(balance, self.eye[: inside.sum(), 0])
                equations[inside], right[np.ix_(inside, inside)] = self.eye[inside], law.T
        return solve(equations, right)

    def bias(self, reward):
        limit = self.limit()
        return solve(self.outflow + limit, reward - limit @ reward)[:, 0]

    def value(self, reward, discount):
        discount = Fraction(discount)
        return solve((1 - discount) * self.eye + discount * self.outflow, reward)[:, 0]
