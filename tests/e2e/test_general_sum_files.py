"""General-sum games as tables, Gambit's files and payoff grids."""

import numpy as np
import pytest
from general_sum_games import Game, normal_form, random_game, with_illegal_actions
from support import refusal, solve

# One game, whose only equilibrium is (0.2, 0.8) against (2/3, 1/3, 0), which pays 5/3 and 0.8.
NFG = 'NFG 1 R "A \\"game\\"" { "Ann" "Bob" }'
LABELS = '{ { "U" "D" } { "L" "M" "R" } } "a comment"'
PAYOFFS = "2 0 3/2 1\n1 4 2 0 5 -1e0 0 .5"
OUTCOMES = '{ { "" 2, 0 } { "x" 3/2, 1 } { "" 1 4 } { "" 5, -1 } { "" 0, 1/2 } } 1 2 3 1 4 5'
FORMS = {
    "counts and payoffs.nfg": f"{NFG} {{ 2 3 }}\n\n{PAYOFFS}\n",
    "labels and payoffs.nfg": f"{NFG}\r\n{LABELS}\r\n{PAYOFFS}",
    "labels and outcomes.nfg": f"\ufeff{NFG}\n{LABELS}\n{OUTCOMES}",
    "counts and outcomes.txt": f"{NFG.replace(' R ', ' D ')} {{ 2 3 }} {OUTCOMES}",
    "quoted pairs.csv": ',L,M,R\nU,"2,0","1,4","5,-1"\nD,"1.5,1","2,0","0,0.5"\n',
    "brackets.csv": "Title\n\nA\\B,1,2,3\n1,(2, 0),(1, 4),(5, -1)\n2,(1.5, 1),(2, 0),(0, 1/2)\n",
    "decimal commas.csv": ';L;M;R\nU;2|0;"1; 4";5|-1\nD;1,5|1;2|0;0, 0,5\n',
    "no labels.txt": "2,0\t1,4\t5,-1\n1.5,1\t2,0\t0,0.5\n",
    "markdown.txt": "| | L | M | R |\n|---|---|---|---|\n"
    "| U | 2, 0 | 1, 4 | 5, -1 |\n| D | 1.5, 1 | 2, 0 | 0, .5 |",
    "two grids.csv": "Ann\n,L,M,R\nU,2,1,5\nD,1.5,2,0\n\nBob\n,L,M,R\nU,0,4,-1\nD,1,0,0.5\n",
    "profiles.csv": "action1,action2,payoff1,payoff2\nU,L,2,0\nU,M,1,4\nU,R,5,-1\n"
    "D,M,2,0\nD,L,1.5,1\nD,R,0,0.5",
}


def solve_text(folder, name, text, *words, **options):
    (folder / name).write_bytes(text.encode())
    return solve(folder / "result.h5", f"game.file={folder / name}", *words, **options)


@pytest.mark.parametrize("name", FORMS)
def test_forms_of_one_game(tmp_path, name):
    result = solve_text(tmp_path, name.replace(" ", "_"), FORMS[name])
    np.testing.assert_allclose(result["solution/policy1"], [[[0.2, 0.8]]])
    np.testing.assert_allclose(result["solution/policy2"], [[[2 / 3, 1 / 3, 0]]])
    np.testing.assert_allclose(result["solution/return"], [[5 / 3, 0.8]])
    if "L" in FORMS[name]:
        assert list(result["solution/action2"]) == [b"L", b"M", b"R"]


def test_three_players_in_gambits_order_and_outcome_zero(tmp_path):
    game = normal_form(*np.random.default_rng(0).integers(-9, 10, (3, 2, 3, 4)))
    game.reward[:, 0, 1, 0, 0] = 0
    rows = game.reward.reshape(3, -1, order="F").T
    outcomes = " ".join('{ "" ' + ", ".join(map(str, row)) + " }" for row in rows)
    numbers = " ".join(str((k + 1) * (k != 1)) for k in range(24))
    text = f'NFG 1 R "" {{ "" "" "" }} {{ 2 3 4 }} {{ {outcomes} }} {numbers}'
    found = solve_text(tmp_path, "game.nfg", text)
    np.testing.assert_array_equal(
        found["history/largest_gap"], game.solve(tmp_path)["history/largest_gap"]
    )
    assert game.largest_gap(game.policies(found)) < 1e-11


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("game.nfg", 'NFG 1 R "" { "a" "b" } { 2 2 } 3 2 0 5 1 4 2 3'),
        ("game.csv", ",L,R\nup/in,3,1\ndown/out,0,2\n"),
        ("game.csv", ";L;R\nU;3,00;1,00\nD;0,00;2,00\n"),
        ("game.csv", ",r,p\ns,3,1\nr,0,2\n"),
        ("game.csv", ';a;b\na;"3,0";1\nb;0;2,0\n'),
    ],
)
def test_a_constant_sum_makes_a_zero_sum_game(tmp_path, name, text):
    result = solve_text(tmp_path, name, text)
    assert "name: zero_sum" in result["@config"]
    np.testing.assert_allclose(result["solution/policy2"], [[[0.25, 0.75]]])
    np.testing.assert_allclose(result["solution/value"], [[1.5]])


def test_a_lone_grid_may_be_symmetric(tmp_path):
    result = solve_text(tmp_path, "game.csv", "3,0\n5,1\n", "game.payoffs=symmetric")
    np.testing.assert_array_equal(result["solution/policy2"], [[[0, 1]]])
    np.testing.assert_allclose(result["solution/return"], [[1, 1]])


def legal_rows(game):
    for row in np.ndindex(game.reward.shape[1:]):
        if all(legal[row[0], action] for legal, action in zip(game.legal, row[1:], strict=True)):
            yield row, game.reward[:, *row].tolist(), game.transition[row].tolist()


