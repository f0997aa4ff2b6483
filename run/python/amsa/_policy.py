"""A policy in memory, as a file that the library reads."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
import yaml
from numpy.typing import NDArray

from ._choice_game import ChoiceGame
from ._common import Error, dotted
from ._game import Game
from ._grid import flat
from ._outputs import by_name
from ._session import Session


def as_file(session: Session, policy: Any) -> str:
    """`policy` is a file already, a result, an array, or an array for each player by its name."""
    if isinstance(policy, str | os.PathLike):
        return os.fspath(policy)
    if isinstance(policy, xr.DataTree):
        if "solution" not in policy.children:
            raise Error("policy: the result was loaded without its solution")
        arrays = policy["solution"].data_vars
        policy = {
            name: arrays[name] for name in arrays if str(name).startswith(("policy", "choice"))
        }
    if session.game and session.game.player_actions and isinstance(policy, list | tuple):
        policy = {f"policy{i + 1}": np.atleast_2d(own) for i, own in enumerate(policy)}
    chooses = (
        isinstance(session.game, ChoiceGame) or session.settings.get("game.choice") == "continuous"
    )
    path = Path(session.folder, "policy.h5")
    with session.agreeing():
        named = (
            policy if isinstance(policy, Mapping) else {"choice" if chooses else "policy": policy}
        )
        found = {name: _array(session, values) for name, values in named.items()}
        if session.leads:
            with h5py.File(path, "w") as file:
                file.update(found)
    return str(path)


def game_settings(session: Session, policy: Any, trial: int | None) -> dict[str, Any]:
    """A result brings the game that it solved, unless the call names one; and the unknowns that it
    found, also to a Python game that has those parameters."""
    found = by_name(policy, "unknowns", trial)
    if session.game:
        own = {f"game.{name}" for name in ("discount", *session.game.parameters)}
        return {key: value for key, value in found.items() if key in own}
    named = session.file or {"game.name", "game.file", "game.plugin"} & set(session.settings)
    if not isinstance(policy, xr.DataTree) or named:
        return {}
    saved = dotted(yaml.load(policy.attrs["config"], yaml.BaseLoader))
    if "game.fingerprint" in saved or saved.get("game.name") == "python":
        raise Error("game: the result is of a game of Python functions; give that as well")
    if "game.plugin" in saved or "system.plugin" in saved:
        raise Error("game: the result was made with a plugin, which is loaded only if you name it")
    return {
        key: value for key, value in saved.items() if key.startswith(("game.", "system."))
    } | found


def _array(session: Session, given: Any) -> NDArray[np.float64]:
    try:
        values = np.asarray(flat(given) if isinstance(given, xr.DataArray) else given, np.float64)
    except (TypeError, ValueError):
        raise Error("policy: it must be a result, a file or an array of probabilities") from None
    if session.game is None or session.game.player_actions:
        return values
    if isinstance(session.game, ChoiceGame):
        shape = session.game.state_shape or ()
        on_grid = values.shape[-len(shape) :] == shape
        return values.reshape(*values.shape[: -len(shape)], -1) if on_grid else values
    horizon = session.settings.get("game.horizon", session.game.horizon)
    return _flattened(values, session.game, horizon)


def _flattened(values: NDArray[np.float64], game: Game, horizon: int | None) -> NDArray[np.float64]:
    """States and actions may each have several axes, and one table may serve all times."""
    table = (game.states, game.actions)
    ends = np.cumprod(values.shape[::-1]).tolist()  # the sizes of its last 1, 2, ... axes
    if values.shape[-2:] != table and game.actions in ends and np.prod(table) in ends:
        values = values.reshape(*values.shape[: -1 - ends.index(np.prod(table))], *table)
    return (
        np.broadcast_to(values, (horizon, *table)) if horizon and values.shape == table else values
    )
