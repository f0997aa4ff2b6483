"""What saving and resuming cost in memory and time, on grid_crowd. Needs Linux.

With --largest the game has 10^7 states, which takes 8 GB of memory and 6 GB of disk.
"""

import argparse
import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from measure import PROGRAM, Launch, launch, print_hardware, print_table
from states import grid


def resident(pid: int) -> Iterator[tuple[int, int]]:
    """Each amsa process at or below `pid`, with its bytes in memory."""
    folder = Path(f"/proc/{pid}")
    with contextlib.suppress(OSError):  # it may have ended
        if (folder / "exe").samefile(PROGRAM):
            yield pid, int((folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        for task in (folder / "task").iterdir():
            for child in (task / "children").read_text().split():
                yield from resident(int(child))


def watch_save(run: Future[Launch], folder: Path) -> tuple[float, int]:
    """The seconds for which the temporary file is there, and the most that a rank then grows."""
    before: dict[int, int] = {}
    sightings, growth = [], 0
    while not run.done():
        now = dict(resident(os.getpid()))
        if any(folder.glob(".*.tmp-*")) and before:
            sightings.append(time.perf_counter())
            growth = max([growth, *(now[pid] - before[pid] for pid in now.keys() & before.keys())])
        elif not (folder / "result.h5").exists():
            before, sightings, growth = now, [], 0
        time.sleep(0.005)
    run.result()
    return sightings[-1] - sightings[0], growth


def measure(states: int, ranks: int) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        path = Path(folder, "result.h5")
        words = [*grid(states), "metrics.exploitability=false", f"output.file={path}"]
        run = pool.submit(launch, ["run", *words, "stop.iterations=3"], ranks)
        seconds, growth = watch_save(run, path.parent)
        resumed = launch(["resume", str(path), "stop.iterations=6"], ranks)
        sizes = (path.stat().st_size, growth, max(run.result().peaks), max(resumed.peaks))
    return f"{states:,}", ranks, seconds, *(round(size / 1e6) for size in sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", action="store_true")
    states = 10**7 if parser.parse_args().largest else 10**6
    print_hardware()
    header = ["States", "Ranks", "Seconds to save", "MB of file", "MB that a save adds to a rank"]
    header += ["MB of the largest rank", "The same, resumed"]
    print_table(header, (measure(states, ranks) for ranks in (1, 4)))


if __name__ == "__main__":
    main()
