"""Signals and time limits save the run, which then ends as an undisturbed one does."""

import os
import signal
import time

import numpy as np
import pytest
from launching import FOREVER, background, build_awkward_game, rank_process, wait_until
from support import amsa, assert_same_bits, read, resume, solve


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build_awkward_game(tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


SAMPLED = ["game.name=random_mfg", "game.states=6", "game.actions=3", "sampler.agents=4096"]


def assert_resumes(path, *words):
    stopped = read(path)
    assert stopped["@status"] == "stopped"
    total = f"stop.iterations={stopped['@iteration'] + 7}"
    whole = solve(path.with_name("whole.h5"), *words, total)
    assert_same_bits(whole, resume(path, total, "stop.seconds=auto"))


def saving_run(path, *words, **options):
    saving = [FOREVER, f"output.file={path}", "output.checkpoint_seconds=0"]
    return background("run", *words, *saving, **options)


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGTERM", "SIGINT"])
def test_a_signal_saves_and_stops(path, name):
    with saving_run(path, *SAMPLED) as process:
        wait_until(path.exists)
        process.send_signal(getattr(signal, name))
        assert process.wait(60) == 75
    assert_resumes(path, *SAMPLED)


@pytest.mark.parametrize(("trials", "rank"), [(1, None), (1, 2), (3, 1)])
def test_a_signal_to_mpirun_or_to_one_rank_stops_all(path, trials, rank):
    words = [*SAMPLED, f"trials={trials}"]
    with saving_run(path, *words, ranks=3) as process:
        wait_until(path.exists)
        os.kill(process.pid if rank is None else rank_process(process, rank), signal.SIGUSR1)
        assert process.wait(60) == 75
    assert_resumes(path, *words)


@pytest.mark.long
def test_sigterm_to_mpirun_saves_in_the_time_that_it_leaves(path):
    with saving_run(path, *SAMPLED, ranks=2) as process:
        wait_until(path.exists)
        process.terminate()
        process.wait(60)
    assert_resumes(path, *SAMPLED)


def test_stop_seconds(path):
    amsa("run", *SAMPLED, FOREVER, f"output.file={path}", "stop.seconds=0.2", status=75)
    assert np.isfinite(read(path)["metrics/exploitability"]).all()
    assert "stop.seconds" in read(path)["@reason"]
    assert_resumes(path, *SAMPLED)


def test_the_end_of_a_slurm_job(path):
    ending = {"SLURM_JOB_END_TIME": str(int(time.time()) + 1)}
    amsa("run", *SAMPLED, FOREVER, f"output.file={path}", env=ending, status=75)
    assert "Slurm" in read(path)["@reason"]
    assert_resumes(path, *SAMPLED)


# Scoring the first iterate of this game would take hours.
ENDLESS = ["game.states=100000", "game.discount=0.9999999", "metrics.passes=1e12"]


def test_stop_seconds_cuts_a_long_scoring_short(path, plugin):
    done = amsa("run", plugin, *ENDLESS, f"output.file={path}", "stop.seconds=0.1", status=75)
    assert "metrics.passes" in done.stderr
    assert np.isnan(read(path)["metrics/exploitability"]).all()
    short = ["metrics.passes=3", "stop.iterations=1"]
    whole = solve(path.with_name("whole.h5"), plugin, *ENDLESS, *short)
    assert_same_bits(whole, resume(path, plugin, *short, "stop.seconds=auto"))


@pytest.mark.parametrize(
    "words",
    [
        ["sampler.agents=64"],
        pytest.param([], marks=pytest.mark.long),
        pytest.param(["trials=2"], marks=pytest.mark.long),
        pytest.param(["sampler.agents=1"], marks=pytest.mark.long),
    ],
    ids=["replicas", "blocks", "teams", "idle"],
)
def test_a_signal_to_one_rank_cuts_the_others_scoring_short(path, plugin, words):
    with background("run", plugin, *ENDLESS, *words, f"output.file={path}", ranks=3) as process:
        wait_until(path.with_name(".a.h5.lock").exists)
        os.kill(rank_process(process, 2), signal.SIGUSR1)
        assert process.wait(120) == 75
    assert read(path)["@status"] == "stopped"


@pytest.mark.long
def test_a_stop_does_not_wait_for_the_scoring_of_many_trials(path, plugin):
    """Each scoring is too short to ask for a stop, and all together take many seconds."""
    words = [plugin, "game.criterion=finite", "game.horizon=1", "game.states=8", "game.pause=0.02"]
    words += ["sampler.agents=4", "trials=100", "stop.iterations=0"]
    amsa("run", *words, f"output.file={path}", "stop.seconds=0", status=75)
    scored = np.isfinite(read(path)["history/exploitability"][:, 0])
    assert scored[0] and not scored[-1]
    whole = solve(path.with_name("whole.h5"), *words, "game.pause=0")
    assert_same_bits(whole, resume(path, plugin, "stop.seconds=auto"))


@pytest.mark.parametrize(("method", "ranks"), [("omd", 1), ("fictitious_play", 2)])
@pytest.mark.long_after(1)
def test_a_stop_cuts_a_baselines_long_iteration_short(path, plugin, method, ranks):
    """The one iteration would take over three seconds, and the scorings none."""
    words = [plugin, "game.criterion=finite", "game.horizon=150", "game.pause=0.02"]
    words += [f"method={method}", "metrics.exploitability=false", "stop.iterations=1"]
    amsa("run", *words, f"output.file={path}", "stop.seconds=0", status=75)
    amsa("resume", path, plugin, ranks=ranks, status=75)
    stopped = read(path)
    assert (stopped["@iteration"], stopped["trials/status"][0]) == (0, b"stopped")
    whole = solve(path.with_name("whole.h5"), *words, "game.pause=0")
    assert_same_bits(whole, resume(path, plugin, "stop.seconds=auto", ranks=2))


@pytest.mark.long
def test_a_stop_with_no_time_to_score_keeps_the_latest_score(path, plugin):
    """A scoring takes over a second, which is longer than a stop waits."""
    words = [plugin, "game.criterion=finite", "game.horizon=6", "game.states=8", "game.pause=0.2"]
    with background(
        "run",
        *words,
        FOREVER,
        "method=omd",
        "output.metrics_every=1000",
        "output.checkpoint_seconds=0",
        f"output.file={path}",
    ) as process:
        wait_until(path.exists)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 75
    result = read(path)
    assert result["trials/metrics_iteration"][0] == 0 < result["@iteration"]
    assert result["metrics/return"][0] == result["history/return"][0, 0]
    assert np.isnan(result["history/return"][0, -1])
    assert "of iteration 0" in amsa("show", path).stdout


def test_stop_seconds_ends_a_long_set_up(path, plugin):
    """Reading the rewards once would take ten minutes."""
    words = [plugin, "game.states=1000000", "game.pause=0.02", "stop.seconds=0.1"]
    done = amsa("run", *words, f"output.file={path}", ranks=2, status=75, timeout=60)
    assert "stop.seconds" in done.stderr and not path.exists()


def test_an_end_of_a_slurm_job_that_has_passed_is_not_this_ones(path):
    stale = {"SLURM_JOB_END_TIME": str(int(time.time()) - 3600)}
    done = amsa("run", *SAMPLED, "stop.iterations=50", f"output.file={path}", env=stale)
    assert "SLURM_JOB_END_TIME" in done.stderr
    assert read(path)["@iteration"] == 50
