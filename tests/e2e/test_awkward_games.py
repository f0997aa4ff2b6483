"""With default settings, no run on an awkward game passes a wrong answer as right."""

import numpy as np
import pytest
from awkward_games import generate
from precise_oracle import exploitability
from support import amsa, read


def uniform_gap(game, policies):
    """Without the penalised action."""
    uniform = [np.ones_like(policy) for policy in policies]
    uniform[0][..., -1] = not np.any(game.penalised)
    return exploitability(game, *uniform)


def judge(seed, folder, *words):
    """Asserts that the run's verdict is true, and returns its exit status."""
    game, path = generate(seed), folder / f"{seed}.h5"
    source = f"game.file={game.write(folder / f'game{seed}.h5')}"
    done = amsa("run", source, *words, f"output.file={path}", status=None)
    assert done.returncode in (0, 3), (game.name, done.stderr)
    result = read(path)
    stated = result["metrics/relative_gap"][0]
    assert (done.returncode == 0) == (result["@status"] == "converged"), game.name
    assert (done.returncode == 0) == (stated <= (1e-2 if words else 1e-4)), game.name
    if done.returncode:
        return done.returncode
    names = ("policy1", "policy2") if game.kind == "zero_sum" else ("policy",)
    policies = [result[f"solution/{name}"][0] for name in names]
    true, uniform = exploitability(game, *policies), uniform_gap(game, policies)
    # Where the uniform policy is all but an equilibrium, a share of the rewards' range stands in.
    spread = np.ptp(game.reward[~np.broadcast_to(game.penalised, game.reward.shape)])
    widest = (spread + game.crowding.max()) * (game.horizon or 1 / (1 - game.discount or 1))
    yardstick = uniform if uniform > 1e-3 * widest else max(uniform, 0.1 * widest)
    # Two players' yardstick keeps the penalised row, at the least ordinary payoff.
    slack = 4 if np.any(game.penalised) and game.kind == "zero_sum" else 1.001
    assert true <= (slack * stated + 1e-9) * yardstick, (game.name, true / yardstick, stated)
    return 0


@pytest.mark.long_after(1)
@pytest.mark.parametrize("seeds", [range(24), range(24, 48)])
def test_the_first_all_converge(seeds, tmp_path):
    statuses = [judge(seed, tmp_path) for seed in seeds]
    assert statuses == [0] * len(seeds)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(48, 720))
def test_the_family(seed, tmp_path):
    judge(seed, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(720, 840))
def test_the_family_with_a_sampler(seed, tmp_path):
    judge(seed, tmp_path, "sampler.name=" + ("agents", "states")[seed // 3 % 2])
