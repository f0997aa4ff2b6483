"""The result file as other tools see it, and the commands show, export and --policy."""

import csv
import json
import re
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray
from support import DATA, ROOT, amsa, command, evaluate, read, refusal, solve, write_game

STATES = ["=1+1", "-2", 'a "quoted", long\nname', "Zürich", "@home"]
ACTIONS = [-0.5, 1e-3]
BEACH = ["game.name=beach_bar", "game.horizon=5"]


@pytest.fixture(scope="module")
def beach(tmp_path_factory):
    path = tmp_path_factory.mktemp("beach") / "result.h5"
    solve(path, *BEACH, "stop.iterations=30")
    return path


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Three trials with awkward labels and all of the history. The game's file is then removed."""
    folder = tmp_path_factory.mktemp("labelled")
    random = np.random.default_rng(0)
    game = write_game(
        folder / "game.h5",
        {"discount": 0.5},
        transition=random.dirichlet(np.ones(5), (5, 2)),
        reward=random.random((5, 2)),
        congestion=np.ones(5),
        **{"coords/state": STATES, "coords/action": ACTIONS},
    )
    words = ["sampler.agents=50", "trials=3", "stop.iterations=25", "output.record=[theta,f]"]
    solve(folder / "result.h5", f"game.file={game}", *words, ranks=2)
    game.unlink()
    return folder / "result.h5"


def table(path):
    with path.open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def numbers(column):
    return np.array([float(cell or "nan") for cell in column])


def test_the_layout_is_the_documented_one(labelled):
    found = read(labelled)
    points = len(found["history/iteration"])
    shapes = {
        "solution/policy": (3, 5, 2),
        "solution/mean_field": (3, 5),
        "solution/value": (3, 5),
        "metrics/exploitability": (3,),
        "history/seconds": (points,),
        "history/return": (3, points),
        "history/samples": (3, points),
        "history/step/policy": (3, points),
        "history/theta/policy": (3, points, 5, 2),
        "history/f/mean_field": (3, points, 5),
    }
    assert {name: found[name].shape for name in shapes} == shapes
    assert all(found[name].dtype == np.float64 for name in shapes)
    assert (found["@format"], found["@status"], found["@iteration"]) == ("amsa", "finished", 25)
    assert list(found["trials/status"]) == [b"finished"] * 3
    assert list(found["history/iteration"]) == [0, 1, 2, 5, 10, 20, 25]
    np.testing.assert_array_equal(found["history/theta/policy"][:, -1], found["state/theta/policy"])
    np.testing.assert_array_equal(found["history/return"][:, -1], found["metrics/return"])
    assert sorted(path.name for path in labelled.parent.iterdir()) == ["result.h5"]


@pytest.mark.parametrize(
    "words",
    [
        ["run", "game.name=sir", "game.horizon=3", "output.record=[theta]"],
        ["run", "game.name=grid_crowd", "sampler.name=states"],
        ["run", f"game.file={DATA}/zero_sum.h5"],
        ["run", f"game.file={DATA}/robust_q.h5"],
        ["run", f"game.file={DATA}/tdc.h5", "sampler.agents=3"],
        ["run", "system.name=nested", "trials=2"],
        ["evaluate", "game.name=beach_bar", "--output", "result.h5"],
    ],
)
def test_every_axis_has_a_scale_and_xarray_opens_everything(words, tmp_path):
    amsa(*words, *["stop.iterations=2"] * (words[0] == "run"), cwd=tmp_path)
    path = tmp_path / "result.h5"
    with h5py.File(path) as file, xarray.open_datatree(path, engine="h5netcdf") as tree:
        datasets = [file[name] for name in read(path) if name[0] != "@" and file[name].ndim]
        for dataset in (dataset for dataset in datasets if not dataset.is_scale):
            names = [axis[0].name.rpartition("/")[2] for axis in dataset.dims]
            assert names == dataset.attrs["axes"].decode().split(",")
            assert list(tree[dataset.name].dims) == names
            assert tree[dataset.name].values.shape == dataset.shape
    amsa("export", path, "--csv", tmp_path)
    assert json.loads(amsa("show", path, "--json").stdout)["status"] == "finished"