def test_a_table_of_three_players_gives_the_bits_of_its_arrays(tmp_path):
    game = with_illegal_actions(random_game(40, (2, 3, 2), 0, 2, 0.8), 0)
    lines = ["reward3,state,action1,action2,action3,next_state,probability,reward1,reward2"]
    for row, paid, moves in legal_rows(game):
        lines += [
            ",".join(map(str, [paid[2], *row, to, chance, *paid[:2]]))
            for to, chance in enumerate(moves)
            if chance
        ]
    table = solve_text(tmp_path, "game.csv", "\n".join(lines), "game.discount=0.8", ranks=2)
    arrays = game.solve(tmp_path, sparse=True)
    for name in ("policy1", "policy2", "policy3", "value"):
        np.testing.assert_array_equal(table[f"solution/{name}"], arrays[f"solution/{name}"])


def test_wildcards_and_terminated_lines(tmp_path):
    """A volunteer's dilemma that goes on until someone acts."""
    text = """state,action1,action2,action3,next_state,probability,reward1,reward2,reward3,done
        s,act,*,*,,1,1,2,2,true
        s,wait,act,*,,1,2,1,2,true
        s,wait,wait,act,,1,2,2,1,true
        s,wait,wait,wait,s,1,0,0,0,false"""
    reward, moves = np.zeros((3, 2, 2, 2, 2)), np.zeros((2, 2, 2, 2, 2))
    reward[:, 0], moves[..., 1], moves[0, 1, 1, 1] = 2, 1, [1, 0]
    reward[0, 0, 0] = reward[1, 0, 1, 0] = reward[2, 0, 1, 1, 0] = 1
    reward[:, 0, 1, 1, 1] = 0
    game = Game(reward, moves, 0.4)
    result = solve_text(tmp_path, "game.csv", text, "game.discount=0.4")
    assert game.largest_gap(game.policies(result)) < 1e-12
    np.testing.assert_allclose(
        result["solution/value"][0], game.values(game.policies(result))[0], atol=1e-12
    )


@pytest.mark.parametrize("columns", [False, True])
def test_sgamesolvers_tables(tmp_path, columns):
    """What a line lacks of its probability ends the game; here that is state 4."""
    game = with_illegal_actions(random_game(5, (3, 2), 1, 2, [0.9, 0.8]), 2)
    game.reward[:, 4], game.transition[4] = 0, np.eye(5)[4]
    game.legal[0][[0, 4]], game.legal[1][[0, 4]] = 1, 1
    lines = ["state,a_x,a_y,u_y,u_x," + ("phi_s3,phi_s2,phi_s1,phi_s0" if columns else "to_state")]
    lines.append("delta,,,0.8,0.9")
    for (state, first, second), paid, moves in legal_rows(game):
        listed = ", ".join(f"s{to}: {chance}" for to, chance in enumerate(moves[:4]) if chance)
        cells = ",".join(map(str, moves[3::-1])) if columns else f'"{{{listed}}}"'
        lines += [f"s{state},m{first},{second},{paid[1]},{paid[0]},{cells}"] * (state < 4)
    result = solve_text(tmp_path, "game.csv", "\n".join(lines))
    assert list(result["solution/state"]) == [b"s0", b"s1", b"s2", b"s3", b"end"]
    assert list(result["solution/player"]) == [b"x", b"y"]
    assert game.largest_gap(game.policies(result)) < 1e-10
    np.testing.assert_allclose(
        result["solution/value"][0], game.values(game.policies(result))[0], atol=1e-10
    )
    own = solve_text(tmp_path, "game.csv", "\n".join(lines), "game.numbering=state")
    np.testing.assert_allclose(own["solution/value"], result["solution/value"], atol=1e-10)
    assert list(own["solution/action1_name"][0]) == [b"m0", b"m1", b"m2"]


TABLE = "state,a_x,a_y,u_x,u_y,to_state\ndelta,,,.9,.9,\ns,a,a,1,2,s\n"
REFUSED = {
    "line 2: the file ends where a payoff should be": f"{NFG} {{ 2 3 }}\n2 0 1 1",
    "goes on after the last of its 6 profiles": f"{NFG} {{ 2 3 }} {PAYOFFS} 7",
    "it has 6 where the number of an outcome": f"{NFG} {{ 2 3 }} {OUTCOMES[:-1]}6",
    "extensive form": 'EFG 2 R "" { "a" "b" }',
    "may be one number or two": ";L;R\nU;3,2;0,0\nD;0,0;2,3\n",
    'line 3: "7" is no pair': ',L,R\nU,"3, 2","0, 0"\nD,7,"2, 3"\n',
    "line 3: it has 1 cells of payoffs": ",L,R\nU,3,0\nD,7\n",
    '"Total" seems to be no action': ",L,R\nU,3,0\nD,7,1\nTotal,10,1\n",
    "another grid begins here": ",L,R\nU,3,0\nD,7,1\n,U,D\nL,3,0\nR,7,1\n",
    "neither HDF5 nor a table": ",von,tat,nach,wkt,lohn\n0,0,0,1,1,2\n1,1,0,0,1,3\n",
    "line 4: line 3 has the same actions": TABLE + "s,a,a,1,3,s\n",
    "actions b and a: they have no line": TABLE + "s,b,b,1,3,s\n",
    'line 4: "t" is not in the column state': TABLE + "s,a,b,1,3,t\n",
    "columns for player 3, but no reward3": "s,a1,a2,a3,next,p,r1,r2\n0,0,0,0,0,1,1,1",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, message):
    (tmp_path / "game.txt").write_text(REFUSED[message])
    assert message in refusal("check", f"game.file={tmp_path}/game.txt")
