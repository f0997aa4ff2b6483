"""A general-sum game of arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._common import Error
from ._function import Function, reads
from ._game import Array, Game, Labels, _axis, _misshapen, _real, _reals

MOST_PLAYERS = 20


class MarkovGame(Game):
    """A game of N players with S states, in which player i has Ai actions.

    - `reward` is [N, S, A1, ..., AN]. Without the axis S and without transitions it is a game in
      normal form, which is played once: `MarkovGame([A, B])` has the two payoff matrices A and B.
    - `transition` is [S, A1, ..., AN, S'], or a SciPy sparse matrix with those rows in order.
    - `step(t, state, action, rng)` takes its place in a simulator. It gets an array of states, the
      players' actions as [N, len(state)], and NumPy's Generator, and gives the next states.
    - `discount` is one number, or one for each player. With a `horizon` it is 1 by default, and
      `terminal_reward` [N, S] is paid at the end.
    - `legal` has an array [S, Ai] for each player.

    `players`, `states` and each of `actions` are lists of labels. The rest is as in `Game`.
    """

    def __init__(
        self,
        reward: ArrayLike,
        transition: Any = None,
        *,
        step: Callable[..., ArrayLike] | None = None,
        discount: float | Sequence[float] | None = None,
        horizon: int | None = None,
        terminal_reward: ArrayLike | None = None,
        initial: ArrayLike | None = None,
        legal: Sequence[ArrayLike] | None = None,
        players: Labels | None = None,
        states: Labels | None = None,
        actions: Sequence[Labels] | None = None,
        state_shape: Sequence[int] | None = None,
        axes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        paid = _with_all_axes(_reals("reward", reward))
        count, size, *own = paid.shape
        self.payees, self.player_actions = (count,), tuple(own)
        listed = _each("actions", actions, count)
        labels = [_labels("actions", *pair) for pair in zip(listed, own, strict=True)]
        if transition is None and step is None and size == 1:
            transition = np.ones((math.prod(own), 1))
            discount = 0 if discount is None and horizon is None else discount
        if isinstance(discount, Sequence | np.ndarray):
            self.discounts = np.array(
                [_real("discount", x) for x in _each("discount", discount, count)]
            )
            discount = None
        super().__init__(
            states=_labels("states", states, size) or size,
            actions=math.prod(own),
            reward=0,
            transition=transition,
            step=step and _joint_step(step, own),
            terminal_reward=terminal_reward,
            initial=initial,
            horizon=horizon,
            discount=discount,
            kind="mdp",
            legal=_joint_legality(paid, legal),
            state_shape=state_shape,
            axes=axes,
        )
        self.kind = "markov_game"
        self.action_labels = labels[0]
        self.later_labels = (labels[1], None, None, _labels("players", players, count), *labels[2:])
        self.functions["reward"] = Function.of("reward", paid.reshape(count, size, -1), ())

    def __repr__(self) -> str:
        actions = " x ".join(map(str, self.player_actions))
        return super().__repr__().replace(f"{self.actions} actions", f"{actions} actions")

    def vector(self, name: str, given: Any) -> Array:
        if name != "terminal_reward":
            return super().vector(name, given)
        values, shape = _reals(name, given), (*self.payees, self.states)
        if values.shape != shape:
            raise _misshapen(name, values.shape, f"[player, state] = {list(shape)}")
        return values

    def table(self, name: str, given: Any) -> Array:
        return _reals(name, given) if np.ndim(given) == 3 else super().table(name, given)

    def matrix(self, name: str, given: Any) -> Any:
        values = given if hasattr(given, "tocsr") else _reals(name, given)
        dense, rows = (self.states, *self.player_actions, self.states), self.states * self.actions
        if values.shape not in (dense, (rows, self.states)):
            needed = f"[state, action1, ..., state] = {list(dense)}, or [{rows}, {self.states}]"
            raise _misshapen(name, values.shape, needed)
        return super().matrix(name, values.reshape((rows, self.states)))


def from_sgamesolver(game: Any) -> MarkovGame:
    """An `SGame`. If it can end, it gains a last state in which nobody is paid."""
    size, own = game.num_states, game.nums_actions.max(axis=0)
    used = (slice(None), *map(slice, own))
    reward, moves = np.moveaxis(game.u, 1, 0)[(slice(None), *used)], game.phi[used]
    legal = [np.arange(most) < game.nums_actions[:, [i]] for i, most in enumerate(own)]
    left = (1 - moves.sum(axis=-1)) * _joint_legality(reward, legal).reshape(moves.shape[:-1])
    ends = int(left.max() > 1e-9)
    if ends:
        reward = np.concatenate([reward, 0 * reward[:, :1]], axis=1)
        moves = np.concatenate([moves, np.where(left > 1e-9, left, 0)[..., None]], axis=-1)
        moves = np.concatenate([moves, 0 * moves[:1] + np.eye(size + 1)[size]])
        legal = [np.vstack([mask, np.arange(mask.shape[1]) == 0]) for mask in legal]
    return MarkovGame(
        reward,
        moves,
        discount=game.delta,
        initial=(np.arange(size + ends) < size) / size,
        legal=legal,
        players=game.player_labels,
        states=[*game.state_labels, "(end)"][: size + ends],
    )


def _with_all_axes(reward: Array) -> Array:
    count = len(reward) if reward.ndim else 0
    if not 2 <= count <= MOST_PLAYERS or reward.ndim - count not in (1, 2):
        needed = f"[player, state, action1, ..., actionN] for 2 to {MOST_PLAYERS} players"
        raise _misshapen("reward", reward.shape, needed)
    return reward[:, None] if reward.ndim == count + 1 else reward


def _each(name: str, given: Any, count: int) -> list[Any]:
    if given is not None and len(given) != count:
        raise Error(f"{name}: it has {len(given)} entries for {count} players")
    return [None] * count if given is None else list(given)


def _labels(name: str, given: Any, count: int) -> list[Any] | None:
    length, labels = _axis(name, count if given is None else given)
    if length != count:
        raise Error(f"{name}: there are {length}, but the reward's axis has {count}")
    return labels


def _joint_legality(reward: Array, legal: Sequence[ArrayLike] | None) -> NDArray[np.bool_]:
    """[state, joint action]. An action is also illegal if it always pays its player -inf."""
    count, size, *own = reward.shape
    joint = np.ones(reward.shape[1:], bool)
    for i, mask in enumerate(_each("legal", legal, count)):
        others = tuple(1 + k for k in range(count) if k != i)
        if mask is not None and np.shape(mask) != (size, own[i]):
            raise _misshapen("legal", np.shape(mask), f"[state, action] = {[size, own[i]]}")
        joint &= True if mask is None else np.expand_dims(_reals("legal", mask) != 0, others)
    for i in [*range(count)] * 2:  # one player's illegal actions may hide another's
        others = tuple(1 + k for k in range(count) if k != i)
        joint &= (joint & ~np.isneginf(reward[i])).any(axis=others, keepdims=True)
    return joint.reshape(size, -1)


def _joint_step(step: Callable[..., ArrayLike], own: Sequence[int]) -> Callable[..., ArrayLike]:
    """One that does not mention the time is known not to depend on it."""

    def timed(t: int, u: None, state: Any, action: Any, rng: Any) -> ArrayLike:
        return step(t, state, np.array(np.unravel_index(action, own)), rng)

    def timeless(t: None, u: None, state: Any, action: Any, rng: Any) -> ArrayLike:
        return step(None, state, np.array(np.unravel_index(action, own)), rng)

    return timed if reads(step, 0) else timeless
