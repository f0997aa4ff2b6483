"""Runs in the background, and the plugin that makes them slow or faulty."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from support import ENVIRONMENT, ROOT, command

FOREVER = "stop.iterations=1e12"


def build_awkward_game(folder, *flags):
    """Compiles awkward_game.c, and returns the setting that names it."""
    library = folder / "libawkward.so"
    source = Path(__file__).with_name("awkward_game.c")
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-I{ROOT / 'include'}"]
    subprocess.run([*compiler, *flags, source, "-o", library], check=True)
    return f"game.plugin={library}"


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(word) for task in tasks for word in (task / "children").read_text().split()]


def rank_process(launcher, rank):
    entry = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    for pid in children(launcher.pid):
        if entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            return pid
    raise AssertionError(f"there is no rank {rank}")


@contextlib.contextmanager
def background(*words, ranks=1, env=None):
    """The running program. If the test leaves it running, it is ended with its ranks."""
    with subprocess.Popen(
        command(*words, ranks=ranks),
        env={**ENVIRONMENT, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for pid in [*children(process.pid), process.pid]:
                    os.kill(pid, signal.SIGKILL)
