"""HDF5 games whose values are named, packed or kept elsewhere: the same game, or a refusal."""

import functools
import itertools

import h5py
import numpy as np
import pytest
import walk
import xarray as xr
from support import amsa, evaluate, refusal, solve

RANDOM = np.random.default_rng(0)
GAME = {
    "transition": RANDOM.dirichlet(np.ones(3), (3, 3)),
    "reward": RANDOM.integers(-300, 300, (3, 3)) / 100,
}
NAMES = {"transition": ("state", "action", "next_state"), "reward": ("state", "action")}
STEPS = 4


def right(datasets=GAME, discount=walk.DISCOUNT):
    return pytest.approx(walk.exploitability(datasets, discount=discount, horizon=STEPS), rel=1e-9)


def score(path, *words, **options):
    return evaluate(f"game.file={path}", *words, **options)["exploitability"]


def refused(path):
    return refusal("check", f"game.file={path}")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "g.h5"


def started(path, *left_out):
    """The open file of the game, which has a horizon and no criterion."""
    kept = {name: values for name, values in GAME.items() if name not in left_out}
    return h5py.File(walk.write(path, kept, horizon=STEPS), "a")


def test_a_horizon_without_a_criterion_is_finite(path):
    started(path).close()
    assert score(path) == right()
    discounted = score(path, "game.criterion=discounted")
    walk.write(path, GAME)
    assert score(path) == discounted
    assert score(path, f"game.horizon={STEPS}") == right()


# ---- Names of axes ----


def by_label(dataset, names):
    for dimension, name in zip(dataset.dims, names, strict=True):
        dimension.label = name


def by_scale(dataset, names):
    for dimension, name in zip(dataset.dims, names, strict=True):
        scale = dataset.file.require_dataset(f"user/{name}", 3, int, data=range(3))
        scale.make_scale()
        dimension.attach_scale(scale)


def by_text(dataset, names):
    dataset.attrs["axes"] = (
        ", ".join(names).replace("next_state", "State To").replace("on", "on_id")
    )


def by_list(dataset, names):
    dataset.attrs["dims"] = [{"state": "s", "action": "a"}.get(name, "s'") for name in names]


@pytest.mark.parametrize(
    ("order", "naming"),
    zip(itertools.permutations(range(3)), [by_label, by_scale, by_text, by_list] * 2, strict=False),
)
def test_named_axes_may_come_in_any_order(path, order, naming):
    with started(path, *GAME) as file:
        for name, axes in (("transition", order), ("reward", (1, 0))):
            file[name] = GAME[name].transpose(axes)
            naming(file[name], [NAMES[name][axis] for axis in axes])
    assert score(path) == right()


def test_an_attribute_of_a_column_major_writer_names_its_own_order(path):
    with started(path, *GAME) as file:
        file.attrs["axes"] = "reversed"
        for name, values in GAME.items():
            file[name] = values.T
            by_text(file[name], NAMES[name])
    assert score(path) == right()


def as_xarray():
    labels = {"state": [10, 20, 30], "next_state": [10, 20, 30], "action": ["x", "y", "z"]}
    attributes = {"kind": "mfg", "discount": walk.DISCOUNT, "horizon": STEPS}
    game = xr.Dataset({name: (NAMES[name], GAME[name]) for name in GAME}, labels, attributes)
    return game.transpose("action", "next_state", "state")


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_netcdf_with_packed_rewards(tmp_path, engine):
    packed = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 2.0, "_FillValue": -9999}
    save = functools.partial(xr.Dataset.to_netcdf, engine=engine, encoding={"reward": packed})
    game, path = as_xarray().copy(deep=True), tmp_path / "g.nc"
    save(game, path)
    assert score(path) == right()
    result = solve(tmp_path / "r.h5", f"game.file={path}", "stop.iterations=1")
    assert list(result["solution/action"]) == [b"x", b"y", b"z"]

    save(game.isel(next_state=[2, 0, 1]), path)
    assert "in another order than those of /transition" in refused(path)
    game["reward"][0, 1] = np.nan
    save(game, path)
    assert "state 1 (20), action 0 (x): the value is NaN, or missing" in refused(path)
    legal = game["reward"].notnull()
    save(game.assign(legal=legal), path)
    assert score(path) == right(GAME | {"legal": legal.values.T})


def test_names_that_cannot_be_are_refused(path):
    with started(path, "reward") as file:
        file["reward"] = np.ones((3, 3, 3))
        by_label(file["reward"], ["state", "action", "feature"])
    assert "named [state, action, feature], but they must be [time," in refused(path)
    with started(path) as file:
        by_label(file["transition"], ["move", "town", "goal"])
        by_label(file["reward"], ["town", "move"])
    assert 'its axis "town" would be the state, but in /transition the action' in refused(path)
    with started(path) as file:
        by_label(file["reward"], ["state", "action"])
        by_text(file["reward"], ["action", "state"])
    assert "named twice" in refused(path)
    with started(path) as file:
        file["transition"].attrs["axes"] = "ASS"
    assert "its axes are named [ASS]" in refused(path)


# ---- Types ----


