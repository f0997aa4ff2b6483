"""Games in NumPy's .npz and MATLAB's .mat, as those programs and SciPy save them."""

import shutil
import struct
import subprocess
import zipfile

import numpy as np
import pytest
import walk
from scipy import sparse
from scipy.io import savemat
from support import amsa, assert_reproducible, evaluate
from toolboxes import (
    BY_TRANSITION,
    DISCOUNT,
    P,
    R,
    action_first,
    action_last,
    assert_solved,
    optimum,
    process,
    refused,
)

LONG = pytest.mark.long


def npz(folder, save=np.savez, **arrays):
    save(folder / "g.npz", **arrays)
    return folder / "g.npz"


def mat(folder, compressed=True, **variables):
    savemat(folder / "g.mat", variables, do_compression=compressed)
    return folder / "g.mat"


def cells(array, form=sparse.csc_array):
    """A matrix for each action of an array [S, A, S']."""
    found = np.empty(array.shape[1], object)
    for action in range(len(found)):
        found[action] = form(array[:, action])
    return found


def few_quick(quick, *others):
    return [*quick, *(pytest.param(*each, marks=LONG) for each in others)]


# ---- NumPy ----


@pytest.mark.parametrize(
    ("save", "layout", "real", "whole"),
    few_quick(
        [(np.savez, "C", "<f8", "<i8"), (np.savez_compressed, "F", ">f4", ">i2")],
        (np.savez, "F", ">f8", "i1"),
        (np.savez_compressed, "C", "<f2", ">i4"),
        (np.savez, "C", ">f2", "<f4"),
        (np.savez, "F", np.longdouble, ">i8"),
    ),
)
def test_numpys_types_and_layouts(tmp_path, save, layout, real, whole):
    moves, paid = action_first(P).astype(real, layout), R.astype(whole, layout)
    assert_solved(npz(tmp_path, save, P=moves, R=paid), optimum())


def test_truth_values_texts_and_scalars(tmp_path):
    moves = np.eye(5, dtype=bool)[np.add.outer(range(5), range(3)) % 5]
    legal, names = R.max(1, keepdims=True) > R, np.array(["stay", "über", "跳"], ">U4")
    arrays = dict(transition=moves, reward=(R + 9).astype("u1"), legal=legal, kind="mdp")
    path = npz(tmp_path, **arrays, discount=np.float32(0.7), **{"coords/action": names})
    result = assert_solved(path, optimum(moves, np.where(legal, R + 9, -np.inf), 0.7), discount=0)
    assert [name.decode() for name in result["solution/action"]] == names.tolist()


def test_quantecons_names(tmp_path):
    moves, paid = process(3, 3)
    path = npz(tmp_path, Q=moves, R=paid[..., 0], beta=0.6)
    assert_solved(path, optimum(moves, paid[..., 0], 0.6), discount=0)


@LONG
@pytest.mark.parametrize("save", [npz, mat])
@pytest.mark.parametrize("kind", ["mfg", "zero_sum"])
def test_an_archive_holds_what_an_hdf5_file_does(tmp_path, save, kind):
    datasets = walk.arrays(kind)
    right = evaluate(f"game.file={walk.write(tmp_path / 'g.h5', datasets, kind)}")
    named = {"kind": kind} if kind == "zero_sum" else {}
    assert (
        evaluate(f"game.file={save(tmp_path, **datasets, **named, discount=walk.DISCOUNT)}")
        == right
    )


@LONG
def test_the_same_bits_on_ranks_and_after_a_resume(tmp_path):
    datasets = walk.arrays(states=100)
    moves = cells(datasets.pop("transition"))
    path = mat(tmp_path, P=moves, **datasets, gamma=DISCOUNT, floor=0.01)
    assert_reproducible(tmp_path, f"game.file={path}", iterations=4, ranks=(3,))


# ---- MATLAB ----

MATLAB = {
    "arrays": (dict(P=action_last(P), R=R), R),
    "sparse cells": (dict(P=cells(P), R=cells(BY_TRANSITION)), BY_TRANSITION),
    "a struct": (dict(mdp=dict(P=cells(P, np.float32), R=R.astype("i1"))), R),
    "by state": (dict(P=cells(P), R=R[:, :1]), R[:, 0]),
    "by state, in a row": (dict(P=action_last(P).astype("f4"), R=R[:, 0]), R[:, 0]),
    "a sparse reward": (dict(P=cells(P)[:, None], PR=sparse.csc_array(R)), R),
    "pages of rewards": (dict(P=cells(P), R=action_last(BY_TRANSITION)), BY_TRANSITION),
    "cells of rewards": (dict(P=action_last(P), R=cells(BY_TRANSITION)), BY_TRANSITION),
    "costs": (dict(P=cells(P), cost=cells(-BY_TRANSITION, np.array)), BY_TRANSITION),
    "columns": (dict(transition=sparse.csc_array(P.reshape(15, 5).T), reward=R), R),
}


@pytest.mark.parametrize(
    "name", few_quick(list(MATLAB)[:3], *([name] for name in list(MATLAB)[3:]))
)
def test_matlabs_forms(tmp_path, name):
    variables, paid = MATLAB[name]
    assert_solved(mat(tmp_path, name != "a struct", **variables), optimum(P, paid))


