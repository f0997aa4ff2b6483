"""One of the program's commands, wherever it is to run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._game import Game

MODES = ("create", "force", "continue", "unsaved")  # in the order of amsa_output_mode

Show = Callable[[str], None]  # takes a line of progress
# By the path of a dataset, or "/": its attributes, and its values under None.
Entries = dict[str, dict[str | None, Any]]


@dataclass
class Job:
    command: str  # or "where", for `check --where`
    config: Path | None = None
    assignments: list[str] = field(default_factory=list)
    game: "Game | None" = None
    source: str | None = None  # the result or policy that is read
    output: Path | None = None  # the file of `evaluate` or `simulate`, or a sweep's folder
    mode: str = "create"
    trial: int | None = None
    kept: bool = False  # its results outlast the call, so they need the game's fingerprint

    @property
    def saves(self) -> bool:
        """Whether it can stop early, and save."""
        return self.command in ("run", "resume", "sweep")


@dataclass
class Outcome:
    status: int  # the exit status
    error: str = ""
    notes: list[str] = field(default_factory=list)
    text: str = ""  # what `check` and `where` print
    log: str = ""  # how a process ended, for a failure without an error
    interrupt: BaseException | None = None  # what a signal raised; the caller raises it
    entries: Entries = field(default_factory=dict)  # the result of an unsaved run
