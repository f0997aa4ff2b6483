"""The moves that a game's rows list. The library needs the same list in every crowd."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._common import Error
from ._game import Array, Game

Moves = NDArray[np.int64]  # (s * A + a) * S + s'


def moves_of(matrix: Any) -> tuple[Moves, Array]:
    """Those that a dense matrix has, or a sparse one stores, with their probabilities."""
    if isinstance(matrix, np.ndarray):
        moves = np.flatnonzero(matrix != 0)
        return moves, matrix.reshape(-1)[moves]
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return rows * matrix.shape[1] + matrix.indices, matrix.data


class Successors:
    """The moves of any of these matrices, in CSR."""

    def __init__(self, game: Game, matrices: Iterable[Any]) -> None:
        self.game = game
        self.moves: Moves = np.zeros(0, np.int64)
        for matrix in matrices:
            moves = np.concatenate([self.moves, moves_of(matrix)[0]])
            moves.sort(kind="stable")  # which is quick on sorted runs
            self.moves = moves[np.diff(moves, prepend=-1) != 0]
        firsts = np.arange(game.states * game.actions + 1) * game.states
        self.row_start = np.searchsorted(self.moves, firsts)
        self.successor = (self.moves % game.states).astype(np.int32)

    def gather(self, matrix: Any) -> Any:
        """The probabilities of the listed moves."""
        if isinstance(matrix, np.ndarray):
            values = matrix.reshape(-1)[self.moves]
            if np.count_nonzero(values) == np.count_nonzero(matrix != 0):
                return values
        elif np.array_equal(matrix.indptr, self.row_start) and np.array_equal(
            matrix.indices, self.successor
        ):
            return matrix.data
        moves, values = moves_of(matrix)
        places = np.searchsorted(self.moves, moves)
        listed = np.append(self.moves, -1)[places] == moves
        self._refuse(moves[~listed & (values != 0)])
        return np.bincount(places[listed], values[listed], len(self.moves))

    def _refuse(self, moves: Moves) -> None:
        game = self.game
        if game.legal is not None:
            moves = moves[game.legal.reshape(-1)[moves // game.states]]
        if not moves.size:
            return
        state, action, to = np.unravel_index(moves[0], (game.states, game.actions, game.states))
        cause = (
            "which `successors` does not mark"
            if game.successors is not None
            else "but did not in the first crowds; mark every possible move in `successors`"
        )
        raise Error(f"transition: state {state}, action {action} leads to state {to}, {cause}")
