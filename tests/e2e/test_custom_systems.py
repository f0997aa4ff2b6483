"""The example of a user's system, and `nested`."""

import numpy as np
import pytest
from support import ROOT, assert_reproducible, build_plugin, refusal, solve


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queue")
    return f"system.plugin={build_plugin(ROOT / 'run/examples/queue_system.c', folder)}"


def test_the_example_finds_the_queues_tail(tmp_path, queue):
    result = solve(tmp_path / "r.h5", queue, "sampler.agents=256", "system.tail=0.05")
    assert result["solution/quantile"][0, 0] == pytest.approx(2 * np.log(10), rel=0.02)
    assert result["solution/shortfall"][0, 0] == pytest.approx(2 * np.log(10) + 2, rel=0.02)


def test_a_systems_own_refusal_reaches_the_user(queue):
    assert "system.tail: only 0.5" in refusal("check", queue, "system.tail=0.7", ranks=2)


def test_the_example_has_the_same_bits_on_any_ranks(tmp_path, queue):
    assert_reproducible(tmp_path, queue, "sampler.agents=300", iterations=50, ranks=(2, 3))


@pytest.mark.parametrize("agents", [1, 200])
@pytest.mark.long_after(1)
def test_nested_has_the_same_bits_on_any_ranks(tmp_path, agents):
    words = ["system.name=nested", "system.levels=20", f"sampler.agents={agents}"]
    assert_reproducible(tmp_path, *words, iterations=50, ranks=(2, 3))


def test_nested_has_its_operator_and_its_noise(tmp_path):
    """With lambda = 1, f is the sample itself."""
    words = ["system.name=nested", "system.levels=4", "sampler.agents=1", "stop.iterations=3000"]
    words += ["steps.estimate.initial=1", "output.record=[theta,f]", "output.metrics_every=1"]
    result = solve(tmp_path / "r.h5", *words)
    theta, f = (
        np.hstack([result[f"history/{part}/level{i}"][0] for i in (1, 2, 3, 4)])
        for part in ("theta", "f")
    )
    x = theta + 1
    noise = f[1:] - (x + 0.5 / 3 * (abs(x).sum(axis=1, keepdims=True) - abs(x)))[:-1]
    assert not theta[0].any()
    np.testing.assert_allclose(abs(noise), 1)
    np.testing.assert_allclose((noise[1:] * noise[:-1] < 0).mean(axis=0), 0.25, atol=0.03)
    np.testing.assert_allclose(np.corrcoef(noise.T), np.eye(4), atol=0.1)
    np.testing.assert_allclose(result["history/squared_error"][0], (x**2).sum(axis=1))
