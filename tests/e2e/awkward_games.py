"""A seeded family of small awkward games: a shape of the moves, times a twist of the rewards."""

from dataclasses import dataclass, replace

import numpy as np
from support import write_game

KINDS = ("mfg", "mdp", "mfg", "zero_sum", "mfg")


@dataclass
class Game:
    name: str
    kind: str
    transition: np.ndarray  # [state, action, (action2,) next state]
    reward: np.ndarray  # the same without the last axis
    initial: np.ndarray
    discount: float  # 1 for the average reward, or with a horizon
    horizon: int = 0
    crowding: np.ndarray = None  # [state]: what each unit of the crowd there costs
    penalised: np.ndarray = False  # where the reward is a penalty that can be avoided

    def write(self, path):
        criterion = "finite" if self.horizon else "average" if self.discount == 1 else "discounted"
        terms = {"kind": self.kind, "criterion": criterion}
        terms |= {"horizon": self.horizon} if self.horizon else {}
        terms |= {"discount": self.discount} if self.discount < 1 else {}
        arrays = dict(transition=self.transition, reward=self.reward, initial=self.initial)
        if self.kind == "mfg":
            arrays["reward_coupling"] = (
                -np.diag(self.crowding)[:, None] + 0 * self.reward[..., None]
            )
        return write_game(path, terms, **arrays)


def dense(rng, states, actions):
    return rng.random((states, actions, states)) ** 4, rng.random(states)


def sure_moves(rng, states, actions):
    return np.eye(states)[rng.integers(states, size=(states, actions))], np.ones(states)


def ring(rng, states, actions):
    steps = np.arange(states)[:, None] + np.arange(actions) - 1
    return np.eye(states)[steps % states], rng.random(states) ** 3


def fork(rng, states, actions):
    """All start in state 0, and choose for good."""
    moves = np.repeat(np.eye(states)[:, None], actions, 1)
    moves[0] = np.eye(states)[1 + np.arange(actions) % (states - 1)]
    return moves, np.eye(states)[0]


def absorbing(rng, states, actions):
    """Every way leads to the last state."""
    onward = np.triu(np.ones((states, states)))[:, None]
    return onward * rng.random((states, actions, states)) ** 3, np.eye(states)[0]


def birth_and_death(up, down):
    states = np.arange(len(up))
    there = np.eye(len(up))[:, None]
    moves = up[..., None] * there[np.minimum(states + 1, states[-1])]
    return moves + down[..., None] * there[np.maximum(states - 1, 0)] + 0.1 * there


def wells(rng, states, actions):
    """Both ends hold the crowd, and it crosses between them very rarely."""
    rare = 10.0 ** -rng.integers(2, 9) * (0.2 + rng.random((states, actions)))
    left = np.arange(states)[:, None] < states // 2
    return birth_and_death(np.where(left, rare, 1), np.where(left, 1, rare)), np.eye(states)[0]


def steep(rng, states, actions):
    """The density falls by orders of magnitude from state to state."""
    up = 10.0 ** -rng.uniform(0, 12, (states, actions))
    return birth_and_death(up, np.ones_like(up)), np.ones(states)


def leaks(rng, states, actions):
    """Sure moves, some of which leak elsewhere once in a very long while."""
    moves, initial = sure_moves(rng, states, actions)
    rare = (rng.random(moves.shape) < 0.15) * 10.0 ** -rng.integers(6, 30, moves.shape)
    return moves + rare, initial


def plain(rng, game):
    return game


def scaled(rng, game):
    factor = 10.0 ** rng.choice([-9, -3, 4, 9])
    return replace(game, reward=factor * game.reward, crowding=factor * game.crowding)


def shifted(rng, game):
    return replace(game, reward=game.reward + rng.choice([-1e6, -1e3, 1e2, 1e7]))


def patient(rng, game):
    return replace(game, discount=rng.choice([0.999, 0.9999]), horizon=0)


def penalty(rng, game):
    """One more action for player 1, a copy of the first at a huge cost."""
    transition = np.concatenate([game.transition, game.transition[:, :1]], 1)
    reward = np.concatenate([game.reward, game.reward[:, :1]], 1)
    reward[:, -1] = -(10.0 ** rng.choice([3, 9, 20]))
    return replace(game, transition=transition, reward=reward, penalised=reward <= -1e3)


def tied(rng, game):
    return replace(game, reward=np.round(2 * game.reward) / 2)


SHAPES = (dense, sure_moves, ring, fork, absorbing, wells, steep, leaks)
TWISTS = (plain, scaled, shifted, patient, penalty, tied)


def generate(seed, sizes=(3, 9)):
    """Any 240 consecutive seeds have every kind with every shape and twist."""
    rng = np.random.default_rng(seed)
    kind, shape, twist = KINDS[seed % 5], SHAPES[seed % 8], TWISTS[seed // 8 % 6]
    states = int(rng.integers(*sizes))
    actions = tuple(rng.integers(2, 4, 2 if kind == "zero_sum" else 1))
    moves, initial = shape(rng, states, int(np.prod(actions)))
    moves = (moves / moves.sum(-1, keepdims=True)).reshape(states, *actions, states)
    terms = [(0.9, 0), (0.99, 0), (0.5, 0), (1.0, 0), (1.0, 6)]
    discount, horizon = terms[rng.integers(3 if kind == "zero_sum" else 5)]
    game = Game(
        f"{seed}-{kind}-{shape.__name__}-{twist.__name__}",
        kind,
        moves,
        rng.random(moves.shape[:-1]),
        initial / initial.sum(),
        discount,
        horizon,
        crowding=rng.uniform(0.5, 2, states) * (kind == "mfg"),
    )
    return twist(rng, game)
