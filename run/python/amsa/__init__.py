"""Write games for amsa, launch it, and load its results. docs/results.md is the manual."""

from ._common import Error
from ._game import write_game
from ._program import solve
from ._result import load

__all__ = ["Error", "load", "solve", "write_game"]
__version__ = "0.2.0"
