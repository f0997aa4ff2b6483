"""A grid of states with named axes: as a game gives it, and as the shape of a result's arrays."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ._common import Error

MOST_AXES = 4


def named_axes(
    axes: Mapping[str, ArrayLike], shape: Sequence[int] | None
) -> tuple[dict[str, NDArray[Any]], tuple[int, ...]]:
    """Each axis's numbers or texts, and the grid's shape. A number n stands for 0 to n - 1."""
    if not isinstance(axes, Mapping) or not 1 <= len(axes) <= MOST_AXES:
        raise Error(f"axes: give a dict with the values of 1 to {MOST_AXES} axes, by their names")
    found = {}
    for name, given in axes.items():
        plain = isinstance(name, str) and name and name == name.strip() and name[0] != "."
        if not plain or set(name) & set(",/") or name in ("state", "action"):
            raise Error(f"axes: {name!r} cannot name an axis; try a word such as 'income'")
        values = np.arange(given) if isinstance(given, int | np.integer) else np.asarray(given)
        if values.ndim != 1 or not values.size or len(set(values.tolist())) < values.size:
            raise Error(f"axes: {name} needs a list of different values, or their number")
        found[name] = values if values.dtype.kind in "iuf" else values.astype(str)
    lengths = tuple(len(values) for values in found.values())
    if shape is not None and tuple(shape) != lengths:
        raise Error(f"state_shape: it is {list(shape)}, but the axes have {list(lengths)} values")
    return found, lengths


def check_cells(shape: Sequence[int], states: int) -> None:
    if math.prod(shape) != states:
        raise Error(f"axes: their grid {list(shape)} does not have the game's {states} states")


def on_grid(data: xr.Dataset, grid: xr.Dataset) -> xr.Dataset:
    """Spreads the axis `state` over the grid's. The states' labels stay, as a coordinate on it."""
    names = data["state"].attrs["state_axes"].split(",")
    taken = {*data.variables, *data.dims}
    axes = {f"{name}_axis" if name in taken else name: grid[name].values for name in names}

    def spread(variable: xr.Variable) -> xr.Variable:
        if "state" not in variable.dims:
            return variable
        at, dims, shape = variable.dims.index("state"), variable.dims, variable.shape
        values = variable.values.reshape(*shape[:at], *map(len, axes.values()), *shape[at + 1 :])
        return xr.Variable((*dims[:at], *axes, *dims[at + 1 :]), values, variable.attrs)

    arrays = {name: spread(array.variable) for name, array in data.data_vars.items()}
    coords = {name: spread(array.variable) for name, array in data.coords.items()}
    return xr.Dataset(arrays, {**coords, **axes})


def grid_axes(array: xr.DataArray) -> list[str]:
    """The axes over which an array's states are spread, if they are."""
    spread = "state" in array.coords and "state" not in array.dims
    return [str(name) for name in array["state"].dims] if spread else []


def flat(array: xr.DataArray) -> xr.DataArray:
    """With one axis `state` again, whose attribute `grid` has the values of the former axes."""
    axes = grid_axes(array)
    if not axes:
        return array
    if set(names := array["state"].attrs.get("state_axes", "").split(",")) == set(axes):
        axes = names  # the game's order, however the array was transposed
    at = min(array.dims.index(name) for name in axes)
    others = [name for name in array.dims if name not in axes]
    values = array.transpose(*others[:at], *axes, *others[at:]).values
    values = values.reshape(*values.shape[:at], -1, *values.shape[at + len(axes) :])
    grid = {name: array[name].values for name in axes}
    attributes = {"grid": grid, "state_shape": [len(each) for each in grid.values()]}
    state = xr.Variable("state", array["state"].transpose(*axes).values.ravel(), attributes)
    coords = {name: array[name].variable for name in others if name in array.coords}
    dims = (*others[:at], "state", *others[at:])
    return xr.DataArray(values, {**coords, "state": state}, dims, array.name, array.attrs)
