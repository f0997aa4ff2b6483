"""Refusals that come before any computing, and failures on one rank."""

import re
import shutil
import signal

import numpy as np
import pytest
from launching import FOREVER, background, build_awkward_game, wait_until
from support import DATA, PROGRAM, ROOT, amsa, build_plugin, read, refusal, write_game
from walk import peak_memory

GAME = ["game.name=random_mfg", "game.states=6", "game.actions=3"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build_awkward_game(tmp_path_factory.mktemp("plugin"))


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulator")
    return f"game.plugin={build_plugin(ROOT / 'tests/plugins/simulated_game.c', folder)}"


@pytest.mark.parametrize("output", ["absent/a.h5", ".", "game.h5/a.h5", "game.h5"])
def test_an_unusable_output_is_refused_before_computing(tmp_path, output):
    game = shutil.copy(DATA / "mfg_random.h5", tmp_path / "game.h5")
    refusal("run", "game.file=game.h5", FOREVER, f"output.file={output}", "--force", timeout=60)
    assert game.read_bytes() == (DATA / "mfg_random.h5").read_bytes()
    assert list(tmp_path.iterdir()) == [game]


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        (["sampler.agents=1000000000001"], "1000000000000"),
        (["trials=1000001"], "1000000"),
        (["stop.iterations=1e30"], "stop.iterations"),
        (["game.criterion=finite", "game.horizon=1000001"], "1000000"),
    ],
)
def test_a_limit_is_named(words, limit):
    assert limit in refusal("run", *GAME, *words)


def test_only_counted_agents_may_be_a_trillion(simulator):
    assert estimate(*GAME, "sampler.agents=1e12") < 1e8
    assert "one by one" in refusal("run", simulator, "sampler.agents=1e12")


@pytest.mark.parametrize(
    "words",
    [
        ["system.name=nested", "sampler.agents=1e11", "trials=1e6"],
        ["game.name=beach_bar", "game.n=2e9", "game.horizon=1e6"],
        [*GAME, FOREVER, "output.metrics_every=1", "output.record=[theta]"],
    ],
)
def test_a_run_beyond_the_memory_is_refused_with_the_estimate(tmp_path, words):
    message = amsa("run", *words, status=1, timeout=60).stderr
    assert re.fullmatch(r"amsa: error: not enough memory: .* needs about \S+ GB .*\n", message)
    assert list(tmp_path.iterdir()) == []


def estimate(*words):
    figure, unit = re.search(r"Memory: about (\S+) (.)B", amsa("check", *words).stdout).groups()
    return float(figure) * {"M": 1e6, "G": 1e9}[unit]


def test_check_estimates_for_other_rank_counts(simulator):
    words = [simulator, "sampler.agents=1e11"]
    assert estimate(*words, "--ranks", "100") == pytest.approx(estimate(*words) / 100, rel=0.05)


def peak_bytes(*words):
    status, (megabytes,) = peak_memory("run", *words, "--force", "--quiet")
    assert status == 0
    return 1024e3 * megabytes


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        ["game.name=garnet_mfg", "game.states=2e5", "metrics.passes=3", "sampler.agents=1e12"],
        ["game.name=grid_crowd", "game.width=20000", "metrics.passes=3", "sampler.agents=1e7"],
        [*GAME, "sampler.agents=8", "trials=10000"],
        ["game.name=grid_crowd", "game.width=1000", "game.height=1000", "metrics.passes=3"],
        [
            "game.name=grid_crowd",
            "game.width=700",
            "game.height=700",
            "metrics.passes=200",  # enough for the scoring to build its multigrid
            "sampler.name=states",
        ],
        ["game.name=beach_bar", "game.n=100000", "game.horizon=40"],
    ],
)
def test_the_estimate_is_near_the_peak(words):
    words = [*words, "stop.iterations=2"]
    assert 0.8 < estimate(*words) / peak_bytes(*words) < 2.5


@pytest.mark.long
def test_the_estimate_counts_a_simulators_agents(simulator):
    test_the_estimate_is_near_the_peak([simulator, "system.name=robust_q", "sampler.agents=1e8"])


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["game.fail=setup"], 2, "no setup here"),
        (["game.fail=load", "trials=2"], 1, "no load here"),
        (["game.fail=reward"], 2, "reward"),
        (["game.fail=reward", "sampler.agents=64"], 2, "reward"),
        (["game.fail=reward", "trials=3"], 2, "reward"),
    ],
)
def test_an_error_on_one_rank_ends_all_with_one_message(tmp_path, plugin, words, status, cause):
    saving = "output.checkpoint_seconds=0"
    done = amsa(
        "run", plugin, "game.rank=1", FOREVER, saving, *words, ranks=3, status=status, timeout=120
    )
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("amsa: error: ")]
    assert cause in message
    for path in tmp_path.iterdir():
        assert read(path)["@status"] == "running"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("game.file=stale.h5", "game: its files differ between ranks 0 and 2"),
        ("seed=1", "settings: they differ between ranks 0 and 2"),
        ("game.file=absent.h5", "absent.h5"),
        ("start.policy=absent.h5", "absent.h5"),
    ],
)
@pytest.mark.long_after(2)
def test_a_rank_that_sees_other_inputs_ends_the_run(tmp_path, change, cause):
    """As with copies on the nodes' own disks, of which one is stale or missing."""
    for name, reward in (("game.h5", 0), ("stale.h5", 1)):
        tables = {"transition": np.full((2, 2, 2), 0.5), "reward": np.full((2, 2), reward)}
        write_game(tmp_path / name, {"discount": 0.9}, **tables, **{"user/p": np.eye(2)})
    words = ["run", "game.file=game.h5", "sampler.agents=9", "start.policy=game.h5:/user/p"]
    assert cause in refusal(*words, ":", "-n", 1, PROGRAM, *words, change, ranks=2, timeout=60)


def test_a_rank_with_a_low_memory_limit_ends_the_run(simulator):
    words = ["run", simulator, "sampler.agents=2e9"]
    limited = [":", "-n", 1, "prlimit", "--data=500000000", PROGRAM, *words]
    done = amsa(*words, *limited, ranks=2, status=1, timeout=60)
    assert done.stderr.count("amsa: error: not enough memory") == 1


def test_a_second_run_on_one_output_is_refused_and_the_first_goes_on(tmp_path):
    path = tmp_path / "result.h5"
    words = ["run", *GAME, "sampler.agents=8", FOREVER, "output.checkpoint_seconds=0"]
    with background(*words) as first:
        wait_until(path.exists)
        for second in ([*words, "--force"], [*words, "--continue"], ["resume", path]):
            assert "another run" in refusal(*second, timeout=60)
        first.send_signal(signal.SIGUSR1)
        assert first.wait(60) == 75
    assert list(tmp_path.iterdir()) == [path]
    amsa("resume", path, f"stop.iterations={read(path)['@iteration'] + 1}")
