"""One small game in every form that a user can give it. tests/plugins/walk.c is the plugin."""

import subprocess
import sys

import dense_mfg
import numpy as np
from scipy import sparse
from support import ENVIRONMENT, PROGRAM, ROOT, command, write_game

DISCOUNT, CONGESTION = 0.8, 0.5
PLUGIN = ROOT / "tests" / "plugins" / "walk.c"
CSV_SETTINGS = (f"game.discount={DISCOUNT}", f"game.congestion={CONGESTION}")


def arrays(kind="mfg", states=40):
    """The datasets of a dense game file."""
    s, a, b = np.indices((states, 3, 2 if kind == "zero_sum" else 1))
    reward = -4 * (s / states - 0.3) ** 2 - 0.1 * abs(a - 1) + 0.3 * ((s + a + b) % 2)
    transition = np.zeros((*s.shape, states))
    for noise, probability in ((-1, 0.1), (0, 0.7), (1, 0.2)):
        transition[s, a, b, (s + a - 1 - b + noise) % states] += probability
    reward[0, 0], transition[0, 0] = -np.inf, 0
    if kind == "zero_sum":
        return {"transition": transition, "reward": reward}
    found = {"transition": transition[:, :, 0], "reward": reward[:, :, 0]}
    return found | ({"congestion": np.full(states, CONGESTION)} if kind == "mfg" else {})


def as_csr(datasets):
    found = dict(datasets)
    dense = found.pop("transition")
    rows = sparse.csr_array(dense.reshape(-1, dense.shape[-1]))
    return found | {f"transition/{k}": getattr(rows, k) for k in ("indptr", "indices", "data")}


def write(path, datasets, kind="mfg", **attributes):
    return write_game(path, {"kind": kind, "discount": DISCOUNT, **attributes}, **datasets)


def table(datasets):
    """The lines of the CSV table, as lists of cells."""
    transition, reward = datasets["transition"], datasets["reward"]
    actions = ["action"] if reward.ndim == 2 else ["action1", "action2"]
    lines = [["state", *actions, "next_state", "probability", "reward"]]
    for at in zip(*transition.nonzero(), strict=True):
        lines.append([*map(str, at), str(transition[at]), str(reward[at[:-1]])])
    return lines


def write_table(path, lines):
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    return path


def exploitability(datasets, policy=None, discount=DISCOUNT, horizon=None, floor=1e-20):
    """Of the uniform policy by default, from the format's equations."""
    transition, reward = datasets["transition"], datasets["reward"]
    states, actions = transition.shape[:2]
    legal = np.isfinite(reward).all(axis=tuple(range(reward.ndim - 2)))
    legal &= np.asarray(datasets.get("legal", True), bool)

    def model(time, joint):
        u, weights = joint[0].sum(1), datasets.get("aggregate", np.eye(states))
        z = weights @ u if weights.ndim == 2 else np.einsum("ksa,sa->k", weights, joint[0])
        paid = np.where(legal, reward[time] if reward.ndim == 3 else reward, 0)
        paid = paid + datasets.get("reward_coupling", 0 * z) @ z
        paid = paid - (datasets.get("congestion", 0) * np.log(u + floor))[:, None]
        return paid, transition + datasets.get("transition_coupling", 0 * z) @ z

    initial, terminal = datasets.get("initial"), datasets.get("terminal_reward", 0.0)
    game = dense_mfg.Game(states, actions, model, initial, legal, terminal)
    if policy is None:
        policy = legal / legal.sum(1, keepdims=True) * np.ones((horizon, 1, 1) if horizon else 1)
    return dense_mfg.score(game, policy[..., None, :, :], discount).exploitability


def write_large(path, states, actions=4, successors=8):
    """A random game, as a CSV table if the name says so, and else as sparse HDF5."""
    random = np.random.default_rng(0)
    row = np.repeat(np.arange(states * actions), successors)
    reached = (row // actions + random.integers(-50, 50, len(row))) % states
    reward = random.integers(0, 9, (states, actions))
    if path.suffix == ".csv":
        columns = (*divmod(row, actions), reached, reward.flat[row])
        line = f"{{}},{{}},{{}},{1 / successors},{{}}\n"
        with path.open("w") as file:
            file.write("state,action,next_state,probability,reward\n")
            file.writelines(map(line.format, *(column.tolist() for column in columns)))
        return path
    datasets = {
        "reward": reward,
        "transition/indptr": np.arange(0, len(row) + 1, successors),
        "transition/indices": reached,
        "transition/data": np.full(len(row), 1 / successors),
    }
    return write(path, datasets)


MEASURE = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)"""


def peak_memory(*words, ranks=1):
    """The exit status, and each rank's peak of resident memory in MB."""
    launch = command("-S", "-c", MEASURE, PROGRAM, *words, ranks=ranks, program=sys.executable)
    done = subprocess.run(launch, env=ENVIRONMENT, stdout=subprocess.PIPE, timeout=300, check=False)
    return done.returncode, [int(line) / 1000 for line in done.stdout.split()]
