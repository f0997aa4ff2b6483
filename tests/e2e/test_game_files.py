"""HDF5 game files: what they mean, how people write them, and what is refused."""

import functools
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import walk
from manual import examples
from support import DATA, ROOT, amsa, assert_same_bits, evaluate, read, refusal, solve

PLAIN = walk.arrays(states=10)
EXPECTED = walk.exploitability(PLAIN)
SPARSE = walk.as_csr(PLAIN)


def score(path, *words, **options):
    return evaluate(f"game.file={path}", *words, **options)["exploitability"]


def notes(path, *words, **options):
    return amsa("evaluate", f"game.file={path}", *words, **options).stderr


def reverse(datasets):
    return {name: np.asarray(values).T for name, values in datasets.items()}


@functools.cache
def coupled(states=19, actions=3, horizon=4, aggregates=2, by_action=True):
    """A finite game with every dataset that changes its meaning, and no symmetry."""
    random = np.random.default_rng(1)
    rows = random.dirichlet(np.ones(states), (2, states, actions))
    weights = random.random((aggregates, states, actions)[: 2 + by_action]) / aggregates
    legal = random.random((states, actions)) < 0.8
    legal[:, 1] = True
    return {
        "transition": rows[0],
        "transition_coupling": (rows[1] - rows[0])[..., None] * random.random(aggregates),
        "reward": random.normal(size=(horizon, states, actions)),
        "reward_coupling": random.normal(size=(states, actions, aggregates)),
        "aggregate": weights,
        "congestion": random.random(states),
        "initial": random.dirichlet(np.ones(states)),
        "terminal_reward": random.normal(size=states),
        "legal": legal,
    }


# ---- What the datasets mean ----


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("layout", [dict, walk.as_csr, reverse])
def test_every_dataset_means_what_the_manual_says(tmp_path, layout, ranks):
    datasets = coupled(by_action=ranks == 1)
    path = walk.write(tmp_path / "g.h5", layout(datasets), criterion="finite")
    expected = walk.exploitability(datasets, horizon=4)
    assert score(path, ranks=ranks) == pytest.approx(expected, rel=1e-11)


def test_without_aggregates_the_coupling_is_to_the_distribution(tmp_path):
    datasets = PLAIN | {"reward_coupling": np.random.default_rng(0).normal(size=(10, 3, 10))}
    path = walk.write(tmp_path / "g.h5", datasets)
    with h5py.File(path, "a") as file:
        file["congestion"].attrs["floor"] = 0.1
    assert score(path) == pytest.approx(walk.exploitability(datasets, floor=0.1), rel=1e-9)


def test_settings_take_precedence(tmp_path):
    path = walk.write(tmp_path / "g.h5", PLAIN)
    words = ["game.criterion=finite", "game.horizon=3", "game.congestion=2", "game.floor=0.5"]
    expected = walk.exploitability(PLAIN | {"congestion": 2}, discount=1, horizon=3, floor=0.5)
    assert score(path, *words) == pytest.approx(expected, rel=1e-11)


def test_labels_reach_the_result_on_any_ranks(tmp_path):
    names = [f"Zürich {i}" for i in range(40)]
    labels = {"coords/state": names, "coords/action": np.float32([-0.1, 0, 0.1])}
    game = f"game.file={walk.write(tmp_path / 'g.h5', walk.arrays() | labels)}"
    solve(tmp_path / "r.h5", game, "stop.iterations=2", ranks=3)
    with h5py.File(tmp_path / "r.h5") as file:
        axes = file["solution/policy"].dims
        assert list(axes[1][0].asstr()) == names
        assert list(axes[2][0]) == [-0.1, 0, 0.1]


def test_files_of_format_version_1_keep_their_meaning():
    frozen = sorted((DATA / "games_v1").glob("*.h5"))
    assert frozen
    for path in frozen:
        with h5py.File(path) as file:
            expected = file["reference/exploitability"][()]
        assert score(path) == pytest.approx(expected, rel=1e-9), path.name


