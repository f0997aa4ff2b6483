"""Games that are only simulators, and the same games in NumPy."""

import dense_mfg
import numpy as np
from support import ROOT, build_plugin

PLUGINS = ROOT / "tests" / "plugins"
FIRMS, ENDEMIC = ROOT / "run" / "examples" / "firms.c", PLUGINS / "endemic.c"
SIZES = (1.0 + np.arange(50)) ** 2


def plugin(source, folder):
    return f"game.plugin={build_plugin(source, folder, '-O2')}"


def hidden(source, folder):
    """A game that gives its rows, without them."""
    flags = ["-O2", f'-DGAME="{source}"']
    return f"game.plugin={build_plugin(PLUGINS / 'as_simulator.c', folder / source.stem, *flags)}"


def firms():
    transition, size = np.zeros((50, 5, 50)), np.arange(50)
    transition[:, :, 0] = 0.01
    for a in range(5):
        for up, p in ((0, 2 / (2 + a)), (1, a / (2 + a))):
            for down, q in ((0, 0.7), (1, 0.3)):
                transition[size, a, np.clip(size + up - down, 0, 49)] += 0.99 * p * q

    def model(time, joint):
        share = SIZES / (joint[0].sum(axis=1) @ SIZES)
        return 2 * share[:, None] - 0.125 * np.arange(5) ** 2, transition

    return dense_mfg.Game(50, 5, model, np.eye(50)[0]), 0.95


def endemic():
    care = np.arange(5) / 5

    def model(time, joint):
        onward = np.tile([[0], [0.2], [0.05]], 5)
        onward[0] = 1 - np.exp(-(1 - care) * (1.5 * joint[0, 1].sum() + 0.002))
        stay, move = np.eye(3)[:, None], np.roll(np.eye(3), 1, axis=1)[:, None]
        return -(care**2) - 6 * np.eye(3)[1][:, None], stay + onward[..., None] * (move - stay)

    return dense_mfg.Game(3, 5, model, np.array([0.99, 0.01, 0])), 0.97


def exploitability(numpy_game, policy=None):
    """By default, of the uniform policy."""
    game, discount = numpy_game
    if policy is None:
        policy = np.full((game.states, game.actions), 1 / game.actions)
    return dense_mfg.score(game, policy[None], discount).exploitability


def share(numpy_game, policy):
    return exploitability(numpy_game, policy) / exploitability(numpy_game)


def mean_size(policy):
    """The aggregate of `firms`."""
    return dense_mfg.stationary_density(firms()[0], policy[None]).ravel() @ SIZES
