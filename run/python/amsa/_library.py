"""Running a job in this process, on the ranks of a communicator."""

import atexit
import contextlib
import ctypes
import functools
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _structs as c
from ._choice_callbacks import callbacks_for
from ._common import Error
from ._installation import find_bridge
from ._job import MODES, Job, Outcome, Show
from ._signals import deferred

ONE_THREAD = threading.RLock()  # the library takes one at a time


@functools.cache
def _bridge() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(find_bridge()))
    except OSError as fault:
        raise Error(f"amsa's library cannot be loaded: {fault}", 1) from None


def _finish(process: int) -> None:
    """After an exception the other ranks may never arrive. Just leaving makes mpirun end them."""
    if process == os.getpid() and not hasattr(sys, "last_value"):
        _bridge().amsa_python_finish()


class Ranks:
    """Those of mpi4py's communicator, or WORLD, or SELF. MPI is started if need be."""

    def __init__(self, comm: Any) -> None:
        if not isinstance(comm, int) and not (hasattr(comm, "py2f") and comm):
            raise Error("comm: it must be a communicator of mpi4py that has this rank")
        self.handle = comm if isinstance(comm, int) else comm.py2f()
        place, note = (ctypes.c_int * 2)(), ctypes.create_string_buffer(c.MESSAGE_SIZE)
        with ONE_THREAD:
            if _bridge().amsa_python_start(self.handle, place, note):
                atexit.register(_finish, os.getpid())
        self.rank, self.size = place
        if not self.size:
            raise Error("MPI was finalized, so amsa can no longer run in this process", 1)
        if note.value:
            warnings.warn(note.value.decode(), stacklevel=1)

    def share(self, text: str) -> str:
        """Collective. The text of the first rank that has one."""
        if self.size == 1:
            return text
        sent = text.encode(errors="replace")[: c.MESSAGE_SIZE - 1]
        room = ctypes.create_string_buffer(sent, c.MESSAGE_SIZE)
        _bridge().amsa_python_share(self.handle, room)
        return room.value.decode(errors="replace")

    @contextlib.contextmanager
    def agreeing(self) -> Iterator[None]:
        """Collective. An exception on one rank becomes an Error on those that had none."""
        try:
            yield
        except BaseException as exception:
            self.share(f"rank {self.rank} raised {type(exception).__name__}: {exception}")
            raise
        if message := self.share(""):
            raise OtherRankError(message, 1)


class OtherRankError(Error):
    """Another rank has the exception itself."""


def _fingerprint(job: Job, ranks: Ranks, notes: list[str]) -> list[str]:
    """Collective. The game's as a setting, if a file or another rank will need it."""
    game = job.game
    if game is None or not (job.kept or ranks.size > 1 or job.command == "check"):
        return []
    with ranks.agreeing():
        instance = callbacks_for(game).instance(game, game.parameters, game.horizon or 0)
        unrepeatable = instance.unrepeatable()
        for name in unrepeatable:
            remedy = "take all randomness from `rng`" if name == "step" else "it must not be random"
            message = f"{name}: it gave two answers to the same call; {remedy}"
            if name != "step" or job.command == "check":
                raise Error(message)
            notes.append(f"{message}, or the run cannot be repeated")
        fingerprint = instance.fingerprint(without=unrepeatable)
    differs = ranks.share(fingerprint) != fingerprint
    if rank := ranks.share(str(ranks.rank) * differs):
        raise Error(
            f"game: it differs between ranks 0 and {rank}; seed what is random in it, or give "
            "ranks=1 or `comm` for each rank to solve its own"
        )
    return [f'game.fingerprint="{fingerprint}"']


def _path(path: Any) -> bytes | None:
    return None if path is None else os.fsencode(path)


class Call:
    """The library's calls back to Python during a job."""

    def __init__(self, job: Job, ranks: Ranks, show: Show, should_stop: Callable[[], bool]) -> None:
        self.job, self.show, self.should_stop = job, show, should_stop
        self.outcome = Outcome(0)
        self.failure: BaseException | None = None
        self.in_callback = False
        words = [*job.assignments, *_fingerprint(job, ranks, self.outcome.notes)]
        self.callbacks = job.game and callbacks_for(job.game)(job.game, self.guard)
        self.struct = c.Job(
            command=job.command.encode(),
            config=_path(job.config),
            count=len(words),
            assignments=c.texts([os.fsencode(word) for word in words]),
            source=_path(job.source),
            output=_path(job.output),
            mode=MODES.index(job.mode),
            trial=c.UNSET if job.trial is None else job.trial,
            game=self.callbacks and ctypes.pointer(self.callbacks.struct),
            tell=c.Tell(self.tell),
            poll=c.Poll(self.poll),
            take=c.Take(self.guard(self.take)),
        )

    def guard(self, callback: Callable[..., None]) -> Callable[..., None]:
        def guarded(*arguments: Any) -> None:
            try:
                self.in_callback = True
                if self.outcome.interrupt and not self.job.saves:
                    raise self.outcome.interrupt
                callback(*arguments)
            except BaseException as exception:
                self.failure = self.failure or exception
            finally:
                self.in_callback = False

        return guarded

    def tell(self, kind: bytes, told: bytes) -> None:
        text = os.fsdecode(told)
        if kind == b"progress":
            self.show(text)
        elif kind == b"note":
            self.outcome.notes.append(text)
        else:
            setattr(self.outcome, kind.decode(), text)

    def take(self, entries: Any, count: int) -> None:
        self.in_callback = False  # a second Ctrl-C must not cost the result
        for entry in entries[:count]:
            values = np.empty(entry.shape[: entry.axes], entry.type)
            ctypes.memmove(values.ctypes.data, entry.values, values.nbytes)
            name = entry.attribute and entry.attribute.decode()
            found = self.outcome.entries.setdefault(entry.path.decode(), {})
            found[name] = values[()] if name else values

    def poll(self) -> None:
        if self.should_stop():
            self.struct.request = max(self.struct.request, c.STOP_SOON)

    def stop(self, number: int, exception: BaseException | None) -> None:
        """A second Ctrl-C also breaks into a function that does not return."""
        again = self.outcome.interrupt is not None and number == signal.SIGINT
        urgent = again or number == signal.SIGTERM
        self.struct.request = max(self.struct.request, c.STOP_NOW if urgent else c.STOP_SOON)
        self.outcome.interrupt = self.outcome.interrupt or exception
        if exception and self.in_callback and (again or not self.job.saves):
            raise exception


def run(job: Job, ranks: Ranks, show: Show, should_stop: Callable[[], bool] = bool) -> Outcome:
    """Collective. An exception of the game's is raised again here, with its traceback."""
    call = Call(job, ranks, show if ranks.rank == 0 else lambda line: None, should_stop)
    with ONE_THREAD, deferred(call.stop):
        call.outcome.status = _bridge().amsa_python_run(ranks.handle, ctypes.byref(call.struct))
    with ranks.agreeing():
        if call.failure:
            raise call.failure
    return call.outcome
