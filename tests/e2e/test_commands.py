"""The command line: help, bad input, check, the progress display and the summary."""

import fcntl
import itertools
import json
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import termios

import h5py
import numpy as np
import pytest
from support import (
    DATA,
    ENVIRONMENT,
    ROOT,
    amsa,
    assert_same_bits,
    command,
    evaluate,
    read,
    refusal,
    resume,
    solve,
    write_game,
)

GAME = ["game.name=random_mfg", "game.states=6", "game.actions=3"]
SAMPLED = [*GAME, "sampler.agents=64"]
RING = f"game.file={DATA / 'mfg_ring_discounted.h5'}"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_command_has_help_and_is_in_the_manual():
    names = re.findall(r"^  (\w+) ", amsa("--help").stdout, re.MULTILINE)
    assert {"run", "resume", "evaluate", "check", "show", "games", "options"} <= set(names)
    manual = (ROOT / "docs" / "commands.md").read_text()
    for name in names:
        assert amsa(name, "--help").stdout.startswith(f"usage: amsa {name} ")
        assert f"amsa {name}" in manual
    assert re.fullmatch(r"amsa \d+\.\d+\.\d+\n", amsa("--version").stdout)


def test_every_option_is_in_the_manual():
    general = amsa("options").stdout.split("\nsystem.name=")[0]
    keys = re.findall(r"^  ([a-z][\w.]*)", general, re.MULTILINE)
    manual = (ROOT / "docs" / "settings.md").read_text()
    assert len(keys) > 25
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_games_lists_each_game_and_its_parameters():
    names = {line.split()[0] for line in amsa("games").stdout.splitlines()}
    assert names == {path.stem for path in (ROOT / "games").glob("*.c")}
    assert "game.bar_loc = 2" in amsa("games", "beach_bar").stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "--help"),
        (["rn"], "did you mean run"),
        (["games", "beach_bars"], "did you mean beach_bar"),
        (["resume"], "give the result"),
        (["resume", "absent.h5"], "absent.h5"),
        (["evaluate", *GAME, "--policy"], "--policy needs FILE"),
        (["evaluate", *GAME, "--policy1", "a.h5"], "no two players"),
        (["evaluate", "--policy", "absent.h5"], "absent.h5"),
        (["run"], "game: none is given"),
        (["run", "gmae.name=sir"], "game.name"),
        (["run", "mine.h5"], "game.file=mine.h5"),
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", *GAME, "--froce"], "did you mean --force"),
        (["run", *GAME, "--force", "--continue"], "not both"),
        (["run", *GAME, "--seed=1"], "without dashes"),
        (["run", *GAME, "game.initial=[0.5,", "0.5]"], "game.initial"),
        (["run", *GAME, "seed", "1"], "seed: expected KEY=VALUE"),
        (["run", *GAME, "stop.iteratons=5"], "stop.iterations"),
        (["run", *GAME, "stop.metric=exploitabilty"], "did you mean exploitability"),
        (["run", *GAME, "steps.polcy.initial=1"], "steps.policy.initial"),
        (["run", *GAME, "steps.policy=0.1"], "steps.policy.initial=0.1"),
        (["run", *GAME, "steps.policy.initial=.nan"], "steps.policy.initial"),
        (["run", *SAMPLED, "sampler.name=exact"], "has no agents"),
        (["run", *GAME, "sampler.draws=2"], "sampler.name=states"),
        (["run", *GAME, "system.name=nested"], "takes none"),
        (["run", *GAME, "start.policy=absent.h5"], "start.policy"),
        (["run", *GAME, "stop.tolerance=1", "metrics.exploitability=false"], "cannot be computed"),
    ],
)
def test_bad_input_names_the_cause_and_touches_no_file(tmp_path, words, expected):
    assert expected in refusal(*words)
    assert list(tmp_path.iterdir()) == []


def test_a_refusal_gives_the_line_once_on_many_ranks(tmp_path):
    (tmp_path / "a.yaml").write_text("game: {name: sir}\nsampler:\n  name: exact\n  agents: 5\n")
    assert "a.yaml:4: sampler.agents: " in refusal("run", "a.yaml", ranks=3)


