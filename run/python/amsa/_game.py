"""A game of Python functions and arrays."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._common import Error
from ._function import Function
from ._grid import check_cells, named_axes
from ._outputs import joined

Array = NDArray[np.float64]
Labels = Sequence[Any] | NDArray[Any]

KINDS = ("mfg", "mdp")
CRITERIA = ("average", "discounted", "finite")
RESERVED = (
    "name",
    "file",
    "plugin",
    "criterion",
    "discount",
    "horizon",
    "initial",
    "terminal_value",
    "state_axes",
    "fingerprint",
)
MOST_PARAMETERS = 64


class Game:
    """A game with S `states` and A `actions`, each given as a number or as a list of labels.

    The functions take the time t, which is 0 in a stationary game, and the crowd u: the
    distribution over the states, [S], or with `sees="actions"` over states and actions, [S, A].

    - `reward(t, u)` gives [S, A].
    - `transition(t, u)` gives [S, A, S'], or a SciPy sparse matrix with the row s * A + a.
    - `step(t, u, state, action, rng)` takes its place in a simulator. It gets arrays of states and
      actions and NumPy's Generator, from which it takes all randomness, and gives the next states.
    - `terminal_reward(t, u)` gives [S], paid after the last step.

    An array will do for any but `step`, and a reward may be [T, S, A]. A game of arrays alone is a
    decision process, unless `kind="mfg"` asks for its crowd.

    Give a `horizon`, a `discount` or `criterion="average"`. `initial` [S] is uniform by default.
    `legal` [S, A] bars actions, as does -inf in an array of rewards. `successors`, in the shape of
    a transition, marks every move that can ever happen. `state_shape` is a grid for plots.
    `axes`, such as {"income": [1, 2], "assets": levels}, is a row-major grid with names and values,
    which makes `states` optional. Results load in its shape; u and the states stay flat.

    `parameters` are real numbers with their defaults. Each becomes the setting game.NAME, and is
    passed to the functions that have an argument of its name. `outputs` are functions (t, u) by
    name, such as an excess demand, which results keep and `targets` may name.
    """

    # Only a MarkovGame has these. Its labels are those of the axes after `action` in amsa/game.h.
    payees: tuple[int, ...] = ()  # the shape before that of one player's rewards
    player_actions: tuple[int, ...] = ()
    discounts: Array | None = None
    later_labels: tuple[list[Any] | None, ...] = ()

    def __init__(
        self,
        *,
        states: int | Labels | None = None,
        actions: int | Labels,
        reward: Callable[..., ArrayLike] | ArrayLike,
        transition: Any = None,
        step: Callable[..., ArrayLike] | None = None,
        terminal_reward: Callable[..., ArrayLike] | ArrayLike | None = None,
        initial: ArrayLike | None = None,
        horizon: int | None = None,
        discount: float | None = None,
        criterion: Literal["average", "discounted", "finite"] | None = None,
        sees: Literal["states", "actions"] = "states",
        kind: Literal["mfg", "mdp"] | None = None,
        legal: ArrayLike | None = None,
        successors: Any = None,
        state_shape: Sequence[int] | None = None,
        axes: Mapping[str, ArrayLike] | None = None,
        parameters: Mapping[str, float] | None = None,
        outputs: Mapping[str, Callable[..., float]] | None = None,
    ) -> None:
        self.axes: dict[str, NDArray[Any]] = {}
        if axes is not None:
            self.axes, state_shape = named_axes(axes, state_shape)
            states = math.prod(state_shape) if states is None else states
        self.states, self.state_labels = _axis("states", states)
        if self.axes:
            check_cells(state_shape or (), self.states)
        self.actions, self.action_labels = _axis("actions", actions)
        self.state_shape = _grid(state_shape)
        self.sees = _choice("sees", sees, ("states", "actions"))
        self.parameters = _parameters(parameters or {})
        self.initial = None if initial is None else self.vector("initial", initial).copy()
        self.legal = None if legal is None else self.table("legal", legal) != 0
        self.successors = None if successors is None else self.matrix("successors", successors)

        if (transition is None) == (step is None) or not (step is None or callable(step)):
            raise Error("transition: give it, or for a simulator the function `step`, not both")
        has_functions = any(map(callable, (reward, transition, step, terminal_reward)))
        self.output_names = [str(name) for name in outputs or ()]
        if outputs and kind == "mdp":
            raise Error('outputs: they are functions of the crowd, so they need kind="mfg"')
        self.kind = _choice("kind", kind or ("mfg" if has_functions or outputs else "mdp"), KINDS)
        if not callable(reward):
            reward, horizon = self._reward_array(reward, horizon)
        if transition is not None and not callable(transition):
            transition = self.matrix("transition", transition)
        if terminal_reward is not None and not callable(terminal_reward):
            terminal_reward = self.vector("terminal_reward", terminal_reward)
        self.functions = self._functions(
            outputs,
            reward=reward,
            terminal_reward=terminal_reward,
            transition=transition,
            step=step,
        )

        self.horizon = None if horizon is None else _count("horizon", horizon)
        self.discount = None if discount is None else _real("discount", discount)
        self.criterion = _choice(
            "criterion", criterion or ("finite" if horizon else "discounted"), CRITERIA
        )
        if self.criterion != "finite" and (horizon or terminal_reward is not None):
            name = "horizon" if horizon else "terminal_reward"
            raise Error(f"{name}: it belongs to a finite game, and this one is {self.criterion}")
        if self.criterion == "average" and discount is not None:
            raise Error("discount: the average reward has none")

    def __repr__(self) -> str:
        terms = {"horizon": self.horizon, "discount": self.discount, **self.parameters}
        listed = [f"{name} {value:g}" for name, value in terms.items() if value is not None]
        sizes = [f"{self.states} states", f"{self.actions} actions", self.criterion]
        simulator = ["a simulator"] * ("step" in self.functions)
        return f"<amsa.Game of kind {self.kind}: {', '.join(sizes + listed + simulator)}>"

    def _reward_array(self, given: Any, horizon: int | None) -> tuple[Any, int | None]:
        """Returns the reward and the horizon, and bars the actions that pay -inf."""
        values = _reals("reward", given)
        timed = values.ndim == 3 and values.shape[1:] == (self.states, self.actions)
        if timed and len(values) < (horizon or 0):
            raise Error(f"reward: it has {len(values)} times, but the horizon is {horizon}")
        tables = values if timed else self.table("reward", values)[None]
        barred = np.isneginf(tables).all(axis=0)
        if barred.any():
            self.legal = ~barred if self.legal is None else self.legal & ~barred
        return (lambda t, u: tables[t], horizon or len(tables)) if timed else (tables[0], horizon)

    def _functions(self, outputs: Mapping[str, Any] | None, **given: Any) -> dict[str, Function]:
        arguments = {"step": "t, u, state, action, rng"}
        functions = {
            name: Function.of(name, each, self.parameters, arguments.get(name, "t, u"))
            for name, each in given.items()
            if each is not None
        }
        if outputs:
            functions["outputs"] = joined(outputs, self.parameters)
        if self.kind == "mdp":  # which has no crowd, so u is None
            functions = {name: replace(each, reads_crowd=False) for name, each in functions.items()}
        for name in self.parameters:
            if not any(name in function.parameters for function in functions.values()):
                raise Error(f"parameters: no function has an argument {name}")
        return functions

    # These check the shape of an array or of a function's answer.

    def vector(self, name: str, given: Any) -> Array:
        values = _reals(name, given)
        if values.shape not in ((self.states,), self.state_shape):
            raise _misshapen(name, values.shape, f"[state] = [{self.states}]")
        return values.reshape(-1)

    def table(self, name: str, given: Any) -> Array:
        """One number, row or column stands for all. So does a list by state, unless S = A."""
        values, shape = _reals(name, given), (self.states, self.actions)
        if values.shape == shape:
            return values
        if self.axes and values.shape == (*(self.state_shape or ()), self.actions):
            return values.reshape(shape)
        if values.shape == (self.states,) and (self.states != self.actions or self.states == 1):
            values = values[:, None]
        if values.shape not in ((), (1, 1), (self.states, 1), (1, self.actions)):
            hint = "; for one by state use [:, None], and by action [None, :]" * (values.ndim == 1)
            raise _misshapen(name, values.shape, f"[state, action] = {list(shape)}{hint}")
        return np.broadcast_to(values, shape)

    def matrix(self, name: str, given: Any) -> Any:
        """A dense array, or a matrix in CSR, with a row for each state and action."""
        sparse = hasattr(given, "tocsr")
        values: Any = given if sparse else _reals(name, given)
        dense, rows = (self.states, self.actions, self.states), self.states * self.actions
        if values.shape not in (dense, (rows, self.states)):
            needed = f"[state, action, state] = {list(dense)}, or [{rows}, {self.states}]"
            raise _misshapen(name, values.shape, needed)
        values = values.reshape((rows, self.states))
        return values.tocsr() if sparse else values


def _misshapen(name: str, shape: Sequence[int], needed: str) -> Error:
    return Error(f"{name}: its shape is {list(shape)}, but it must be {needed}")


def _reals(name: str, given: Any) -> Array:
    try:
        values = np.asarray(given)
    except ValueError:
        raise Error(f"{name}: its rows differ in length") from None
    if values.dtype.kind not in "biuf":
        found = values.dtype if values.ndim else type(given).__name__
        raise Error(f"{name}: it must hold real numbers, not {found}")
    return values.astype(np.float64, copy=False)


def _real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
        raise Error(f"{name}: {value!r} is not a real number")
    return float(value)


def _count(name: str, value: Any) -> int:
    if not 1 <= _real(name, value) < 2**31 or value != int(value):
        raise Error(f"{name}: {value!r} is not a whole number from 1 to {2**31 - 1}")
    return int(value)


def _choice(name: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise Error(f"{name}: {value!r} is none of {', '.join(choices)}")
    return value


def _axis(name: str, given: Any) -> tuple[int, list[Any] | None]:
    """Its length and its labels."""
    if isinstance(given, str) or not hasattr(given, "__len__"):
        return _count(name, given), None
    labels = given.tolist() if hasattr(given, "tolist") else list(given)
    if not labels or len(set(map(str, labels))) < len(labels):
        raise Error(f"{name}: give their number, or a different label for each")
    return len(labels), labels


def _grid(shape: Sequence[int] | None) -> tuple[int, ...] | None:
    if shape is not None and len(shape) > 4:
        raise Error(f"state_shape: it has {len(shape)} axes, and a grid has at most 4")
    return None if shape is None else tuple(_count("state_shape", length) for length in shape)


def _parameters(given: Mapping[str, float]) -> dict[str, float]:
    if len(given) > MOST_PARAMETERS:
        raise Error(f"parameters: there are {len(given)}, and amsa takes {MOST_PARAMETERS}")
    for name in given:
        if name.lower() in RESERVED:
            raise Error(f"parameters: game.{name} is a setting of amsa's own; choose another name")
    return {name: _real(f"parameters: {name}", value) for name, value in given.items()}
