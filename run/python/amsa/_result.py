"""Reading a result file."""

import html
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ._common import Error, FilePath
from ._grid import on_grid
from ._job import Entries
from ._outputs import by_name

FORMAT_VERSION = 2
GROUPS = ("solution", "metrics", "trials", "history")
KEPT = ("estimated", "state_shape", "state_axes")  # attributes of a dataset
SHOWN = ("exploitability", "relative_gap", "return", "target_error")
COMPARED = ("welfare", "equilibrium_welfare", "price_of_anarchy")  # by the planner
MOST_NAMED = 8
PARTS = ("exploitability_low", "exploitability_high")


class Result(xr.DataTree):
    """A tree with a result's groups and attributes. It prints as its verdict and its metrics."""

    __slots__ = ()

    def __repr__(self) -> str:  # type: ignore[override]
        if "status" not in self.attrs:
            return super().__repr__()
        attrs = self.attrs
        count = attrs["iteration"]
        lines = [f"{attrs['status']} after {count} iteration{'s' * (count != 1)}"]
        lines[0] += f" ({attrs['method']})" if "method" in attrs else ""
        lines[0] += f": {attrs['reason']}" if "reason" in attrs else ""
        if "metrics" in self.children:
            lines += _metric_lines(self["metrics"].data_vars)
        for array in ("unknowns", "outputs"):
            named = list(by_name(self, array).items())[:MOST_NAMED]
            lines += [f"  {name:24} {value:.6g}" for name, value in named]
        if "metrics_missing" in attrs:
            lines.append(f"Not all metrics are available: {attrs['metrics_missing']}")
        if "solution" in self.children:
            for name, values in self["solution"].data_vars.items():
                axes = ", ".join(f"{axis}: {size}" for axis, size in values.sizes.items())
                lines.append(f"  {f'solution.{name}':24} [{axes}]")
                if values.dims == ("trial", "player"):
                    lines[-1] += " " + ", ".join(f"{value:.6g}" for value in values.values[0])
        return "\n".join(lines)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        tree: str = super()._repr_html_()  # type: ignore[no-untyped-call]
        if "status" not in self.attrs:
            return tree
        groups = f"<details><summary>All groups</summary>{tree}</details>"
        return f"<pre>{html.escape(repr(self))}</pre>{groups}"


def _metric_lines(metrics: Mapping[Any, Any]) -> Iterator[str]:
    """Without the parts and bounds of the exploitability that only repeat it."""
    for name, array in metrics.items():
        values = array.values[~np.isnan(array.values)]
        is_part = name in PARTS and array.equals(metrics.get("exploitability"))
        shown = SHOWN + PARTS + COMPARED * (COMPARED[-1] in metrics)
        if values.size and not is_part and (name in shown or len(metrics) < 6):
            spread = f" (from {values.min():.3g} to {values.max():.3g} in {values.size} trials)"
            yield f"  {name:24} {values.mean():.6g}{spread * (values.size > 1)}"


def load(path: FilePath, groups: Collection[str] = GROUPS) -> Result:
    """Reads a result or a checkpoint into memory, as a tree with the file's groups and attributes.

    `result.solution.policy` has named and labelled axes. The history is indexed by iteration.
    If the game names the axes of its grid, they take the place of the solution's axis `state`.
    Name fewer `groups` to leave out, say, a large solution.
    """
    groups = [groups] if isinstance(groups, str) else groups
    for name in set(groups) - set(GROUPS):
        raise Error(f"groups: {name!r} is none of {', '.join(GROUPS)}")
    try:
        # By name, HDF5 would insist on the modes with which this process has the file open already.
        with open(path, "rb") as stream, h5py.File(stream, "r") as file:
            _check_format(file, path)
            entries: Entries = {"/": dict(file.attrs)}
            for name in groups:
                if name in file:
                    _read_group(file[name], path, entries)
    except (OSError, KeyError, RuntimeError) as fault:
        number = getattr(fault, "errno", None)
        cause = os.strerror(number) if number else f"not a result of amsa, or damaged: {fault}"
        raise Error(f"{path}: {cause}") from None
    return assemble(entries)