def test_paths_in_a_config_are_relative_to_it(tmp_path):
    folder = tmp_path / "eta=2"
    folder.mkdir()
    (folder / "g.h5").symlink_to(DATA / "mfg_random.h5")
    (folder / "a.yaml").write_text("game: {file: g.h5}\noutput: {file: out.h5}\n")
    amsa("run", "eta=2/a.yaml", "stop.iterations=1")
    amsa("run", "eta=2/a.yaml", "stop.iterations=1", "output.file=here.h5")
    assert_same_bits(read(folder / "out.h5"), read(tmp_path / "here.h5"))


def test_an_override_may_replace_the_game_and_the_sampler(tmp_path):
    (tmp_path / "a.yaml").write_text("game: {name: beach_bar, n: 9}\nsampler: {agents: 5}\n")
    done = amsa("check", "a.yaml", RING, "sampler.name=exact")
    assert "game.n" in done.stderr
    assert not re.search("beach_bar|agents", done.stdout)


def test_the_saved_config_and_that_of_check_repeat_the_run(tmp_path):
    words = [*SAMPLED, "stop.iterations=30", "seed=7", "steps.policy.initial=0.1"]
    checked = amsa("check", *words).stdout
    assert list(tmp_path.iterdir()) == []
    first = solve(tmp_path / "first.h5", *words)
    for text in (checked, first["@config"]):
        (tmp_path / "again.yaml").write_text(text)
        assert_same_bits(first, solve(tmp_path / "again.h5", "again.yaml"))


def test_check_names_a_bad_row(tmp_path):
    transition = np.full((3, 2, 3), 1 / 3)
    transition[2, 1] = 0.5
    write_game(tmp_path / "g.h5", {"discount": 0.9}, transition=transition, reward=np.ones((3, 2)))
    assert re.search(r"state 2.*action 1", refusal("check", "game.file=g.h5"))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "run" / "examples").glob("*.yaml")), ids=lambda p: p.stem
)
def test_example_configs_are_valid(path):
    assert "# Memory: about" in amsa("check", path).stdout


def test_statuses_and_their_summaries(tmp_path):
    done = amsa("run", *GAME, "stop.tolerance=1e-3")
    result = read(tmp_path / "result.h5")
    assert result["@status"] == "converged"
    assert result["history/exploitability"][0, -2] > 1e-3 >= result["metrics/exploitability"][0]
    assert done.stdout.startswith(f"converged after {result['@iteration']} iterations")
    assert f"{result['metrics/exploitability'][0]:.6g}" in done.stdout
    assert done.stdout.endswith("Saved in result.h5\n")

    done = amsa("run", *SAMPLED, "stop.tolerance=1e-9", "stop.iterations=20", "--force", status=3)
    assert read(tmp_path / "result.h5")["@status"] == "unconverged"
    assert "did not reach stop.tolerance" in done.stdout


def test_a_run_far_from_equilibrium_says_so_also_after_a_warm_start(tmp_path):
    words = [RING, "sampler.agents=16", "stop.iterations=3", "steps.policy.initial=1e-6"]
    uniform = evaluate(RING)["exploitability"]
    solve(
        tmp_path / "half.h5", RING, "method=omd", "steps.policy.initial=1e-3", "stop.iterations=9"
    )
    for start in ([], ["start.policy=half.h5"]):
        summary = amsa("run", *words, *start, "--force").stdout
        share = read(tmp_path / "result.h5")["metrics/exploitability"][0] / uniform
        assert re.search(rf"relative_gap +{share:.6g}\n", summary)
        for advice in ("far from equilibrium", "amsa resume", "`steps`", "sampler.name=exact"):
            assert advice in summary


def test_a_loose_tolerance_does_not_pass_for_an_equilibrium():
    summary = amsa("run", *GAME, "stop.tolerance=10").stdout
    assert summary.startswith("converged after 0 iterations")
    assert "far from equilibrium" in summary
    assert "a smaller stop.tolerance" in summary


def test_the_advised_command_works_as_printed(tmp_path):
    summary = amsa("run", *SAMPLED, "stop.seconds=0", "output.file=it's a.h5", status=75).stdout
    words = shlex.split(summary.split("Go on with: amsa ")[1])
    amsa(*words, "stop.seconds=auto", "stop.iterations=5")
    assert read(tmp_path / "it's a.h5")["@iteration"] == 5