# ---- As people write them ----


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("f4", 1e-6), (">f8", 1e-9), ("f2", 1e-2), (np.longdouble, 1e-9)]
)
def test_any_float_type_with_gzip(tmp_path, dtype, tolerance):
    with h5py.File(tmp_path / "g.h5", "w") as file:
        file.attrs.update(kind=np.bytes_("mfg"), criterion=b"Discounted", discount=np.float32(0.8))
        for name, values in PLAIN.items():
            file.create_dataset(name, data=values.astype(dtype), compression="gzip", shuffle=True)
    assert score(tmp_path / "g.h5") == pytest.approx(EXPECTED, rel=tolerance)
    assert ("renormalised" in notes(tmp_path / "g.h5")) == (dtype == "f2")


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i8", bool])
def test_integers_and_booleans(tmp_path, dtype):
    datasets = {
        "transition": PLAIN["transition"] > 0.5,
        "reward": PLAIN["reward"] > -0.3,
        "legal": PLAIN["reward"] > -np.inf,
        "initial": np.arange(10) == 4,
    }
    stored = {name: values.astype(dtype) for name, values in datasets.items()}
    path = walk.write(tmp_path / "g.h5", stored, criterion="finite", horizon=np.uint8(6))
    expected = walk.exploitability({k: 1.0 * v for k, v in datasets.items()}, horizon=6)
    assert score(path) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(("dtype", "base"), [("i4", 0), ("i8", 0), ("u8", 1), ("f8", 1)])
def test_sparse_indices_may_be_unsorted_repeated_or_count_from_1(tmp_path, dtype, base):
    def backwards_twice(values):
        return np.tile(values.reshape(-1, 3)[:, ::-1], 2).ravel()

    datasets = SPARSE | {
        "transition/indptr": (2 * SPARSE["transition/indptr"] + base).astype(dtype),
        "transition/indices": (backwards_twice(SPARSE["transition/indices"]) + base).astype(dtype),
        "transition/data": backwards_twice(SPARSE["transition/data"]) / 2,
    }
    messy, dense = walk.write(tmp_path / "a.h5", datasets), walk.write(tmp_path / "b.h5", PLAIN)
    assert score(messy) == score(dense)


@pytest.mark.parametrize(
    "name", ["zero_sum", "tdc", "mfg_random", "mfg_ring_average", "openspiel_crowd"]
)
def test_a_file_of_any_kind_with_its_axes_reversed(tmp_path, name):
    path = shutil.copyfile(DATA / f"{name}.h5", tmp_path / "g.h5")
    with h5py.File(path, "a") as file:
        for key in [key for key in file if getattr(file[key], "ndim", 0) > 1]:
            values = file[key][()]
            del file[key]
            file[key] = values.T
    assert evaluate(f"game.file={path}") == evaluate(f"game.file={DATA / name}.h5")


def test_each_players_legal_actions(tmp_path):
    datasets, masks = (
        walk.arrays("zero_sum"),
        {"legal1": np.ones((40, 3)), "legal2": np.ones((40, 2))},
    )
    masks["legal1"][5, 2] = masks["legal2"][7, 0] = 0
    barred = changed("reward", (7, ..., 0), np.inf, changed("reward", (5, 2), -np.inf, datasets))
    plain, masked, infinite = (
        score(walk.write(tmp_path / "g.h5", form, "zero_sum"))
        for form in (datasets, datasets | masks, barred)
    )
    assert masked == infinite != plain


