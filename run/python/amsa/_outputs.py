"""A game's outputs, and the unknowns that a result found."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ._common import Error
from ._function import Function


def joined(outputs: Mapping[str, Callable[..., float]], parameters: Collection[str]) -> Function:
    """One function that gives them all. It always takes the crowd, which makes that be found."""
    each = {}
    for name, given in outputs.items():
        if not callable(given):
            raise Error(f"outputs: {name} must be a function of (t, u)")
        each[name] = Function.of(f"outputs: {name}", given, parameters)

    def call(t: int, u: Any, **values: float) -> list[float]:
        return [_number(name, function.bound(values)(t, u)) for name, function in each.items()]

    taken = {name: None for function in each.values() for name in function.parameters}
    return Function(call, any(f.reads_time for f in each.values()), True, tuple(taken))


def _number(name: str, given: Any) -> float:
    value = np.asarray(given)
    if value.size != 1 or value.dtype.kind not in "biuf":
        found = f"the shape {list(value.shape)}" if value.size != 1 else type(given).__name__
        raise Error(f"outputs: {name} gave {found}, but it must give one number")
    return float(value.item())


def by_name(result: Any, array: str, trial: int | None = None) -> dict[str, float]:
    """A trial's "unknowns" or "outputs", the latter as means over time; empty if it has none."""
    solution = result.children.get("solution") if isinstance(result, xr.DataTree) else None
    if solution is None or array not in solution.data_vars:
        return {}
    values = solution.data_vars[array]
    if not 0 <= (trial or 0) < values.sizes["trial"]:
        return {}
    means = values.values[trial or 0].reshape(-1, values.shape[-1]).mean(axis=0)
    return dict(zip(values[values.dims[-1]].values.tolist(), means.tolist(), strict=True))
