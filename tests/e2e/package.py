"""The package under run/python, with the program and the library that were built for the tests."""

import os
import subprocess
import sys

import numpy as np
import support
from support import PROGRAM, ROOT

PACKAGE = ROOT / "run" / "python"
ENVIRONMENT = {
    **support.ENVIRONMENT,
    "AMSA_PROGRAM": str(PROGRAM),
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PYTHONPATH": f"{PACKAGE}:{ROOT / 'tests' / 'e2e'}",
}
os.environ.update(ENVIRONMENT)
sys.path.insert(0, str(PACKAGE))


def start(script, folder, ranks=1, python=sys.executable, **options):
    (folder / "script.py").write_text(script)
    return subprocess.Popen(
        support.command("script.py", ranks=ranks, program=python),
        cwd=folder,
        env=ENVIRONMENT,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options},
    )


def run(script, folder, **options):
    process = start(script, folder, **options)
    printed = process.communicate(timeout=200)[0]
    assert process.returncode == 0, printed
    return printed


def assert_same_bits(one, other):
    for group in ("solution", "metrics"):
        assert set(one[group].data_vars) == set(other[group].data_vars) != set()
        for name, values in one[group].data_vars.items():
            np.testing.assert_array_equal(values, other[group][name], err_msg=name, strict=True)