def write_as_matlab(path, datasets):
    """The layout of `save -v7.3`: a text header, no root attributes, and at least two axes."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["kind"] = np.uint16([[ord(letter)] for letter in "mfg"])
        for name, values in (datasets | {"discount": walk.DISCOUNT}).items():
            if name.startswith("transition/"):
                file[name.replace("indptr", "jc").replace("indices", "ir")] = values
                file["transition"].attrs["MATLAB_sparse"] = np.uint64(len(datasets["reward"]))
            else:
                file[name] = np.atleast_2d(values).T
                file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


@pytest.mark.parametrize("layout", [dict, walk.as_csr])
def test_matlab_files(tmp_path, layout):
    path = write_as_matlab(tmp_path / "game.mat", layout(PLAIN))
    assert score(path) == pytest.approx(EXPECTED, rel=1e-9)
    assert "read in reverse" in notes(path)


def test_as_many_states_as_actions_from_a_column_major_writer(tmp_path):
    lopsided = {name: coupled(3, 3, 1)[name].squeeze() for name in ("transition", "reward")}
    expected = pytest.approx(walk.exploitability(lopsided), rel=1e-9)
    assert score(write_as_matlab(tmp_path / "game.mat", lopsided)) == expected
    unmarked = walk.write(tmp_path / "julia.h5", reverse(lopsided))
    assert "set game.axes=reversed" in refusal("check", f"game.file={unmarked}")
    assert score(unmarked, "game.axes=reversed") == expected
    assert score(walk.write(tmp_path / "told.h5", reverse(lopsided), axes="reversed")) == expected

    either = lopsided | {"transition": np.eye(3)[np.add.outer(range(3), range(3)) % 3]}
    path = write_as_matlab(tmp_path / "either.mat", either)
    assert "fit either order; set game.axes=reversed" in refusal("check", f"game.file={path}")


def test_the_manuals_python_example_is_the_beach_of_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples("game-files.md", "python")[0], {})
    assert score("beach.h5") == pytest.approx(score(ROOT / "data" / "beach.h5"), rel=1e-12)


def run_r(code, folder):
    present = 'quit(status = !nzchar(system.file(package = "rhdf5")))'
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", present]):
        pytest.skip("R with rhdf5 is not installed")
    (folder / "script.R").write_text(code)
    subprocess.run(["Rscript", "script.R"], cwd=folder, check=True)


R_EXAMPLE = {
    "transition": np.eye(4)[np.add.outer(range(4), range(2)) % 4],
    "reward": np.arange(1, 9).reshape(2, 4).T / 8,
}


def test_the_manuals_r_example(tmp_path):
    run_r(examples("game-files.md", "r")[0], tmp_path)
    expected = walk.exploitability(R_EXAMPLE, discount=0.9)
    assert score(tmp_path / "game.h5", "system.name=mfg") == pytest.approx(expected, rel=1e-9)


R_WITH_ATTRIBUTES = """
file <- H5Fopen("game.h5")
for (name in c("kind", "discount")) {
  h5writeAttribute(as.vector(h5read(file, name)), file, name)
  h5delete(file, name)
}
h5write(matrix(1:8 != 3, 4, 2), file, "legal")
h5write(c(0L, 1L, 0L, 0L), file, "initial")
h5createGroup(file, "coords")
h5write(c("stay", "move"), file, "coords/action")
H5Fclose(file)
"""


@pytest.mark.long
def test_r_with_attributes_logicals_and_labels(tmp_path):
    run_r(examples("game-files.md", "r")[0] + R_WITH_ATTRIBUTES, tmp_path)
    legal = np.arange(1, 9).reshape(2, 4).T != 3
    datasets = R_EXAMPLE | {"legal": legal, "initial": np.eye(4)[1]}
    expected = walk.exploitability(datasets, discount=0.9)
    assert score(tmp_path / "game.h5", "system.name=mfg") == pytest.approx(expected, rel=1e-9)


def changed(name, index, value, datasets=PLAIN):
    array = datasets[name].copy()
    array[index] = value
    return datasets | {name: array}


def with_row(*row):
    return changed("transition", (9, 2), [*row, *[0] * (10 - len(row))])


@pytest.mark.parametrize("row", [(0.333,) * 3, (0.666, 0.333), (0.33,) * 3, (0.1667,) * 6])
def test_typed_rows_are_renormalised_with_a_note(tmp_path, row):
    path = walk.write(tmp_path / "g.h5", with_row(*row))
    expected = walk.exploitability(with_row(*np.divide(row, sum(row))))
    assert score(path) == pytest.approx(expected, rel=1e-9)
    assert notes(path).count("renormalised") == 1


# ---- Refusals ----


def without(name):
    return {key: values for key, values in PLAIN.items() if key != name}


BAD_DATASETS = {
    "state 9, action 2: the probabilities sum to 0.99, not 1": with_row(0.5, 0.49),
    "state 9, action 2: the probabilities sum to 0.9, not 1": with_row(0.3, 0.3, 0.3),
    "state 9, action 2: the probabilities sum to 0, not 1": with_row(),
    "state 9, action 2: a probability is negative (-0.5)": with_row(1.5, -0.5),
    "state 9, action 2: a probability is NaN": with_row(1, np.nan),
    "/reward: state 3, action 1: the value is NaN": changed("reward", (3, 1), np.nan),
    "/reward: state 3, action 1: the value is +inf": changed("reward", (3, 1), np.inf),
    "state 3: it has no legal action": changed("reward", 3, -np.inf),
    "/congestion: state 2: the value is NaN": changed("congestion", 2, np.nan),
    "/reward: its shape is [10, 2], but": PLAIN | {"reward": np.zeros((10, 2))},
    "/transition: its shape is [10, 3, 9], but": PLAIN | {"transition": np.ones((10, 3, 9)) / 9},
    "/initial: its shape is [9], but [state] is [10]": PLAIN | {"initial": np.ones(9) / 9},
    "/initial: the probabilities sum to 10, not 1": PLAIN | {"initial": np.ones(10)},
    "/coords/action: its shape is [2]": PLAIN | {"coords/action": ["a", "b"]},
    "/legal: state 0, action 0: the value is 2": PLAIN | {"legal": np.full((10, 3), 2)},
    "/reward: it must hold real numbers": PLAIN | {"reward": np.ones((10, 3), complex)},
    "/reward: it is empty": PLAIN | {"reward": np.ones((0, 3))},
    "/rewards is not part of a game file; did you mean /reward?": PLAIN | {"rewards": [0]},
    "/notes is not part of a game file; keep": PLAIN | {"notes/x": [0]},
    "/legal1 is not part of a game of kind mfg": PLAIN | {"legal1": np.ones((10, 3))},
    "/reward is missing": without("reward"),
    "/transition is missing": without("transition"),
    "/target_policy is missing": PLAIN | {"features": np.ones((10, 2))},
    "needs the criterion finite and the horizon 4": PLAIN | {"reward": np.ones((4, 10, 3))},
    "the successor 10 in `indices` is not a state": changed("transition/indices", 5, 10, SPARSE),
    "the successor -1 in `indices` is not a state": changed("transition/indices", 5, -1, SPARSE),
    "/transition/indptr: entry 7 is 1, but": changed("transition/indptr", 7, 1, SPARSE),
    "`data` has 1": SPARSE | {"transition/data": [1.0]},
    "it has 11 entries, but": SPARSE | {"transition/indptr": np.arange(11)},
}
BAD_ATTRIBUTES = {
    '"game" is none of mfg, mdp, zero_sum': {"kind": "game"},
    "only kind mfg sees the mean field": {"kind": "mdp"},
    "attribute discount: 1.5 is not a number from 0 to 1": {"discount": 1.5},
    "the attribute discount must be a number": {"discount": "high"},
    "attribute horizon: 2.5 is not a whole number": {"horizon": 2.5},
    "unknown attribute criterium; did you mean criterion?": {"criterium": "average"},
    "its format_version is 2": {"format_version": 2},
    "attribute state_shape": {"state_shape": [3, 3]},
}


@pytest.mark.parametrize("message", BAD_DATASETS | BAD_ATTRIBUTES)
def test_a_fault_is_named_and_nothing_is_written(tmp_path, message):
    datasets, attributes = BAD_DATASETS.get(message, PLAIN), BAD_ATTRIBUTES.get(message, {})
    path = walk.write(tmp_path / "g.h5", datasets, **attributes)
    found = refusal("run", f"game.file={path}", cwd=tmp_path)
    assert "g.h5" in found and message in found
    assert list(tmp_path.iterdir()) == [path]


def test_the_last_ranks_faults_and_notes_are_given_once(tmp_path):
    datasets = walk.arrays()
    typed = walk.write(tmp_path / "a.h5", changed("transition", (39, 1, 39), 0.699, datasets))
    assert notes(typed, ranks=3).count("renormalised") == 1
    wrong = walk.write(tmp_path / "b.h5", changed("transition", (39, 1, 39), 0.5, datasets))
    assert "state 39, action 1" in refusal("run", f"game.file={wrong}", ranks=3, cwd=tmp_path)


def test_a_users_own_attributes_are_ignored(tmp_path):
    own = {"taxes": 0.2, "format": "mine", "shape": "ring", "gamma": 2, "version": 7}
    path = walk.write(tmp_path / "g.h5", PLAIN | {"user/x": [0]}, **own)
    assert score(path) == pytest.approx(EXPECTED, rel=1e-9)


def test_a_filter_that_hdf5_lacks_is_named(tmp_path):
    with h5py.File(walk.write(tmp_path / "g.h5", without("reward")), "a") as file:
        file.create_dataset("reward", data=PLAIN["reward"], compression="lzf")
    found = refusal("check", f"game.file={tmp_path / 'g.h5'}", env={"HDF5_PLUGIN_PRELOAD": "::"})
    assert "(lzf); compress it with gzip" in found


def test_what_is_no_game_file(tmp_path):
    whole = walk.write(tmp_path / "g.h5", PLAIN).read_bytes()
    contents = {
        "truncated or damaged": whole[: len(whole) // 2],
        "the file is empty": b"",
        "not an HDF5 file": b"state,action\n",
        "np.savez(path, P=P, R=R)": b"\x93NUMPY",
        "Octave's text format; save it with the option -v7": b"# Created by Octave 7.3.0",
    }
    for message, content in contents.items():
        (tmp_path / "g.h5").write_bytes(content)
        assert message in refusal("check", f"game.file={tmp_path / 'g.h5'}")
    assert "No such file" in refusal("check", f"game.file={tmp_path / 'missing.h5'}")
    assert "not a regular file" in refusal("check", f"game.file={tmp_path}")


HUGE = 10**6
DECLARED = {
    "dense": {"transition": (HUGE, 3, HUGE), "reward": (HUGE, 3)},
    "past_the_limit": {"transition": (2**40, 3, 2**10), "reward": (2**40, 3)},
    "overflowing": {"transition": (2**40, 3, 2**40)},
    "times": {"reward": (HUGE, 10, 3)},
    "sparse": {"transition/indices": (2**40,), "transition/data": (2**40,)},
    "indptr": {"transition/indptr": (3 * 10**8 + 1,), "reward": (10**8, 3)},
}


@pytest.mark.parametrize("name", DECLARED)
def test_a_dataset_that_is_only_declared_costs_nothing(tmp_path, name):
    kept = SPARSE if name in ("sparse", "indptr") else PLAIN
    kept = {key: kept[key] for key in kept.keys() - DECLARED[name] - {"congestion"}}
    with h5py.File(walk.write(tmp_path / "g.h5", kept), "a") as file:
        for key, shape in DECLARED[name].items():
            file.create_dataset(key, shape, "f8", chunks=(1,) * len(shape))
    status, megabytes = walk.peak_memory("check", f"game.file={tmp_path / 'g.h5'}")
    assert status == 2 and max(megabytes) < 100


# ---- Large files ----


@pytest.mark.long
@pytest.mark.parametrize("form", ["csr", "csv"])
def test_a_rank_holds_only_its_block_of_a_large_file(tmp_path, form):
    path = walk.write_large(tmp_path / f"game.{form}", 200_000)
    words = ["run", f"game.file={path}", *walk.CSV_SETTINGS, "stop.iterations=1"]
    words += ["metrics.exploitability=false", "--quiet"]
    peaks, results = [], []
    for ranks in (1, 4):
        result = tmp_path / f"{ranks}.h5"
        status, megabytes = walk.peak_memory(*words, f"output.file={result}", ranks=ranks)
        assert status == 0
        peaks.append(max(megabytes))
        results.append(read(result))
    assert peaks[1] < 0.5 * peaks[0]
    assert_same_bits(*results)
