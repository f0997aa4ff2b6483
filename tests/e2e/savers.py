"""The game of plugins/saver.c in NumPy. Its best choices come from the first-order condition of
the logarithm in every interval, and from comparing them all."""

from dataclasses import dataclass

import numpy as np

COUNT = 45
LEVELS = -0.3 + 8 * np.arange(COUNT) ** 2 / COUNT**2
ASSETS, INCOME = np.tile(LEVELS, 2), np.repeat([0.5, 1.5], COUNT)
UNIFORM = np.full(2 * COUNT, 0.5 / COUNT)


def lottery(choice):
    shares = np.stack([np.interp(choice, LEVELS, unit) for unit in np.eye(COUNT)], axis=1)
    return np.tile(shares, 2) * (INCOME[:, None] == INCOME)


@dataclass
class Saver:
    bounded: bool = True
    fixed: float = 0
    wedge: float = 0
    bonus: float = 0
    crowding: float = 0
    death: float = 0
    seasons: float = 0
    bequest: float = 0
    discount: float = 0.9
    horizon: int = 0

    def shocks(self, t):
        stay = 0.8 - self.seasons * (t % 2)
        moves = np.kron([[stay, 1 - stay], [1 - stay, stay]], np.eye(COUNT))
        return (1 - self.death) * moves + self.death * np.eye(2 * COUNT)[12]

    def cash(self, u):
        wage = 1 - self.crowding * (u @ ASSETS**2)
        return (wage * INCOME + (1.12 - 0.03 * (u @ ASSETS)) * ASSETS)[:, None]

    def reward(self, u, y):
        c = self.cash(u) - np.where(y < 0, 1 - self.wedge, 1) * y
        extra = self.bonus * (ASSETS[:, None] > 2) - self.fixed * (y != ASSETS[:, None])
        return np.where(c > 0, np.log(np.maximum(c, 1e-300)) + extra, -np.inf)

    def best(self, t, u, value):
        ahead = (self.discount * self.shocks(t) @ value).reshape(2, COUNT)
        slope = np.repeat(np.maximum(np.diff(ahead) / np.diff(LEVELS), 1e-300), COUNT, axis=0)
        peaks = [self.cash(u) / price - 1 / slope for price in (1, 1 - self.wedge)]
        tried = [np.clip(y, LEVELS[:-1], LEVELS[1:]) for y in peaks]
        tried = np.hstack([*tried, ASSETS[:, None], 0 * ASSETS[:, None]])
        if self.bounded:
            tried = np.maximum(tried, -0.1 - 0.02 * (u @ ASSETS))
        later = [
            np.interp(y, LEVELS, row) for y, row in zip(np.split(tried, 2), ahead, strict=True)
        ]
        return (self.reward(u, tried) + np.vstack(later)).max(axis=1)

    def score(self, choice):
        """The exploitability, the crowd and the values of these choices."""
        return self._finite(choice) if self.horizon else self._stationary(choice)

    def _stationary(self, choice):
        moves = lottery(choice) @ self.shocks(0)
        u = UNIFORM @ np.linalg.matrix_power((moves + np.eye(2 * COUNT)) / 2, 1 << 17)
        u /= u.sum()
        paid = self.reward(u, choice[:, None])[:, 0]
        best = value = np.linalg.solve(np.eye(2 * COUNT) - self.discount * moves, paid)
        for _ in range(250):
            best = self.best(0, u, best)
        return max(UNIFORM @ (best - value), u @ (best - value)), u, value

    def _finite(self, choice):
        moves, u = [lottery(y) @ self.shocks(t) for t, y in enumerate(choice)], [UNIFORM]
        for step in moves:
            u.append(u[-1] @ step)
        best = self.bequest * (1 - 0.1 * (u[-1] @ ASSETS)) * np.log(1 + ASSETS)
        values = [best]
        for t in reversed(range(self.horizon)):
            paid = self.reward(u[t], choice[t][:, None])[:, 0]
            values.insert(0, paid + self.discount * moves[t] @ values[0])
            best = self.best(t, u[t], best)
        return UNIFORM @ (best - values[0]), np.array(u[:-1]), np.array(values[:-1])
