"""The experiments of run/reproduce."""

import subprocess
import sys

import numpy as np
import pytest
from support import ENVIRONMENT, PROGRAM, ROOT, read


@pytest.mark.long
def test_the_rates_are_those_of_the_paper_and_every_method_learns_the_game(tmp_path):
    script = [sys.executable, "-B", ROOT / "run/paper/reproduce.py", "--ranks", "2"]
    paths = {"AMSA_PROGRAM": str(PROGRAM), "PYTHONPATH": str(ROOT / "run/python")}
    subprocess.run([*script, "--dir", tmp_path], env=ENVIRONMENT | paths, check=True)

    def slope(name):
        result = read(tmp_path / name)
        late = result["history/iteration"] >= 10_000
        error = result["history/squared_error"].mean(axis=0)
        return np.polyfit(np.log(result["history/iteration"][late]), np.log(error[late]), 1)[0]

    for levels in (2, 3, 4, 6):
        assert slope(f"rates-{levels}-0.h5") == pytest.approx(-1, abs=0.1)
        assert slope(f"rates-{levels}-1.h5") == pytest.approx(-2 / (levels + 1), abs=0.15)
    for method in range(3):
        exploitability = read(tmp_path / f"game-{method}.h5")["history/exploitability"].mean(axis=0)
        assert exploitability[-1] < 0.1 * exploitability[0]
    assert {path.name for path in tmp_path.glob("*.png")} == {"rates.png", "game.png"}
