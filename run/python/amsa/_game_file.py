"""Writing a game file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._common import Error, FilePath
from ._grid import check_cells, named_axes
from ._output import replacing

# The axes that each dataset may have, by the letters of AXES.
ONE_PLAYER = {
    "transition": ["SAS"],
    "reward": ["SA", "TSA"],
    "initial": ["S"],
    "terminal_reward": ["S"],
    "legal": ["SA"],
    "features": ["SD"],
    "target_policy": ["SA"],
    "behavior_policy": ["SA"],
    "coords/state": ["S"],
    "coords/action": ["A"],
}
DATASETS = {
    "mdp": ONE_PLAYER,
    "mfg": {
        **ONE_PLAYER,
        "aggregate": ["KS", "KSA"],
        "reward_coupling": ["SAK"],
        "transition_coupling": ["SASK"],
        "congestion": ["S"],
        "coords/aggregate": ["K"],
    },
    "zero_sum": {
        "transition": ["SABS"],
        "reward": ["SAB"],
        "initial": ["S"],
        "legal1": ["SA"],
        "legal2": ["SB"],
        "coords/state": ["S"],
        "coords/action1": ["A"],
        "coords/action2": ["B"],
    },
}
AXES = {"S": "state", "A": "action", "B": "action2", "T": "time", "K": "aggregate", "D": "feature"}
OWN = "abcdefghijklmnopqrst"  # the actions of a general-sum game's players
AXES |= {"P": "player"} | {letter: f"action{i + 1}" for i, letter in enumerate(OWN)}
KINDS = (*DATASETS, "markov_game")


def write_game(
    path: FilePath,
    transition: Any,
    reward: ArrayLike,
    *,
    kind: Literal["mfg", "mdp", "zero_sum", "markov_game"] = "mfg",
    criterion: Literal["average", "discounted", "finite"] | None = None,
    discount: float | Sequence[float] | None = None,
    horizon: int | None = None,
    state_shape: Sequence[int] | None = None,
    axes: Mapping[str, ArrayLike] | None = None,
    coords: Mapping[str, ArrayLike] | None = None,
    floor: float | None = None,
    force: bool = False,
    **datasets: ArrayLike | None,
) -> Path:
    """Writes a game file and returns its path.

    It replaces a file that it wrote and that was not edited since; any other only by `force`.

    `transition` is dense, [S, A, S'], or a SciPy sparse matrix with the row s * A + a; a zero-sum
    game has a second action after the first. A `markov_game` has one for each player, a `reward`
    [player, S, A1, ..., AN], and with one state None for `transition`.
    `datasets` are the file's optional ones, such as
    `initial` and `congestion`, whose `floor` is given beside it. `coords` labels the axes.
    `axes`, such as {"income": [1, 2], "assets": levels}, lays the states on a row-major grid, in
    whose shape results load.
    With a horizon, or a reward for each time, the criterion defaults to finite.

    Names and shapes are checked here; the program checks the values when it reads them.
    """
    if kind not in KINDS:
        raise Error(f"kind: {kind!r} is none of {', '.join(KINDS)}")
    sparse = hasattr(transition, "tocsr")
    dense = not sparse and (transition is not None or kind != "markov_game")
    given = {"reward": reward, **({"transition": transition} if dense else {}), **datasets}
    given.update({f"coords/{axis}": labels for axis, labels in (coords or {}).items()})
    arrays = {
        name: _array(name, values)
        for name, values in given.items()
        if values is not None or name not in datasets
    }
    size = _check_shapes(kind, arrays)
    if sparse:
        arrays.update(_sparse_arrays(transition, size))
    if axes is not None:
        axes, state_shape = named_axes(axes, state_shape)
        check_cells(state_shape, size["S"])
        arrays.update({f"coords/{n}": _array(f"coords/{n}", each) for n, each in axes.items()})
    if floor is not None and "congestion" not in arrays:
        raise Error("floor: it belongs to congestion, which is not given")
    if criterion is None and (horizon is not None or "T" in size):
        criterion = "finite"
    attributes = {
        "kind": kind,
        "format_version": 1,
        "axes": "stored",  # so that the program need not guess the order from the shapes
        "criterion": criterion,
        "discount": discount,
        "horizon": horizon,
        "state_shape": state_shape,
        "state_axes": None if axes is None else ",".join(axes),
    }
    refusal = "is no game as write_game wrote it; choose another path, or pass force=True"
    with replacing(path, None if force else refusal) as temporary:
        _save(temporary, attributes, arrays, floor)
    return Path(path)


def _array(name: str, values: Any) -> NDArray[Any]:
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError:
        raise Error(f"{name}: its rows differ in length") from None
    if name.startswith("coords/") and array.dtype.kind not in "iuf":
        texts = [text.decode() if isinstance(text, bytes) else str(text) for text in array.flat]
        return np.array(texts, dtype=h5py.string_dtype()).reshape(array.shape)
    if array.dtype.kind not in "biuf":
        raise Error(f"{name}: it must hold real numbers, not {array.dtype}")
    return array.astype(np.uint8) if array.dtype.kind == "b" else array


def _players_datasets(reward: NDArray[Any]) -> dict[str, list[str]]:
    own = OWN[: max(len(reward) if reward.ndim else 0, 2)]
    shared = {
        "transition": f"S{own}S",
        "reward": f"PS{own}",
        "initial": "S",
        "terminal_reward": "PS",
    }
    shared |= {"coords/state": "S", "coords/player": "P"}
    for i, letter in enumerate(own):
        shared |= {f"legal{i + 1}": f"S{letter}", f"coords/action{i + 1}": letter}
    return {name: [letters] for name, letters in shared.items()}


def _check_shapes(kind: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, int]:
    """Returns the length of each axis. The first dataset that has an axis decides it."""
    known = DATASETS.get(kind) or _players_datasets(arrays["reward"])
    size: dict[str, int] = {}
    for name in sorted(arrays, key=lambda name: (name != "reward", name != "aggregate")):
        if name not in known:
            raise Error(f"{name}: not part of a game of kind {kind}, which has {', '.join(known)}")
        shape = arrays[name].shape
        letters = next((form for form in known[name] if len(form) == len(shape)), known[name][0])
        if len(letters) == len(shape):
            size = {**dict(zip(letters, shape, strict=True)), **size}
        wanted = [size.get(letter, AXES[letter]) for letter in letters]
        if wanted != list(shape):
            raise Error(
                f"{name}: its shape is {list(shape)}, but kind {kind} needs "
                f"[{', '.join(AXES[letter] for letter in letters)}]"
                + (f" = {wanted}" if set(letters) <= set(size) else "")
            )
        if "aggregate" not in arrays:
            size["K"] = size["S"]
    return size


def _sparse_arrays(transition: Any, size: Mapping[str, int]) -> dict[str, NDArray[Any]]:
    actions = [size[letter] for letter in "AB" + OWN if letter in size]
    shape = (size["S"] * int(np.prod(actions)), size["S"])
    if transition.shape not in (shape, (size["S"], *actions, size["S"])):
        raise Error(
            f"transition: its shape is {list(transition.shape)}, but a sparse one needs a row for "
            f"each state and action and a column for each state, {list(shape)}"
        )
    rows = transition.reshape(shape).tocsr()
    parts = {"indptr": rows.indptr, "indices": rows.indices, "data": rows.data}
    return {f"transition/{name}": _array("transition", part) for name, part in parts.items()}


def _save(
    path: Path, attributes: Mapping[str, Any], arrays: Mapping[str, Any], floor: float | None
) -> None:
    with h5py.File(path, "x") as file:
        file.attrs.update({k: value for k, value in attributes.items() if value is not None})
        for name, values in arrays.items():
            file[name] = values
        if floor is not None:
            file["congestion"].attrs["floor"] = floor
