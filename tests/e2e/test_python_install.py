"""One pip install, into a fresh environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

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


def assert_has_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        texts = {
            name.split("/licenses/")[1]: archive.read(name).decode(errors="replace")
            for name in names
            if ".dist-info/licenses/" in name
        }
    assert texts["LICENSE"] == (ROOT / "LICENSE").read_text()
    packages = dict(line.split() for line in texts["BUNDLED"].splitlines())
    assert {f"amsa.libs/{name}" for name in packages} == {n for n in names if ".libs/" in n}
    holders = dict(libhdf5="HDF Group", libyaml="Simonov", libzip="Baron", libmatio="Hulbert")
    holders["libicuuc"] = "Unicode"
    for library, package in packages.items():
        text = "".join(text for name, text in texts.items() if name.startswith(f"{package}/"))
        assert "copyright" in text.lower(), library
        assert holders.pop(re.match("[a-z0-9]+", library)[0], "") in text, library
    assert holders == {}


def test_a_bundled_library_gets_its_packages_licence_or_stops_the_build(tmp_path):
    for folder in ("env/lib", "env/conda-meta", "cache/info/licenses", "plain", "mine/libown"):
        (tmp_path / folder).mkdir(parents=True)
    script = """
        echo 'int own(void) { return 0; }' | cc -shared -fPIC -xc - -o env/lib/libown.so.1
        echo 'int own(void); int f(void) { return own(); }' |
          cc -shared -fPIC -xc - -o plain/libuser.so -Lenv/lib -l:libown.so.1 "-Wl,-R$PWD/env/lib"
        mkdir -p wheel/a.libs wheel/a-1.dist-info && touch wheel/a.libs/libown-0123abcd.so.1
        echo theirs > cache/info/licenses/COPYING && echo mine > mine/libown/TERMS"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)

    def gather(**more):
        words = [sys.executable, ROOT / "run/licences.py", "plain", "wheel"]
        options = dict(cwd=tmp_path, env=os.environ | more, capture_output=True, text=True)
        return subprocess.run(words, **options)

    refused, found = gather(), tmp_path / "wheel/a-1.dist-info/licenses"
    assert refused.returncode and "env/lib/libown.so.1: no package" in refused.stderr
    gather(AMSA_LICENCES="mine").check_returncode()
    assert (found / "libown/TERMS").read_text() == "mine\n"
    record = dict(name="own", version="1.0", files=["lib/libown.so.1"])
    record["link"] = {"source": str(tmp_path / "cache")}
    (tmp_path / "env/conda-meta/own.json").write_text(json.dumps(record))
    gather().check_returncode()
    assert (found / "own-1.0/COPYING").read_text() == "theirs\n"
    assert (found / "BUNDLED").read_text() == "libown-0123abcd.so.1 own-1.0\n"


def from_wheel(folder):
    subprocess.run([ROOT / "run" / "wheel", folder], check=True)
    (wheel,) = folder.glob("*manylinux*.whl")
    assert_has_licences(wheel)
    return wheel


@pytest.mark.long
@pytest.mark.parametrize("source", [from_git, from_wheel])
def test_one_install_solves_on_two_ranks_and_plots(tmp_path, monkeypatch, source):
    prefix, wheel = tmp_path / "my env", source is from_wheel
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}
    environment["OMPI_MCA_mpi_yield_when_idle"] = "1"  # the two ranks may share a processor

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
