"""Signals while the library runs. It saves first, and only then does a handler's exception fly."""

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

# Those that the program also takes as a request to stop. The first two then end the script.
ENDING = (signal.SIGTERM, signal.SIGHUP)
PAUSING = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)

Stop = Callable[[int, BaseException | None], None]


def _handle(stop: Stop, handler: Any, number: int, frame: Any) -> None:
    if handler == signal.SIG_DFL:
        stop(number, SystemExit(128 + number) if number in ENDING else None)
        return
    try:
        handler(number, frame)
    except BaseException as exception:
        stop(number, exception)


@contextlib.contextmanager
def deferred(stop: Stop) -> Iterator[None]:
    """Calls `stop` with each signal that would end the process or raise, and its exception."""
    before: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in range(1, signal.SIGRTMIN):
            handler = signal.getsignal(number)
            if callable(handler) or (handler == signal.SIG_DFL and number in ENDING + PAUSING):
                before[number] = signal.signal(number, functools.partial(_handle, stop, handler))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