@pytest.mark.parametrize(
    "words",
    [[], ["method=omd"], ["method=fictitious_play"], ["sampler.agents=64", "trials=2"]],
    ids=["auto", "omd", "fictitious_play", "agents"],
)
def test_every_method_begins_at_the_policy_of_a_warm_start(tmp_path, words):
    policy = np.random.default_rng(0).dirichlet(np.ones(3), size=6)
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file["mine"] = policy
    start = [*GAME, *words, "start.policy=p.h5:/mine"]
    result = solve(tmp_path / "a.h5", *start, "stop.iterations=0")
    for trial in result["solution/policy"]:
        np.testing.assert_allclose(trial, policy, rtol=1e-12)
    whole = solve(tmp_path / "whole.h5", *start, "stop.iterations=9")
    (tmp_path / "p.h5").unlink()
    assert_same_bits(whole, resume(tmp_path / "a.h5", "stop.iterations=9"))


def test_start_file_does_not_mistake_another_methods_levels(tmp_path):
    methods = ["fictitious_play", "amsa", "msa", "omd", "auto", "fictitious_play"]
    words = [*GAME, "stop.iterations=4"]
    for before, after in itertools.pairwise(methods):
        source = solve(tmp_path / "a.h5", *words, f"method={before}")
        start = [f"method={after}", "start.file=a.h5", "stop.iterations=0"]
        found = solve(tmp_path / "b.h5", *GAME, *start)
        if after == "msa":
            np.testing.assert_array_equal(found["state/f/value"], source["state/f/value"])
            np.testing.assert_array_equal(found["state/theta/policy"], source["state/theta/policy"])
        else:
            np.testing.assert_allclose(
                found["solution/policy"], source["solution/policy"], atol=1e-9
            )
    with h5py.File(tmp_path / "levels.h5", "w") as file:
        file["theta/value"] = np.arange(6.0) - 2.5
    found = solve(tmp_path / "b.h5", *GAME, "start.file=levels.h5", "stop.iterations=0")
    np.testing.assert_array_equal(found["state/theta/value"][0], np.arange(6.0) - 2.5)
    assert "start.policy" in refusal(
        "run", *words, "start.file=levels.h5", "method=fictitious_play"
    )


def test_a_zero_sum_summary_explains_its_two_gaps():
    summary = amsa("run", "game.name=matrix_game", "system.entropy=0.1").stdout
    assert re.search(
        r"duality_gap .*\n +exploitability .*\n.*\n.*leave out system.entropy", summary
    )


def test_the_budget_of_passes_leaves_metrics_out_and_the_iterates_alone(tmp_path):
    words = ["game.name=grid_crowd", "game.width=24", "game.height=24", "stop.iterations=3"]
    whole = solve(tmp_path / "whole.h5", *words)
    done = amsa("run", *words, "metrics.passes=2", "stop.tolerance=1e9", status=3)
    assert done.stderr.count("stop.tolerance cannot be tested at iteration 0") == 1
    assert "raise metrics.passes" in done.stdout
    assert np.isnan(read(tmp_path / "result.h5")["metrics/exploitability"]).all()

    done = amsa("run", *words, "metrics.exploitability=false", "--force")
    assert "metrics.exploitability is false" in done.stdout
    assert np.isnan(read(tmp_path / "result.h5")["history/exploitability"]).all()
    amsa("resume", "result.h5", "metrics.exploitability=true")
    scored = read(tmp_path / "result.h5")
    for name in ("solution/policy", "solution/mean_field", "metrics/relative_gap"):
        np.testing.assert_array_equal(scored[name], whole[name])


def test_a_good_warm_start_is_not_called_far(tmp_path):
    solve(tmp_path / "good.h5", *GAME, "stop.tolerance=1e-6")
    assert "far from" not in amsa("run", *GAME, "start.policy=good.h5", "stop.iterations=0").stdout


