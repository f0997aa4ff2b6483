"""Independent trials: their bits, their separate endings and their statistics."""

import re

import numpy as np
import pytest
from scipy import stats
from support import amsa, assert_same_bits, read, resume, solve

GAME = ["game.name=random_mfg", "game.states=6", "game.actions=3", "sampler.agents=8"]
NESTED = ["system.name=nested", "sampler.agents=1", "output.metrics_every=10"]


def test_a_trial_has_the_same_bits_whatever_the_trials_and_ranks(tmp_path):
    words = [*GAME, "stop.iterations=60", "output.record=[theta]"]
    five = solve(tmp_path / "a.h5", *words, "trials=5")
    assert len(set(five["metrics/exploitability"])) == 5
    assert_same_bits(five, solve(tmp_path / "a.h5", *words, "trials=5", ranks=3))
    two = solve(tmp_path / "a.h5", *words, "trials=2", ranks=5)
    for name in ("solution/policy", "metrics/return", "history/theta/value", "history/samples"):
        np.testing.assert_array_equal(two[name], five[name][:2])


def test_each_trial_freezes_at_its_own_tolerance_and_goes_on_under_a_tighter_one(tmp_path):
    words = [*NESTED, "trials=6", "stop.iterations=3000"]
    free = solve(tmp_path / "free.h5", *words)
    errors, points = free["history/squared_error"], free["history/iteration"]
    tolerance = float(errors.min(axis=1).max() * 1.5)
    frozen = solve(tmp_path / "a.h5", *words, f"stop.tolerance={tolerance!r}", ranks=2)
    first = (errors <= tolerance).argmax(axis=1)
    assert len(set(first)) > 1
    np.testing.assert_array_equal(frozen["trials/iteration"], points[first])
    np.testing.assert_array_equal(frozen["metrics/squared_error"], errors[range(6), first])
    for row, last in zip(frozen["history/squared_error"], first, strict=True):
        assert np.isfinite(row[: last + 1]).all()
        assert np.isnan(row[last + 1 :]).all()
    assert_same_bits(free, resume(tmp_path / "a.h5", "stop.tolerance=auto", ranks=3))


def test_the_status_is_the_worst_trials(tmp_path):
    words = [*NESTED, "trials=6", "stop.iterations=200"]
    least = solve(tmp_path / "a.h5", *words)["history/squared_error"].min(axis=1)
    tolerance = f"stop.tolerance={float(np.median(least))!r}"
    done = amsa("run", *words, tolerance, f"output.file={tmp_path / 'b.h5'}", status=3)
    assert read(tmp_path / "b.h5")["@status"] == "unconverged"
    assert "6 trials, 3 converged, 3 unconverged" in done.stdout


@pytest.mark.parametrize("trials", [2, 8, 40])
def test_the_summary_gives_the_mean_and_students_interval(tmp_path, trials):
    path = tmp_path / "a.h5"
    done = amsa("run", *GAME, "stop.iterations=30", f"trials={trials}", f"output.file={path}")
    values = read(path)["metrics/exploitability"]
    mean, half = re.search(r"exploitability +(\S+) \+- (\S+)", done.stdout).groups()
    assert mean == f"{values.mean():.6g}"
    assert half == f"{stats.t.ppf(0.975, trials - 1) * stats.sem(values):.2g}"
