"""The package under run/python."""

import os
import shutil

import h5py
import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import support
from package import PACKAGE
from support import DATA, ROOT, evaluate, read

import amsa
from amsa.plot import figure
from amsa.plot._command import main as amsa_plot

NOISY = {"game.name": "random_mfg", "sampler.agents": 100, "trials": 4, "stop.iterations": 40}


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    path = tmp_path_factory.mktemp("noisy") / "noisy.h5"
    support.solve(path, *(f"{key}={value}" for key, value in NOISY.items()), "output.record=[f]")
    return path


def test_load_gives_the_files_values_with_names(noisy):
    result, saved = amsa.load(noisy), read(noisy)
    assert (result.status, result.iteration, result.config) == ("finished", 40, saved["@config"])
    assert result.solution.policy.dims == ("trial", "state", "action")
    assert result.history.f.policy.dims == ("trial", "iteration", "state", "action")
    assert list(result.trials.status) == ["finished"] * 4
    assert (
        result.history.step.policy.sel(trial=1, iteration=5) == saved["history/step/policy"][1, 3]
    )
    for name in ("solution/policy", "metrics/return", "history/seconds", "history/f/policy"):
        np.testing.assert_array_equal(result[name], saved[name])
    assert list(amsa.load(noisy, ["metrics"]).children) == ["metrics"]


def test_load_refuses_what_is_no_sound_result(noisy, tmp_path):
    zeroed, newer, cut = (shutil.copy(noisy, tmp_path / name) for name in "abc")
    with h5py.File(zeroed, "r+") as file:
        file["metrics/exploitability"][0] = 0
    with h5py.File(newer, "r+") as file:
        file.attrs["format_version"] = 99
    os.truncate(cut, 5000)
    for path, cause in {
        zeroed: "/metrics/exploitability do not match",
        newer: "format_version is 99",
        cut: "damaged",
        "absent.h5": "No such file",
        DATA / "tdc.h5": "a game, not a result",
    }.items():
        with pytest.raises(amsa.Error, match=cause):
            amsa.load(path)


@pytest.mark.parametrize("name", ["mfg_ring_finite.h5", "mfg_random.h5", "zero_sum.h5"])
def test_write_game_dense_and_sparse_give_the_same_game(name):
    found = read(DATA / name)
    if "transition/data" in found:
        parts = tuple(found[f"transition/{part}"] for part in ("data", "indices", "indptr"))
        states, actions = found["reward"].shape[-2:]
        rows = scipy.sparse.csr_matrix(parts, shape=(states * actions, states))
        found["transition"] = rows.toarray().reshape(states, actions, states)
    given = {key.lstrip("@"): found[key] for key in found if "/" not in key}
    given = {key: given[key] for key in given if key not in ("format_version", "description")}
    dense = given.pop("transition")
    expected = evaluate(f"game.file={DATA / name}")["exploitability"]
    for transition in (dense, scipy.sparse.coo_matrix(dense.reshape(-1, dense.shape[-1]))):
        path = amsa.write_game("game.h5", transition, **given)
        assert evaluate(f"game.file={path}")["exploitability"] == pytest.approx(expected, rel=1e-12)
    assert os.listdir() == ["game.h5"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transition": np.ones((2, 3, 3))}, r"\[state, action, state\] = \[3, 2, 3\]"),
        ({"transition": scipy.sparse.eye(3, 6)}, r"a row for each state and action.*\[6, 3\]"),
        ({"reward": [[1, 2], [3]]}, "rows differ"),
        ({"reward": np.ones((3, 2), complex)}, "real numbers"),
        ({"reward": np.ones(3)}, r"needs \[state, action\]"),
        ({"intial": [1, 0, 0]}, "intial: not part of a game"),
        ({"kind": "mdp", "congestion": [1, 1, 1]}, "not part of a game of kind mdp"),
        ({"coords": {"action": ["a"]}}, "coords/action"),
        ({"floor": 1}, "congestion"),
        ({"path": "absent/game.h5"}, "cannot be written"),
    ],
)
def test_write_game_names_the_mistake_and_writes_nothing(change, cause):
    good = {"path": "game.h5", "transition": np.full((3, 2, 3), 1 / 3), "reward": np.ones((3, 2))}
    with pytest.raises(amsa.Error, match=cause):
        amsa.write_game(**{**good, **change})
    assert os.listdir() == []


