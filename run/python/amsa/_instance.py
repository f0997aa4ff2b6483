"""A game under one choice of its parameters and horizon, answering with checked arrays."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._common import Error
from ._game import Array, Game
from ._successors import Successors, moves_of

Integers = NDArray[np.int64]

SMALL = 1 << 16  # moves; such a game lists them all rather than guess those of a sparse matrix
PROBED_STEPS = 4096


class Instance:
    def __init__(self, game: Game, parameters: Mapping[str, float], horizon: int) -> None:
        self.game, self.horizon = game, horizon
        self.calls = {name: each.bound(parameters) for name, each in game.functions.items()}
        self.crowd_shape = (game.states, game.actions)[: 1 + (game.sees == "actions")]

    def reads_time(self, name: str) -> bool:
        return self.game.functions[name].reads_time and self.horizon > 0

    def reads_crowd(self, name: str) -> bool:
        return self.game.functions[name].reads_crowd

    def reward(self, t: int, u: Array) -> Array:
        return self.game.table("reward", self.calls["reward"](t, u))

    def terminal_reward(self, t: int, u: Array) -> Array:
        return self.game.vector("terminal_reward", self.calls["terminal_reward"](t, u))

    def outputs(self, t: int, u: Array) -> Array:
        return np.array(self.calls["outputs"](t, u))

    def transition(self, t: int, u: Array) -> Any:
        return self.game.matrix("transition", self.calls["transition"](t, u))

    def step(self, t: int, u: Array, state: Integers, action: Integers, seed: int) -> NDArray[Any]:
        rng = np.random.default_rng(seed)
        drawn = np.asarray(self.calls["step"](t, u, state.copy(), action.copy(), rng))
        if drawn.shape != state.shape:
            raise Error(
                f"step: it gave the shape {list(drawn.shape)} for {len(state)} states; "
                "give the next state of each"
            )
        kind = drawn.dtype.kind
        if kind not in "biu" and not (kind == "f" and np.array_equal(drawn, np.rint(drawn))):
            raise Error("step: it must give whole numbers, which count the states from 0")
        return drawn

    def successors(self) -> Successors | None:
        """None if every row is to list every state."""
        game = self.game
        if game.successors is not None:
            return Successors(game, [game.successors])
        if "step" in game.functions:
            return None
        moving = self.reads_crowd("transition")
        if moving and game.states**2 * game.actions <= SMALL:
            return None
        matrices = itertools.starmap(self.transition, self._questions("transition"))
        first = next(matrices)
        if moving and isinstance(first, np.ndarray):
            return None
        return Successors(game, itertools.chain([first], matrices))

    # ---- Probes ----

    def _crowds(self) -> Iterator[Array]:
        """The start, one that is spread out, and one that is gathered in a few states."""
        game = self.game
        legal = np.ones((game.states, game.actions)) if game.legal is None else game.legal
        start = np.ones(game.states) if game.initial is None else game.initial
        scattered = np.arange(1, legal.size + 1).reshape(legal.shape) * 0.6180339887 % 1
        gathered = scattered / (1e-3 + scattered[:, :1] * game.states) ** 2
        for weights in (start[:, None], 0.1 + scattered, gathered):
            joint = weights * legal
            joint = joint / (joint.sum() or 1)
            yield joint if game.sees == "actions" else joint.sum(axis=1)

    def _questions(self, name: str) -> Iterator[tuple[int, Array]]:
        times = range(self.horizon if self.reads_time(name) else 1)
        crowds = itertools.islice(self._crowds(), None if self.reads_crowd(name) else 1)
        return itertools.product([self.horizon] if name == "terminal_reward" else times, crowds)

    @np.errstate(all="ignore")  # a run need not reach these crowds
    def _probe(self, name: str, t: int, u: Array) -> bytes:
        """An answer's digest. Single precision hides last bits that differ between processors."""
        game = self.game
        if name == "step":
            rows = game.states * game.actions
            legal = np.arange(rows) if game.legal is None else np.flatnonzero(game.legal)
            probed = legal[np.arange(PROBED_STEPS) * len(legal) // PROBED_STEPS]
            answer = self.step(t, u, probed // game.actions, probed % game.actions, t)
        else:
            answer = getattr(self, name)(t, u)
        digest = hashlib.sha256()
        if name == "transition":
            moves, answer = moves_of(answer)
            digest.update(moves.astype(np.int64).data)
        digest.update(np.ascontiguousarray(answer, np.float32).data)
        return digest.digest()

    def unrepeatable(self) -> list[str]:
        """The functions that give two answers to one question."""
        asked = {name: next(self._questions(name)) for name in self.calls}
        return [
            name
            for name, question in asked.items()
            if self._probe(name, *question) != self._probe(name, *question)
        ]

    def fingerprint(self, without: list[str]) -> str:
        """A digest of the game's arrays, and of its functions' answers at all times."""
        game = self.game
        digest = hashlib.sha256(f"{game.kind} {game.sees} {game.states} {game.actions}".encode())
        if game.player_actions:
            digest.update(repr(game.player_actions).encode())
            digest.update(b"-" if game.discounts is None else game.discounts.tobytes())
        for array in (game.initial, game.legal):
            digest.update(b"-" if array is None else array.astype(np.float32).tobytes())
        for name in self.calls:
            for question in () if name in without else self._questions(name):
                digest.update(self._probe(name, *question))
        return digest.hexdigest()[:16]
