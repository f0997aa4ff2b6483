"""Games as CSV tables: what they mean, how people save them, and what is refused."""

import h5py
import numpy as np
import pytest
import walk
from manual import examples
from support import ROOT, amsa, evaluate, refusal, solve

TABLE = examples("game-files.md", "csv")[0]
HEADER, *LINES = TABLE.splitlines()
ARRAYS = {
    "transition": np.array([[[0.9, 0.1], [0, 1]], [[0, 1], [0.8, 0.2]]]),
    "reward": np.array([[1, 0.6], [0.5, 0.1]]),
    "congestion": walk.CONGESTION,
}
EXPECTED = walk.exploitability(ARRAYS)


def saved(folder, content):
    (folder / "game.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return [f"game.file={folder / 'game.csv'}", *walk.CSV_SETTINGS]


def score(folder, content, **options):
    return evaluate(*saved(folder, content), **options)["exploitability"]


def each_line(change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in TABLE.splitlines())


GERMAN = TABLE.replace(",", ";").replace(".", ",").replace("centre", "Köln").replace("\n", "\r\n")
FORMS = {
    "clean": TABLE,
    "bom_crlf": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "old_mac": TABLE.replace("\n", "\r").rstrip(),
    "german_excel": ("sep=;\r\n" + GERMAN + ";;;;\r\n").encode("cp1252"),
    "unicode_text": GERMAN.replace(";", "\t").encode("utf-16"),
    "utf16_big_endian": TABLE.encode("utf-16-be"),
    "quoted_decimal_commas": each_line(lambda cells: [f'"{c.replace(".", ",")}"' for c in cells]),
    "title": 'The state, action and reward of a "move\nExported,2024\n\n' + TABLE,
    "fillers": "\n".join([HEADER, "", *LINES[:2], " ,,", "# a remark", HEADER, *LINES[2:], "", ""]),
    "words": TABLE.replace(HEADER, "State, ACTION, Next State, Probability (0-1), Reward [EUR]"),
    "label_case": TABLE.replace("centre,move,suburb", " Centre ,MOVE,Suburb"),
    "other_order": each_line(lambda cells: ["", *cells[::-1], "remark"]),
    "spaces": TABLE.replace(",", "   "),
    "number_forms": TABLE.replace("0.9", "90%").replace("0.8", "4/5").replace("0.6", "6E-01"),
    "awkward_label": TABLE.replace("centre", '"the ""old"",\ntown"'),
    "split_line": TABLE.replace("suburb,1,0.6", "suburb,0.25,0\ncentre,move,suburb,0.75,0.8"),
    "reward_by_next_state": TABLE.replace("0.8,0.1", "0.8,0.25").replace("0.2,0.1", "0.2,(0.5)"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(tmp_path, form):
    assert score(tmp_path, FORMS[form]) == pytest.approx(EXPECTED, rel=1e-12)


@pytest.mark.parametrize(
    ("table", "value"),
    [
        (TABLE.replace("0.6", "1.234"), 1.234),
        (TABLE.replace("0.6", "1_000_000"), 1e6),
        (TABLE.replace("0.6", '"1,234.5"'), 1234.5),
        (GERMAN.replace("0,6", "1,234"), 1.234),
        (GERMAN.replace("0,6", "1.234,5"), 1234.5),
        (GERMAN.replace("0,6", "\N{MINUS SIGN}1\N{NO-BREAK SPACE}234"), -1234),
    ],
    ids=range(6),
)
def test_thousands_and_decimals(tmp_path, table, value):
    expected = walk.exploitability(ARRAYS | {"reward": np.array([[1, value], [0.5, 0.1]])})
    assert score(tmp_path, table) == pytest.approx(expected, rel=1e-11)


def test_a_pair_without_a_line_is_illegal_with_a_note(tmp_path):
    expected = walk.exploitability(ARRAYS | {"legal": np.array([[1, 0], [1, 1]])})
    for line, noted in (("", True), ("centre,move,,,-inf\n", False)):
        table = TABLE.replace("centre,move,suburb,1,0.6\n", line)
        assert score(tmp_path, table) == pytest.approx(expected, rel=1e-11)
        notes = amsa("evaluate", *saved(tmp_path, table)).stderr
        assert ("state centre, action move: it has no line" in notes) == noted


def test_names_keep_their_order_and_numbers_ascend(tmp_path):
    table = TABLE.replace("centre", "10").replace("suburb", "9.5")
    solve(tmp_path / "r.h5", *saved(tmp_path, table), "stop.tolerance=1e-6", ranks=3)
    named = solve(tmp_path / "named.h5", *saved(tmp_path, TABLE), "stop.tolerance=1e-6")
    with h5py.File(tmp_path / "r.h5") as file:
        policy = file["solution/policy"]
        assert list(policy.dims[1][0]) == [9.5, 10]
        assert list(policy.dims[2][0].asstr()) == ["stay", "move"]
        np.testing.assert_allclose(policy[0][::-1], named["solution/policy"][0], atol=1e-4)


def test_a_long_table_in_any_order_on_any_ranks(tmp_path):
    """It is read in several pieces, and each rank picks out its own states."""
    terms = ["game.criterion=finite", "game.horizon=3", "game.congestion=1"]
    expected = evaluate(f"game.file={walk.write_large(tmp_path / 'g.h5', 1000)}", *terms)
    header, *lines = walk.write_large(tmp_path / "g.csv", 1000).read_text().splitlines()
    for order in (lines, np.random.default_rng(0).permutation(lines)):
        game = saved(tmp_path, "\r\n".join([header, *order]))[0]
        assert evaluate(game, *terms, ranks=3) == expected
    game = saved(tmp_path, "\r\n".join([header, *lines, "999,0,0,x,0"]))[0]
    assert 'line 32002: the probability "x"' in refusal("evaluate", game, ranks=2)


ZERO_SUM = (ROOT / "data" / "penalties.csv").read_text()
BAD = {
    "line 2: state centre, action stay: the probabilities sum to 0.8": TABLE.replace("0.9", "0.7"),
    'only line 3 has the action spelt "sty"': TABLE.replace(LINES[1], "centre,sty,suburb,.1,1"),
    "a next state has several lines": TABLE + LINES[2],
    'line 4: the next state "subrub" is not': TABLE.replace("move,suburb,1", "move,subrub,1"),
    'line 4: the reward "n/a" is not a number': TABLE.replace("0.6", "n/a"),
    'line 4: the reward "NaN" is not a number': TABLE.replace("0.6", "NaN"),
    "line 4: the reward inf is infinite": TABLE.replace("0.6", "inf"),
    "line 4: the reward is blank": TABLE.replace("0.6", ""),
    "line 2: the probability 90 is outside [0,1]": TABLE.replace("0.9", "90"),
    "line 4: the reward 1,234 is ambiguous": TABLE.replace("0.6", '"1,234"'),
    "line 4: the reward 1.234 is ambiguous": GERMAN.replace("0,6", "1.234"),
    "line 2: it has more cells than the header's 5": TABLE.replace(".", ","),
    "line 4: a quotation mark is not closed": TABLE.replace("0.6", '"0.6'),
    "line 8: the action is blank; if the line is a remark": TABLE + "Total,,,4,3.3",
    'unknown column "probabilty"; did you mean': TABLE.replace("probability", "probabilty"),
    "line 1: the header has no column reward": TABLE.replace("reward", "fare"),
    "columns 4 and 6 both mean probability": TABLE.replace("reward", "reward,p"),
    "neither HDF5 nor a table with the header": "\n".join(LINES),
    "it is neither HDF5 nor a table": "Some words",
    "only its header": HEADER,
    "state a b, action move": TABLE.replace("centre", '"a\nb"').replace("1,0.6", "0.5,0.6"),
    "state kick, actions left and right": ZERO_SUM.replace("kick,left,right,over,1,0.95\n", ""),
}


@pytest.mark.parametrize("message", BAD)
def test_a_fault_is_named(tmp_path, message):
    found = refusal("run", saved(tmp_path, BAD[message])[0], cwd=tmp_path)
    assert "game.csv: " in found and message in found


def test_the_examples_of_data_are_solved_as_their_page_says(tmp_path):
    commands = (ROOT / "data" / "README.md").read_text().split("`amsa run ")[1:]
    assert len(commands) == len(list((ROOT / "data").iterdir())) - 1
    for text in commands:
        words = text.split("`")[0].split()
        result = solve(tmp_path / "r.h5", *words, "stop.tolerance=1e-4", cwd=ROOT / "data")
        assert result["@status"] == "converged"