def test_solve_gives_the_programs_bits_and_leaves_no_file(noisy):
    result = amsa.solve({**NOISY, "trials": 9}, trials=np.int64(4), ranks=2)
    np.testing.assert_array_equal(result.solution.policy, read(noisy)["solution/policy"])
    assert os.listdir() == []


def test_solve_follows_a_config_files_output_and_continues(tmp_path):
    config = tmp_path / "a=b #1" / "study.yaml"
    config.parent.mkdir()
    config.write_text("game: {name: left_right}\nOutput: {File: kept.h5}\n", encoding="utf-16")
    game = {"initial": np.array([0.5, 0.25, 0.25])}
    with pytest.warns(UserWarning, match="unconverged at iteration 1: .*stop.tolerance") as told:
        amsa.solve(config, game=game, stop={"iterations": 1, "tolerance": 1e-300})
    assert len(told) == 1
    with pytest.raises(amsa.Error, match=r"kept\.h5") as refused:
        amsa.solve(config)
    assert refused.value.status == 2
    result = amsa.solve(config, {"stop.tolerance": 1e9}, game=game, mode="continue")
    assert result.status == read(config.with_name("kept.h5"))["@status"] == "converged"
    assert list(result.solution.mean_field[0, 0]) == [0.5, 0.25, 0.25]


def test_solve_keeps_the_result_of_a_config_that_only_the_program_can_read(tmp_path):
    text = "# r\xe9sum\xe9\ngame: {name: sir}\nstop: {iterations: 1}\noutput: {file: kept.h5}\n"
    (tmp_path / "a.yaml").write_text(text, encoding="cp1252")
    assert amsa.solve("a.yaml").iteration == read("kept.h5")["@iteration"] == 1
    amsa.solve("a.yaml", {"Output.File": "other.h5"})
    with pytest.raises(amsa.Error, match="an input"):
        amsa.solve("a.yaml", output={"file": "a.yaml"}, mode="force")
    assert sorted(os.listdir()) == ["a.yaml", "kept.h5", "other.h5"]
    with pytest.raises(amsa.Error, match=r"absent\.yaml"):
        amsa.solve("absent.yaml")


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_load_reads_a_file_that_h5py_has_open(noisy, mode):
    with h5py.File(shutil.copy(noisy, "r.h5"), "r+") as file:
        file["solution/mine"] = h5py.ExternalLink("absent.h5", "/x")
    with h5py.File("r.h5", mode) as file:
        np.testing.assert_array_equal(amsa.load("r.h5").solution.policy, file["solution/policy"])


@pytest.mark.parametrize("has_attributes", [True, False])
def test_write_game_replaces_only_its_own_untouched_file(noisy, monkeypatch, has_attributes):
    def write(reward, **options):
        amsa.write_game("a.h5", np.ones((1, 1, 1)), [[reward]], **options)

    if not has_attributes:
        monkeypatch.delattr(os, "setxattr")
    shutil.copy(noisy, "a.h5")
    with pytest.raises(amsa.Error, match="force=True"):
        write(1)
    assert amsa.load("a.h5").iteration == 40
    write(2, force=True)
    write(3)
    with h5py.File("a.h5", "r+") as file:
        file["reward"][0, 0] += 10
    with pytest.raises(amsa.Error, match="force=True"):
        write(4)
    assert read("a.h5")["reward"] == 13


def test_amsa_plot_replaces_only_its_own_untouched_figure(noisy, tmp_path):
    def plot(result, *words):
        return amsa_plot([str(result), "--kind", "value", "--dpi", "10", "-o", "a.png", *words])

    (tmp_path / "a.png").write_text("mine")
    assert (plot(noisy), (tmp_path / "a.png").read_text()) == (2, "mine")
    assert (plot(noisy, "--force"), plot(noisy, "--trial", "1")) == (0, 0)
    shutil.copy(noisy, "a.png")
    assert (plot("a.png", "--force"), amsa.load("a.png").iteration) == (2, 40)


