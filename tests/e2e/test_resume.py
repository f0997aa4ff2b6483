"""What may and may not change between a run and its resume; snapshots; plugins."""

import shutil

import h5py
import numpy as np
import pytest
from launching import build_awkward_game
from support import DATA, amsa, assert_same_bits, read, refusal, resume, solve

GAME = ["game.name=random_mfg", "game.states=6", "game.actions=3", "sampler.agents=64"]


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    path = tmp_path_factory.mktemp("paused") / "paused.h5"
    solve(path, *GAME, "stop.iterations=33")
    return path


@pytest.fixture
def path(paused, tmp_path):
    """A copy, so that each test also resumes a result that has moved."""
    return shutil.copy(paused, tmp_path / "a.h5")


def test_run_replaces_a_result_only_by_force(path):
    before = path.read_bytes()
    words = ["run", *GAME, "stop.iterations=5", f"output.file={path}"]
    assert "--force" in refusal(*words)
    assert path.read_bytes() == before
    amsa(*words, "--force")
    assert read(path)["@iteration"] == 5


def test_continue_starts_resumes_and_then_repeats_the_status(tmp_path):
    path = tmp_path / "a.h5"
    words = [*GAME, "method=amsa", "stop.iterations=300", "stop.tolerance=1e-12"]
    go_on = ["run", *words, f"output.file={path}", "--continue"]
    amsa(*go_on, "stop.seconds=0", status=75)
    amsa(*go_on, status=3)
    ended = path.read_bytes()
    assert "nothing left to do" in amsa(*go_on, status=3).stdout
    assert path.read_bytes() == ended
    assert_same_bits(read(path), solve(tmp_path / "whole.h5", *words, status=3))
    assert "seed" in refusal(*go_on, "seed=1")


@pytest.mark.parametrize(
    "change",
    [
        "game.states=7",
        "game.criterion=discounted game.discount=0.5",
        "system.entropy=0.1",
        "method=msa",
        "sampler.agents=65",
        "sampler.name=exact",
        "steps.policy.initial=0.1",
        "start.policy=other.h5",
        "trials=2",
        "Seed=1",
        "stop.iterations=32",
    ],
)
def test_a_change_that_cannot_take_effect_is_refused_by_name(path, change):
    before = path.read_bytes()
    assert change.split("=")[0].lower() + ":" in refusal("resume", path, *change.split())
    assert path.read_bytes() == before


def test_changes_that_take_effect(path, paused):
    words = ["stop.iterations=45", "output.metrics_every=4", "output.record=[f]", "seed=0"]
    result = resume(path, *words)
    assert result["history/iteration"].tolist() == [0, 1, 2, 5, 10, 20, 36, 40, 44, 45]
    assert np.isnan(result["history/f/value"][0, :, 0]).tolist() == [True] * 6 + [False] * 4
    assert "output.record" in refusal("resume", path, "output.record=[]")
    assert resume(path, "stop.metric=settled_gap", "stop.tolerance=1e9")["@status"] == "converged"
    assert read(paused)["@iteration"] == 33


def test_resuming_into_another_file_leaves_the_first(path, tmp_path):
    before, other = path.read_bytes(), tmp_path / "b.h5"
    amsa("resume", path, "stop.iterations=60", f"output.file={other}")
    assert path.read_bytes() == before
    assert_same_bits(read(other), solve(tmp_path / "whole.h5", *GAME, "stop.iterations=60"))
    assert "exists" in refusal("resume", path, f"output.file={other}")


def test_every_snapshot_holds_its_iterate_and_resumes(tmp_path):
    words = [*GAME, "trials=2"]
    whole = solve(tmp_path / "a.h5", *words, "stop.iterations=30", "output.snapshot_every=10")
    snapshots = sorted(tmp_path.glob("a.0*"))
    assert [each.name for each in snapshots] == [f"a.0000000{k}0.h5" for k in (1, 2, 3)]
    for count, snapshot in zip((10, 20, 30), snapshots, strict=True):
        short = solve(tmp_path / "short.h5", *words, f"stop.iterations={count}")
        np.testing.assert_array_equal(read(snapshot)["solution/policy"], short["solution/policy"])
        assert_same_bits(whole, resume(snapshot))


def test_a_game_file_may_move_but_not_change(tmp_path):
    game, path = shutil.copy(DATA / "mfg_random.h5", tmp_path / "g.h5"), tmp_path / "a.h5"
    game.chmod(0o644)
    solve(path, f"game.file={game}", "stop.iterations=2")
    moved = game.rename(tmp_path / "moved.h5")
    assert "g.h5" in refusal("resume", path, "stop.iterations=3")
    assert resume(path, "stop.iterations=3", f"game.file={moved}")["@iteration"] == 3
    with h5py.File(moved, "r+") as file:
        file["reward"][0, 0] += 1e-9
    assert "moved.h5 has changed" in refusal("resume", path, "stop.iterations=4")


def test_a_plugin_is_loaded_only_if_named_and_must_not_change(tmp_path):
    plugin, path, mark = build_awkward_game(tmp_path), tmp_path / "a.h5", tmp_path / "loaded"
    watched = {"AMSA_TEST_MARK": str(mark)}
    solve(path, plugin, "stop.iterations=2")
    assert plugin in refusal("resume", path, "stop.iterations=3", env=watched)
    assert plugin in refusal("resume", path, "game.plugin=auto", env=watched)
    assert plugin in refusal("evaluate", "--policy", path, env=watched)
    refusal("run", *GAME, f"output.file={path}", "--continue", env=watched)
    amsa("show", path, env=watched)
    assert not mark.exists()
    assert resume(path, plugin, "stop.iterations=3", env=watched)["@iteration"] == 3
    assert mark.exists()
    build_awkward_game(tmp_path, "-O1")
    assert "has changed" in refusal("resume", path, plugin, "stop.iterations=4")
