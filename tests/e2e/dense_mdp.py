"""Dense answers about small decision processes, and a seeded family of awkward ones."""

import numpy as np
from scipy.optimize import linprog
from support import write_game

TERMS = ("criterion", "discount", "horizon")
SHAPES = ("random", "sure", "traps", "corridor", "cycle")
CRITERIA = ("0.9", "0.9999", "average", "finite", "episodic")
TWISTS = ("plain", "small", "shifted", "penalty", "pit")


def save(path, game):
    datasets = {name: value for name, value in game.items() if name not in TERMS}
    attributes = {name: game[name] for name in TERMS if name in game}
    return f"game.file={write_game(path, {'kind': 'mdp', **attributes}, **datasets)}"


def limit(chain):
    """The mean of a chain's powers."""
    power = (chain + np.eye(len(chain))) / 2
    for _ in range(60):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power


def chain_of(game, policy):
    return np.einsum("sa,sat->st", policy, game["transition"])


def summed(chain, reward):
    """reward + chain reward + ..., by doubling, which subtracts nothing."""
    for _ in range(45):
        reward, chain = reward + chain @ reward, chain @ chain
    return reward


def values(game, policy=None):
    """At time 0, or the gains: of a policy, or else of the best one."""
    moves, reward, discount = game["transition"], game["reward"], game.get("discount", 1)
    barred = np.where(game.get("legal", True), 0, -np.inf)
    if "horizon" in game:
        value = game.get("terminal_reward", np.zeros(len(moves)))
        for t in reversed(range(game["horizon"])):
            q = (reward[t] if reward.ndim == 3 else reward) + discount * moves @ value
            value = (q + barred).max(axis=1) if policy is None else (policy[t] * q).sum(axis=1)
        return value
    average = game.get("criterion") == "average"
    if policy is not None:
        chain, paid = chain_of(game, policy), (policy * reward).sum(axis=1)
        return limit(chain) @ paid if average else summed(discount * chain, paid)
    if average:
        return best_gain(game)
    # Without a discount, the policy of one that is nearly 1.
    nearly = game | {"discount": min(discount, 1 - 1e-7)}
    choice, states = (reward + barred).argmax(axis=1), np.arange(len(moves))
    for _ in range(1000):
        policy = np.eye(reward.shape[1])[choice]
        q = reward + barred + nearly["discount"] * moves @ values(nearly, policy)
        better = q.max(axis=1) > q[states, choice] + 1e-13 * np.abs(q[states, choice])
        if not better.any():
            return values(game, policy)
        choice = np.where(better, q.argmax(axis=1), choice)
    raise AssertionError("policy iteration cycles")


def best_gain(game):
    """The least g with g >= P g and g + h >= r + P h (Denardo and Fox, 1968)."""
    states, actions = game["reward"].shape
    top = game["reward"].max()
    usable = (game["reward"] > top - 1e8) & game.get("legal", True)
    unit = np.ptp(game["reward"][usable]) or 1
    paid = np.maximum((game["reward"] - top) / unit, -1e4).ravel()
    rows = np.broadcast_to(game.get("legal", True), usable.shape).ravel()
    own = np.repeat(np.eye(states), actions, axis=0)[rows]
    step = game["transition"].reshape(-1, states)[rows] - own
    rules = np.block([[step, 0 * own], [-own, step]])
    found = linprog(
        np.repeat([1, 0], states), rules, np.r_[0 * paid[rows], -paid[rows]], bounds=(None, None)
    )
    return found.x[:states] * unit + top


def exploitability(game, policy):
    gap = values(game) - values(game, policy)
    start = game.get("initial", np.full(len(gap), 1 / len(gap)))
    if "horizon" in game:
        return start @ gap
    return max(start @ gap, start @ limit(chain_of(game, policy)) @ gap)


def uniform(game):
    legal = np.broadcast_to(game.get("legal", True), game["transition"].shape[:2])
    policy = legal / legal.sum(axis=1, keepdims=True)
    return np.tile(policy, (game["horizon"], 1, 1)) if "horizon" in game else policy


def moves_of(shape, random, states, actions):
    moves = np.zeros((states, actions, states))
    for s, a in np.ndindex(states, actions):
        if shape == "corridor":
            for step, chance in enumerate(random.dirichlet(1 + 8 * (np.arange(3) == a % 3))):
                moves[s, a, np.clip(s + step - 1, 0, states - 1)] += chance
        elif shape == "cycle":
            moves[s, a, (s + 1 + 2 * a) % (states - states % 2)] = 1
        else:
            count = 1 if shape == "sure" else 3
            moves[s, a, random.choice(states, count, replace=False)] = random.dirichlet([1] * count)
    if shape == "traps":
        moves[-2:] = np.eye(states)[-2:, None]
    return moves


def awkward_game(seed, shape, criterion, twist, states=None):
    """The game, and the same without its penalties, by which gaps are to be measured."""
    random = np.random.default_rng(seed)
    states, actions = states or random.integers(6, 40), random.integers(2, 5)
    moves, reward = moves_of(shape, random, states, actions), random.random((states, actions))
    game = {"initial": np.eye(states)[0]}
    if criterion == "episodic":
        moves[:, 0] = 0.9 * moves[:, 0] + 0.1 * np.eye(states)[-1]
        moves[-1], reward = np.eye(states)[-1], -reward
        reward[-1], game["discount"] = 0, 1.0
    elif criterion == "finite":
        game |= {"criterion": "finite", "horizon": 8, "terminal_reward": random.random(states)}
    else:
        game |= (
            {"criterion": "average"} if criterion == "average" else {"discount": float(criterion)}
        )
    if twist == "small":
        reward *= 1e-9
        game |= {"terminal_reward": 1e-9 * game["terminal_reward"]} if "horizon" in game else {}
    if twist == "shifted" and criterion != "episodic":
        reward += 1e4
    plain = game | {"transition": moves, "reward": reward}
    penalty = -1e9 if seed % 2 else -1e20
    if twist in ("penalty", "pit"):  # one more action
        moves = np.concatenate([moves, moves[:, :1]], axis=1)
        reward = np.c_[reward, np.full(states, penalty) if twist == "penalty" else reward[:, 0]]
    if twist == "pit":  # which leads to one more state
        moves = np.pad(moves, [(0, 1), (0, 0), (0, 1)])
        moves[:, -1], moves[-1] = np.eye(states + 1)[-1], np.eye(states + 1)[0]
        reward = np.r_[reward, np.full((1, actions + 1), penalty)]
        game |= {
            name: np.r_[game[name], 0] for name in ("initial", "terminal_reward") if name in game
        }
    return game | {"transition": moves, "reward": reward}, plain