def test_a_diverged_run_keeps_its_last_good_state(tmp_path):
    words = ["system.name=nested", "sampler.agents=1", "method=msa", "steps.level1.initial=1e3"]
    assert "last one that was" in amsa("run", *words, status=3).stdout
    diverged = read(tmp_path / "result.h5")
    assert diverged["@status"] == "diverged"
    assert 0 < diverged["@iteration"] < 10000
    assert np.isfinite(diverged["solution/level1"]).all()
    before = solve(tmp_path / "before.h5", *words, f"stop.iterations={diverged['@iteration']}")
    assert_same_bits(diverged, before)
    amsa("resume", "result.h5", "stop.iterations=20000", status=3)
    assert_same_bits(diverged, read(tmp_path / "result.h5"))


def test_history_points(tmp_path):
    points = solve(tmp_path / "a.h5", *SAMPLED, "stop.iterations=210")["history/iteration"]
    assert points.tolist() == [0, 1, 2, 5, 10, 20, 50, 100, 120, 150, 200, 210]
    every = solve(tmp_path / "a.h5", *SAMPLED, "stop.iterations=25", "output.metrics_every=10")
    assert every["history/iteration"].tolist() == [0, 10, 20, 25]


def test_evaluate_scores_a_result_a_trial_and_a_dataset(tmp_path):
    result = solve(tmp_path / "a.h5", *SAMPLED, "stop.iterations=50", "trials=2")
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file["mine"] = result["solution/policy"][1]
    expected = pytest.approx(result["metrics/exploitability"][1], rel=1e-9)
    assert evaluate("--policy", "a.h5", "--trial", "1")["exploitability"] == expected
    assert evaluate(*GAME, "--policy=p.h5:/mine", "--output", "e.h5")["exploitability"] == expected
    induced = read(tmp_path / "e.h5")["solution/mean_field"][0]
    np.testing.assert_allclose(induced, result["solution/mean_field"][1], rtol=1e-9)
    assert "no earlier evaluation" in refusal("evaluate", *GAME, "--output", "a.h5")
    assert "evaluation" in refusal("resume", "e.h5")
    assert "shape" in refusal("evaluate", RING, "--policy", "a.h5")


def test_evaluate_tells_of_a_warm_start_and_of_a_changed_game(tmp_path):
    (tmp_path / "g.h5").write_bytes((DATA / "mfg_random.h5").read_bytes())
    result = solve(tmp_path / "a.h5", "game.file=g.h5", "stop.iterations=3")
    done = amsa("evaluate", "game.file=g.h5", "start.policy=a.h5", "--json")
    assert "this scores start.policy" in done.stderr
    assert json.loads(done.stdout)["return"] == pytest.approx(result["metrics/return"][0], rel=1e-9)
    assert amsa("evaluate", "--policy", "a.h5").stderr == ""
    with h5py.File(tmp_path / "g.h5", "r+") as file:
        file["reward"][0, 0] += 1
    assert "has changed" in amsa("evaluate", "--policy", "a.h5").stderr


LONG = ["run", *SAMPLED, "stop.iterations=1e12"]


def test_a_log_gets_whole_lines_and_quiet_none():
    done = amsa(*LONG, "stop.seconds=1.5", status=75)
    line = r"after [\d.]+ s: iteration \d+/10+, exploitability \S+, [\d.]+ it/s, [\d.]+ s left\n"
    assert re.fullmatch(f"({line})*", done.stderr)
    assert "Go on with: amsa resume result.h5" in done.stdout
    done = amsa("run", *GAME, "stop.iterations=5", "--quiet", "--force")
    assert done.stdout == done.stderr == ""


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_bar_that_fits(ranks):
    if ranks > 1 and b") 4." not in subprocess.check_output(["mpirun", "--version"]):
        pytest.skip("the mpirun of Open MPI 5 passes on whole lines only, so there is no bar")
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    with subprocess.Popen(
        command(*LONG, ranks=ranks),
        env={**ENVIRONMENT, "TERM": "xterm"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        shown = b""
        try:
            while shown.count(b"left") < 2:
                shown += os.read(screen, 4096)
        finally:
            process.send_signal(signal.SIGUSR1)
    os.close(screen)
    assert process.returncode == 75
    assert re.match(rb"\r\[ +\] \d+/10+, exploitability", shown)
    assert max(map(len, shown.split(b"\r"))) < 100
