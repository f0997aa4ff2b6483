"""The command amsa-plot."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase

from .. import __version__
from .._common import Error
from .._output import replacing
from ._convergence import X_AXES
from ._figure import figure


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="amsa-plot",
        description="Draw results of amsa: for one, its convergence, mean field and policy; for "
        "several, their convergence on one figure.",
    )
    add = parser.add_argument
    add("results", nargs="+", metavar="RESULT.h5")
    add("-o", "--output", metavar="FILE", help="a .png, .pdf or .svg; by default RESULT.png")
    add(
        "--kind",
        dest="kinds",
        action="extend",
        type=lambda names: names.split(","),
        metavar="NAME[,NAME]",
        help="convergence, or an array of the solution: mean_field, policy, value, aggregates, ...",
    )
    add("--metric", help="what convergence shows; by default the first result's stop.metric")
    add("--x", choices=X_AXES, default="iteration", help="what convergence is drawn against")
    add("--label", dest="labels", action="append", metavar="TEXT", help="once for each result")
    add("--trial", type=int, default=0, help="whose solution is drawn; by default 0")
    add("--time", type=int, help="draw only this step of a finite horizon")
    add("--along", metavar="AXIS", help="draw marginals along this named axis of the states")
    add("--title", help="of the figure")
    add("--dpi", type=int, default=150, help="of a .png; by default 150")
    add("--force", action="store_true", help="also replace a file that you wrote or edited")
    add("--version", action="version", version=f"amsa-plot {__version__}")
    return parser


def _save(output: Path, dpi: int, force: bool, options: argparse.Namespace) -> None:
    formats = FigureCanvasBase.get_supported_filetypes()
    if output.suffix[1:].lower() not in formats:
        raise Error(f"{output}: the name must end in one of .{', .'.join(sorted(formats))}")
    if not 10 <= dpi <= 2400:
        raise Error(f"--dpi: {dpi} is not from 10 to 2400")
    drawn = figure(**vars(options))
    if output.exists() and any(os.path.samefile(output, path) for path in options.results):
        raise Error(f"{output}: the figure would replace a result that it shows")
    refusal = "is no figure as amsa-plot drew it; name another by -o, or replace it by --force"
    with replacing(output, None if force else refusal) as temporary:
        drawn.savefig(temporary, dpi=dpi)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    output = Path(vars(options).pop("output") or Path(options.results[0]).stem + ".png")
    try:
        _save(output, vars(options).pop("dpi"), vars(options).pop("force"), options)
    except Error as error:
        print(f"amsa-plot: error: {error}", file=sys.stderr)
        return error.status
    print(output)
    return 0
