"""Games from MFGLib, Gymnasium and QuantEcon, none of which the other tests need."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from package import ENVIRONMENT
from support import PROGRAM, ROOT

import amsa


def test_a_move_that_terminates_ends_the_episode():
    table = {
        0: {0: [(0.5, 1, 4, True), (0.5, 0, 0, False)], 1: [(1, 1, 0, False)]},
        1: {0: [(1, 1, 1, False)], 1: [(1, 0, 0, False)]},
    }
    result = amsa.solve(amsa.from_gymnasium(SimpleNamespace(P=table), discount=0.5))
    np.testing.assert_allclose(result.solution.value[0], [2 / 0.75, 2, 0])
    with pytest.raises(amsa.Error, match="no table P"):
        amsa.from_gymnasium(SimpleNamespace(), discount=0.5)


@pytest.mark.long
def test_the_libraries_own_objects_give_their_own_answers():
    python = os.environ.get("AMSA_PEERS_PYTHON")
    if not python:
        python = PROGRAM.parent / "peers" / "bin" / "python"
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        wanted = ["-r", ROOT / "tests/requirements.txt", "mfglib", "gymnasium", "quantecon"]
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *wanted], check=True)
    words = [python, "-m", "pytest", "-q", ROOT / "tests/e2e/peers.py"]
    subprocess.run(words, env=ENVIRONMENT, check=True)
