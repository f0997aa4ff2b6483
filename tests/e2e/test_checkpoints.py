"""No kill, full disk, damage, reader or second run costs a result."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from launching import background, wait_until
from support import ENVIRONMENT, amsa, assert_same_bits, command, read, refusal, resume, solve
from walk import peak_memory

RUN = ["game.name=random_mfg", "sampler.agents=2000", "output.metrics_every=50"]
CONTINUAL = ["output.checkpoint_seconds=0", "stop.iterations=1e9"]


def wait_for(condition, process):
    wait_until(lambda: condition() or process.poll() is not None, pause=0.0005)
    assert process.poll() is None, process.stderr.read()


def running(path, *words):
    """A run in the background, which gets SIGKILL at the end unless it has ended."""
    return background("run", *words, f"output.file={path}", "--continue", "--quiet")


def stop(process):
    process.send_signal(signal.SIGUSR1)
    assert process.wait(120) == 75


def temporaries(path):
    return set(path.parent.glob(f".{path.name}.tmp-*"))


def is_saving(path):
    with contextlib.suppress(FileNotFoundError):
        return any(file.stat().st_size for file in temporaries(path))
    return False


def version(path):
    return path.exists() and (path.stat().st_ino, path.stat().st_mtime_ns)


def wait_for_save(path, process):
    before = version(path)
    wait_for(lambda: version(path) != before, process)


def assert_ends_as_if_undisturbed(path):
    total = f"stop.iterations={read(path)['@iteration'] + 60}"
    resumed = resume(path, total)
    assert list(path.parent.iterdir()) == [path]
    assert_same_bits(resumed, solve(path.with_name("calm.h5"), *RUN, total))
    assert (np.diff(resumed["history/iteration"]) > 0).all()


@pytest.mark.parametrize("kills", [4, pytest.param(100, marks=pytest.mark.long)])
def test_kills_lose_nothing_that_was_saved(kills, tmp_path):
    """Saving is a twentieth of the time at most, so every other kill is aimed at a save."""
    path, chance, reached, torn = tmp_path / "r.h5", random.Random(0), 0, 0
    for kill in range(kills):
        with running(path, *RUN, *CONTINUAL) as process:
            for _ in range((1, 1, 0, 0, 2, 2)[kill % 6]):
                wait_for_save(path, process)
            if kill % 2:
                wait_for(lambda: is_saving(path), process)
            time.sleep(chance.uniform(0, 0.005 if kill % 2 else 0.3))
        saved = read(path)
        assert saved["@iteration"] >= reached
        assert len(temporaries(path)) <= 1
        reached, torn = saved["@iteration"], torn + len(temporaries(path))
    print(f"{torn} of {kills} kills left a temporary file; iteration {reached}")
    assert torn or kills < 100
    assert_ends_as_if_undisturbed(path)


@pytest.mark.long
def test_readers_and_a_second_run_disturb_nothing(tmp_path):
    path = tmp_path / "r.h5"
    with running(path, *RUN, *CONTINUAL) as process:
        wait_for_save(path, process)
        with h5py.File(path) as held:
            first, seen = held.attrs["iteration"], set()
            while len(seen) < 3:
                assert process.poll() is None
                seen.add(read(path)["@iteration"])
            assert json.loads(amsa("show", path, "--json").stdout)["status"] == "running"
            for second in (["run", *RUN, f"output.file={path}", "--force"], ["resume", path]):
                assert "another run is writing this file" in refusal(*second)
            stop(process)
            assert list(held["trials/iteration"]) == [first]
            assert_ends_as_if_undisturbed(path)


def test_a_link_and_the_permissions_survive_a_save(tmp_path):
    real, link = tmp_path / "real.h5", tmp_path / "link.h5"
    link.symlink_to(real.name)
    solve(link, *RUN, "stop.iterations=1")
    real.chmod(0o640)
    resume(link, "stop.iterations=2")
    assert link.is_symlink()
    assert (read(real)["@iteration"], real.stat().st_mode & 0o777) == (2, 0o640)


# ---- No room ----


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A checkpoint that takes several parcels from each rank to save."""
    path = tmp_path_factory.mktemp("large") / "r.h5"
    solve(path, "system.name=nested", "sampler.agents=4000000", "stop.iterations=1")
    return path


