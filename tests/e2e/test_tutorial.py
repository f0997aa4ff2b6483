"""The guide, with its own code and commands."""

import shlex
import shutil
import sys

import dense_mfg
import numpy as np
import pytest
from installed import install, shell
from manual import assert_transcript, blocks, examples
from matplotlib import image
from support import ROOT, assert_same_bits, build_plugin, evaluate, read, refusal, solve

SOURCE, (STEP,) = (ROOT / "run" / "examples" / "fishing.c").read_text(), examples("guide.md", "c")
(FIRMS,) = [text for text in examples("guide.md", "console") if "firms.c" in text]
SIMULATOR = {"AMSA_GAME(": STEP + "AMSA_GAME(", ".transition = transition": ".step = step"}
PRELUDE = f"""export PYTHONPATH={shlex.quote(str(ROOT / "run" / "python"))}
amsa-plot() {{ {shlex.quote(sys.executable)} -Bm amsa.plot "$@"; }}
mpirun() {{ command mpirun --oversubscribe "$@"; }}
"""
GROUND, MOVE = np.arange(15)[:, None], np.arange(3) - 1
LEGAL = (GROUND + MOVE >= 0) & (GROUND + MOVE < 15)
UNIFORM = np.tile(LEGAL / LEGAL.sum(axis=1, keepdims=True), (30, 1, 1))


def exploitability(policy, storm=0.2):
    """From the guide's words."""
    sailed = np.clip(GROUND + MOVE, 0, 14)
    transition = (1 - storm) * np.eye(15)[sailed] + storm * np.eye(15)[np.maximum(sailed - 1, 0)]

    def model(time, joint):
        earned = np.exp(-8 * (GROUND / 15 - 2 / 3) ** 2) - 3 * dense_mfg.mass(joint)
        cost = np.where(MOVE == 0, 0.2 * joint[0, :, 1].sum(), 0.1)
        return np.where(LEGAL, earned - cost, -1e3), transition

    game = dense_mfg.Game(15, 3, model, np.eye(15)[0])
    return dense_mfg.score(game, policy[:, None]).exploitability


def built(folder, changes):
    code = SOURCE
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    folder.mkdir(exist_ok=True)
    (folder / "fishing.c").write_text(code)
    return f"game.plugin={build_plugin(folder / 'fishing.c', folder)}"


def test_from_paper_to_a_cluster(tmp_path, monkeypatch):
    prefix = install(tmp_path / "prefix")

    def run(script):
        return shell(PRELUDE + script, prefix, tmp_path)

    (tmp_path / "fishing.c").write_text(SOURCE)
    (tmp_path / "coast.yaml").write_text(*examples("guide.md", "yaml"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "run" / "python")
    monkeypatch.setenv("AMSA_PROGRAM", str(prefix / "bin" / "amsa"))
    scope = {}
    for language, text in blocks("guide.md"):
        if language == "python":
            exec(text, scope)
        elif language == "sh":
            run(text)
        elif language == "console" and text != FIRMS:
            assert_transcript(text, run)

    fleet, stormy, coast = (read(tmp_path / f"{name}.h5") for name in ("fleet", "stormy", "coast"))
    assert exploitability(fleet["solution/policy"][0]) < 1e-8 * exploitability(UNIFORM)
    assert exploitability(stormy["solution/policy"][0], storm=0.3) < 1e-6
    assert fleet["solution/policy"][0, 0, 0, 1] == pytest.approx(1 / 3, abs=0.05)
    kick = read(tmp_path / "strategies.h5")
    assert [kick[f"solution/policy{n}"].flat[0] for n in (1, 2)] == pytest.approx([4 / 11, 5 / 11])
    assert coast["@status"] == "converged"
    assert (tmp_path / "study" / "sweep.csv").read_text().count("converged") == 2
    assert image.imread(tmp_path / "fleet.png").std() > 0.05


@pytest.mark.long
def test_the_firms_converge_on_two_ranks(tmp_path):
    prefix = install(tmp_path / "prefix")
    shutil.copy(ROOT / "run" / "examples" / "firms.c", tmp_path)
    assert_transcript(FIRMS, lambda script: shell(PRELUDE + script, prefix, tmp_path))


def test_the_plugin_is_the_model(tmp_path):
    found = evaluate(built(tmp_path, {}))["exploitability"]
    assert found == pytest.approx(exploitability(UNIFORM), rel=1e-11)


@pytest.mark.parametrize("sampler", ["sampler.agents=256", "sampler.name=states"])
def test_only_a_simulator(tmp_path, sampler):
    result = tmp_path / "learnt.h5"
    learnt = solve(result, built(tmp_path, SIMULATOR), sampler, "stop.iterations=2000")
    found = exploitability(learnt["solution/policy"][0])
    assert found < 0.03 * exploitability(UNIFORM)
    scored = evaluate(built(tmp_path / "model", {}), "--policy", result)
    assert scored["exploitability"] == pytest.approx(found)


def test_a_reward_that_is_left_unwritten_is_0(tmp_path):
    """With more states than one call takes, an earlier call's entries must not show through."""
    line = "reward[i * 3 + action] = earned - (action == 1 ? 0.2 * field->aggregates[0] : 0.1);"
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
    words = ["stop.iterations=3", "sampler.agents=64"]
    usual = solve(tmp_path / "r.h5", built(tmp_path, SIMULATOR), *words)
    game = built(tmp_path, SIMULATOR | {"static ": ""})
    assert_same_bits(usual, solve(tmp_path / "r.h5", game, *words))


SLIPS = {
    "a field that reward_sees leaves out": ("AMSA_SEES_DENSITY | AMSA_SEES_AGGREGATES", "0"),
    "entry i belongs to state first + i": ("(double)(first + i)", "(double)i"),
    "state 14, action 2: its successor 15 is not a state": (
        " && state + action <= game->grounds",
        "",
    ),
    "its transition probabilities sum to 1.2, not 1": ("1 - game->storm", "1"),
    "it has 2 successors, not from 1 to 1": ("successors = 2", "successors = 1"),
    "it has 0 states": ("info->states = game->grounds;", ""),
    "set .data_size": (".data_size = sizeof(fishing),", ""),
    "game.horizon: a finite game needs one": (".horizon = 30,", ""),
    "its option horizon has the name of one of amsa's own": ('"grounds"', '"horizon"'),
    "its kind must be AMSA_MFG": (".horizon = 30,", ".horizon = 30, .kind = AMSA_MDP,"),
    "its kind must be AMSA_ZERO_SUM": ("actions = 3;", "actions = 3, info->actions2 = 2;"),
    "default: game.storm: 2 is out of range": ('"0.2", "[0,1]"', '"2", "[0,1]"'),
    "row 3 of its options has no valid type": (",\n    {0}}", ', {"x", 99}}'),
}


@pytest.mark.parametrize("message", SLIPS)
def test_check_explains_a_beginners_slip(tmp_path, message):
    assert message in refusal("check", built(tmp_path, dict([SLIPS[message]])))
