"""A ChoiceGame as src/python/game.c takes it: one action's transitions, and questions beside."""

import ctypes
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _structs as c
from ._callbacks import Callbacks, Guard
from ._choice_game import ChoiceGame, Named
from ._common import Error
from ._game import Array, Game, _reals
from ._instance import Instance

PROBED_STATES = 512


class ChoiceInstance(Instance):
    def __init__(self, game: ChoiceGame, parameters: Mapping[str, float], horizon: int) -> None:
        super().__init__(game, parameters, horizon)
        self.chooser = game
        self.of_states = {name: each.bound(parameters) for name, each in game.of_states.items()}
        self.of_aggregates = {n: each.bound(parameters) for n, each in game.of_aggregates.items()}

    def _named(self, aggregates: Array) -> Named:
        values = dict(zip(self.chooser.weights, aggregates, strict=True))
        return Named({name: value.copy for name, value in values.items()})

    # A search tries the ends of what is allowed, and the library judges what is not finite.
    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def answer(self, name: str, t: int, z: Array, state: NDArray[np.int64], *choice: Array) -> Any:
        """An array like `state`; for the bounds, two."""
        given = self.of_states[name](t, self._named(z), self.chooser.named(state), *choice)
        if name == "bounds" and not (isinstance(given, tuple | list) and len(given) == 2):
            raise Error("bounds: it must give a pair, the lowest and the highest choice")
        found = [_reals(name, part) for part in (given if name == "bounds" else [given])]
        for part in found:
            if part.shape not in ((), state.shape):
                raise Error(f"{name}: it gave the shape {list(part.shape)} for {len(state)} states")
        return [np.broadcast_to(part, state.shape) for part in found]

    @np.errstate(divide="ignore", invalid="ignore")
    def derive(self, t: int, z: Array) -> list[float]:
        return [float(output(t, self._named(z))) for output in self.of_aggregates.values()]

    def _digest(self, name: str) -> bytes:
        """Of a function's answers at all times, in two crowds."""
        game, digest = self.chooser, hashlib.sha256()
        state = np.arange(PROBED_STATES) * game.states // PROBED_STATES
        levels = list(game.columns.values())[-1].astype(np.float64)
        choice = [levels[state] * 0.7 + levels[0] * 0.3] * (name == "reward")
        times = range(self.horizon if game.of_states[name].reads_time and self.horizon else 1)
        for u in list(self._crowds())[:2]:
            z = np.array([weights @ u for weights in game.weights.values()])
            for t in [self.horizon] if name == "terminal_reward" else times:
                found = np.array(self.answer(name, t, z, state, *choice))
                digest.update(np.nan_to_num(found.clip(-1e38, 1e38)).astype(np.float32).data)
        return digest.digest()

    def unrepeatable(self) -> list[str]:
        own = [name for name in self.of_states if self._digest(name) != self._digest(name)]
        return own + super().unrepeatable()

    def fingerprint(self, without: list[str]) -> str:
        game = self.chooser
        digest = hashlib.sha256(super().fingerprint(without).encode())
        for array in (list(game.axes.values())[-1], *game.weights.values()):
            digest.update(array.astype(np.float32).data)
        for name in self.of_states:
            digest.update(self._digest(name))
        return digest.hexdigest()[:16]


def _view(address: int | None, kind: Any, count: int) -> NDArray[Any]:
    return np.frombuffer((kind * count).from_address(address), kind) if address else np.empty(0)


class ChoiceCallbacks(Callbacks):
    def __init__(self, game: Game, guard: Guard) -> None:
        assert isinstance(game, ChoiceGame)
        super().__init__(game, guard)
        self.weights = np.array(list(game.weights.values()))
        seeing = [game.of_states[name] for name in ("reward", "bounds") if name in game.of_states]
        sees_aggregates = bool(game.weights) and any(each.reads_crowd for each in seeing)
        self.choice = c.Choice(
            promises=c.CONCAVE * game.concave | c.MONOTONE * game.monotone,
            sees_aggregates=sees_aggregates,
            has_bounds="bounds" in game.of_states,
            aggregates=len(game.weights),
            weights=self.weights.ctypes.data,
        )
        self.struct.choice = ctypes.pointer(self.choice)
        self.struct.has_terminal_reward = "terminal_reward" in game.of_states

    @staticmethod
    def instance(game: Game, parameters: Mapping[str, float], horizon: int) -> Instance:
        assert isinstance(game, ChoiceGame)
        return ChoiceInstance(game, parameters, horizon)

    def ask(self, handle: int, function: int, slot: int, count: int, seed: int) -> None:
        if function < len(c.FUNCTIONS):
            return super().ask(handle, function, slot, count, seed)
        arrays, name = self.opened[handle], c.CHOICE_FUNCTIONS[function - len(c.FUNCTIONS)]
        instance, asked = arrays.instance, arrays.struct.question
        assert isinstance(instance, ChoiceInstance)
        z = _view(asked.aggregates, ctypes.c_double, len(self.weights)).copy()
        if name == "outputs":
            found = [instance.derive(asked.time, z)]
        elif name == "reward":
            state = _view(asked.state, ctypes.c_int64, count)
            choice = _view(asked.choice, ctypes.c_double, count).copy()
            found = instance.answer(name, asked.time, z, state, choice)
        else:
            found = instance.answer(name, asked.time, z, np.arange(slot, slot + count))
        for address, values in zip(asked.answers, found, strict=False):
            _view(address, ctypes.c_double, count)[:] = values
        arrays.struct.answered = True
        return None


def callbacks_for(game: Game) -> type[Callbacks]:
    return ChoiceCallbacks if isinstance(game, ChoiceGame) else Callbacks
