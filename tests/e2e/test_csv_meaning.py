"""What a table's further columns, wildcards and look-alike labels mean, against value iteration."""

import h5py
import numpy as np
import pytest
import walk
from support import amsa, assert_same_bits, evaluate, refusal, solve

HEADER = "state,action,next_state,probability,reward"
LINES = [
    "new,run,new,0.7,3",
    "new,run,worn,0.3,3",
    "new,mend,new,1,1",
    "worn,run,worn,0.6,2",
    "worn,run,old,0.4,2",
    "worn,mend,new,1,-1",
    "old,run,old,1,0.5",
    "old,mend,new,1,-1",
]
DISCOUNT = 0.8
PLAIN = ("system.name=robust_q", "system.radius=0", "stop.iterations=200")


def saved(folder, lines, header=HEADER):
    (folder / "game.csv").write_text("\n".join([header, *lines]))
    return [f"game.file={folder / 'game.csv'}", f"game.discount={DISCOUNT}"]


def values(folder, lines, header=HEADER, *words, **options):
    result = solve(folder / "r.h5", *saved(folder, lines, header), *PLAIN, *words, **options)
    labels = [x.decode() if isinstance(x, bytes) else f"{x:g}" for x in result["solution/state"]]
    return dict(zip(labels, np.nanmax(result["solution/q"][0], -1), strict=True))


def optimal(lines, ended=()):
    """Labels count as they are spelt. Nothing follows the lines whose index is in `ended`."""
    rows = [line.split(",")[:5] for line in lines]
    value = dict.fromkeys((row[0] for row in rows), 0.0)
    for _ in range(200):
        q = {state: {} for state in value}
        for i, (state, action, reached, chance, reward) in enumerate(rows):
            later = 0 if i in ended else DISCOUNT * value[reached]
            q[state][action] = q[state].get(action, 0) + float(chance) * (float(reward) + later)
        value = {state: max(q[state].values()) for state in value}
    return value


def renamed(lines=LINES, **names):
    return [",".join(names.get(cell, cell) for cell in line.split(",")) for line in lines]


def with_column(*cells, lines=LINES):
    return [f"{line},{cells[i % len(cells)]}" for i, line in enumerate(lines)]


@pytest.mark.parametrize(
    ("name", "no", "yes"),
    [("terminated", "False", "True"), ("Done", "0", "1.0"), ("is_terminal", "", "TRUE")],
)
def test_nothing_is_earned_after_a_terminated_line(tmp_path, name, no, yes):
    lines = [f"{line},{yes if i in (1, 6) else no},no" for i, line in enumerate(LINES)]
    lines[6] = lines[6].replace("run,old", "run,scrap")
    found = values(tmp_path, lines, f"{HEADER},{name},truncated")
    assert found == pytest.approx(optimal(LINES, ended=(1, 6)) | {"end": 0})


def test_the_added_state_starts_empty_and_has_no_congestion(tmp_path):
    game = saved(tmp_path, ["0,go,0,1,1,1", "1,go,0,1,3,1"], HEADER + ",done")
    found = evaluate(*game, "game.horizon=5", "game.congestion=1")
    assert found["return"] == pytest.approx(2 + np.log(2))


def test_no_state_is_added_where_episodes_end_in_idle_ones(tmp_path):
    lines = ["0,go,0,0.5,0,False", "0,go,1,0.5,1,True", "1,go,1,1,0,True"]
    assert values(tmp_path, lines, HEADER + ",terminated") == pytest.approx(optimal(lines))


def test_remarks_and_row_numbers_are_skipped(tmp_path):
    lines = [f"{i},{line},{i + 1},7,Ann,2.5" for i, line in enumerate(LINES)]
    lines += ["# old,sell,old,1,9", "#remark"]
    found = values(tmp_path, lines, f",{HEADER},Row ID,Notes,checked by,#cost")
    assert found == pytest.approx(optimal(LINES))


WILDCARDS = {
    "a default that a state overrides": ([*LINES[:5], LINES[6], "*,mend,new,1,-1"], LINES),
    "every action": (
        [*LINES[:6], "old,*,old,1,0.5"],
        [*LINES[:7], "old,mend,old,1,0.5"],
    ),
    "the rest of a row": (
        ["a,x,a,0.9,1", "b,x,b,0.9,2", "a,y,b,1,0", "b,y,,,-inf", "*,*,a,0.1,-5"],
        ["a,x,a,0.9,1", "b,x,b,0.9,2", "a,y,b,1,0", "a,x,a,0.1,-5", "b,x,a,0.1,-5"],
    ),
    "a state that is only led to": (
        [*LINES[:5], "*,mend,new,1,-1"],
        [*LINES[:6], LINES[7]],
    ),
}


@pytest.mark.parametrize("name", WILDCARDS)
def test_a_star_stands_for_every_label(tmp_path, name):
    short, full = WILDCARDS[name]
    assert values(tmp_path, short) == pytest.approx(optimal(full))


@pytest.mark.parametrize(
    "names",
    [
        {"new": "1.1", "worn": "1.10", "old": "2"},
        {"new": "01", "worn": "1", "old": "1.0"},
        {"new": "S", "worn": "s", "run": "R", "mend": "r"},
        {"run": "1e1", "mend": "10"},
        {"new": "#1", "worn": "#2", "old": "#3"},
    ],
)
def test_look_alikes_with_rows_of_their_own_are_distinct(tmp_path, names):
    lines = renamed(**names)
    assert values(tmp_path, lines) == pytest.approx(optimal(lines))


