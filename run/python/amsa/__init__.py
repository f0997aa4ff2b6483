"""Equilibria of mean-field and multi-agent games. docs/python.md is the manual."""

import importlib
from typing import TYPE_CHECKING, Any

from ._common import Error

if TYPE_CHECKING:
    from . import plot
    from ._adaptors import from_gymnasium, from_mfglib, from_quantecon
    from ._choice_game import ChoiceGame
    from ._commands import check, evaluate, resume, simulate, solve, sweep
    from ._game import Game
    from ._game_file import write_game
    from ._markov_game import MarkovGame, from_sgamesolver
    from ._result import Result, load

__version__ = "0.2.0"
__all__ = [
    "ChoiceGame",
    "Error",
    "Game",
    "MarkovGame",
    "Result",
    "check",
    "evaluate",
    "from_gymnasium",
    "from_mfglib",
    "from_quantecon",
    "from_sgamesolver",
    "load",
    "plot",
    "resume",
    "simulate",
    "solve",
    "sweep",
    "write_game",
]

# The command `amsa` and the ranks start through this package, and must not wait for xarray.
_MODULES = {
    "_adaptors": ("from_gymnasium", "from_mfglib", "from_quantecon"),
    "_choice_game": ("ChoiceGame",),
    "_commands": ("check", "evaluate", "resume", "simulate", "solve", "sweep"),
    "_game": ("Game",),
    "_game_file": ("write_game",),
    "_markov_game": ("MarkovGame", "from_sgamesolver"),
    "_result": ("Result", "load"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "plot":
            return importlib.import_module(".plot", __name__)
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
