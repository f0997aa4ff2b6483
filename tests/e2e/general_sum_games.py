"""General-sum games as dense arrays, and each player's gain from a best response."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from support import solve, write_game


@dataclass
class Game:
    reward: np.ndarray  # [player, state, action1, ..., actionN]
    transition: np.ndarray | None = None  # [state, action1, ..., actionN, next state]
    discount: object = 0.0
    legal: list | None = None
    horizon: int = 0
    terminal: np.ndarray | None = None

    @property
    def players(self):
        return len(self.reward)

    def write(self, path, sparse=False):
        attributes, datasets = {"kind": "markov_game"}, {"reward": self.reward}
        if self.transition is not None:
            attributes["discount"] = self.discount
            rows = scipy.sparse.csr_array(self.transition.reshape(-1, len(self.transition)))
            parts = {
                f"transition/{name}": getattr(rows, name) for name in ("indptr", "indices", "data")
            }
            datasets |= parts if sparse else {"transition": self.transition}
        if self.horizon:
            attributes["horizon"] = self.horizon
        if self.terminal is not None:
            datasets["terminal_reward"] = self.terminal
        datasets |= {f"legal{i + 1}": legal for i, legal in enumerate(self.legal or [])}
        return write_game(path, attributes, **datasets)

    def solve(self, folder, *words, sparse=False, **options):
        path = self.write(folder / "game.h5", sparse)
        return solve(folder / "result.h5", f"game.file={path}", *words, **options)

    def policies(self, result, trial=0):
        return [result[f"solution/policy{i + 1}"][trial] for i in range(self.players)]

    def decision_process(self, player, policies):
        """The player's rewards [state, action] and transitions, against the others' policies."""
        states = self.reward.shape[1]
        moves = np.ones((*self.reward.shape[1:], 1)) if self.transition is None else self.transition
        both = np.concatenate([self.reward[player][..., None], moves], axis=-1)
        for other in reversed(range(self.players)):
            if other != player:
                both = np.einsum("sa,sa...->s...", policies[other], np.moveaxis(both, other + 1, 1))
        barred = np.zeros((states, both.shape[1]))
        if self.legal:
            barred[self.legal[player] == 0] = -np.inf
        return both[..., 0], both[..., 1:], barred

    def values(self, policies):
        """The policies' values and the best responses', each [(time,) player, state]."""
        own, best = zip(
            *(self.player_values(i, policies) for i in range(self.players)), strict=True
        )
        return np.stack(own, axis=-2), np.stack(best, axis=-2)

    def player_values(self, player, policies):
        discount = np.broadcast_to(self.discount, self.players)[player]
        if self.horizon:
            return self.finite_values(player, policies, discount)
        reward, moves, barred = self.decision_process(player, policies)

        def value_of(policy):
            matrix = np.eye(len(moves)) - discount * np.einsum("sa,sat->st", policy, moves)
            return np.linalg.solve(matrix, (policy * reward).sum(1))

        own = best = value_of(policies[player])
        while True:
            choice = np.argmax(reward + barred + discount * moves @ best, axis=1)
            better = value_of(np.eye(reward.shape[1])[choice])
            if (better - best).max() <= 1e-14 * np.abs(best).max():
                return own, np.maximum(best, better)
            best = better

    def finite_values(self, player, policies, discount):
        last = np.zeros(self.reward.shape[1]) if self.terminal is None else self.terminal[player]
        own, best = [last], [last]
        for time in reversed(range(self.horizon)):
            now = [policy[time] for policy in policies]
            reward, moves, barred = self.decision_process(player, now)
            own.insert(0, (now[player] * (reward + discount * moves @ own[0])).sum(1))
            best.insert(0, (reward + barred + discount * moves @ best[0]).max(1))
        return np.array(own[:-1]), np.array(best[:-1])

    def largest_gap(self, policies):
        for i, policy in enumerate(policies):
            assert policy.min() >= 0
            np.testing.assert_allclose(policy.sum(-1), 1, atol=1e-12)
            assert not self.legal or not (policy * (1 - self.legal[i])).any()
        own, best = self.values(policies)
        return (best - own).max()


def normal_form(*payoffs):
    return Game(np.array(payoffs, float)[:, None])


def random_game(states, actions, seed, successors=None, discount=0.95):
    """Uniform rewards, and rows that are uniform on the simplex of all states, or of a few."""
    rng = np.random.default_rng([seed, states, *actions])
    rows = np.zeros((states * np.prod(actions), states))
    if successors:
        where = rng.integers(states, size=(len(rows), successors))
        np.add.at(rows, (np.arange(len(rows))[:, None], where), rng.exponential(size=where.shape))
    else:
        rows = rng.exponential(size=rows.shape)
    rows /= rows.sum(1, keepdims=True)
    reward = rng.random((len(actions), states, *actions))
    return Game(reward, rows.reshape(states, *actions, states), discount)


def with_illegal_actions(game, seed):
    rng = np.random.default_rng(seed)
    states, *actions = game.reward.shape[1:]
    game.legal = [(rng.random((states, count)) < 0.6).astype(np.uint8) for count in actions]
    for legal in game.legal:
        legal[np.arange(states), rng.integers(legal.shape[1], size=states)] = 1
    return game


def drawn_game(seed):
    """One of the family of 1 to 100 states, 2 to 4 players and 2 to 6 actions."""
    rng = np.random.default_rng(seed)
    states = (1, 5, 20, 50, 100)[seed % 5]
    actions = tuple(rng.integers(2, 7, size=2 + seed % 3))
    return random_game(states, actions, seed, successors=3 if seed % 2 else None)


def only_irrational():
    """A first action gains 1 - 2 x - x y, where x and y are the next two players' chances of it."""
    first = 1.0 - np.indices((2, 2, 2))
    gains = [1 - 2 * first[(i + 1) % 3] - first[(i + 1) % 3] * first[i - 1] for i in range(3)]
    return normal_form(*(first[i] * gains[i] for i in range(3)))
