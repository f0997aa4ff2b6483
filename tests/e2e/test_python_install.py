"""One pip install, into a fresh environment outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from manual import examples
from python_games import amsa
from package import assert_same_bits
from support import ROOT

EXAMPLE = examples("../README.md", "python")[0]
INTERRUPTED = """
import signal, amsa
signal.signal(signal.SIGALRM, signal.default_int_handler)
game = amsa.Game(states=2, actions=2, horizon=2, reward=lambda t, u: -u[:, None] * [1, 2],
                 transition=[[[0.5] * 2] * 2] * 2)
amsa.solve(game)
try:
    signal.alarm(5)
    amsa.solve(game, method="fictitious_play", stop={"iterations": 10**9, "seconds": 100}, ranks=2)
except KeyboardInterrupt as interrupt:
    assert "asked for a stop" in interrupt.result.reason
"""
WITH_MPI4PY = """
from mpi4py import MPI
import amsa
game = amsa.Game(states=70, actions=2, horizon=2, reward=lambda t, u: -u[:, None] * [1, 2],
                 transition=[[[1 / 70] * 70] * 2] * 70)
assert amsa.solve(game=game, comm=MPI.COMM_WORLD).status == "converged"
assert MPI.COMM_WORLD.size == 2
"""


def test_the_manuals_example_is_short():
    assert len(EXAMPLE.splitlines()) <= 15


def from_git(folder):
    """What the checkout has now, committed or not."""
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT)
    for name in listed.decode().split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    script = "git init -q && git add -A && git -c user.name=a -c user.email=a@a commit -qm all"
    subprocess.run(script, shell=True, cwd=folder, check=True)
    return f"git+{folder.as_uri()}#subdirectory=run/python"


def from_wheel(folder):
    subprocess.run([ROOT / "run" / "wheel", folder], check=True)
    (wheel,) = folder.glob("*manylinux*.whl")
    return wheel


@pytest.mark.long
@pytest.mark.parametrize("source", [from_git, from_wheel])
def test_one_install_solves_on_two_ranks_and_plots(tmp_path, monkeypatch, source):
    prefix, wheel = tmp_path / "my env", source is from_wheel
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}

    def call(*words, **more):
        return subprocess.check_output(words, cwd=tmp_path, env=environment | more, text=True)

    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    wanted = [source(tmp_path / "source"), "mpi4py"]
    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(
        [prefix / "bin/pip", "install", "-q", "--no-compile", *wanted], env=bare, check=True
    )
    shutil.rmtree(tmp_path / "source")

    (tmp_path / "ring.py").write_text(
        EXAMPLE.replace("ranks=2", 'ranks=2, output={"file": "r.h5"}')
    )
    assert call(
        prefix / "bin/python", "ring.py", PATH="/nowhere" if wheel else os.environ["PATH"]
    ).startswith("converged after")
    assert (tmp_path / "ring.png").stat().st_size
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLE.replace("ranks=2", "ranks=1"), scope := {})
    assert_same_bits(scope["result"], amsa.load("r.h5"))

    allowed = {name: value for name, value in os.environ.items() if "ALLOW_RUN_AS_ROOT" in name}
    mpirun = ["mpirun", "--oversubscribe", "-n", "2"]
    assert "2 ranks" in call(*mpirun, "amsa", "run", "game.name=crowd_motion", **allowed)
    call(*mpirun, "python", "-c", WITH_MPI4PY, **allowed)
    call("python", "-c", INTERRUPTED)
    call("amsa-plot", "result.h5")
    call(
        "python",
        "-c",
        "import amsa; amsa.solve(game={'name': 'sir'}, stop={'iterations': 1}, ranks=2)",
    )
    (package,) = prefix.glob("lib/*/site-packages/amsa")
    assert (package / "py.typed").exists()
    if wheel:
        lines = call("ldd", *package.glob("_native/lib/*.so*"), package / "_native/bin/amsa")
        foreign = {
            line.split()[0] for line in lines.splitlines() if "=> " in line and "my env" not in line
        }
        basic = (
            "libc.",
            "libm.",
            "libdl.",
            "libpthread.",
            "librt.",
            "libutil.",
            "libz.",
            "libgcc_s.",
            "libstdc++.",
            "libresolv.",
        )
        assert [name for name in foreign if not name.startswith(basic)] == []
