"""What every command does with its arguments: the settings, the place to run, a scratch folder."""

import contextlib
import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _library, _program, _workers
from ._common import Error, FilePath, dotted
from ._endpoints import take_results
from ._game import Game
from ._installation import PREFIX, find_mpirun, find_program
from ._job import Job, Outcome
from ._progress import Display
from ._structs import SELF, WORLD

Config = FilePath | Mapping[str, Any] | Game | None


class Session:
    """A Python game runs in this process, or on ranks that are launched for it. Any other goes to
    the program, unless this process is one of several ranks."""

    def __init__(
        self,
        config: Config,
        overrides: Mapping[str, Any] | None,
        /,
        *,
        ranks: int | None = None,
        launcher: Sequence[str] | None = None,
        comm: Any = None,
        program: FilePath | None = None,
        progress: bool | None = None,
        **sections: Any,
    ) -> None:
        if (ranks is not None and ranks < 1) or (launcher is not None and ranks not in (None, 1)):
            raise Error("ranks: it must be at least 1, and is left to the launcher if there is one")
        if comm is not None and (ranks or launcher):
            raise Error("comm: its ranks run the game, so leave out `ranks` and `launcher`")
        config = {"game": config} if isinstance(config, Game) else config
        self.file = (
            None if config is None or isinstance(config, Mapping) else Path(config).absolute()
        )
        self.settings: dict[str, Any] = {}
        for source in (config, overrides, sections):
            self.settings.update(dotted(source) if isinstance(source, Mapping) else {})
        take_results(self.settings)
        is_python = isinstance(self.settings.get("game"), Game)
        self.game: Game | None = self.settings.pop("game") if is_python else None
        if is_python and program:
            raise Error("program: a game of Python functions runs without one")
        self.progress = progress

        self.ranks: _library.Ranks | None = None  # of this process, if the job runs here
        # A program that a rank starts would take itself for that rank. Only it can load a plugin.
        needs_program = program or any(key.endswith(".plugin") for key in self.settings)
        is_rank = int(os.environ.get("OMPI_COMM_WORLD_SIZE", 1)) > 1
        if comm is not None:
            self.ranks = _library.Ranks(comm)
        elif launcher is None and (is_python or (is_rank and not needs_program)):
            self.ranks = _own_ranks(ranks)
        self.program = "" if is_python or self.ranks else find_program(program)
        self.spans_nodes = bool(launcher) or (self.ranks is not None and self.ranks.size > 1)
        if launcher is None and ranks and ranks > 1:
            launcher = [find_mpirun(self.program or str(PREFIX)), "-n", str(ranks)]
        self.launcher = list(launcher or [])
        self.leads = self.ranks is None or self.ranks.rank == 0
        self.folder = Path()

    def agreeing(self) -> contextlib.AbstractContextManager[None]:
        return self.ranks.agreeing() if self.ranks else contextlib.nullcontext()

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that all ranks see. Another node does not see this one's /tmp."""
        parent = Path.cwd() if self.spans_nodes else Path(tempfile.gettempdir())
        with self.agreeing():
            name = Path(tempfile.mkdtemp(prefix=".amsa-", dir=parent)).name if self.leads else ""
        self.folder = parent / (self.ranks.share(name) if self.ranks else name)
        try:
            yield self.folder
        finally:
            if self.leads:
                shutil.rmtree(self.folder, ignore_errors=True)

    def output_file(self) -> Path | None:
        """Takes it out of the settings. Only the library reads a config file as a run will."""
        named = [self.settings.pop(k) for k in list(self.settings) if k.lower() == "output.file"]
        output = named[-1] if named else None
        if not output and self.file:
            job, show = Job("where", self.file), Display(False).show
            if self.program:
                outcome = _program.run(job, [self.program], show, echo=False)
            else:
                outcome = _library.run(job, self.ranks or _library.Ranks(SELF), show)
            output = succeeded(outcome).text.removesuffix("\n")
        return Path(output).expanduser() if output else None

    def run(self, command: str, settings: Mapping[str, Any], **fields: Any) -> Outcome:
        """Within `scratch`, unless it runs in this process."""
        with self.agreeing():
            assignments = [f"{key}={_as_yaml(key, value)}" for key, value in settings.items()]
        job = Job(command, self.file, assignments, self.game, **fields)
        display = Display(self.progress, is_rank=self.ranks is not None and self.ranks.size > 1)
        try:
            if self.ranks:
                outcome = _library.run(job, self.ranks, display.show)
            elif self.game:
                outcome = _workers.run(job, self.launcher, self.folder, display.show)
            else:
                program = [*self.launcher, self.program]
                outcome = _program.run(job, program, display.show, bool(self.progress))
        finally:
            display.clear()
        return outcome

    def warn(self, notes: Sequence[str], depth: int = 1) -> None:
        """At the user's line, which is `depth` calls above the caller."""
        for note in dict.fromkeys(notes) if self.leads else ():
            warnings.warn(note, stacklevel=2 + depth)


def _own_ranks(wanted: int | None) -> _library.Ranks | None:
    """All that mpirun started, or this one alone; None if they have yet to be launched."""
    if wanted in (None, 1):
        return _library.Ranks(SELF if wanted else WORLD)
    world = _library.Ranks(WORLD) if "PMIX_RANK" in os.environ else None
    if world is None or world.size == 1:
        return None
    if world.size != wanted:
        raise Error(f"ranks: the script was launched on {world.size}; leave it out to use those")
    return world


def succeeded(outcome: Outcome, statuses: Sequence[int] = (0,)) -> Outcome:
    if outcome.interrupt:
        raise outcome.interrupt
    if outcome.error or outcome.status not in statuses:
        raise Error(outcome.error or outcome.log, outcome.status or 1)
    return outcome


def _as_yaml(key: str, value: Any) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, os.PathLike):
            return os.fspath(part)
        if hasattr(part, "tolist"):
            return part.tolist()
        if isinstance(part, range):
            return list(part)
        raise Error(f"{key}: a {type(part).__name__} is not a number, a text, a path or a list")

    return json.dumps(value, default=plain, ensure_ascii=False)
