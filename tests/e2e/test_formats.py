"""Files that an earlier build wrote stay usable. tests/data/make_results made them.

Nothing here depends on the bits that a later version computes from them."""

import json
import shutil

import numpy as np
import pytest
import xarray
from support import DATA, ROOT, amsa, build_plugin, evaluate, read, refusal, resume, solve

# Each file's main array, and a metric of it.
FILES = {
    "agents": ("policy", "return"),
    "exact": ("policy", "return"),
    "zero_sum": ("policy1", "exploitability"),
    "robust_q": ("q", "q_error"),
    "tdc": ("weights", "projected_bellman_error"),
    "mdp": ("q", "return"),
    "matrix_gain": ("policy", "return"),
    "nested": ("level1", "squared_error"),
}
SAMPLES = [f"v2_{name}" for name in FILES] + [f"v1_{name}" for name in list(FILES)[:5]]


@pytest.fixture
def old(name, tmp_path):
    return shutil.copyfile(DATA / f"result_{name}.h5", tmp_path / "old.h5")


@pytest.mark.parametrize("name", SAMPLES)
def test_it_opens_whole_shows_and_exports(name, old, tmp_path):
    saved, (array, metric) = read(old), FILES[name[3:]]
    values = saved[f"solution/{array}"]
    with xarray.open_datatree(old, engine="h5netcdf") as tree:
        np.testing.assert_array_equal(tree.load()["solution"][array], values)
    shown = json.loads(amsa("show", old, "--json").stdout)
    assert saved["@format_version"] == shown["format_version"] == int(name[1])
    assert (shown["status"], shown["iteration"]) == ("finished", 23)
    assert shown["by_trial"][metric] == list(saved[f"metrics/{metric}"])
    amsa("export", old, "--csv", tmp_path)
    exported = np.loadtxt(tmp_path / f"{array}.csv", delimiter=",", skiprows=1, usecols=-1)
    np.testing.assert_array_equal(exported, values.ravel())


@pytest.mark.parametrize("name", [name for name in SAMPLES if "robust_q" not in name])
def test_its_settings_and_solution_give_its_metric(name, old, tmp_path):
    saved, (_, metric) = read(old), FILES[name[3:]]
    (tmp_path / "old.yaml").write_text(saved["@config"])
    found = evaluate(tmp_path / "old.yaml", "--policy", old)
    assert found[metric] == pytest.approx(saved[f"metrics/{metric}"][0], rel=1e-8)


@pytest.mark.parametrize(("name", "finite"), [("v1_agents", False), ("v1_exact", True)])
def test_its_exploitability_keeps_its_meaning_as_the_settled_gap(name, finite, old):
    saved = read(old)
    shown = json.loads(amsa("show", old, "--json").stdout)["by_trial"]
    assert shown["settled_gap"] == shown["exploitability"] == list(saved["metrics/exploitability"])
    later, kept = resume(old, "stop.iterations=30"), saved["history/exploitability"][:, :-1]
    assert later["@format_version"] == 2
    np.testing.assert_array_equal(later["history/settled_gap"][:, : kept.shape[1]], kept)
    expected = kept if finite else np.full_like(kept, np.nan)
    np.testing.assert_array_equal(later["history/exploitability"][:, : kept.shape[1]], expected)


@pytest.mark.parametrize("name", SAMPLES)
def test_it_resumes_from_its_own_state(name, old, tmp_path):
    saved, (array, metric) = read(old), FILES[name[3:]]
    # A tolerance makes the program rebuild the solution from /state without iterating.
    rebuilt = resume(shutil.copy(old, tmp_path / "copy.h5"), "stop.tolerance=1e9")
    assert (rebuilt["@status"], rebuilt["@iteration"]) == ("converged", 23)
    np.testing.assert_allclose(rebuilt[f"solution/{array}"], saved[f"solution/{array}"], atol=1e-9)
    later = resume(old, "stop.iterations=30")
    assert later["@iteration"] == 30
    assert np.isfinite(later[f"metrics/{metric}"]).all()
    kept = saved[f"history/{metric}"][:, :-1]  # the last point was there because the run ended
    np.testing.assert_array_equal(later[f"history/{metric}"][:, : kept.shape[1]], kept)


