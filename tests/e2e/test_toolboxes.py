"""The orders of axes, the rewards and the column names of other programs' files."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
import walk
from support import amsa, evaluate, write_game
from test_game_files import run_r
from toolboxes import (
    BY_TRANSITION,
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
ORDERS = {"state_first": np.asarray, "action_first": action_first, "action_last": action_last}
REWARDS = {"pair": R, "state": R[:, 0], "transition": BY_TRANSITION}


def saved(folder, attributes=None, **datasets):
    return write_game(folder / "g.h5", {"kind": "mdp", **(attributes or {})}, **datasets)


@pytest.mark.parametrize("reverse", [np.asarray, pytest.param(np.transpose, marks=LONG)])
@pytest.mark.parametrize("paid", REWARDS)
@pytest.mark.parametrize("order", ORDERS)
def test_every_order_with_every_reward(tmp_path, order, paid, reverse):
    reward = ORDERS[order](REWARDS[paid]) if paid == "transition" else REWARDS[paid]
    path = saved(tmp_path, transition=reverse(ORDERS[order](P)), reward=reverse(reward))
    assert_solved(path, optimum(P, REWARDS[paid]))


def test_as_many_actions_as_states_need_the_setting(tmp_path):
    moves, paid = process(3, 3)
    path = saved(tmp_path, P=action_first(moves), R=action_first(paid))
    message = refused(path)
    assert "set game.order to state_first" in message and "action_last" not in message
    assert_solved(path, optimum(moves, paid), "game.order=action_first")


@LONG
def test_sums_or_the_formats_name_settle_a_cube(tmp_path):
    moves, paid = process(3, 3)
    right = optimum(moves, paid[..., 0])
    assert_solved(saved(tmp_path, P=action_last(moves), R=paid[..., 0]), right)
    assert_solved(saved(tmp_path, transition=moves, reward=paid[..., 0]), right)
    path = saved(tmp_path, transition=action_last(moves), reward=paid[..., 0])
    assert "set game.order=action_last" in refused(path)
    assert_solved(path, right, "game.order=action_last")
    path = saved(tmp_path, transition=moves, reward=paid)
    assert "if it is by transition, set game.order" in refused(path)
    assert_solved(path, optimum(moves, paid), "game.order=state_first")
    with h5py.File(path, "a") as file:
        file["reward"].attrs["axes"] = "state,action,next_state"
    assert_solved(path, optimum(moves, paid))


@LONG
def test_columns_that_sum_to_1_too(tmp_path):
    ring = np.eye(5)[np.add.outer(range(5), range(3)) % 5]
    assert_solved(saved(tmp_path, transition=action_first(ring), reward=R), optimum(ring))
    path = saved(tmp_path, transition=action_last(ring).T, reward=R.T)
    assert "set game.axes=reversed if R, Julia" in refused(path)
    assert_solved(path, optimum(ring), "game.axes=reversed")
    assert_solved(path, optimum(ring.T), "game.axes=stored")


@LONG
def test_rewards_of_impossible_and_illegal_moves(tmp_path):
    paid, moves = np.where(P > 0, BY_TRANSITION, np.nan), P.copy()
    paid[1, 2], moves[1, 2] = -np.inf, 0
    means = (P * BY_TRANSITION).sum(-1)
    means[1, 2] = -np.inf
    assert_solved(saved(tmp_path, transition=moves, reward=paid), optimum(P, means))
    paid[4, 1] = np.nan
    path = saved(tmp_path, transition=moves, reward=paid)
    assert "/reward: state 4, action 1: the value is NaN" in refused(path)


@LONG
def test_blocks_of_other_layouts_on_several_ranks(tmp_path):
    moves, paid = process(100, 2)
    path = saved(tmp_path, P=action_last(moves), cost=-action_last(paid))
    assert_solved(path, optimum(moves, paid), ranks=3)
    path = saved(tmp_path, **walk.as_csr({"transition": moves, "reward": paid[:, 0, 0]}))
    assert_solved(path, optimum(moves, paid[:, 0, 0]), ranks=3)


@LONG
def test_a_zero_sum_reward_by_transition(tmp_path):
    moves, paid = (array.reshape(5, 3, 2, 5) for array in process(5, 6))
    scores = [
        evaluate(f"game.file={saved(tmp_path, {'kind': 'zero_sum'}, transition=moves, reward=r)}")
        for r in (paid, (moves * paid).sum(-1))
    ]
    assert scores[0]["exploitability"] == pytest.approx(scores[1]["exploitability"])


@LONG
def test_what_fits_no_layout_is_named(tmp_path):
    path = saved(tmp_path, P=action_first(P), R=R[:4])
    assert "/R: its shape is [4, 3], but [state, action] is [5, 3]" in refused(path)
    path = saved(tmp_path, **walk.as_csr({"transition": P, "reward": R}))
    assert "game.order applies only to" in refused(path, "game.order=action_first")
    coupling = np.zeros((5, 3, 5, 5))
    path = saved(tmp_path, {"kind": "mfg"}, P=P, R=BY_TRANSITION, transition_coupling=coupling)
    assert "by transition needs a dense transition without a coupling" in refused(path)


@LONG
def test_arrays_of_rs_toolbox(tmp_path):
    code = f"""library(rhdf5)
    h5createFile("g.h5")
    h5write(array(c({", ".join(map(str, action_last(P).ravel("F")))}), c(5, 5, 3)), "g.h5", "P")
    h5write(matrix(c({", ".join(map(str, R.ravel("F")))}), 5, 3), "g.h5", "R")"""
    run_r(code, tmp_path)
    assert_solved(tmp_path / "g.h5", optimum())


# ---- Tables ----

HEADER, *LINES = walk.table({"transition": P, "reward": R})


@pytest.mark.parametrize(
    "header",
    [
        "idstatefrom,idaction,idstateto,probability,reward",
        pytest.param("source,control,target,chance,utility", marks=LONG),
        pytest.param("s_t,a_t,s_{t+1},Pr,r_t", marks=LONG),
        pytest.param("state_id,action_id,next_state_id,probs,rewards", marks=LONG),
    ],
)
def test_other_names_of_columns(tmp_path, header):
    assert_solved(walk.write_table(tmp_path / "g.csv", [header.split(","), *LINES]), optimum())


def test_a_rarer_name_yields_to_the_usual_one(tmp_path):
    lines = [["state_id", *HEADER, "source"], *(["7", *line, "a survey"] for line in LINES)]
    assert_solved(walk.write_table(tmp_path / "g.csv", lines), optimum())


def test_costs_are_minimised(tmp_path):
    lines = [[*HEADER[:-1], "Cost ($)"], *LINES, ["0", "3", "0", "1", "inf"]]
    path = walk.write_table(tmp_path / "g.csv", lines)
    assert_solved(path, optimum(P, -R))
    assert "values are negated costs" in amsa("check", f"game.file={path}").stderr


def test_row_names_that_the_header_does_not_count(tmp_path):
    rows = [[f'"{i + 1}"', *line] for i, line in enumerate(LINES)]
    path = tmp_path / "g.txt"
    path.write_text("\n".join(map(" ".join, [[f'"{name}"' for name in HEADER], *rows])))
    assert_solved(path, optimum())


R_WRITES = [
    "write.table(x, f)",
    "write.table(x, f, quote = FALSE)",
    "write.table(x, f, sep = '\\t')",
    "write.table(x, f, sep = ',')",
    "write.table(x, f, sep = ',', quote = FALSE)",
    "write.table(x, f, sep = ';', dec = ',')",
    "write.table(x, f, dec = ',')",
    "write.table(x, f, col.names = NA)",
    "write.table(x, f, row.names = FALSE)",
    "write.table(x[order(x$action), ], f, quote = FALSE)",
    "write.table(cbind(x, note = 'a b'), f)",
    "write.table(`rownames<-`(x, paste0('m', rownames(x))), f, sep = ',')",
    "write.csv(x, f)",
    "write.csv2(x, f)",
    "capture.output(print(x), file = f)",
]


@LONG
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_tables_as_r_writes_them(tmp_path):
    walk.write_table(tmp_path / "g.csv", [HEADER, *LINES])
    script = [f"f <- '{i}.txt'; {call}" for i, call in enumerate(R_WRITES)]
    (tmp_path / "write.R").write_text("\n".join(["x <- read.csv('g.csv')", *script]))
    subprocess.run(["Rscript", "write.R"], cwd=tmp_path, check=True)
    for i in range(len(R_WRITES)):
        assert_solved(tmp_path / f"{i}.txt", optimum())
