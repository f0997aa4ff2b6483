"""Grids whose axes have names and values: in games, in results, in Python and in plots."""

import functools

import h5py
import numpy as np
import package  # noqa: F401, for the path to amsa
import pytest
import support
import walk
import xarray as xr
from scipy.io import savemat
from toolboxes import refused

import amsa
import amsa.plot

LONG = pytest.mark.long
AXES = {"income": ["low", "high"], "assets": [0, 0.1, 0.5, 2, 1e3]}
GAME = walk.arrays(states=10)
STOP = {"iterations": 3}
array_equal = np.testing.assert_array_equal


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def solved(**options):
    path = amsa.write_game("g.h5", **GAME, **options)
    return amsa.solve(game={"file": path}, stop=STOP, output={"file": "r.h5"}, mode="force")


def assert_on_grid(solution):
    assert solution.policy.dims[-3:] == ("income", "assets", "action")
    assert {name: solution[name].values.tolist() for name in AXES} == AXES


def test_a_result_loads_in_the_grids_shape_and_goes_back_in():
    plain = solved(state_shape=(2, 5), discount=0.8).solution
    result = solved(axes=AXES, discount=0.8)
    assert plain.policy.dims == ("trial", "state", "action")
    assert_on_grid(result.solution)
    array_equal(result.solution.policy.sel(income="high", assets=0.5), plain.policy[:, 7])
    assert result.solution.state.sel(income="high", assets=0.5) == 7
    turned = result.solution.policy.transpose("trial", "assets", "income", "action")
    found = amsa.evaluate(game={"file": "g.h5"}, policy=turned)
    assert found["exploitability"] == pytest.approx(result.metrics.exploitability.item())


def test_a_game_of_functions():
    reward = np.nan_to_num(GAME["reward"], neginf=-9)
    transition = GAME["transition"] + (GAME["transition"].sum(-1, keepdims=True) == 0) / 10
    game = functools.partial(amsa.Game, actions=3, horizon=2, transition=transition)
    plain = game(states=10, reward=lambda t, u: reward - u[:, None])
    named = game(axes=AXES, reward=lambda t, u: (reward - u[:, None]).reshape(2, 5, 3))
    plain, named = (amsa.solve(game=each, stop=STOP).solution for each in (plain, named))
    assert_on_grid(named)
    array_equal(named.mean_field.values.ravel(), plain.mean_field.values.ravel())
    with pytest.raises(amsa.Error, match="does not have the game's 9 states"):
        game(states=9, axes=AXES, reward=0)


def test_a_built_in_game_keeps_its_shape_unless_its_axes_are_named():
    game = {"name": "aiyagari", "assets": 5, "max_assets": 8}
    plain = amsa.solve(game=game, stop=STOP).solution.mean_field
    named = amsa.solve(game=game | {"state_axes": "income, assets"}, stop=STOP).solution.mean_field
    assert plain.dims == ("trial", "state")
    array_equal(named, plain.values.reshape(1, 2, 5))
    array_equal(named.income, [0.1, 1])
    np.testing.assert_allclose(named.assets, [0, 2, 4, 6, 8], atol=1e-9)
    assert named.state[1, 2] == "high income, assets 4"


def heights(figure, title):
    place = next(f for strip in figure.subfigs for f in strip.subfigs if f.get_suptitle() == title)
    return place.axes[0], [bar.get_height() for bar in place.axes[0].patches]


def test_plots_show_marginals():
    result = solved(axes=AXES, discount=0.8)
    crowd, value = (result.solution[name].values[0] for name in ("mean_field", "value"))
    figure = amsa.plot.figure(result)
    axes, bars = heights(figure, "mean field along assets")
    np.testing.assert_allclose(bars, crowd.sum(0))
    assert axes.get_xlabel() == "assets"
    axes = heights(figure, "mean field")[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("income", "assets")
    bars = heights(amsa.plot.figure("r.h5", "value", along="income"), "value along income")[1]
    np.testing.assert_allclose(bars, np.average(value, 1, crowd))
    with pytest.raises(amsa.Error, match="no axis age of the states; only income, assets"):
        amsa.plot.figure(result, along="age")


@LONG
@pytest.mark.parametrize("terms", [{"horizon": 6}, {"discount": 0.8}])
@pytest.mark.parametrize(
    "axes", [{"x": 10}, {"value": 2, "time": 5}, {"y": 2, "point": 1, "x": 5}], ids=str
)
def test_any_names_and_lengths_are_drawn(axes, terms):
    result = solved(axes=axes, **terms)
    assert result.solution.value.shape[-len(axes) :] == tuple(axes.values())
    for along in (None, result.solution.value.dims[-1]):
        amsa.plot.figure(result, ["mean_field", "policy", "value"], along=along).savefig("f.png")


@LONG
def test_ranks_a_resume_and_other_readers(tmp_path):
    axes = {"row": list("abcd"), "column": np.arange(25) / 4}
    amsa.write_game("g.h5", **walk.arrays(states=100), axes=axes, discount=0.8)
    support.assert_reproducible(tmp_path, "game.file=g.h5", iterations=4, ranks=(3,))
    grid = xr.open_dataset("paused.h5", group="solution/grid", engine="netcdf4")
    array_equal(grid.column, axes["column"])
    with h5py.File("paused.h5") as file:
        assert file.attrs["state_axes"] == b"row,column" and "user" not in file
    support.amsa("export", "paused.h5", "--csv", "tables")
    lines = (tmp_path / "tables" / "value.csv").read_text().splitlines()
    assert lines[0] == "trial,state,row,column,value" and lines[28].startswith("0,27,b,0.5,")
    assert amsa.simulate("paused.h5", players=10, output="s.h5")["distance"] > 0


@LONG
def test_archives_name_axes_too():
    coords = {"income": np.array(AXES["income"], object), "assets": AXES["assets"]}
    savemat("g.mat", {**GAME, "state_axes": "income,assets", "coords": coords})
    np.savez("g.npz", **GAME, state_axes=list(AXES), **{f"coords/{k}": AXES[k] for k in AXES})
    for path in ("g.mat", "g.npz"):
        assert_on_grid(amsa.solve(game={"file": path, "discount": 0.8}, stop=STOP).solution)


@LONG
def test_faults_in_a_grid_are_named(tmp_path):
    def written(coords, **attributes):
        coords = {f"coords/{name}": values for name, values in coords.items()}
        return walk.write(tmp_path / "g.h5", GAME | coords, **attributes)

    named = functools.partial(written, state_axes="income,assets")
    assert "needs its values, in /coords/assets" in refused(named({"income": [1, 2]}))
    assert "has 15 cells, but it has 10" in refused(named(AXES | {"income": [1, 2, 3]}))
    assert "do not fit the state_shape" in refused(named(AXES, state_shape=[5, 2]))
    assert "axis 1 of the grid lacks one" in refused(named(AXES | {"income": [1, np.nan]}))
    assert "has the name of another" in refused(named(AXES), "game.state_axes=x,x")
    assert "grid has 2 axes" in refused(named(AXES), "game.state_axes=x")
    assert "the game has no grid" in refused(written({}), "game.state_axes=x")
    own = support.solve("r.h5", f"game.file={named({}, state_shape=[2, 5])}", "stop.iterations=1")
    assert "@state_axes" not in own
