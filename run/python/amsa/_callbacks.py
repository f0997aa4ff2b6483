"""A game as src/python/game.c takes it: arrays that both sides see, and calls that fill them."""

import itertools
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _structs as c
from ._game import CRITERIA, Game
from ._instance import Instance

KEPT_BYTES = 1 << 27  # of transitions at different times; rewards are no larger than the policy

Guard = Callable[[Callable[..., None]], Callable[..., None]]


def _address(array: NDArray[Any] | None) -> int | None:
    return None if array is None else array.ctypes.data


class Answers:
    """A function's latest questions and answers, by slot."""

    def __init__(self, instance: Instance, name: str, shape: tuple[int, ...]) -> None:
        time, crowd = instance.reads_time(name), instance.reads_crowd(name)
        seen, width = instance.crowd_shape if crowd else (1,), math.prod(shape)
        slots = instance.horizon if name in ("reward", "transition") and (time or crowd) else 1
        if name == "transition":
            slots = min(slots, KEPT_BYTES // 8 // (width + math.prod(seen)))
        slots = max(slots, 1)
        self.times = np.full(slots, -1, np.int64)
        self.crowds, self.values = np.empty((slots, *seen)), np.empty((slots, *shape))
        arrays = map(_address, (self.times, self.crowds, self.values))
        self.struct = c.Answers(
            c.SEES_TIME * time | c.SEES_AGGREGATES * crowd, slots, width, *arrays
        )


class Arrays:
    """What the library reads of an instance."""

    def __init__(self, instance: Instance, struct: c.Arrays) -> None:
        game = instance.game
        self.instance, self.struct, self.listed = instance, struct, instance.successors()
        every_move = (game.states * game.actions, game.states)
        shapes = {
            "reward": (*game.payees, game.states, game.actions),
            "terminal_reward": (*game.payees, game.states),
            "transition": self.listed.moves.shape if self.listed else every_move,
            "step": (0,),
            "outputs": (len(game.output_names),),
        }
        self.answers = {name: Answers(instance, name, shapes[name]) for name in game.functions}
        for name, answers in self.answers.items():
            struct.answers[c.FUNCTIONS.index(name)] = answers.struct
        if self.listed:
            struct.row_start = _address(self.listed.row_start)
            struct.successor = _address(self.listed.successor)
        self.state, self.action, self.next = np.empty((3, c.WHOLE_BATCH), np.int64)
        struct.state, struct.action, struct.next = map(
            _address, (self.state, self.action, self.next)
        )

    def fill(self, name: str, slot: int, count: int, seed: int) -> None:
        answers = self.answers[name]
        t, u = answers.times.item(slot), answers.crowds[slot]
        if name == "step":
            state, action = self.state[:count], self.action[:count]
            self.next[:count] = self.instance.step(t, u, state, action, seed)
        elif name != "transition":
            answers.values[slot] = getattr(self.instance, name)(t, u)
        elif self.listed:
            answers.values[slot] = self.listed.gather(self.instance.transition(t, u))
        else:
            matrix = self.instance.transition(t, u)
            answers.values[slot] = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


class Callbacks:
    """`guard` wraps a callback so that no exception leaves it."""

    def __init__(self, game: Game, guard: Guard) -> None:
        self.game = game
        self.opened: dict[int, Arrays] = {}
        self.handles = itertools.count(1)
        self.legal = None if game.legal is None else np.ascontiguousarray(game.legal, np.uint8)
        self.struct = c.Game(
            kind=c.KINDS.index(game.kind),
            criterion=1 + CRITERIA.index(game.criterion),
            horizon=game.horizon or 0,
            discount=math.nan if game.discount is None else game.discount,
            states=game.states,
            actions=game.actions,
            players=len(game.player_actions),
            player_actions=game.player_actions,
            discounts=_address(game.discounts),
            grid=game.state_shape or (),
            sees_actions=game.sees == "actions",
            is_simulator="step" in game.functions,
            has_terminal_reward="terminal_reward" in game.functions,
            lists_successors=game.successors is not None,
            initial=_address(game.initial),
            legal=_address(self.legal),
            outputs=len(game.output_names),
            output_names=c.texts([name.encode() for name in game.output_names]),
            parameters=len(game.parameters),
            parameter_names=c.texts([name.encode() for name in game.parameters]),
            parameter_defaults=c.texts([repr(x).encode() for x in game.parameters.values()]),
            open=c.Open(guard(self.open)),
            ask=c.Ask(guard(self.ask)),
            close=c.Close(self.close),
        )
        for axis, (name, values) in enumerate(game.axes.items()):
            self.struct.grid_axes[axis] = c.named_axis(name, values.tolist())
        for axis, labels in enumerate([game.state_labels, game.action_labels, *game.later_labels]):
            if labels is not None:
                numeric = all(map(_is_number, labels))
                self.struct.labels[axis] = c.texts([str(label).encode() for label in labels])
                self.struct.label_types[axis] = c.NUMBER_LABEL if numeric else c.TEXT_LABEL

    @staticmethod
    def instance(game: Game, parameters: Mapping[str, float], horizon: int) -> Instance:
        return Instance(game, parameters, horizon)

    def open(self, pointer: Any, values: Any, horizon: int) -> None:
        struct = pointer.contents
        parameters = {name: values[i] for i, name in enumerate(self.game.parameters)}
        struct.handle = handle = next(self.handles)
        self.opened[handle] = Arrays(self.instance(self.game, parameters, horizon), struct)
        struct.answered = True

    def ask(self, handle: int, function: int, slot: int, count: int, seed: int) -> None:
        arrays = self.opened[handle]
        arrays.fill(c.FUNCTIONS[function], slot, count, seed)
        arrays.struct.answered = True

    def close(self, handle: int) -> None:
        self.opened.pop(handle, None)


def _is_number(label: Any) -> bool:
    return isinstance(label, numbers.Real) and not isinstance(label, bool) and math.isfinite(label)
