"""A game of Python functions in which agents choose a point on an axis of their states."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._common import Error
from ._endpoints import by_state, discount_of
from ._function import Function
from ._game import Array, Game, _parameters, _reals

ARGUMENTS = {
    "reward": "t, z, state, choice",
    "bounds": "t, z, state",
    "terminal_reward": "t, z, state",
}


class Named:
    """Values by name, as attributes or items. Each is found when it is first read."""

    def __init__(self, finders: Mapping[str, Callable[[], Any]]) -> None:
        self._finders = finders

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._finders:
            known = ", ".join(vars(self).get("_finders", ())) or "none"
            raise AttributeError(f"there is no {name}; the names are {known}")
        return vars(self).setdefault(name, self._finders[name]())

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def copy(self) -> "Named":
        return Named(self._finders)


class ChoiceGame(Game):
    """Agents choose any point on the last of the `axes`, such as {"income": y, "assets": levels},
    and are split between the two levels around it so as to keep their mean.

    The functions take the time t, the aggregates z by name, as `z.K`, and arrays of states by the
    names of the axes, as `state.assets`, or by number, as `state.number`.

    - `reward(t, z, state, choice)` gives an array like `choice`; -inf bars a choice.
    - `bounds(t, z, state)` gives the lowest and the highest choice; by default the axis's ends.
    - `transition` follows the choice: a matrix over the other axes, or over all states, dense or
      sparse; or a function (t, z) that gives one and does not read z. By default nothing moves.
    - `aggregates` are means over the crowd, by name: each a function of `state`, or an array.
    - `outputs` are functions (t, z), by name, such as prices.
    - `terminal_reward(t, z, state)` is paid after the last step. An array will do, or a stationary
      result, for its values; as `initial`, a result gives its crowd.

    Either of two promises, which amsa tests, makes the time near linear in the levels: the reward
    is `concave` in the choice; or choices are `monotone`, in that at a higher level neither the
    bounds nor the gain of a higher choice fall. The other arguments are those of `Game`.
    """

    def __init__(
        self,
        *,
        axes: Mapping[str, ArrayLike],
        reward: Callable[..., ArrayLike],
        bounds: Callable[..., tuple[ArrayLike, ArrayLike]] | None = None,
        transition: Any = None,
        aggregates: Mapping[str, Callable[[Any], ArrayLike] | ArrayLike] | None = None,
        outputs: Mapping[str, Callable[..., float]] | None = None,
        concave: bool = False,
        monotone: bool = False,
        terminal_reward: Any = None,
        initial: Any = None,
        horizon: int | None = None,
        discount: float | None = None,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(
            axes=axes,
            actions=1,
            reward=0,
            transition=lambda t, u: None,
            initial=by_state("initial", initial),
            horizon=horizon,
            discount=discount_of(terminal_reward) if discount is None else discount,
        )
        *_, (name, levels) = self.axes.items()
        if levels.dtype.kind == "U" or len(levels) < 2 or not (np.diff(levels) > 0).all():
            raise Error(f"axes: agents choose on the last, {name}, so it needs numbers that rise")
        grids = np.meshgrid(*self.axes.values(), indexing="ij")
        self.columns = {name: grid.ravel() for name, grid in zip(self.axes, grids, strict=True)}
        self.concave, self.monotone = bool(concave), bool(monotone)
        self.parameters = _parameters(parameters or {})
        self.weights = {
            str(name): self._weights(name, each) for name, each in (aggregates or {}).items()
        }
        self.later_labels = (None, None, list(self.weights) or None)
        self.functions["transition"] = self._transition(transition)
        if terminal_reward is not None and not horizon:
            raise Error("terminal_reward: it belongs to a finite game; give a horizon")
        if terminal_reward is not None and not callable(terminal_reward):
            values = self.vector("terminal_reward", by_state("terminal_value", terminal_reward))
            terminal_reward = lambda t, z, state: values[state.number]  # noqa: E731

        given = {"reward": reward, "bounds": bounds, "terminal_reward": terminal_reward}
        self.of_states = {
            name: self._function(name, each, ARGUMENTS[name])
            for name, each in given.items()
            if each is not None or name == "reward"
        }
        self.of_aggregates = {
            str(name): self._function(f"outputs: {name}", each, "t, z")
            for name, each in (outputs or {}).items()
        }
        self.output_names = list(self.of_aggregates)
        every = [*self.functions.values(), *self.of_states.values(), *self.of_aggregates.values()]
        for name in self.parameters:
            if not any(name in function.parameters for function in every):
                raise Error(f"parameters: no function has an argument {name}")

    def __repr__(self) -> str:
        choice = f"a choice of {list(self.axes)[-1]}"
        return super().__repr__().replace("Game", "ChoiceGame").replace("1 actions", choice)

    def named(self, states: NDArray[np.int64]) -> Named:
        def finder(column: NDArray[Any]) -> Callable[[], Any]:
            return lambda: column[states]

        return Named({"number": states.copy, **{n: finder(c) for n, c in self.columns.items()}})

    def matrix(self, name: str, given: Any) -> Any:
        """One over the other axes leaves the level as it is."""
        from scipy import sparse  # which is slow to import

        levels = len(list(self.axes.values())[-1])
        rows = self.states // levels
        if given is None:
            return sparse.identity(self.states, format="csr")
        values = given if hasattr(given, "tocsr") else _reals(name, given)
        if values.shape == (rows, rows):
            return sparse.kron(values, sparse.identity(levels), format="csr")
        if values.shape != (self.states, self.states):
            raise Error(
                f"{name}: its shape is {list(values.shape)}, but it must be {[rows] * 2} for the "
                f"other axes, or {[self.states] * 2} for all states"
            )
        return sparse.csr_matrix(values)

    def _function(self, name: str, given: Any, arguments: str) -> Function:
        if not callable(given):
            raise Error(f"{name}: it must be a function of ({arguments})")
        return Function.of(name, given, self.parameters, arguments)

    def _transition(self, given: Any) -> Function:
        given = given if callable(given) else self.matrix("transition", given)
        function = Function.of("transition", given, self.parameters, "t, z")
        if function.reads_crowd:
            raise Error("transition: after a continuous choice it may read t, but not z")
        return function

    def _weights(self, name: str, given: Any) -> Array:
        values = given(self.named(np.arange(self.states))) if callable(given) else given
        return self.vector(f"aggregates: {name}", values).copy()