def test_a_bitfield_is_a_mask(path):
    legal = np.uint8([[1, 0, 1], [1, 1, 0], [0, 1, 1]])
    with started(path) as file:
        bits, space = h5py.h5t.STD_B8LE, h5py.h5s.create_simple(legal.shape)
        h5py.h5d.create(file.id, b"legal", bits, space).write(space, space, legal, mtype=bits)
    assert score(path) == right(GAME | {"legal": legal})


@pytest.mark.parametrize(
    "labels", [np.int64([-(2**63), 5, 2**53 + 1]), np.uint64([2**64 - 1, 2**64 - 2, 0])]
)
def test_long_labels_keep_their_digits(path, labels):
    with started(path) as file:
        file["coords/state"] = labels
    result = solve(path.with_name("r.h5"), f"game.file={path}", "stop.iterations=1")
    assert [int(label) for label in result["solution/state"]] == labels.tolist()


# ---- Values that lie elsewhere, or nowhere ----


def linked(file, part):
    with h5py.File(part, "w") as other:
        other.create_dataset("some/where", data=GAME["reward"], chunks=(1, 3))
    file["reward"] = h5py.ExternalLink(part.name, "some/where")


def virtual(file, part, rows=3):
    with h5py.File(part, "w") as other:
        other["values"] = GAME["reward"]
    layout = h5py.VirtualLayout((3, 3), float)
    layout[:rows] = h5py.VirtualSource(part.name, "values", (3, 3))[:rows]
    file.create_virtual_dataset("reward", layout)


def raw(file, part):
    part.write_bytes(GAME["reward"].tobytes())
    file.create_dataset("reward", (3, 3), float, external=[(part, 0, h5py.h5f.UNLIMITED)])


@pytest.mark.parametrize("keep", [linked, virtual, raw])
def test_a_source_is_read_fingerprinted_and_missed(path, keep):
    part, result = path.with_name("part"), path.with_name("r.h5")
    with started(path, "reward") as file:
        keep(file, part)
    assert score(path) == right()
    solve(result, f"game.file={path}", "stop.iterations=1")
    amsa("resume", result, "stop.iterations=2")
    kept = part.read_bytes()
    refusal("run", f"game.file={path}", f"output.file={part}", "--force")
    assert part.read_bytes() == kept
    part.write_bytes(part.read_bytes().replace(GAME["reward"][0].tobytes(), bytes(24)))
    assert "changed" in refusal("resume", result, "stop.iterations=3")
    part.write_bytes(part.read_bytes()[:40])
    assert "/reward: " in refused(path)
    part.unlink()
    assert "/reward: " in refused(path)


def short_source(file, part):
    virtual(file, part)
    with h5py.File(part, "w") as other:
        other["values"] = GAME["reward"][:2]


def renamed_source(file, part):
    virtual(file, part)
    with h5py.File(part, "a") as other:
        other.move("values", "others")


def one_chunk(file, _):
    file.create_dataset("reward", (3, 3), float, chunks=(1, 3))[0] = 1


def marked(file, _):
    file["reward"] = np.float32(GAME["reward"])
    file["reward"].attrs["missing_value"] = [1e30, GAME["reward"][2, 1]]


HOLES = {
    "give only 6 of its 9 values": functools.partial(virtual, rows=2),
    "it lacks some of the values": short_source,
    "part:/values: no such dataset": renamed_source,
    "its values were never written": lambda file, _: file.create_dataset("reward", (3, 3), float),
    "some of its values were never written": one_chunk,
    "state 2, action 1: the value is NaN, or missing": marked,
}


@pytest.mark.parametrize("message", HOLES)
def test_values_that_are_not_there_are_not_zeros(path, message):
    with started(path, "reward") as file:
        HOLES[message](file, path.with_name("part"))
    assert message in refused(path)


def test_a_fill_value_of_the_writers_own_is_a_value(path):
    with started(path, "reward") as file:
        file.create_dataset("reward", (3, 3), float, chunks=(1, 1), fillvalue=-1)[0, 1] = 2
        reward = file["reward"][()]
    assert score(path) == right(GAME | {"reward": reward})


# ---- What amsa does not read ----


@pytest.mark.parametrize(
    ("holder", "name"),
    [("/", "terminal_states"), ("/", "reward2"), ("/", "Objective"), ("reward", "discount")],
)
def test_an_attribute_that_could_change_the_game_is_refused(path, holder, name):
    with started(path) as file:
        file[holder].attrs[name] = 1
    assert f"the attribute {name} " in refused(path)


def test_a_dataset_that_could_change_the_game_is_refused(path):
    for name in ("terminated", "transition/terminated"):
        walk.write(path, walk.as_csr(GAME) | {name: np.ones(27)})
        assert f"/{name} is not part of a game file" in refused(path)
    assert "needs a horizon" in refused(walk.write(path, GAME | {"terminal_reward": np.ones(3)}))
    with started(path) as file:
        del file.attrs["discount"]
        file["discount"] = h5py.ExternalLink("gone.h5", "discount")
    assert "/discount: the dataset is damaged, or a link that leads nowhere" in refused(path)
