"""Stationary results in memory, as the two ends of a transition path."""

from typing import Any

import numpy as np
import yaml

from ._common import Error, dotted, is_result
from ._outputs import by_name

ARRAYS = {"initial": "mean_field", "terminal_value": "value"}


def by_state(end: str, given: Any) -> Any:
    """A result's crowd or values, of its first trial and flat. Anything else stays as it is."""
    if not is_result(given):
        return given
    array = given["solution"].get(ARRAYS[end]) if "solution" in given.children else None
    if array is None or "time" in array.dims:
        raise Error(f"{end}: it takes a stationary result that has a {ARRAYS[end]}")
    values = array.values[0].ravel()
    return np.clip(values, 0, 1) if end == "initial" else values


def discount_of(given: Any) -> float | None:
    """A result's values bring their discount, as those of a file do."""
    if not is_result(given):
        return None
    saved = dotted(yaml.load(given.attrs["config"], yaml.BaseLoader))
    found = by_name(given, "unknowns")
    return float(found.get("game.discount", saved.get("game.discount", 1)))


def take_results(settings: dict[str, Any]) -> None:
    """Puts lists in their place."""
    if is_result(settings.get("game.terminal_value")) and "game.discount" not in settings:
        settings["game.discount"] = discount_of(settings["game.terminal_value"])
    for end in ARRAYS:
        if f"game.{end}" in settings:
            settings[f"game.{end}"] = by_state(end, settings[f"game.{end}"])