def test_look_alikes_that_complete_a_row_are_one(tmp_path):
    clean = renamed(new="1", worn="2", old="3")
    slipped = [clean[0], "1.0,Run,02,0.3,3", *clean[2:]]
    assert values(tmp_path, slipped) == pytest.approx(optimal(clean))


PAIR = "state,action1,action2,next_state,probability,reward1,reward2"
PENNIES = ["s,a,a,s,1,0.9,0.1", "s,a,b,s,1,0.2,0.8", "s,b,a,s,1,0.3,0.7", "s,b,b,s,1,0.6,0.4"]


def test_rewards_with_a_constant_sum_are_a_zero_sum_game(tmp_path):
    found = evaluate(*saved(tmp_path, PENNIES, PAIR))["exploitability"]
    # Against a uniform player, the better row earns 0.55 and the better column concedes 0.4.
    assert found == pytest.approx((0.55 - 0.4) / (1 - DISCOUNT))


def test_a_horizon_alone_makes_a_table_finite(tmp_path):
    game = saved(tmp_path, ["s,a,s,1,2"])[0]
    assert evaluate(game, "game.horizon=3", "game.congestion=0")["return"] == pytest.approx(6)


BAD = {
    'column 6, "cost", has "2"': (HEADER + ",cost", with_column(2)),
    'column 6, "w", has "0.5"': (HEADER + ",w", with_column("", 0.5)),
    'column 6, "fare", has "$5"': (HEADER + ",fare", with_column("$5")),
    'column 6, "fare", has "5 EUR"': (HEADER + ",fare", with_column("5 EUR")),
    'column 6, "price index", has "3"': (HEADER + ",price index", with_column(3)),
    'column 6, "over", has "True"': (HEADER + ",over", with_column(True)),
    'column 6, "Player name", has "max"': (HEADER + ",Player name", with_column("max", "min")),
    'column 6, "", has "4"': (HEADER + ",,note", with_column(4)),
    "line 3: it is truncated": (HEADER + ",truncated", with_column(False, True)),
    'line 2: terminated is "2"': (HEADER + ",done", with_column(2)),
    "reward2 but no action2": (HEADER + ",reward2", with_column(1)),
    "line 10: #REF! is a spreadsheet's error": (HEADER, [*LINES, "#REF!,#REF!,#REF!,#REF!,#REF!"]),
    "line 4: #N/A is": (HEADER, renamed(mend="#N/A")),
    "line 3: #¡VALOR! is": (HEADER, renamed(worn="#¡VALOR!")),
    "line 4: Err:502 is": (HEADER, renamed(mend="Err:502")),
    "narrow column": (HEADER, renamed(mend="#####")),
    '"#old" may be a state or begin a comment': (HEADER, [*LINES, "#old,sell,old,1,9"]),
    'line 10: the reward "x"': (HEADER, [*renamed(old="#3"), "#3,sell,new,1,x"]),
    "the next state * may mean": (HEADER, [*LINES, "*,wait,*,1,0"]),
    "old, action mend: the probabilities sum to 2": (
        HEADER,
        [*LINES[:5], "*,mend,new,1,0", "old,*,old,1,0"],
    ),
    'the next state "wron" is not': (HEADER, [*LINES, "*,sell,wron,1,0"]),
    '"S" and "s" may be one state or two': (HEADER, ["S,hold,s,1,1", "s,sell,S,1,2"]),
    '"1.1" and "1.10" may be one state': (HEADER, ["1.1,a,2,1,1", "1.10,b,2,1,2", "2,c,2,1,0"]),
    '"1.100" looks like several states': (HEADER, ["1.1,a,1.10,1,1", "1.10,a,1.100,1,2"]),
}


@pytest.mark.parametrize("message", BAD)
def test_what_could_be_misread_is_refused(tmp_path, message):
    header, lines = BAD[message]
    assert message in refusal("check", *saved(tmp_path, lines, header))


def roads(towns):
    """Each town has roads to two others, and an action that is named after each."""
    ahead = [(town, (town + step) % towns) for town in range(towns) for step in (1, 7)]
    return [f"t{a},to t{b},t{b},1,{(a * b) % 5}" for a, b in ahead]


def test_actions_numbered_within_each_state_keep_their_names(tmp_path):
    lines = [*roads(40)[:-2], "t39,*,t39,1,3", "t39,rest,t0,1,0.5", "*,rest,t0,1,0.5"]
    full = [*roads(40)[:-2], "t39,*,t39,1,3", *(f"t{town},rest,t0,1,0.5" for town in range(40))]
    assert values(tmp_path, lines, HEADER, "game.numbering=state") == pytest.approx(optimal(full))
    with h5py.File(tmp_path / "r.h5") as file:
        names = file["solution/action_name"].asstr()
        assert list(names[0]) == ["to t1", "to t7", "rest"]
        assert list(names[39]) == ["rest", "*", ""]
    amsa("export", "r.h5", "--csv", "tables", cwd=tmp_path)
    exported = (tmp_path / "tables" / "q.csv").read_text().splitlines()
    assert [line.split(",")[2] for line in exported[-4:]] == ["to t39", "rest", "rest", "*"]
    words = [*saved(tmp_path, lines), *PLAIN, "game.numbering=state"]
    assert_same_bits(solve(tmp_path / "a.h5", *words), solve(tmp_path / "b.h5", *words, ranks=2))


def test_an_action_for_each_destination_takes_little_memory(tmp_path):
    words = [*saved(tmp_path, roads(5000)), *PLAIN, f"output.file={tmp_path / 'r.h5'}"]
    status, megabytes = walk.peak_memory("run", *words)
    assert status == 0 and max(megabytes) < 150  # one array of [state][name] has 200 MB
