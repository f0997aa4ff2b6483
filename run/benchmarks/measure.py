"""What the benchmarks share: running amsa, reading its clock and memory, and printing tables."""

import os
import platform
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("AMSA_PROGRAM", ROOT / "build" / "amsa"))
ENVIRONMENT = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
ROUNDS = 5
TURNS = 3  # a machine's pace drifts, so contestants take turns, and each keeps its best


@dataclass
class Launch:
    seconds: float
    peaks: list[int]  # each rank's largest resident memory, in bytes


def launch(words: Sequence[str], ranks: int = 1, program: Path = PROGRAM) -> Launch:
    """Runs amsa, which must succeed, with each rank under GNU time."""
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, "time", "-f", "%M", "-ao", report.name, str(program), *words]
        since = time.perf_counter()
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        return Launch(time.perf_counter() - since, [1024 * int(line) for line in report])


@dataclass
class Timing:
    iteration: float  # seconds, in the best round
    peaks: list[int]
    exploitability: float  # at the end
    mean: float  # seconds an iteration, over the whole run


def time_iterations(
    words: Sequence[str],
    count: int,
    ranks: int = 1,
    scored: bool = False,
    program: Path = PROGRAM,
    rounds: int = ROUNDS,
) -> Timing:
    """Whole iterations by the run's own history: a round to warm up, then `rounds` of `count`."""
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"output.file={folder}/result.h5", f"stop.iterations={count * (rounds + 1)}"]
        settings += (
            ["output.metrics_every=1"]
            if scored
            else [f"output.metrics_every={count}", "metrics.exploitability=false"]
        )
        peaks = launch(["run", *words, *settings], ranks, program).peaks
        with h5py.File(f"{folder}/result.h5") as result:
            seconds = result["history/seconds"][:: count if scored else 1]
            return Timing(
                np.diff(seconds[1:]).min() / count,
                peaks,
                result["metrics/exploitability"][0],
                np.diff(seconds).mean() / count,
            )


def time_calls(call: Callable[[], object], count: int) -> float:
    """A peer's seconds for one call, by the same rule."""
    marks = []
    for _ in range(ROUNDS + 1):
        for _ in range(count):
            call()
        marks.append(time.perf_counter())
    return float(np.diff(marks).min() / count)


def print_hardware() -> None:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    version = subprocess.check_output([PROGRAM, "--version"], env=ENVIRONMENT, text=True).strip()
    print(f"{version}; {names[0] if names else platform.machine()}, {os.cpu_count()} cores\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print(
            "|",
            " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in row),
            "|",
            flush=True,
        )
    print()
