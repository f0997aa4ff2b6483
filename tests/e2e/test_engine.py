"""The engine against a plain transcription of its formulas, through a user's system."""

import h5py
import numpy as np
import pytest
from support import ROOT, assert_reproducible, build_plugin, refusal, solve

SIZES = {"slow": 1, "box": 3, "ball": 37}
OWN_STEPS = {
    "slow": dict(initial=0.05, delay=20, power=1),
    "box": dict(initial=0.10, delay=20, power=1, lookahead=0.3),
    "ball": dict(initial=0.15, delay=20, power=1),
    "estimate": dict(initial=0.6, delay=30, power=0.5),
}
GIVEN_STEPS = {
    "defaults": {},
    "constant": {name: dict(initial=0.2) for name in OWN_STEPS},
    "lambda_one": {"estimate": dict(initial=1), "slow": dict(initial=0.1, power=0.7)},
    "lookahead": {
        "slow": dict(initial=0.1, delay=5, power=0.5, lookahead=0.4),
        "box": dict(initial=0.3, delay=5, power=0.75, lookahead=1.5),
        "ball": dict(initial=0.5, delay=9, power=0.75, lookahead=0.8),
        "estimate": dict(initial=0.3, delay=50, power=1),
    },
}
AGENTS, ITERATIONS = 5, 60
EVERY_ITERATION = ["output.record=[theta,f]", "output.metrics_every=1"]


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    library = build_plugin(ROOT / "tests/plugins/probe_system.c", tmp_path_factory.mktemp("probe"))
    return [f"system.plugin={library}", f"sampler.agents={AGENTS}"]


def project(name, x):
    if name == "box":
        return np.clip(x, -0.4, 0.4)
    return x / max(1, np.linalg.norm(x) / 2) if name == "ball" else x


def step_at(rule, t):
    return rule["initial"] / (1 + t / rule.get("delay", 1000)) ** rule.get("power", 0)


def transcribe(method, steps, theta, f):
    """Yields theta, f and the point that is sampled, before each iteration."""
    chain = np.arange(AGENTS, dtype=float)
    following = dict(zip(SIZES, ["box", "ball", "slow"], strict=True))
    for t in range(ITERATIONS + 1):
        point = {i: project(i, theta[i] - steps[i].get("lookahead", 0) * f[i]) for i in SIZES}
        yield theta, f, point
        sample = {
            i: point[i] + abs(point[following[i]][0]) - chain.mean() * (np.arange(size) % 3 - 0.5)
            for i, size in SIZES.items()
        }
        direction = f if method == "amsa" else sample
        theta = {i: project(i, theta[i] - step_at(steps[i], t) * direction[i]) for i in SIZES}
        weight = step_at(steps["estimate"], t)
        f = {i: (1 - weight) * f[i] + weight * sample[i] for i in SIZES}
        chain = -0.9 * chain + point["slow"][0] + t % 4


@pytest.mark.parametrize("method", ["amsa", "msa"])
@pytest.mark.parametrize("case", GIVEN_STEPS)
def test_every_iteration_follows_the_formulas(tmp_path, probe, method, case):
    random = np.random.default_rng(1)
    theta = {i: project(i, random.normal(size=size)) for i, size in SIZES.items()}
    f = {i: random.normal(size=size) for i, size in SIZES.items()}
    with h5py.File(tmp_path / "start.h5", "w") as file:
        for i in SIZES:
            file[f"theta/{i}"], file[f"f/{i}"] = theta[i], f[i]
    given = GIVEN_STEPS[case]
    words = [f"steps.{i}.{key}={value}" for i in given for key, value in given[i].items()]
    words += [
        f"method={method}",
        f"start.file={tmp_path}/start.h5",
        f"stop.iterations={ITERATIONS}",
    ]
    result = solve(tmp_path / "r.h5", *probe, *words, *EVERY_ITERATION)

    steps = OWN_STEPS | given
    expected = list(transcribe(method, steps, theta, f))
    for i in SIZES:
        for position, part in enumerate(["theta", "f"]):
            wanted = [state[position][i] for state in expected]
            np.testing.assert_allclose(result[f"history/{part}/{i}"][0], wanted, rtol=0, atol=1e-13)
        np.testing.assert_allclose(
            result[f"solution/{i}"][0], expected[-1][2][i], rtol=0, atol=1e-13
        )
        sizes = [step_at(steps[i], t) for t in range(ITERATIONS + 1)]
        np.testing.assert_allclose(result[f"history/step/{i}"][0], sizes, rtol=1e-14)
    np.testing.assert_array_equal(result["history/samples"][0], AGENTS * np.arange(ITERATIONS + 1))
    # Or the projections would go untested.
    assert np.any(abs(result["history/theta/box"][0, 1:]) == 0.4)
    assert np.any(np.isclose(np.linalg.norm(result["history/theta/ball"][0, 1:], axis=1), 2))


def test_the_bits_do_not_depend_on_ranks_or_resumes(tmp_path, probe):
    """Three batches, so that one of four ranks has none."""
    assert_reproducible(tmp_path, *probe, *EVERY_ITERATION, iterations=30, ranks=(4,))


def test_a_sample_that_is_not_finite_keeps_the_last_good_state(tmp_path, probe):
    good = solve(tmp_path / "good.h5", *probe, "stop.iterations=7")
    bad = solve(tmp_path / "bad.h5", *probe, "system.flaw=not_finite", ranks=2, status=3)
    assert (bad["@status"], bad["@iteration"]) == ("diverged", 7)
    np.testing.assert_array_equal(bad["solution/ball"], good["solution/ball"])


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ("levels", "number of levels is 0"),
        ("twins", 'two levels are named "slow"'),
        ("reserved", 'named "estimate"'),
        ("slash", '"a/b"'),
        ("size", "level slow: its size is -1"),
        ("step", "default step of slow"),
        ("metrics", "`metrics` callback"),
        ("silent", "`setup` failed"),
    ],
)
def test_a_flawed_description_is_refused(probe, flaw, cause):
    message = refusal("check", *probe, f"system.flaw={flaw}")
    assert "system probe" in message and cause in message
