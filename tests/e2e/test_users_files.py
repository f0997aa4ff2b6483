"""No command replaces its own input, or what it did not write; a save keeps a user's additions."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from launching import background, wait_until
from support import (
    DATA,
    PROGRAM,
    ROOT,
    amsa,
    assert_same_bits,
    build_plugin,
    read,
    refusal,
    resume,
    solve,
)

RUN = ["game.name=random_mfg", "game.states=4", "sampler.agents=50", "stop.iterations=20"]
SNAPSHOTS = [*RUN, "output.snapshot_every=10", "output.file=r.h5"]
SNAPSHOT = "r.000000010.h5"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "r.h5"
    solve(path, *RUN)
    return path


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch, original):
    monkeypatch.chdir(tmp_path)
    shutil.copy(original, "done.h5")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(cause, *words, **options):
    before = files()
    assert cause in refusal(*words, **options)
    assert files() == before


# ---- Inputs ----


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_force_spares_the_config(link):
    Path("a.yaml").write_text("game: {name: sir}\nstop: {iterations: 1}\n")
    if link:
        link("a.yaml", "b.h5")
    assert_refused(
        "an input", "run", "a.yaml", f"output.file={'b.h5' if link else 'a.yaml'}", "--force"
    )


@pytest.mark.parametrize(
    "words",
    [
        ["game.file=game.h5", "output.file=./game.h5"],
        [*RUN, "start.policy=done.h5", "output.file=done.h5"],
        [*RUN, "start.policy=done.h5:/solution/policy", "output.file=done.h5"],
        [*RUN, "start.file=done.h5", "output.file=done.h5"],
    ],
)
def test_force_spares_the_game_and_the_start(words):
    shutil.copy(DATA / "mfg_random.h5", "game.h5")
    assert_refused("an input", "run", *words, "--force")


def test_force_spares_a_file_that_the_game_links_to():
    shutil.copy(DATA / "mfg_random.h5", "part.h5")
    with h5py.File(shutil.copy("part.h5", "game.h5"), "r+") as file:
        del file["reward"]
        file["reward"] = h5py.ExternalLink("part.h5", "/reward")
    assert_refused("an input", "run", "game.file=game.h5", "output.file=part.h5", "--force")


def test_force_spares_a_plugin_and_the_files_of_its_options(tmp_path):
    source = (Path(__file__).parent / "awkward_game.c").read_text()
    source = source.replace("int fail;", "int fail; const char *map;").replace(
        "    {0}};", '{"map", AMSA_PATH, offsetof(parameters, map), NULL, NULL, "A map"}, {0}};'
    )
    Path("mapped.c").write_text(source)
    library = build_plugin(Path("mapped.c"), tmp_path)
    Path("map.txt").write_text("..#")
    words = ["run", f"game.plugin={library}", "game.map=map.txt", "stop.iterations=1", "--force"]
    assert_refused("an input", *words, "output.file=map.txt", ranks=2)
    assert_refused("an input", *words, f"output.file={library}")


def test_evaluate_replaces_only_its_own_untouched_output():
    words = ["evaluate", "--policy", "done.h5", "--output", "e.h5"]
    amsa(*words)
    with h5py.File("e.h5", "r+") as file:
        file["mine"] = [1, 2]
    amsa(*words)
    assert list(read("e.h5")["mine"]) == [1, 2]
    assert_refused("an input", "evaluate", "--policy", "e.h5", "--output", "e.h5")
    with h5py.File("e.h5", "r+") as file:
        file["solution/policy"][0, 0] = np.eye(10)[0]
    assert_refused("no earlier evaluation", *words)


def test_simulate_replaces_only_its_own_untouched_output():
    words = ["simulate", "done.h5", "players=5", "steps=3", "--output"]
    amsa(*words, "s.h5", "episodes=2")
    amsa(*words, "s.h5", "episodes=3")
    assert_refused("no earlier simulation", *words, "done.h5")
    with h5py.File("s.h5", "r+") as file:
        file.attrs["note"] = "mine"
    assert_refused("no earlier simulation", *words, "s.h5")


# ---- Snapshots ----


def test_a_snapshot_replaces_an_earlier_one_but_no_other_file():
    Path(SNAPSHOT).write_text("mine")
    assert_refused("no snapshot", "run", *SNAPSHOTS, "stop.iterations=auto", "--force", ranks=2)
    Path(SNAPSHOT).rename("r.000000015.h5")  # a name that this run does not use
    amsa("run", *SNAPSHOTS)
    with h5py.File(SNAPSHOT, "r+") as file:
        file.attrs["note"] = "mine"
    amsa("run", *SNAPSHOTS, "seed=7", "--force")
    assert "seed: 7" in read(SNAPSHOT)["@config"]
    assert read(SNAPSHOT)["@note"] == "mine"
    assert_refused("an input", "run", *SNAPSHOTS, f"start.policy={SNAPSHOT}", "--force")
    resume(SNAPSHOT, "output.snapshot_every=0")
    assert_refused("no snapshot", "run", *SNAPSHOTS, "--force")


# ---- Additions ----


def add_things(path):
    with h5py.File(path, "r+", libver=("v110", "v110")) as file:
        file.attrs.update(note="mine", tags=["a", "bc"], long=np.arange(20000.0))
        file["solution"].attrs["seen"] = True
        file["solution/policy"].attrs["units"] = "probability"
        file["solution/mine"] = [1.5, 2.5]
        file["metrics/welfare_of_mine"] = 3
        file.create_group("empty")
        group = file.create_group("analysis/deep", track_order=True)
        group.attrs["about"] = file["solution/policy"].ref
        packed = group.create_dataset(
            "packed", data=np.eye(4), compression="gzip", maxshape=(None, 4)
        )
        group["words"] = ["one", "three"]
        group["x"] = [4, 3, 2, 1]
        group["x"].make_scale("x")
        packed.dims[0].attach_scale(group["x"])
        packed.dims[1].attach_scale(file["solution/state"])
        group.create_dataset("cells", data=[packed.ref], dtype=h5py.ref_dtype)
        file["latest"] = h5py.SoftLink("/solution/policy")
        file["elsewhere"] = h5py.ExternalLink("absent.h5", "/x")


def assert_has_things(path):
    with h5py.File(path) as file:
        assert (file.attrs["note"], list(file.attrs["tags"])) == ("mine", ["a", "bc"])
        assert list(file.attrs["long"]) == list(range(20000))
        assert file["solution"].attrs["seen"]
        assert file["solution/policy"].attrs["units"] == "probability"
        assert (list(file["solution/mine"]), file["metrics/welfare_of_mine"][()]) == ([1.5, 2.5], 3)
        assert list(file["empty"]) == []
        group = file["analysis/deep"]
        assert file[group.attrs["about"]] == file["solution/policy"] == file["latest"]
        np.testing.assert_array_equal(file[group["cells"][0]], np.eye(4))
        assert list(group["words"]) == [b"one", b"three"]
        scales = [axis[0].name for axis in group["packed"].dims]
        assert scales == ["/analysis/deep/x", "/solution/state"]
        assert file.get("elsewhere", getlink=True).filename == "absent.h5"


def test_a_save_keeps_what_a_user_added_until_force_replaces_the_result():
    add_things("done.h5")
    resume("done.h5", "stop.iterations=30", ranks=2)
    assert_has_things("done.h5")
    amsa("resume", "done.h5", "stop.iterations=40", "output.file=copy.h5")
    assert_has_things("copy.h5")
    assert_same_bits(solve("whole.h5", *RUN, "stop.iterations=40"), without_additions("copy.h5"))
    assert "@note" not in solve("done.h5", *RUN)


def without_additions(path):
    return {name: value for name, value in read(path).items() if not name.endswith("mine")}


def test_an_addition_whose_name_amsa_comes_to_need_moves_aside():
    with h5py.File("done.h5", "r+") as file:
        file["history/theta/policy"] = [7]
    found = resume("done.h5", "stop.iterations=30", "output.record=[theta]")
    assert list(found["user/history/theta/policy"]) == [7]
    assert found["history/theta/policy"].shape[-2:] == (4, 10)


def test_a_result_that_is_open_for_writing_is_kept_whole():
    with h5py.File("done.h5", "r+") as file:
        assert "kept as " in amsa("resume", "done.h5", "stop.iterations=30").stderr
        file["mine"] = [1]
    assert (read("done.h5")["@iteration"], list(read("done.h5.kept-1")["mine"])) == (30, [1])


def test_additions_in_a_later_format_than_amsas_hdf5_knows_are_not_lost():
    with h5py.File("done.h5", "r+", libver="latest") as file:
        file.create_dataset("mine", data=[1, 2], compression="gzip")
    assert resume("done.h5", "stop.iterations=30")["@iteration"] == 30
    assert [list(read(path).get("mine", [])) for path in Path().iterdir()].count([1, 2]) == 1


def test_what_a_user_does_during_a_run_is_kept():
    words = [*RUN, "stop.iterations=1e12", "output.checkpoint_seconds=0", "output.file=r.h5"]
    with background("run", *words, "--quiet") as process:
        wait_until(Path("r.h5").exists)
        while True:  # a save that is under way has read the file already
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if not list(Path().glob(".r.h5.tmp-*")):
                break
            process.send_signal(signal.SIGCONT)
        with h5py.File("r.h5", "r+") as file:
            file["mine"] = [1]
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 75
    assert (read("r.h5")["@status"], list(read("r.h5")["mine"])) == ("stopped", [1])


# ---- Tables ----

EXPORT = ["export", "done.h5", "--csv", "out"]
SWEEP = ["sweep", *RUN, "sweep.seed=[1,2]", "--dir", "out"]


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def test_export_replaces_its_own_tables_and_a_users_only_by_force():
    Path("out").mkdir()
    Path("out/policy.csv").write_text("mine")
    assert_refused("--force", *EXPORT)
    amsa(*EXPORT, "--force")
    earlier = Path("out/policy.csv").read_text()
    resume("done.h5", "stop.iterations=30")
    amsa(*EXPORT)
    assert Path("out/policy.csv").read_text() != earlier
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)  # without the seals
    amsa("export", "done.h5", "--csv", "copy")
    append("out/history.csv", "my remark\n")
    assert_refused("history.csv exists", *EXPORT)


def test_export_spares_its_result():
    Path("out").mkdir()
    Path("out/value.csv").symlink_to("../done.h5")
    assert_refused("the result itself", *EXPORT, "--force")
    Path("done.h5").replace("out/value.csv")
    assert_refused("the result itself", "export", "out/value.csv", "--csv", "out", "--force")


@pytest.mark.parametrize("since", ["nothing", "edited", "moved"])
def test_export_spares_the_game_of_its_result(since):
    Path("out").mkdir()
    shutil.copy(ROOT / "data/machine.csv", "out/policy.csv")
    amsa("run", "game.file=out/policy.csv", "game.discount=0.9", "output.file=r.h5")
    if since == "edited":
        append("out/policy.csv", "\n")
    result = shutil.move("r.h5", "out") if since == "moved" else "r.h5"
    assert_refused("an input", "export", result, "--csv", "out", "--force")


def test_tables_are_known_again_on_a_file_system_without_extended_attributes(tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t ramfs none out; "
    Path("out").mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("this system does not let a process mount a file system of its own")
    solve(tmp_path / "other.h5", *RUN, "seed=3")
    script = """
        "$0" export done.h5 --csv out; "$0" export other.h5 --csv out; test -f out/.policy.csv.seal
        echo mine >> out/policy.csv; echo edited; "$0" export done.h5 --csv out"""
    done = subprocess.run([*private, mount + script, PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (2, "edited"), done.stderr


def test_a_sweep_replaces_its_own_table_and_a_users_only_by_force():
    Path("out").mkdir()
    Path("out/sweep.csv").write_text("mine")
    assert_refused("move it away", *SWEEP, ranks=2)
    amsa(*SWEEP, "--force")
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)  # without the seal
    for folder in ("out", "copy"):
        amsa(*SWEEP[:-1], folder, "stop.iterations=30")
        assert Path(folder, "sweep.csv").read_text().count(",30,") == 2
    append("out/sweep.csv", "my remark\n")
    assert_refused("move it away", *SWEEP)


@pytest.mark.parametrize("name", ["sweep.csv", "point-0007.h5"])
def test_a_sweep_spares_its_game_and_its_config(name):
    Path("out").mkdir()
    grid = ["sweep.game.discount=[0.5,0.6]", "stop.iterations=1", "--dir", "out", "--force"]
    shutil.copy(
        ROOT / "data" / ("machine.csv" if name == "sweep.csv" else "beach.h5"), f"out/{name}"
    )
    link = Path("game").with_suffix(Path(name).suffix)
    link.symlink_to(f"out/{name}")
    assert_refused("an input", "sweep", f"game.file={link}", *grid)
    Path("out", name).write_text("game: {name: aiyagari}\n")
    Path("a.yaml").symlink_to(f"out/{name}")
    assert_refused("an input", "sweep", "a.yaml", *grid)


def put_text(path):
    Path(path).write_text("mine")


def put_own_run(path):
    solve(Path(path), *RUN)


def put_renamed_point(path):
    Path("out/point-0000.h5").replace(path)


def put_annotated_point(path):
    with h5py.File(Path("out/point-0001.h5").replace(path), "r+") as file:
        file.attrs["note"] = "mine"


@pytest.mark.parametrize("put", [put_text, put_own_run, put_renamed_point, put_annotated_point])
def test_a_forced_sweep_removes_only_what_a_sweep_saved(put):
    amsa(*SWEEP, "stop.iterations=0", "sweep.seed=[1,2,3]")
    put("out/point-0001.h5")
    assert_refused("point-0001.h5 exists", *SWEEP, "--force")
    put_text("out/point-0000.000000007.h5")
    before = files()
    amsa(*SWEEP, "sweep.seed=[5]", "--force")
    for name in ("point-0001.h5", "point-0000.000000007.h5"):
        assert Path("out", name).read_bytes() == before[Path("out", name)]
    assert "seed: 5" in read("out/point-0000.h5")["@config"]
    assert not Path("out/point-0002.h5").exists()
