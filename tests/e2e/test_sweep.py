"""amsa sweep: the grid, the table, the ranks, stopping and going on."""

import csv
import itertools
import os
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from launching import background, rank_process, wait_until
from scipy import stats
from support import DATA, amsa, assert_same_bits, read, refusal, solve

SMALL = ["game.name=random_mfg", "game.actions=3", "sampler.agents=64"]
GRID = """\
game: {name: random_mfg, actions: 3}
sampler: {agents: 64}
stop: {iterations: 40}
sweep:
  game.states: [4, 6]
  seed: [1, 2, 1_000]
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("grid.yaml").write_text(GRID)


def table(folder="out"):
    with open(f"{folder}/sweep.csv", newline="") as file:
        return list(csv.DictReader(file))


def sweep(*words, folder="out", **options):
    amsa("sweep", *words, "--dir", folder, **options)
    return table(folder)


def column(rows, name):
    return [row[name] for row in rows]


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_same_sweep(one, other):
    for left, right in zip(table(one), table(other), strict=True):
        assert {**left, "seconds": 0} == {**right, "seconds": 0}
        assert_same_bits(read(f"{one}/{left['file']}"), read(f"{other}/{right['file']}"))


def test_each_point_is_the_run_of_its_settings():
    rows = sweep("grid.yaml")
    assert sorted(contents()) == [f"point-000{i}.h5" for i in range(6)] + ["sweep.csv"]
    assert list(rows[0])[:6] == ["point", "game.states", "seed", "status", "iteration", "seconds"]
    for row, (states, seed) in zip(rows, itertools.product([4, 6], [1, 2, 1000]), strict=True):
        assert (row["game.states"], row["seed"]) == (str(states), str(seed))
        assert (row["status"], row["iteration"]) == ("finished", "40")
        alone = solve("a.h5", *SMALL, f"game.states={states}", f"seed={seed}", "stop.iterations=40")
        assert_same_bits(alone, read(f"out/{row['file']}"))
        for metric in ("exploitability", "return", "gradient_norm", "mean_field_error"):
            assert float(row[metric]) == alone[f"metrics/{metric}"][0]


@pytest.mark.parametrize(
    ("ranks", "flags", "teams"), [(2, [], 2), (5, ["--ranks-per-point", "2"], 2), (7, [], 6)]
)
@pytest.mark.long_after(1)
def test_the_ranks_change_nothing(ranks, flags, teams):
    sweep("grid.yaml", folder="one")
    done = amsa("sweep", "grid.yaml", "--dir", "many", *flags, ranks=ranks)
    assert f"6 of 6 points to run, {teams} at a time" in done.stderr
    assert done.stderr.count(" finished at iteration 40") == 6
    assert_same_sweep("one", "many")


def test_a_stopped_sweep_goes_on_to_the_same_bits():
    sweep("grid.yaml", folder="whole")
    rows = sweep("grid.yaml", "stop.seconds=0", ranks=2, status=75)
    assert column(rows, "status") == ["stopped"] * 2 + ["pending"] * 4
    assert rows[5]["exploitability"] == rows[5]["file"] == ""
    sweep("grid.yaml", ranks=3)
    assert_same_sweep("whole", "out")
    before = contents()
    assert "to run" not in amsa("sweep", "grid.yaml", "--dir", "out/", "--continue").stderr
    assert contents() == before


def test_more_iterations_and_more_values_extend_a_sweep():
    more = ["stop.iterations=70", "sweep={game.states: [4, 6, 5], seed: [1, 2, 1000]}"]
    sweep("grid.yaml")
    assert len(sweep("grid.yaml", *more)) == 9
    sweep("grid.yaml", *more, folder="whole")
    assert_same_sweep("whole", "out")


def test_another_grid_is_refused_and_force_replaces_it():
    sweep("grid.yaml", "output.snapshot_every=20")
    Path("out/point-notes.h5").write_text("mine")
    before = contents()
    message = refusal("sweep", "grid.yaml", "sweep.seed=[1,3]", "--dir", "out", ranks=2)
    assert "point-0001 (game.states=4, seed=3): seed" in message
    assert "--force" in message
    start = "start.policy=out/point-0002.h5:/solution/policy"
    assert "copy it" in refusal("sweep", "grid.yaml", start, "--dir", "out", "--force")
    assert contents() == before
    assert column(sweep("grid.yaml", "sweep.seed=auto", "--force"), "game.states") == ["4", "6"]
    assert sorted(contents()) == ["point-0000.h5", "point-0001.h5", "point-notes.h5", "sweep.csv"]


@pytest.mark.parametrize("rank", [0, 3])
def test_free_teams_take_the_next_point_and_one_signal_stops_all(rank):
    words = [*SMALL, "sweep.stop.iterations=[1e12, 5, 6, 1e12, 7]", "output.checkpoint_seconds=0"]
    with background("sweep", *words, "--dir", "out", "--ranks-per-point=2", ranks=4) as launcher:
        wait_until(lambda: all(Path(f"out/point-000{i}.h5").exists() for i in (0, 3)))
        assert "another run" in refusal("sweep", *words, "--dir", "out", "--force")
        os.kill(rank_process(launcher, rank), signal.SIGUSR1)
        assert launcher.wait(200) == 75
    assert column(table(), "status") == ["stopped", "finished", "finished", "stopped", "pending"]
    sweep(*SMALL, "sweep.stop.iterations=[1]", "--force")  # each team has sealed its results
    assert sorted(contents()) == ["point-0000.h5", "sweep.csv"]


def test_a_swept_time_limit_holds_for_each_point():
    rows = sweep(*SMALL, "stop.iterations=40", "sweep.stop.seconds=[0, 0, 1000]", status=75)
    assert column(rows, "status") == ["stopped", "stopped", "finished"]


def test_the_exit_status_is_the_worst_points():
    rows = sweep(*SMALL, "stop.iterations=5", "sweep.stop.tolerance=[1e9, 0]", status=3)
    assert column(rows, "status") == ["converged", "unconverged"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_failing_point_leaves_the_others(ranks):
    for name, value in [("bad", -1.0), ("good", 1 / 3)]:
        with h5py.File(f"{name}.h5", "w") as file:
            file["policy"] = np.full((4, 3), value)
    words = [*SMALL, "game.states=4", "stop.iterations=5"]
    words += ["sweep.start.policy=[good.h5, bad.h5, good.h5]"]
    message = refusal("sweep", *words, "--dir", "out", ranks=ranks)
    assert "point-0001 (start.policy=bad.h5)" in message
    assert column(table(), "status") == ["finished", "failed", "finished"]
    Path("bad.h5").write_bytes(Path("good.h5").read_bytes())
    assert column(sweep(*words, ranks=ranks), "status") == ["finished"] * 3


def test_trials_give_means_and_intervals():
    rows = sweep(*SMALL, "stop.iterations=20", "sweep.trials=[1, 4]")
    values = read("out/point-0001.h5")["metrics/return"]
    assert rows[0]["return_ci95"] == ""
    assert float(rows[1]["return"]) == pytest.approx(values.mean(), rel=1e-14)
    half_width = stats.t.ppf(0.975, 3) * stats.sem(values)
    assert float(rows[1]["return_ci95"]) == pytest.approx(half_width, rel=1e-3)


def test_sections_and_paths_are_swept_and_columns_joined():
    Path("study").mkdir()
    Path("study/two.h5").write_bytes((DATA / "zero_sum.h5").read_bytes())
    Path("study/games.yaml").write_text(
        "stop.iterations: 2\nsweep:\n  game:\n"
        "    - {name: sir, horizon: 6}\n    - {name: aiyagari, assets: 10}\n    - {file: two.h5}\n"
    )
    sir, aiyagari, two = sweep("study/games.yaml")
    assert sir["game"] == "{name: sir, horizon: 6}"
    infected = read("out/point-0000.h5")["solution/aggregates"][0, :, 0]
    assert float(sir["infected_mean"]) == pytest.approx(infected.mean(), rel=1e-14)
    assert float(sir["infected_final"]) == infected[-1]
    assert float(aiyagari["K"]) == read("out/point-0001.h5")["solution/aggregates"][0, 0]
    assert float(two["duality_gap"]) == read("out/point-0002.h5")["metrics/duality_gap"][0]
    assert sir["K"] == sir["duality_gap"] == two["return"] == ""


def test_a_swept_choice_drops_what_it_contradicts():
    sweep(*SMALL, "stop.iterations=3", "sweep.sampler.name=[agents, exact]")
    assert "agents: 64" in read("out/point-0000.h5")["@config"]
    assert "agents" not in read("out/point-0001.h5")["@config"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["sweep=auto"], "no key is swept"),
        (["sweep=auto", "sweeps.seed=[1]"], "did you mean sweep?"),
        (["sweep=[1,2]"], "a list for each key"),
        (["sweep.seed=1,2"], "command line: sweep.seed: write the values as a list"),
        (["sweep.seed=[]"], "the list is empty"),
        (["sweep.game.actons=[2]"], "did you mean game.actions?"),
        (["sweep.game.states=[4,0]"], "point-0001 (seed=1, game.states=0): command line"),
        (["sweep.game.STATES=[5]"], "given twice"),
        (["sweep.output.file=[a.h5]"], "--dir decides"),
        (["output.file=a.h5"], "--dir decides"),
        (["seed=3"], "grid.yaml:6: sweep.seed: the key is swept, and also set"),
        ([f"sweep.{key}={list(range(1, 400))}" for key in ("seed", "trials")], "limit of 100000"),
        (["--ranks-per-point", "2"], "from 1 to 1"),
    ],
)
def test_bad_input_touches_no_file(words, cause):
    assert cause in refusal("sweep", "grid.yaml", *words, "--dir", "out")
    assert not Path("out").exists()


def test_other_commands_know_a_sweep():
    assert "--dir" in refusal("sweep", "grid.yaml")
    assert "`amsa sweep`" in refusal("run", "grid.yaml")
    assert "point-0001" in refusal("check", "grid.yaml", "sweep.seed=[1,-1]")
    assert "6 points" in amsa("check", "grid.yaml").stdout