def assemble(entries: Entries) -> Result:
    """The tree of a result's datasets and attributes. Groups inherit their parents' coordinates."""
    attrs = {name: _plain(entries["/"][name]) for name in sorted(map(str, entries["/"]))}
    groups: dict[str, dict[str, xr.Variable]] = {}
    for path in sorted(entries.keys() - {"/", "/history/point"}):
        group, _, name = path.rpartition("/")
        groups.setdefault(group, {})[name] = _variable(path, entries[path])
    nodes = {"/": xr.Dataset(attrs=attrs)}
    for group in sorted(groups, key=lambda group: GROUPS.index(group.split("/")[1])):
        variables = groups[group]
        if attrs["format_version"] == 1 and {"mean_field_error", "exploitability"} <= {*variables}:
            variables["settled_gap"] = variables["exploitability"]  # the name that it has today
        data = xr.Dataset(variables)
        nodes[group] = data.set_coords("seconds") if group == "/history" else data
    if "/solution/grid" in nodes:
        nodes["/solution"] = on_grid(nodes["/solution"], nodes.pop("/solution/grid"))
    return _tree(nodes, "/")


def _tree(nodes: Mapping[str, xr.Dataset], path: str) -> Result:
    """`from_dict` would copy every group several times, which takes longer than a small game."""
    prefix, node = path.rstrip("/") + "/", Result(nodes.get(path))
    below = [group[len(prefix) :] for group in nodes if group.startswith(prefix) and group != path]
    names = dict.fromkeys(group.partition("/")[0] for group in below)
    node.children = {name: _tree(nodes, prefix + name) for name in names}
    return node


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.item() if isinstance(value, np.generic) else value


def _check_format(file: h5py.File, path: FilePath) -> None:
    if _plain(file.attrs.get("format")) != "amsa":
        cause = "this is a game, not a result" if "kind" in file.attrs else "not a result of amsa"
        raise Error(f"{path}: {cause}")
    version = file.attrs["format_version"]
    if not 1 <= version <= FORMAT_VERSION:
        raise Error(
            f"{path}: format_version is {version}, but this package reads versions 1 to "
            f"{FORMAT_VERSION}; install a newer one"
        )


def _digest(values: NDArray[Any]) -> str:
    """The digest of src/storage/digest.c. HDF5's own checksums pass a chunk that was zeroed."""
    words = values.reshape(-1).view(f"u{values.itemsize}" if values.itemsize in (4, 8) else "u1")
    total, batch = 0, 1 << 16
    for first in range(0, words.size, batch):
        x = words[first : first + batch].astype(np.uint64)
        x += np.arange(first + 1, first + 1 + x.size, dtype=np.uint64) * 0x9E3779B97F4A7C15
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
        x = (x ^ x >> 27) * 0x94D049BB133111EB
        total += int((x ^ x >> 31).sum())
    return f"{total % 2**64:016x}"


def _variable(path: str, entry: Mapping[str | None, Any]) -> xr.Variable:
    values = entry[None]
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    axes = _plain(entry.get("axes", path.rpartition("/")[2])).split(",")
    if path.startswith("/history/"):
        axes = ["iteration" if axis == "point" else axis for axis in axes]
    return xr.Variable(axes, values, {key: _plain(entry[key]) for key in KEPT if key in entry})


def _read_group(group: h5py.Group, path: FilePath, entries: Entries) -> None:
    """Adds its datasets, and those of the groups below it. A user's stay out."""
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        member = group[name]
        if isinstance(member, h5py.Group):
            _read_group(member, path, entries)
        elif "digest" in (attrs := member.attrs):
            values = member[()]
            if _digest(values) != _plain(attrs["digest"]):
                raise Error(
                    f"{path}: the file is damaged or was edited: the values of "
                    f"{member.name} do not match the digest"
                )
            entries[member.name] = {key: attrs[key] for key in ("axes", *KEPT) if key in attrs}
            entries[member.name][None] = values
