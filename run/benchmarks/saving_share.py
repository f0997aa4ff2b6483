"""The share of a run that goes into saving, when it is asked to save as often as it can.

A save is under way while its temporary file exists, so this looks for one every millisecond.
Usage: python run/benchmarks/saving_share.py [SECONDS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
from measure import ENVIRONMENT, PROGRAM, print_hardware, print_table

STOPPED = 75
CASES = {
    "65,536 agents": "game.name=random_mfg sampler.agents=65536",
    "A history point at every iteration, with theta": (
        "game.name=random_mfg sampler.agents=65536 output.metrics_every=1 output.record=[theta]"
    ),
    "90,000 states": (
        "game.name=grid_crowd game.width=300 game.height=300 method=amsa "
        "metrics.exploitability=false"
    ),
}


def watch(process: subprocess.Popen[bytes], folder: str) -> list[tuple[float, float]]:
    """When each save began and ended."""
    saves: list[tuple[float, float]] = []
    began = None
    while process.poll() is None:
        saving = any(".tmp-" in name for name in os.listdir(folder))
        if saving and began is None:
            began = time.perf_counter()
        if not saving and began is not None:
            saves.append((began, time.perf_counter()))
            began = None
        time.sleep(0.001)
    return saves


def measure(name: str, seconds: float) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "result.h5"
        words = [*CASES[name].split(), f"output.file={path}", "output.checkpoint_seconds=0"]
        words += ["stop.iterations=1e9", f"stop.seconds={seconds}", "--quiet"]
        command = [str(PROGRAM), "run", *words]
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
            saves = watch(process, folder)
        if process.returncode != STOPPED:
            raise SystemExit(f"{' '.join(command)} failed")
        with h5py.File(path) as result:
            points = len(result["history/iteration"])
        periodic = saves[:-1]  # every run makes the last one
        share = sum(end - began for began, end in periodic) / seconds
        return [name, points, path.stat().st_size / 1e6, len(periodic), f"{share:.1%}"]


if __name__ == "__main__":
    length = float(sys.argv[1]) if len(sys.argv) > 1 else 30
    print_hardware()
    header = ["Run", "History points", "Last file, MB", "Periodic saves", "Share of the time"]
    print_table(header, (measure(name, length) for name in CASES))
