"""A result names its files relative to itself, so its folder can be moved or shared."""

import shutil

import pytest
import walk
import yaml
from support import amsa, assert_same_bits, build_plugin, evaluate, read, refusal, resume, solve

RUN = ["sampler.agents=32", "start.policy=start.h5:/solution/policy"]


def settings(path):
    return yaml.safe_load(read(path)["@config"])


@pytest.fixture
def study(tmp_path):
    folder = tmp_path / "secret"
    (folder / "out").mkdir(parents=True)
    walk.write(folder / "game.h5", walk.arrays("mfg"), "mfg")
    return folder


def test_a_folder_works_after_a_move_and_does_not_say_where_it_was(study, tmp_path):
    words = [f"game.file={study}/game.h5", *RUN]
    solve(study / "start.h5", words[0], "stop.iterations=1")
    whole = solve(study / "whole.h5", *words, "stop.iterations=9", cwd=study)
    solve(study / "out/a.h5", *words, "stop.iterations=5", "output.snapshot_every=2", cwd=study)
    evaluate("--policy", study / "out/a.h5", "--output", study / "scored.h5", cwd=tmp_path)
    amsa("simulate", study / "out/a.h5", "players=3", "--output", study / "played.h5")
    amsa("sweep", *words, "stop.iterations=5", "sweep.seed=[0]", "--dir", "grid", cwd=study)
    saved = settings(study / "out/a.h5")
    assert (saved["game"]["file"], saved["output"]["file"]) == ("../game.h5", "a.h5")
    assert saved["start"]["policy"] == "../start.h5:/solution/policy"
    assert read(study / "played.h5")["@result"] == "out/a.h5"
    for path in study.rglob("*.*"):
        assert b"secret" not in path.read_bytes(), path

    (tmp_path / "far").mkdir()
    moved, total = study.rename(tmp_path / "far/moved"), "stop.iterations=9"
    result, words = moved / "out/a.h5", ["game.file=game.h5", *RUN, total]
    assert evaluate("--policy", result, cwd="/") == evaluate("--policy", moved / "scored.h5")
    amsa("simulate", result, "players=3", cwd="/")
    assert_same_bits(whole, resume(moved / "out/a.000000002.h5", total, cwd="/"))
    (moved / "out/again.yaml").write_text(read(result)["@config"])
    assert_same_bits(read(result), solve(tmp_path / "b.h5", moved / "out/again.yaml", cwd="/"))
    amsa("run", *words, "output.file=out/a.h5", "--continue", cwd=moved)
    assert_same_bits(whole, read(result))
    amsa("sweep", *words, "sweep.seed=[0]", "--dir", "grid", cwd=moved)
    assert_same_bits(whole, read(moved / "grid/point-0000.h5"))
    other = "start.policy=whole.h5:/solution/policy"
    assert "start.policy: it cannot change" in refusal("resume", result, other, cwd=moved)
    (moved / "start.h5").unlink()
    assert resume(result, "stop.iterations=10", cwd="/")["@iteration"] == 10


def test_a_plugin_moves_with_its_result(study, tmp_path):
    library = build_plugin(walk.PLUGIN, study)
    solve(study / "out/a.h5", f"game.plugin={library}", "sampler.agents=8", "stop.iterations=2")
    assert b"secret" not in (study / "out/a.h5").read_bytes()
    moved = study.rename(tmp_path / "moved")
    named = f"game.plugin={moved / library.name}"
    assert named in refusal("resume", moved / "out/a.h5")
    assert resume(moved / "out/a.h5", named, "stop.iterations=3")["@iteration"] == 3


@pytest.mark.parametrize(
    ("game", "output", "expected"),
    [
        ("secret/out/../game.h5", "secret/a.h5", "game.h5"),
        ("link/game.h5", "secret/a.h5", "game.h5"),
        ("secret/game.h5", "link/out/a.h5", "../game.h5"),
        ("secret/game.h5", "scratch/dangling.h5", "game.h5"),
        ("scratch/games/game.h5", "scratch/a.h5", "games/game.h5"),
        ("secret/game.h5", "scratch/a.h5", "~/game.h5"),
        ("secret/auto", "secret/a.h5", "./auto"),
    ],
)
def test_the_nearest_way_to_a_game_is_kept(study, tmp_path, game, output, expected):
    (tmp_path / "link").symlink_to(study)
    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch/games").symlink_to(study)
    (tmp_path / "scratch/dangling.h5").symlink_to(study / "a.h5")
    shutil.copy(study / "game.h5", study / "auto")
    home, path = {"HOME": str(study)}, tmp_path / output
    solve(path, f"game.file={game}", RUN[0], "stop.iterations=1", cwd=tmp_path, env=home)
    assert settings(path)["game"]["file"] == expected
    assert b"secret" not in path.read_bytes()
    assert resume(path, "stop.iterations=2", cwd="/", env=home)["@iteration"] == 2
