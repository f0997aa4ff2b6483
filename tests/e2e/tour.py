"""Short runs through every part of the program, for a build with the sanitizers.

A finding ends the program with status 99. Sweeps pack many runs into one start of MPI, which is
slow there.
"""

import csv
import json
import math
import re

import pytest
from support import DATA, ROOT, amsa, assert_same_bits, build_plugin, refusal, resume, solve

SHORT = ["stop.iterations=3", "output.metrics_every=2"]
SAMPLERS = "sweep.sampler=[{name: exact}, {name: states, draws: 2}, {agents: 300}]"
MEAN_FIELD = [
    "{name: random_mfg, states: 5, actions: 3}",
    "{name: random_mfg, states: 5, actions: 3, criterion: discounted}",
    "{name: sir, horizon: 3}",
    "{name: grid_crowd, width: 6}",
    "{name: aiyagari, assets: 5}",
]


def sweep(folder, *words, ranks=1):
    """Runs every point on all the ranks, and returns the table."""
    flags = ["--dir", folder, "--ranks-per-point", ranks]
    amsa("sweep", *words, *flags, ranks=ranks)
    with open(folder / "sweep.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        assert row["status"] == "finished"
        assert any(math.isfinite(float(row[name] or "nan")) for name in metrics_of(row)), row
    return rows


def metrics_of(row):
    return [name for name in row if name.endswith(("_error", "exploitability"))]


def listed(key, values):
    return f"sweep.{key}=[{', '.join(map(str, values))}]"


def test_every_built_in_game(tmp_path):
    names = re.findall(
        r"^(\w+) +(?:mfg|mdp|zero_sum|markov_game) ", amsa("games").stdout, re.MULTILINE
    )
    assert len(sweep(tmp_path, listed("game.name", names), "stop.iterations=0")) > 20


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_system_and_sampler(tmp_path, ranks):
    games = [*MEAN_FIELD, "{name: random_zero_sum}", "{name: cliff_walk}"]
    assert len(sweep(tmp_path, listed("game", games), SAMPLERS, *SHORT, ranks=ranks)) == 21


def test_unknowns_and_the_planner(tmp_path):
    words = ["game.name=routing", "unknowns.game.demand=[0.5,2]", "targets.total_cost=2"]
    words += ["stop.iterations=60"]
    assert len(sweep(tmp_path, *words, "sweep.system.objective=[nash, social]", ranks=2)) == 2


def test_tdc_which_runs_on_agents_alone(tmp_path):
    sweep(tmp_path, "game.name=boyan_chain", "sweep.sampler.agents=[1, 300]", *SHORT, ranks=2)


def test_every_method(tmp_path):
    methods = listed("method", ["amsa", "msa", "omd", "fictitious_play"])
    assert len(sweep(tmp_path, listed("game", MEAN_FIELD[:3]), methods, *SHORT)) == 12


def test_game_files(tmp_path):
    files = [DATA / f"{name}.h5" for name in ("mfg_ring_finite", "zero_sum", "robust_q", "tdc")]
    games = [{"file": str(path)} for path in [*files, ROOT / "data" / "beach.h5"]]
    games += [{"file": str(path), "discount": 0.9} for path in (ROOT / "data").glob("*.csv")]
    assert len(sweep(tmp_path, f"sweep.game={json.dumps(games)}", *SHORT)) == len(games)


def test_robust_q_learning(tmp_path):
    samplers = listed("sampler.name", ["exact", "agents", "states"])
    assert len(sweep(tmp_path, "game.name=garnet", "system.radius=0.1", samplers, *SHORT)) == 3


def test_systems_without_a_game(tmp_path):
    plugin = build_plugin(ROOT / "run" / "examples" / "queue_system.c", tmp_path)
    systems = json.dumps([{"name": "nested"}, {"plugin": str(plugin)}])
    amsa("sweep", f"sweep.system={systems}", *SHORT, "--dir", tmp_path, ranks=2)


def test_every_command(tmp_path):
    words = [f"game={MEAN_FIELD[2]}", "sampler.agents=100", "trials=2", "output.record=[theta,f]"]
    result = tmp_path / "paused.h5"
    solve(result, *words, "stop.iterations=3")
    whole = solve(tmp_path / "whole.h5", *words, "stop.iterations=7")
    assert_same_bits(whole, resume(result, "stop.iterations=7", ranks=3))
    amsa("show", result)
    amsa("export", result, "--csv", tmp_path)
    amsa("evaluate", words[0], "--policy", result, "--output", tmp_path / "scored.h5")
    amsa("simulate", result, "players=5", "episodes=3", "--output", tmp_path / "played.h5")
    amsa("check", *words, f"start.file={result}")
    assert "did you mean" in refusal("run", *words, "game.horizn=3")
