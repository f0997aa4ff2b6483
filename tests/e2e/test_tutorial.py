"""The tutorial of docs/plugins.md, with its own code and commands."""

import sys

import dense_mfg
import numpy as np
import pytest
from installed import install, shell
from manual import examples
from matplotlib import image
from support import ROOT, amsa, assert_same_bits, build_plugin, evaluate, read, refusal, solve

*PIECES, DESCRIPTOR, STEP, AGGREGATE = examples("plugins.md", "c")
SOURCE = "\n".join([*PIECES, DESCRIPTOR])


def exploitability(policy, storm=0.2, price=0.0):
    """From the tutorial's words."""
    ground, move = np.arange(15)[:, None], np.arange(3) - 1
    sailed = np.clip(ground + move, 0, 14)
    transition = (1 - storm) * np.eye(15)[sailed] + storm * np.eye(15)[np.maximum(sailed - 1, 0)]

    def model(time, joint):
        fish = np.exp(-8 * (ground / 15 - 2 / 3) ** 2) - price * joint[0, :, 1].sum()
        return fish - 0.2 * 15 * dense_mfg.mass(joint) - 0.1 * abs(move), transition

    game = dense_mfg.Game(15, 3, model, np.eye(15)[0])
    return dense_mfg.score(game, policy[:, None]).exploitability


UNIFORM = np.full((30, 15, 3), 1 / 3)


def built(folder, changes):
    code = SOURCE
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    (folder / "fishing.c").write_text(code)
    return f"game.plugin={build_plugin(folder / 'fishing.c', folder)}"


def test_from_an_empty_file_to_a_plot(tmp_path):
    (tmp_path / "fishing.c").write_text(SOURCE)
    plot = (
        f'amsa-plot() {{ PYTHONPATH="{ROOT}/run/python" "{sys.executable}" -Bm amsa.plot "$@"; }}'
    )
    shell(f"{plot}\n{examples('plugins.md', 'sh')[0]}", install(tmp_path / "prefix"), tmp_path)
    result = read(tmp_path / "fishing.h5")
    assert result["@status"] == "converged"
    assert exploitability(result["solution/policy"][0], storm=0.3) <= 1e-3
    assert image.imread(tmp_path / "fishing.png").std() > 0.05


@pytest.mark.parametrize("sampler", ["agents", "states"])
def test_only_a_simulator(tmp_path, sampler):
    changes = {"AMSA_GAME(": STEP + "AMSA_GAME(", ".transition = transition": ".step = step"}
    words = [built(tmp_path, changes), f"sampler.name={sampler}", "stop.iterations=2000"]
    words += ["sampler.agents=256"] if sampler == "agents" else []
    policy = solve(tmp_path / "r.h5", *words)["solution/policy"][0]
    assert exploitability(policy) < 0.03 * exploitability(UNIFORM)


def test_a_price_from_an_aggregate(tmp_path):
    sees = "AMSA_SEES_DENSITY | AMSA_SEES_AGGREGATES"
    changes = {
        "AMSA_SEES_DENSITY;": f"{sees}; info->aggregates = 1; info->aggregation = AMSA_BY_ACTION;",
        "0.2 * crowd": "0.2 * crowd - 0.5 * field->aggregates[0]",
        "AMSA_GAME(": AGGREGATE + "AMSA_GAME(",
        ".setup =": ".aggregate = aggregate, .setup =",
    }
    game = built(tmp_path, changes)
    amsa("check", game)
    found = evaluate(game)["exploitability"]
    assert found == pytest.approx(exploitability(UNIFORM, price=0.5), rel=1e-11)


def test_a_reward_that_is_left_unwritten_is_0(tmp_path):
    """With more states than one call takes, an earlier call's entries must not show through."""
    line = "reward[i * 3 + action] = earned - (action == 1 ? 0 : game->fuel);"
    found = [
        evaluate(built(tmp_path, {line: code}), "game.grounds=200", "game.horizon=3")
        for code in (
            "reward[i * 3 + action] = first + i < 2;",
            "if (first + i < 2) reward[i * 3 + action] += 1;",
        )
    ]
    assert found[0] == found[1]


def test_a_callback_need_not_be_static(tmp_path):
    """The C library has a function `step` too."""
    changes = {"AMSA_GAME(": STEP + "AMSA_GAME(", ".transition = transition": ".step = step"}
    words = ["stop.iterations=3", "sampler.agents=64"]
    usual = solve(tmp_path / "r.h5", built(tmp_path, changes), *words)
    game = built(tmp_path, changes | {"static ": ""})
    assert_same_bits(usual, solve(tmp_path / "r.h5", game, *words))


SLIPS = {
    "a field that reward_sees leaves out": ("= AMSA_SEES_DENSITY", "= 0"),
    "entry i belongs to state first + i": ("(double)(first + i)", "(double)i"),
    "state 14, action 2: its successor 15 is not a state": ("ground >= game", "ground > game"),
    "its transition probabilities sum to 1.2, not 1": ("1 - game->storm", "1"),
    "it has 2 successors, not from 1 to 1": ("successors = 2", "successors = 1"),
    "it has 0 states": ("info->states = game->grounds;", ""),
    "set .data_size": (".data_size = sizeof(fishing),", ""),
    "game.horizon: a finite game needs one": (".horizon = 30,", ""),
    "its option horizon has the name of one of amsa's own": ('"grounds"', '"horizon"'),
    "its kind must be AMSA_MFG": (".horizon = 30,", ".horizon = 30, .kind = AMSA_MDP,"),
    "its kind must be AMSA_ZERO_SUM": ("actions = 3;", "actions = 3, info->actions2 = 2;"),
    "default: game.storm: 2 is out of range": ('"0.2", "[0,1]"', '"2", "[0,1]"'),
    "row 4 of its options has no valid type": (",\n    {0}}", ', {"x", 99}}'),
}


@pytest.mark.parametrize("message", SLIPS)
def test_check_explains_a_beginners_slip(tmp_path, message):
    assert message in refusal("check", built(tmp_path, dict([SLIPS[message]])))
