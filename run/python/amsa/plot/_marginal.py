"""An array of a solution along one named axis of the states."""

import numpy as np
import xarray as xr

from .._common import Error
from .._grid import grid_axes

CROWDS = ("mean_field", "fixed_point")


def marginal(array: xr.DataArray, crowd: xr.DataArray | None, axis: str) -> xr.DataArray:
    """A crowd is summed over the other axes. Anything else is averaged over them, weighted by the
    crowd if there is one; where nobody is, it is NaN."""
    axes = grid_axes(array)
    if axis not in axes:
        known = f"only {', '.join(axes)}" if axes else "game.state_axes names those of a grid"
        raise Error(f"along: {array.name} has no axis {axis} of the states; {known}")
    others = [name for name in axes if name != axis]
    if array.name in CROWDS:
        found = array.sum(others, skipna=False)
    else:
        weights = xr.ones_like(array) if crowd is None else crowd
        weights = weights.where(np.isfinite(array), 0)  # an illegal action's q is -inf
        total = weights.sum(others)
        found = (array.where(weights > 0, 0) * weights).sum(others) / total.where(total > 0)
    found = found.drop_vars("state", errors="ignore").rename({axis: "state"}).rename(array.name)
    found = found.transpose(*("state" if n == axis else n for n in array.dims if n not in others))
    return found.assign_coords(state=("state", array[axis].values, {"long_name": axis}))
