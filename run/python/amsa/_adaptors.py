"""Games from other libraries' objects. None of those libraries is imported before it is needed."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from ._common import Error
from ._function import reads
from ._game import Array, Game


def from_gymnasium(env: Any, discount: float | None = None, *, horizon: int | None = None) -> Game:
    """The decision process of a tabular environment, which has the table `P`.

    A move that terminates leads to an added last state, unless its own next state is absorbing and
    free. A time limit counts only as `horizon`.
    """
    table = getattr(getattr(env, "unwrapped", env), "P", None)
    if table is None:
        raise Error(f"env: {env} has no table P of its transitions, as FrozenLake and Taxi do")
    if discount is None and horizon is None:
        raise Error("discount: give one, or a horizon; 1 will do where episodes end")
    states, actions = len(table), len(table[0])
    moves = [
        (s * actions + a, *move[:4])
        for s in range(states)
        for a in range(actions)
        for move in table[s][a]
    ]
    row, chance, to, paid, ends = map(np.array, zip(*moves, strict=True))
    goes_on = row[(chance > 0) & ((to != row // actions) | (paid != 0))] // actions
    ends = ends.astype(bool) & np.isin(to, goes_on)
    initial = getattr(getattr(env, "unwrapped", env), "initial_state_distrib", None)
    initial = np.full(states, 1 / states) if initial is None else initial
    if ends.any():
        row = np.append(row, states * actions + np.arange(actions))
        to = np.append(np.where(ends, states, to), [states] * actions)
        chance, paid = np.append(chance, [1] * actions), np.append(paid, [0] * actions)
        states, initial = states + 1, np.append(initial, 0)
    return Game(
        states=states,
        actions=actions,
        reward=np.bincount(row, chance * paid, states * actions).reshape(states, actions),
        transition=scipy.sparse.coo_array((chance, (row, to)), (states * actions, states)),
        initial=initial,
        discount=discount,
        horizon=horizon,
    )


def from_quantecon(ddp: Any, *, horizon: int | None = None) -> Game:
    """The decision process of a DiscreteDP, in either of its forms. Actions keep their numbers."""
    reward, transition = np.asarray(ddp.R), ddp.Q
    if reward.ndim == 1:  # a row for each feasible pair of a state and an action
        pairs, states = scipy.sparse.coo_array(transition), transition.shape[1]
        actions = int(ddp.a_indices.max()) + 1
        rows = ddp.s_indices.astype(np.int64) * actions + ddp.a_indices
        reward = np.full((states, actions), -np.inf)
        reward.flat[rows] = ddp.R
        transition = scipy.sparse.coo_array(
            (pairs.data, (rows[pairs.row], pairs.col)), (states * actions, states)
        )
    return Game(
        states=reward.shape[0],
        actions=reward.shape[1],
        reward=reward,
        transition=transition,
        discount=ddp.beta,
        horizon=horizon,
    )


def from_mfglib(environment: Any) -> Game:
    """The game of an Environment, with the horizon T + 1 and its states and actions in a row.

    Its functions run in double precision, unless they hold tensors that do not allow that.
    """
    import torch

    states, actions = math.prod(environment.S), math.prod(environment.A)
    uniform = np.full((states, actions), 1 / (states * actions))
    precise = _in_double_precision(environment)
    last, shape = environment.T, (*environment.S, *environment.A)

    def on_arrays(method: Callable[..., Any], dtype: Any) -> Callable[[int, Array], Any]:
        numbers = torch.empty(0, dtype=dtype).numpy().dtype

        def call(t: int, u: Array) -> Any:
            crowd = torch.from_numpy(u.reshape(shape).astype(numbers, copy=False))
            default = torch.get_default_dtype()
            torch.set_default_dtype(dtype)
            try:
                return method(t, crowd).numpy(force=True)
            finally:
                torch.set_default_dtype(default)

        return call

    def adapted(name: str, field: str) -> tuple[Callable[[int, Array], Any], bool, bool]:
        """A method on arrays, and whether it reads the time and the crowd."""
        call = on_arrays(getattr(precise, name), torch.float64)
        try:
            call(0, uniform.copy())
        except RuntimeError:
            call = on_arrays(getattr(environment, name), environment.mu0.dtype)
        if getattr(environment, name).__qualname__ != f"Environment.{name}":
            return call, True, True
        return call, reads(getattr(environment, field), 1), reads(getattr(environment, field), 2)

    reward, *reward_reads = adapted("reward", "reward_fn")
    prob, *prob_reads = adapted("prob", "transition_fn")

    def table(t: int, u: Array) -> Any:
        paid = reward(t, u)
        if paid.size != uniform.size:
            paid = np.broadcast_to(paid, shape)
        return paid.reshape(states, actions)

    def matrix(t: int, u: Array) -> Any:
        if t == last:  # MFGLib never asks where its last actions lead
            return np.full((states * actions, states), 1 / states)
        return prob(t, u).reshape(states, -1).T

    def transition(t: int, u: Array) -> Any:
        return matrix(min(t, last - 1) if not prob_reads[1] else t, u)

    initial = environment.mu0.numpy(force=True).astype(np.float64).reshape(-1)
    return Game(
        states=states,
        actions=actions,
        horizon=last + 1,
        initial=initial,
        sees="actions",
        kind="mfg",
        reward=_narrowed(table, reward_reads, uniform),
        transition=_narrowed(transition, prob_reads, uniform),
        state_shape=environment.S if 2 <= len(environment.S) <= 4 else None,
    )


def _narrowed(call: Callable[[int, Array], Any], read: list[bool], crowd: Array) -> Any:
    """The function without the arguments that it ignores."""
    reads_time, reads_crowd = read
    if reads_crowd:
        return call
    return (lambda t, u: call(t, crowd)) if reads_time else call(0, crowd)


def _in_double_precision(environment: Any) -> Any:
    """A copy, in which so are the tensors that it and its two functions have as attributes."""
    import torch

    def converted(holder: Any) -> Any:
        holder = copy.copy(holder)
        for name, value in list(getattr(holder, "__dict__", {}).items()):
            if isinstance(value, torch.Tensor) and value.dtype == torch.float32:
                setattr(holder, name, value.double())
        return holder

    precise = converted(environment)
    for name in ("reward_fn", "transition_fn"):
        if not inspect.isroutine(getattr(environment, name)):
            setattr(precise, name, converted(getattr(environment, name)))
    return precise
