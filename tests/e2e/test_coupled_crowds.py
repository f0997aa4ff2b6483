"""The interior-point method with populations, aggregates and transitions that see the crowd."""

import dense_mfg
import numpy as np
import pytest
from support import ROOT, assert_reproducible, build_plugin, solve

COUPLINGS = ["rivals", "rent", "toll", "jam"]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    source = ROOT / "tests" / "plugins" / "coupled_crowds.c"
    return f"game.plugin={build_plugin(source, tmp_path_factory.mktemp('plugin'))}"


def dense_game(coupling, width):
    states, populations = width**2, 2 if coupling == "rivals" else 1
    x, y = np.divmod(np.arange(states), width)
    homes = (2 * np.arange(populations)[:, None] + 1) * width // 4
    far = (abs(x - homes) + abs(y - width // 2)) / width
    aims = (x[:, None] + [0, 1, -1, 0, 0]) % width * width + (y[:, None] + [0, 0, 0, 1, -1]) % width
    sure = np.eye(states)[aims]

    def model(t, joint):
        crowd = joint.sum(-1) * states
        here = -2 * far - np.log(crowd + 1e-3)
        here -= (coupling == "rivals") * 0.5 * np.log(crowd[::-1] + 1)
        here -= (coupling == "rent") * 2 * (crowd * (1 - far)).mean() * (1 - far)
        cost = (1 + (coupling == "toll") * 10 * joint[..., 1:].sum()) / width
        success = 0.6 / (1 + (coupling == "jam") * 0.5 * crowd[0, :, None, None])
        transition = success * sure + (1 - success) * sure.mean(1, keepdims=True)
        return here[..., None] - cost * (np.arange(5) > 0), transition

    return dense_mfg.Game(states, 5, model, np.full((populations, states), 1 / states))


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_the_path_alone_finds_the_equilibrium(tmp_path, plugin, coupling):
    words = [plugin, f"game.coupling={coupling}", "game.width=10", "method=interior_point"]
    result = solve(tmp_path / "out.h5", *words, "stop.relative=1e-6", "stop.iterations=20")
    game = dense_game(coupling, 10)
    policy = result["solution/policy"][0].reshape(game.shape)
    uniform = dense_mfg.score(game, np.full(game.shape, 0.2), 0.9).exploitability
    assert dense_mfg.score(game, policy, 0.9).exploitability <= 1e-6 * uniform


@pytest.mark.long
@pytest.mark.parametrize("criterion", ["discounted", "average"])
@pytest.mark.parametrize("coupling", COUPLINGS)
def test_a_wide_crowd_takes_hardly_more_steps(tmp_path, plugin, coupling, criterion):
    words = [plugin, f"game.coupling={coupling}", "game.width=32", f"game.criterion={criterion}"]
    result = solve(tmp_path / "out.h5", *words, "stop.relative=1e-3", "stop.iterations=20")
    assert (result["@method"], result["@status"]) == ("interior_point", "converged")


@pytest.mark.long
@pytest.mark.parametrize("coupling", COUPLINGS)
def test_ranks_and_resumes_give_the_same_bits(tmp_path, plugin, coupling):
    words = [plugin, f"game.coupling={coupling}", "game.width=32"]
    assert_reproducible(tmp_path, *words, iterations=4, ranks=(2, 3))