@pytest.mark.parametrize(("name", "ranks"), [("v1_agents", 1), ("v1_populations", 2)])
def test_its_listed_agents_are_counted(old, ranks):
    nodes = read(old)["state/agents"]
    census = resume(old, "stop.tolerance=1e9", ranks=ranks)["state/census"]
    census = census.reshape(len(nodes), -1, census.shape[-1])
    # A node is a lane of a tile, and the populations' tiles of 32 states take turns.
    block, population = np.divmod(nodes // 32, census.shape[1])
    expected = np.zeros_like(census)
    np.add.at(expected, (np.arange(len(nodes))[:, None], population, 32 * block + nodes % 32), 1)
    np.testing.assert_array_equal(census, expected)


@pytest.mark.parametrize("name", ["v1_newton", "v2_newton"])
def test_newtons_method_goes_on_from_half_way_to_the_equilibrium(old, tmp_path):
    saved, goal = read(old), ["stop.iterations=100", "stop.tolerance=1e-10"]
    assert saved["@method"] == "newton"
    assert saved["metrics/exploitability"][0] > 1e-4
    later = resume(old, *goal)
    assert later["@status"] == "converged"
    assert saved["@iteration"] < later["@iteration"] <= saved["@iteration"] + 20
    kept = saved["history/iteration"][:-1]
    np.testing.assert_array_equal(later["history/iteration"][: len(kept)], kept)
    (tmp_path / "old.yaml").write_text(saved["@config"])
    afresh = solve(tmp_path / "afresh.h5", tmp_path / "old.yaml", *goal)
    np.testing.assert_allclose(later["solution/policy"], afresh["solution/policy"], atol=1e-8)
    assert evaluate("--policy", old)["exploitability"] <= 1e-10


@pytest.mark.parametrize("name", ["v1_exit"])
def test_a_policy_that_only_seemed_best_gives_way(old):
    """All end at the exit, so every policy had a gap of 0. The best way there takes the detour."""
    assert (read(old)["@status"], read(old)["@iteration"]) == ("converged", 0)
    later = resume(old, f"game.file={DATA}/exit_game.h5", "stop.iterations=100")
    assert later["solution/value"][0] == pytest.approx([0.9, 1, 0], abs=1e-5)


@pytest.mark.parametrize("name", ["v1_plugin"])
def test_it_resumes_with_its_plugin_rebuilt_for_this_interface_but_no_further_change(old, tmp_path):
    source, saved = ROOT / "tests/plugins/simulated_game.c", read(old)
    plugin = f"game.plugin={build_plugin(source, tmp_path)}"
    assert "was rebuilt" in amsa("resume", old, plugin, "stop.iterations=30").stderr
    (tmp_path / "old.yaml").write_text(saved["@config"])
    afresh = solve(tmp_path / "afresh.h5", tmp_path / "old.yaml", plugin, "stop.iterations=30")
    np.testing.assert_allclose(read(old)["solution/weights"], afresh["solution/weights"], rtol=1e-9)
    build_plugin(source, tmp_path, "-O0")
    assert "has changed" in refusal("resume", old, plugin, "stop.iterations=31")


@pytest.mark.parametrize("name", ["v1_scaled"])
def test_it_does_not_go_on_as_another_game(old):
    """Release 0.1.0 passed over this game's scale_factor."""
    before = old.read_bytes()
    words = ("resume", old, f"game.file={DATA}/scaled_game.h5", "stop.iterations=100")
    assert "not read as amsa 0.1.0 read it: return was" in refusal(*words)
    assert old.read_bytes() == before
