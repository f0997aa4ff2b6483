"""Progress on standard error."""

import contextlib
import shutil
import sys
import time

MOST_SECONDS_BETWEEN_LINES = 300


class Display:
    """One line that is redrawn, in a terminal or a notebook; elsewhere a line now and then.

    If `wanted` is None, it shows only in those two, and on a rank, whose terminal mpirun hides.
    """

    def __init__(self, wanted: bool | None, is_rank: bool = False) -> None:
        in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        self.redraws = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        self.wanted = (self.redraws or is_rank) if wanted is None else wanted
        self.began, self.due, self.drawn = time.monotonic(), 0.0 if wanted else 1.0, 0

    def show(self, line: str) -> None:
        seconds = time.monotonic() - self.began
        if self.wanted and self.redraws:
            line = line[: shutil.get_terminal_size().columns - 1]
            self.drawn = max(self.drawn, len(line))
            self._write(f"\r{line:{self.drawn}}")
        elif self.wanted and seconds >= self.due:
            self.due = seconds + min(max(seconds, 1), MOST_SECONDS_BETWEEN_LINES)
            self._write(f"{line}\n")

    def clear(self) -> None:
        if self.drawn:
            self._write(f"\r{'':{self.drawn}}\r")
        self.drawn = 0

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):  # a run outlives the reader of its log
            print(text, end="", file=sys.stderr, flush=True)