def assert_save_fails(wrapper, path, ranks, cause, expected):
    words = [*map(str, wrapper), *command("resume", path, "stop.iterations=2", ranks=ranks)]
    done = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    messages = [line for line in done.stderr.splitlines() if line.startswith("amsa: error: ")]
    assert (done.returncode, len(messages)) == (1, 1), done.stderr
    assert cause in messages[0]
    assert "HDF5" not in done.stderr
    assert os.listdir(path.parent) == [path.name]
    assert path.read_bytes() == expected.read_bytes()


def assert_full_disk_is_survived(checkpoint, spare_bytes, ranks, folder):
    """Runs on a small file system that only this test sees, and copies back what is left there."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    probe = [*private, 'mount -t tmpfs none "$0"', folder]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this system does not let a process mount a file system of its own")
    script = """
        cd "$0"; mount -t tmpfs -o "size=$1" none "$0"; cp "$2" "$0"; shift 2
        "$@" || status=$?
        (cd "$0" && tar c .) | tar x  # the working directory is still the one beneath
        exit $status"""
    wrapper = [*private, script, folder, checkpoint.stat().st_size + spare_bytes, checkpoint]
    assert_save_fails(wrapper, folder / checkpoint.name, ranks, "No space left", checkpoint)


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_full_disk_keeps_the_checkpoint(large, ranks, tmp_path):
    assert_full_disk_is_survived(large, large.stat().st_size // 2, ranks, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("twentieths", range(20))
def test_the_disk_may_fill_at_any_byte(small, twentieths, tmp_path):
    spare = (small.stat().st_size - 8192) * twentieths // 19
    assert_full_disk_is_survived(small, spare, 1 + twentieths % 4, tmp_path)


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_file_size_limit_keeps_the_checkpoint(large, ranks, tmp_path):
    path = Path(shutil.copy(large, tmp_path))
    wrapper = ["sh", "-c", f'ulimit -f {(large.stat().st_size - 1) // 512}; exec "$@"', "sh"]
    # The shared memory of Open MPI 5 is a file too, and by default a larger one.
    wrapper = ["env", "OMPI_MCA_btl_sm_segment_size=2097152", *wrapper]
    assert_save_fails(wrapper, path, ranks, "file-size limit", large)


# ---- Damage ----


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "r.h5"
    solve(path, *RUN, "stop.iterations=1")
    return path


def overwrite(path, at, replace):
    content = bytearray(path.read_bytes())
    content[at] = replace(content[at])
    path.write_bytes(content)


def chunk_of(path, name):
    with h5py.File(path) as file:
        chunk = file[name].id.get_chunk_info(0)
    return slice(chunk.byte_offset, chunk.byte_offset + chunk.size)


def edit(path, change):
    with h5py.File(path, "r+") as file:
        change(file)


ESTIMATE = "state/f/policy"
DAMAGE = {
    "No such file": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: os.truncate(path, path.stat().st_size - 1),
    "values are damaged": lambda path: overwrite(
        path, chunk_of(path, ESTIMATE).start, lambda x: ~x & 255
    ),
    f"values of /{ESTIMATE} do not match": lambda path: overwrite(
        path, chunk_of(path, ESTIMATE), lambda old: bytes(len(old))
    ),
    "attributes or its list": lambda path: path.write_bytes(
        path.read_bytes().replace(b"seed: 0", b"seed: 1")
    ),
    "list of datasets": lambda path: edit(path, lambda file: file.pop("history/samples")),
    "use a newer amsa": lambda path: edit(path, lambda f: f.attrs.modify("format_version", 99)),
    "/state has version 99": lambda path: edit(
        path, lambda f: f["state"].attrs.modify("version", 99)
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_or_newer_checkpoint_is_refused_and_kept(small, cause, tmp_path):
    path = Path(shutil.copy(small, tmp_path))
    DAMAGE[cause](path)
    before = version(path)
    ranks = 3 if cause.startswith("values") else 1  # only one rank reads that chunk
    assert cause in refusal("resume", path, "stop.iterations=2", ranks=ranks, timeout=60)
    assert version(path) == before


def test_a_users_additions_do_no_harm(small, tmp_path):
    path = Path(shutil.copy(small, tmp_path))
    edit(
        path, lambda file: (file.attrs.create("note", "mine"), file.update({"solution/mine": [1]}))
    )
    assert resume(path, "stop.iterations=2")["@iteration"] == 2


def test_a_file_that_one_rank_lacks_hangs_no_other(small, tmp_path):
    shutil.copy(small, tmp_path)
    (tmp_path / "elsewhere").mkdir()
    second = [":", "-n", 1, "-wdir", tmp_path / "elsewhere", *command("resume", small.name)]
    assert "No such file" in refusal(
        "resume", small.name, *second, ranks=2, cwd=tmp_path, timeout=60
    )


@pytest.mark.parametrize("signature", ["OHDR", "OCHK", "FHDB", "BTLF", "TREE", "GCOL"])
def test_damage_to_hdf5s_own_structures_is_refused(small, signature, tmp_path):
    """Some versions of HDF5 crash on a damaged list of links, and loop on a damaged heap."""
    path, sound = tmp_path / small.name, small.read_bytes()
    places = [found.start() for found in re.finditer(signature.encode(), sound)]
    for at in places[:3]:
        path.write_bytes(sound[: at + 16] + bytes(48) + sound[at + 64 :])
        assert "damaged" in refusal("resume", path, "stop.iterations=2", timeout=60)
    assert places


@pytest.mark.parametrize("cases", [12, pytest.param(600, marks=pytest.mark.long)])
def test_random_damage_never_gives_a_wrong_resume(small, cases, tmp_path):
    """Damage to unused bytes, or to what the next save writes anew, may pass."""
    path, chance, refused = tmp_path / small.name, random.Random(1), 0
    expected = solve(tmp_path / "sound.h5", *RUN, "stop.iterations=3")
    for case in range(cases):
        shutil.copy(small, path)
        at = chance.randrange(8192 if case % 3 == 0 else small.stat().st_size)
        if case % 2:
            overwrite(path, at, lambda old: old ^ 1 << chance.randrange(8))
        else:
            overwrite(path, slice(at, at + 8 ** chance.randint(1, 4)), lambda old: bytes(len(old)))
        done = amsa("resume", path, "stop.iterations=3", status=None, timeout=60)
        if done.returncode == 0:
            assert_same_bits(read(path), expected)
        else:
            assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), (at, done.stderr)
            refused += 1
    print(f"{refused} of {cases} refused")
    assert refused


# ---- Cost ----


@pytest.mark.long
def test_saving_a_growing_history_stays_under_five_percent(tmp_path):
    """Counts the share of looks that find a save under way. The ratio holds on a busy machine."""
    path, looks = tmp_path / "r.h5", []
    words = [
        *RUN,
        *CONTINUAL,
        "output.metrics_every=1",
        "output.record=[theta]",
        "stop.seconds=600",
    ]
    with running(path, *words) as process:
        wait_for_save(path, process)
        until = time.monotonic() + 20
        while time.monotonic() < until:
            time.sleep(0.001)
            looks.append(bool(temporaries(path)))
        wait_for_save(path, process)
    print(f"saving in {np.mean(looks):.2%} of the looks; {path.stat().st_size} bytes")
    assert 0 < np.mean(looks) < 0.05


def largest_peak(*words, ranks):
    status, megabytes = peak_memory(*words, ranks=ranks)
    assert status == 0
    return 1e6 * max(megabytes)


@pytest.mark.long
def test_no_rank_holds_the_whole_policy_to_save_resume_or_import(tmp_path):
    game = ["game.name=grid_crowd", "game.width=1000", "game.height=1000", "game.criterion=finite"]
    game += ["game.horizon=3", "stop.iterations=1"]
    path, copy = tmp_path / "r.h5", tmp_path / "copy.h5"
    policy = 3 * 1000 * 1000 * 5 * 8
    alone = largest_peak("run", *game, f"output.file={path}", ranks=1)
    for words in (
        ["run", *game, f"output.file={path}", "--force"],
        ["resume", path, "stop.iterations=2"],
        ["run", *game, f"output.file={copy}", f"start.policy={path}"],
    ):
        assert largest_peak(*words, ranks=4) < alone / 4 + policy / 2
