"""Files that an earlier build wrote stay usable. tests/data/make_results made them."""

import json
import shutil

import numpy as np
import pytest
import xarray
from support import DATA, amsa, evaluate, read, resume


@pytest.fixture(params=["result_v1_agents.h5", "result_v1_exact.h5"])
def old(request, tmp_path):
    return shutil.copyfile(DATA / request.param, tmp_path / "old.h5")


def test_it_opens_whole_shows_and_exports(old, tmp_path):
    saved = read(old)
    with xarray.open_datatree(old, engine="h5netcdf") as tree:
        np.testing.assert_array_equal(tree.load()["solution/policy"], saved["solution/policy"])
    shown = json.loads(amsa("show", old, "--json").stdout)
    assert (saved["@format_version"], shown["status"], shown["iteration"]) == (1, "finished", 23)
    assert shown["by_trial"]["exploitability"] == list(saved["metrics/exploitability"])
    amsa("export", old, "--csv", tmp_path)
    exported = np.loadtxt(tmp_path / "policy.csv", delimiter=",", skiprows=1, usecols=-1)
    np.testing.assert_array_equal(exported, saved["solution/policy"].ravel())


def test_its_settings_and_policy_give_its_metrics(old, tmp_path):
    saved = read(old)
    (tmp_path / "old.yaml").write_text(saved["@config"])
    found = evaluate(tmp_path / "old.yaml", "--policy", old)
    assert found["return"] == pytest.approx(saved["metrics/return"][0], rel=1e-9)


def test_it_resumes_from_its_own_state(old):
    saved = read(old)
    # Another tolerance makes the program rebuild the solution from /state without iterating.
    rebuilt = resume(old, "stop.tolerance=1e9")
    np.testing.assert_allclose(rebuilt["solution/policy"], saved["solution/policy"], atol=1e-12)
    later = resume(old, "stop.tolerance=0", "stop.iterations=30", status=3)
    assert later["@iteration"] == 30
    assert not np.array_equal(later["solution/policy"], saved["solution/policy"])
    np.testing.assert_array_equal(
        later["history/exploitability"][:, :-1], saved["history/exploitability"][:, :-1]
    )