@pytest.mark.parametrize(("engine", "spelt"), [("netcdf4", str), ("h5netcdf", str.encode)])
def test_xarray_selects_by_the_games_labels(labelled, engine, spelt):
    with xarray.open_datatree(labelled, engine=engine) as tree:
        solution = tree.load()["solution"]
    assert list(solution.state.values) == [spelt(label) for label in STATES]
    chosen = solution.policy.sel(trial=2, state=spelt("Zürich"), action=1e-3).item()
    assert chosen == read(labelled)["solution/policy"][2, 3, 1]


def test_labels_of_one_letter_stay_apart_in_xarray(tmp_path):
    arrays = {"transition": np.full((2, 1, 2), 0.5), "reward": np.ones((2, 1))}
    game = write_game(tmp_path / "g.h5", {"discount": 0.5}, **arrays, **{"coords/state": [*"ab"]})
    solve(tmp_path / "r.h5", f"game.file={game}", "stop.iterations=1")
    with xarray.open_dataset(tmp_path / "r.h5", group="solution", engine="h5netcdf") as solution:
        assert list(solution.state.values) == [b"a", b"b"]


def run_example(reader, launcher, folder, check=""):
    """Runs the block that follows a reader's name in the manual, and then `check`."""
    if not shutil.which(launcher[0]):
        pytest.skip(f"{launcher[0]} is not installed")
    manual = (ROOT / "docs" / "results.md").read_text()
    code = re.search(rf"^\*\*{reader}\*\*.*?```\w+\n(.*?)```", manual, re.S | re.M)[1]
    assert len([line for line in code.splitlines() if line]) == 3
    done = subprocess.run([*launcher, code + check], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_h5dump_example(beach):
    if not shutil.which("h5dump"):
        pytest.skip("h5dump is not installed")
    printed = run_example("h5dump", ["sh", "-ec"], beach.parent, "h5dump result.h5 >/dev/null")
    assert '"finished"' in printed
    assert '"trial,time,state,action"' in printed
    assert f"(0): {read(beach)['metrics/exploitability'][0]:g}" in printed


def test_the_h5py_example(beach):
    printed = run_example("h5py", [sys.executable, "-c"], beach.parent)
    assert str([f"/solution/{axis}" for axis in ("trial", "time", "state", "action")]) in printed


def test_the_xarray_example(beach):
    printed = run_example("xarray", [sys.executable, "-c"], beach.parent)
    assert "(state: 4, action: 3)" in printed
    assert "'stay'" in printed


def test_the_r_example(beach):
    check = 'cat(names(dimnames(policy)), sprintf("%.17g", policy["0", "0", "1", "stay"]))'
    absent = 'if (!nzchar(system.file(package = "rhdf5"))) cat("absent")'
    launcher = ["sh", "-c", 'printf %s "$0" | Rscript -']
    if not shutil.which("Rscript") or subprocess.check_output([*launcher, absent + "\n"]):
        pytest.skip("R with rhdf5 is not installed")
    *names, value = run_example("R", launcher, beach.parent, check + "\n").split()
    assert names == ["trial", "time", "state", "action"]
    assert float(value) == read(beach)["solution/policy"][0, 0, 1, 1]


def test_show_reports_the_file(labelled):
    saved = read(labelled)
    values = saved["metrics/exploitability"]
    shown = json.loads(amsa("show", labelled, "--json", ranks=2).stdout)
    assert shown["by_trial"]["exploitability"] == list(values)
    assert shown["exploitability"] == pytest.approx(values.mean(), rel=1e-14)
    assert (shown["status"], shown["trials"], shown["config"]) == ("finished", 3, saved["@config"])
    text = amsa("show", labelled).stdout
    margin = 4.3027 * values.std(ddof=1) / 3**0.5
    assert f"{values.mean():.6g} +- {margin:.2g} ({values.min():.6g} to {values.max():.6g})" in text
    assert "[trial 3, state 5, action 2]" in text
    assert "agents: 50" in text


def test_show_says_why_a_metric_is_missing(tmp_path):
    path = tmp_path / "off.h5"
    solve(path, "game.name=random_mfg", "metrics.exploitability=false", "stop.iterations=1")
    shown = json.loads(amsa("show", path, "--json").stdout)
    assert shown["exploitability"] is None
    text = amsa("show", path).stdout
    assert re.search("exploitability +not available", text)
    assert shown["metrics_missing"] in text


def test_export_keeps_every_bit_and_defuses_formulas(labelled, tmp_path):
    saved, folder = read(labelled), tmp_path / "new" / "tables"
    amsa("export", labelled, "--csv", folder)
    policy = table(folder / "policy.csv")
    assert list(policy) == ["trial", "state", "action", "policy"]
    assert list(policy["state"][:10:2]) == ["'=1+1", "-2", *STATES[2:4], "'@home"]
    assert list(numbers(policy["action"])) == ACTIONS * 15
    assert list(numbers(policy["trial"])) == [0] * 10 + [1] * 10 + [2] * 10
    history = table(folder / "history.csv")
    for name, column in {
        "solution/policy": policy["policy"],
        "solution/value": table(folder / "value.csv")["value"],
        "metrics/return": table(folder / "metrics.csv")["return"],
        "history/exploitability": history["exploitability"],
        "history/step/policy": history["step_policy"],
        "history/iteration": history["iteration"][:7],
        "history/seconds": history["seconds"][-7:],
        "history/f/value": table(folder / "history_f_value.csv")["f_value"],
    }.items():
        np.testing.assert_array_equal(numbers(column), saved[name].ravel(), err_msg=name)
    assert not list(folder.glob(".*"))


def test_export_ends_a_trials_rows_where_it_froze(tmp_path):
    words = ["game.name=random_mfg", "sampler.agents=100", "trials=4", "output.metrics_every=5"]
    first = solve(tmp_path / "r.h5", *words, "stop.iterations=40")["history/exploitability"]
    tolerance = np.sort(first.min(axis=1))[2]
    words += [f"stop.tolerance={tolerance:.17g}", "stop.iterations=45"]
    ends = solve(tmp_path / "r.h5", *words, status=None)["trials/iteration"]
    assert len(set(ends)) > 1
    amsa("export", tmp_path / "r.h5", "--csv", tmp_path)
    history = table(tmp_path / "history.csv")
    rows = list(zip(numbers(history["trial"]), numbers(history["iteration"]), strict=True))
    assert rows == [(trial, at) for trial, end in enumerate(ends) for at in range(0, end + 1, 5)]


def test_show_and_export_refuse_what_they_cannot_use(beach, tmp_path):
    assert "this is a game, not a result" in refusal("show", DATA / "tdc.h5")
    assert "not an HDF5 file" in refusal("show", ROOT / "LICENSE")
    assert "it is a directory" in refusal("show", tmp_path)
    assert "give one result file" in refusal("show")
    assert "directory for the tables" in refusal("export", beach)
    assert "not a directory" in refusal("export", beach, "--csv", beach)


def test_a_table_that_does_not_fit_leaves_the_earlier_one(labelled, tmp_path):
    amsa("export", labelled, "--csv", tmp_path)
    earlier = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    words = command("export", labelled, "--csv", tmp_path)
    limited = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", *words]
    done = subprocess.run(limited, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert ".csv: could not be saved: File too large" in done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_a_policy_of_the_wrong_form_is_refused_with_the_cause(beach, tmp_path):
    good = read(beach)["solution/policy"][0]
    holed = good.copy()
    holed[1, 2, 0] = np.nan
    path = tmp_path / "a:b.h5"
    write_game(path, good=good, turned=good.T, holed=holed, text=np.full(good.shape, b"x"))
    found = evaluate(*BEACH, "--policy", f"{path}:/good")
    assert found["return"] == pytest.approx(read(beach)["metrics/return"][0], rel=1e-12)
    for dataset, cause in {
        ":/turned": "transpose it",
        ":/holed": "the entry [1, 2, 0] is NaN",
        ":/text": "must hold integers or floats",
        ":/absent": "no such dataset",
        "": "neither /solution/policy nor /policy",
    }.items():
        assert cause in refusal("evaluate", *BEACH, "--policy", f"{path}{dataset}")


def test_trials_are_not_mistaken_for_times(tmp_path):
    game = ["game.name=random_mfg", "stop.iterations=1"]
    solve(tmp_path / "r.h5", *game, "trials=3")
    finite = ["game.criterion=finite", "game.horizon=3"]
    message = refusal("evaluate", game[0], *finite, "--policy", tmp_path / "r.h5")
    assert "has no axis time" in message