def test_solve_passes_on_what_went_wrong():
    with pytest.raises(amsa.Error, match=r"did you mean.*states"):
        amsa.solve(game={"name": "random_mfg", "stats": 3})
    with pytest.raises(amsa.Error, match="no such program"):
        amsa.solve(NOISY, program="./absent")
    with pytest.raises(amsa.Error, match="status 3\nno nodes"):
        amsa.solve(NOISY, launcher=["sh", "-c", "echo no nodes; exit 3"])


def test_solve_never_returns_an_earlier_runs_file(noisy):
    output = {"file": shutil.copy(noisy, "r.h5")}
    for mode, status in (("force", 0), ("continue", 3)):
        with pytest.raises(amsa.Error, match=f"ended with status {status}"):
            amsa.solve(NOISY, output=output, mode=mode, launcher=["sh", "-c", f"exit {status}"])


def test_convergence_shows_the_mean_and_students_interval(noisy):
    (axes,) = figure([noisy, amsa.load(noisy)], labels=["a", "_b"], metric="return").axes
    values = read(noisy)["history/return"]
    np.testing.assert_allclose(axes.lines[1].get_ydata(), values.mean(axis=0))
    band = axes.collections[0].get_paths()[0].vertices
    interval = scipy.stats.ttest_1samp(values[:, -1], 0).confidence_interval()
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 40, 1]), interval)
    assert len(axes.get_legend().texts) == 2


def test_a_trial_that_ended_early_stays_in_the_mean(noisy):
    result = amsa.load(noisy)
    values = result["history/exploitability"].values
    expected = (values[0, 3] + values[1:, -1].sum()) / 4
    values[0, 4:], result["trials/iteration"].values[0] = np.nan, 5
    (axes,) = figure(result, "convergence").axes
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(expected)
    assert axes.get_yscale() == "log"


def test_a_grid_is_drawn_with_x_across():
    result = amsa.solve(
        game={"name": "grid_crowd", "width": 7, "height": 5}, stop={"iterations": 3}
    )
    image = figure(result, "mean_field").axes[0].images[0].get_array()
    np.testing.assert_array_equal(image, result.solution.mean_field.values.reshape(7, 5).T)


LONG = [
    pytest.param(settings, marks=pytest.mark.long)
    for settings in [
        *({"game.name": path.stem} for path in sorted(ROOT.glob("games/*.c"))),
        {"system.name": "nested"},
        {"game.name": "random_mfg", "game.states": 1, "game.actions": 1},
        {"game.name": "grid_crowd", "game.width": 1600, "metrics.exploitability": False},
    ]
]


@pytest.mark.parametrize("settings", [{"game.name": "left_right"}, *LONG], ids=str)
def test_every_array_of_every_game_is_drawn(settings):
    result = amsa.solve(settings, stop={"iterations": 3}, output={"file": "r.h5"})
    arrays = [name for name, values in result.solution.data_vars.items() if values.size]
    assert amsa_plot(["r.h5", "--dpi", "20"]) == 0
    assert len(figure(result, arrays).axes) >= len(arrays)
    assert os.path.getsize("r.png")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--metric", "nope"], "no metric nope, only exploitability"),
        (["--kind", "q"], "no q to draw"),
        (["--trial", "4"], "trial 4 is not from 0 to 3"),
        (["--time", "1"], "no horizon"),
        (["--label", "a", "--label", "b"], "labels"),
        (["-o", "figure.h5"], "must end in"),
        (["absent.h5"], "No such file"),
    ],
)
def test_amsa_plot_refuses_with_one_message(noisy, words, cause, capsys):
    assert amsa_plot([str(noisy), *words]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert os.listdir() == []


def test_the_versions_agree():
    assert support.amsa("--version").stdout.split()[1] == amsa.__version__
    assert f'version = "{amsa.__version__}"' in (PACKAGE / "pyproject.toml").read_text()


def test_the_config_of_a_result_that_is_not_kept_repeats_the_run_from_here(tmp_path):
    (tmp_path / "game.h5").write_bytes((support.DATA / "mfg_ring_finite.h5").read_bytes())
    first = amsa.solve(game={"file": "game.h5"}, stop={"iterations": 3})
    assert 'file: "game.h5"' in first.config
    (tmp_path / "again.yaml").write_text(first.config)
    assert amsa.solve("again.yaml").solution.policy.equals(first.solution.policy)
