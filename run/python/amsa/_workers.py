"""Running a job with a Python game on ranks that are launched for it. Each unpickles the game."""

import marshal
import os
import pickle
import socket
import sys
import traceback
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import cloudpickle

from . import _library
from ._common import Error
from ._job import Job, Outcome, Show
from ._process import follow
from ._structs import WORLD

PROGRESS = "amsa: progress: "
BEGIN = (
    "import pickle, sys; job = open(sys.argv[1], 'rb'); sys.path[:] = pickle.load(job); "
    "from amsa._workers import work; work(job)"
)


class RankTraceback(Exception):
    """The cause of an exception that came from another process, whose frames stayed there."""


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the name of a function's file, which tracebacks need and cloudpickle drops."""

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, types.CodeType):
            return marshal.loads, (marshal.dumps(part),)
        return super().reducer_override(part)


def run(job: Job, launcher: Sequence[str], folder: Path, show: Show) -> Outcome:
    try:
        with (folder / "job").open("wb") as file:
            pickle.dump(sys.path, file)
            pickle.dump((socket.gethostname(), os.getpid()), file)
            Pickler(file).dump(job)
    except (pickle.PicklingError, TypeError, ValueError) as fault:
        raise Error(
            f"ranks: the game cannot be sent to them: {fault}; run the script under mpirun instead"
        ) from fault

    def take(line: str) -> None:
        printed, mark, progress = line.partition(PROGRESS)
        print(printed, end="", flush=True)
        if mark:
            show(progress.strip())

    for stale in [*folder.glob("failure-*"), *folder.glob("outcome")]:
        stale.unlink()
    command = [*launcher, sys.executable, "-u", "-c", BEGIN, str(folder / "job")]
    ended = follow(command, take, stop=(folder / "stop").touch if job.saves else None)
    for failure in sorted(folder.glob("failure-*")):
        exception, frames = pickle.loads(failure.read_bytes())
        raise exception from RankTraceback(frames)
    if not (folder / "outcome").exists():
        return Outcome(ended.status or 1, error=ended.log, interrupt=ended.interrupt)
    outcome: Outcome = pickle.loads((folder / "outcome").read_bytes())
    outcome.interrupt = ended.interrupt
    return outcome


# ---- On a rank ----


def _watch(folder: Path, host: str, caller: int) -> Callable[[], bool]:
    """Tells whether the caller has asked for a stop, or was killed on this node."""
    process = Path(f"/proc/{caller}")
    is_near = host == socket.gethostname() and process.exists()
    return lambda: (folder / "stop").exists() or (is_near and not process.exists())


def _pickled(exception: BaseException, rank: int) -> bytes:
    frames = f"on rank {rank}\n{''.join(traceback.format_exception(exception))}"
    try:
        pickled: bytes = cloudpickle.dumps((exception, frames))
        pickle.loads(pickled)
    except Exception:
        return pickle.dumps((Error(f"{type(exception).__name__}: {exception}", 1), frames))
    return pickled


def work(file: BinaryIO) -> None:
    folder, ranks = Path(file.name).parent, _library.Ranks(WORLD)
    try:
        with ranks.agreeing():
            should_stop, job = _watch(folder, *pickle.load(file)), pickle.load(file)
        outcome = _library.run(job, ranks, lambda line: print(PROGRESS + line), should_stop)
        if ranks.rank == 0:
            (folder / "outcome").write_bytes(pickle.dumps(outcome))
    except _library.OtherRankError:
        pass
    except BaseException as exception:
        (folder / f"failure-{ranks.rank:09}").write_bytes(_pickled(exception, ranks.rank))