@LONG
def test_matlabs_logicals_and_texts(tmp_path):
    moves = np.eye(3, dtype=bool)[np.add.outer(range(3), range(3)) % 3]
    paid, names = process(3, 3)[1][..., 0], ["stay", "über", "go on"]
    coords = {"action": np.array(names, object), "state": np.array(["new", "worn", "old"])}
    path = mat(tmp_path, P=cells(moves), R=paid, criterion="discounted", coords=coords)
    result = assert_solved(path, optimum(moves, paid))
    assert [name.decode() for name in result["solution/action"]] == names
    assert result["solution/state"].tolist() == [b"new", b"worn", b"old"]


def element(kind, content):
    return struct.pack(">II", kind, len(content)) + content + bytes(-len(content) % 8)


@LONG
def test_big_endian_with_whole_doubles_in_bytes(tmp_path):
    """As MATLAB on Solaris writes, after the format's manual. SciPy writes neither."""
    content = b"MATLAB 5.0 MAT-file".ljust(124) + b"\1\0MI"
    for name, kind, array in ((b"P", 9, action_last(P).astype(">f8")), (b"R", 1, R.astype("i1"))):
        flags, shape = struct.pack(">II", 6, 0), np.array(array.shape, ">i4").tobytes()
        parts = (6, flags), (5, shape), (1, name), (kind, array.tobytes("F"))
        content += element(14, b"".join(element(*part) for part in parts))
    (tmp_path / "g.mat").write_bytes(content)
    assert_solved(tmp_path / "g.mat", optimum())


@LONG
@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_a_workspace_as_octave_saves_it(tmp_path):
    mat(tmp_path, moves=action_last(P), R=R)
    code = """load g.mat; for a = 1:3, P{a} = sparse(moves(:, :, a)); end; clear moves
    criterion = 'discounted'; coords.action = {'x', 'y', 'z'}; legal = true(5, 3);
    save -v7 7.mat; save -v6 6.mat"""
    subprocess.run(["octave-cli", "--eval", code], cwd=tmp_path, check=True)
    for name in ("7.mat", "6.mat"):
        assert assert_solved(tmp_path / name, optimum())["solution/action"][2] == b"z"


# ---- Other variables ----


def test_the_rest_of_a_workspace_is_ignored_with_a_note(tmp_path):
    rest = dict(p=0.1, r1=4, V=np.ones(5), Q=np.ones((5, 3)), z=1j, options={"tol": 1e-3})
    path = mat(tmp_path, **rest, P=action_last(P), R=R, discount=0.5)
    assert_solved(path, optimum(discount=0.5), discount=0)
    assert "ignored: p, r1, V, Q, z, options" in amsa("check", f"game.file={path}").stderr


GAME = dict(P=action_first(P), R=R)
BAD = {
    "terminal_states could change the game": (npz, GAME | {"terminal_states": [4]}),
    "/P: it holds Python objects": (npz, GAME | {"P": cells(P)}),
    "cost could change the game": (mat, GAME | {"cost": R}),
    "inital is not part of a game; did you mean initial?": (npz, GAME | {"inital": np.eye(5)[0]}),
    "T may be the horizon; set game.horizon": (npz, GAME | {"T": 10}),
    "beta or gamma may be the discount": (npz, GAME | {"beta": 0.9, "gamma": 2}),
    "as in np.savez(path, P=P, R=R)": (npz, {"arr_0": P, "arr_1": R}),
    "no variable named reward or R, but P, gain": (mat, {"P": P, "gain": R}),
    "/R: it must hold real numbers": (npz, GAME | {"R": R + 1j}),
    "/R: it must hold real numbers, or text": (mat, GAME | {"R": R + 1j}),
    "/R: it is empty": (npz, GAME | {"R": np.zeros((0, 3))}),
    "rows sum to 1, not columns": (npz, GAME | {"P": action_first(P.T)}),
    "it needs a kind": (npz, {"P": P[:, :, None], "R": R[..., None]}),
    "cell 2 is 5 by 4": (
        mat,
        GAME | {"P": np.array([P[:, 0], sparse.csc_array(P[:, 1, :4])], object)},
    ),
    "its shape is [3, 5], but": (mat, {"P": cells(P), "R": R.T}),
    "does not show how its actions": (mat, GAME | {"P": sparse.csc_array(P.reshape(15, 5))}),
}


@pytest.mark.parametrize("message", few_quick(list(BAD)[:2], *([each] for each in list(BAD)[2:])))
def test_what_could_be_misread_is_refused(tmp_path, message):
    save, variables = BAD[message]
    assert message in refused(save(tmp_path, **variables))


# ---- Damage ----


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 16]) + content[at + 1 :]


def test_a_changed_number_is_found_by_the_checksum(tmp_path):
    path = npz(tmp_path, **GAME)
    content = path.read_bytes()
    path.write_bytes(flipped(content, content.index(np.ascontiguousarray(R).tobytes()) + 6))
    assert "g.npz:/R: the file is truncated or damaged" in refused(path)
    content = mat(tmp_path, **GAME).read_bytes()
    path.write_bytes(flipped(content, len(content) - 1))
    assert "the file is truncated or damaged" in refused(path)


@LONG
def test_files_that_were_cut_short(tmp_path):
    for content in (
        npz(tmp_path, **GAME).read_bytes(),
        mat(tmp_path, **GAME).read_bytes(),
        mat(tmp_path, False, **GAME).read_bytes(),
    ):
        for length in (20, len(content) // 2, len(content) - 8):
            (tmp_path / "cut").write_bytes(content[:length])
            assert "cut: the file is truncated or damaged" in refused(tmp_path / "cut")
    assert "truncated or damaged" in refused(tmp_path / "cut", ranks=2)


@LONG
def test_another_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "g.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert "save the game as CSV or HDF5" in refused(tmp_path / "g.xlsx")
