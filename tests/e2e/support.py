"""Launching the program and reading what it wrote."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
PROGRAM = Path(os.environ.get("AMSA_PROGRAM", ROOT / "build" / "amsa"))
ENVIRONMENT = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",  # starts sooner
    "OMPI_MCA_mpi_yield_when_idle": "1",  # tests use more ranks than cores
}


def command(*words, ranks=1, program=PROGRAM):
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", ranks] if ranks > 1 else []
    return [str(word) for word in [*launcher, program, *words]]


def amsa(*words, ranks=1, status=0, env=None, cwd=None, timeout=300):
    """Runs the program and asserts its exit status, unless `status` is None."""
    done = subprocess.run(
        command(*words, ranks=ranks),
        env={**ENVIRONMENT, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def refusal(*words, **options):
    """The one message with which the program refuses bad input."""
    lines = amsa(*words, status=2, **options).stderr.splitlines()
    messages = [line for line in lines if line.startswith("amsa: error: ")]
    assert len(messages) == 1, lines
    return messages[0]


def evaluate(*words, **options):
    return json.loads(amsa("evaluate", *words, "--json", **options).stdout)


def read(path):
    """Every dataset by its path, and every root attribute by "@name"."""
    with h5py.File(path) as file:
        found = {f"@{name}": value for name, value in file.attrs.items()}

        def keep(name, item):
            if isinstance(item, h5py.Dataset):
                found[name] = item[()]

        file.visititems(keep)
    return found


def solve(path, *words, **options):
    amsa("run", *words, f"output.file={path}", "--force", "--quiet", **options)
    return read(path)


def resume(path, *words, **options):
    amsa("resume", path, *words, **options)
    return read(path)


def assert_same_bits(one, other):
    def promised(result):
        groups = ("solution/", "metrics/", "history/")
        return {name for name in result if name.startswith(groups)} - {"history/seconds"}

    assert promised(one) == promised(other) != set()
    for name in sorted(promised(one)):
        np.testing.assert_array_equal(one[name], other[name], err_msg=name, strict=True)


def assert_reproducible(folder, *words, iterations, ranks=(2, 3, 5)):
    """One rank, several, and a run stopped and resumed on other rank counts give the same bits."""
    total = f"stop.iterations={iterations}"
    whole = solve(folder / "whole.h5", *words, total)
    for count in ranks:
        assert_same_bits(whole, solve(folder / "spread.h5", *words, total, ranks=count))
    pause = f"stop.iterations={iterations // 2 + 1}"
    solve(folder / "paused.h5", *words, pause, ranks=ranks[0])
    plugins = [word for word in words if ".plugin=" in word]
    assert_same_bits(whole, resume(folder / "paused.h5", total, *plugins, ranks=ranks[-1]))
    return whole


def write_game(path, attributes=None, **datasets):
    with h5py.File(path, "w") as file:
        file.attrs.update({"kind": "mfg", **(attributes or {})})
        for name, values in datasets.items():
            file[name] = values
    return path


def build_plugin(source, folder, *extra):
    folder.mkdir(exist_ok=True)
    library = folder / f"lib{source.stem}.so"
    flags = ["-shared", "-fPIC", "-O1", "-ffp-contract=off", f"-I{ROOT / 'include'}", *extra]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library, "-lm"], check=True)
    return library
