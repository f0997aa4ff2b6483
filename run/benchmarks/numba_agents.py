"""The peer of agents.py: A-MSA with the natural operators on a game like random_mfg, in Numba.

An iteration builds the alias tables, moves every agent once, tallies, and updates the levels.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np
from measure import Array
from numpy.typing import NDArray

Indices = NDArray[np.int32]
Uniforms = Callable[[int, int], tuple[float, float]]
Function = TypeVar("Function")
STATES, ACTIONS = 30, 10


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))


@compiled
def built_in(iteration: int, agent: int) -> tuple[float, float]:
    return np.random.random(), np.random.random()


@compiled
def philox(iteration: int, agent: int) -> tuple[float, float]:
    low, half = np.uint64(0xFFFFFFFF), np.uint64(32)
    c0, c1, c2, c3 = np.uint64(agent), np.uint64(0), np.uint64(iteration), np.uint64(0)
    for turn in range(10):
        p0, p1 = np.uint64(0xD2511F53) * c0, np.uint64(0xCD9E8D57) * c2
        key0, key1 = np.uint64(turn * 0x9E3779B9) & low, np.uint64(turn * 0xBB67AE85) & low
        c0, c1, c2, c3 = (p1 >> half) ^ c1 ^ key0, p1 & low, (p0 >> half) ^ c3 ^ key1, p0 & low
    return float(c0) * 2.0**-32, float(c1) * 2.0**-32


@compiled
def splitmix(iteration: int, agent: int) -> tuple[float, float]:
    x = np.uint64((iteration << 32) + agent) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return float(np.uint32(x)) * 2.0**-32, float(np.uint32(x >> np.uint64(32))) * 2.0**-32


GENERATORS: dict[str, Uniforms] = {
    "its own generator": built_in,
    "Philox by hand": philox,
    "SplitMix64 by hand": splitmix,
}


@compiled
def alias_tables(rows: Array) -> tuple[Array, Indices]:
    count = rows.shape[1]
    heights, aliases = rows * count, np.zeros(rows.shape, np.int32)
    for row in range(len(rows)):
        height = heights[row]
        short = [i for i in range(count) if height[i] < 1]
        tall = [i for i in range(count) if height[i] >= 1]
        while short and tall:
            low, high = short.pop(), tall[-1]
            aliases[row, low] = high
            height[high] -= 1 - height[low]
            if height[high] < 1:
                short.append(tall.pop())
    return heights, aliases


@compiled
def column_of(uniform: float, count: int) -> tuple[np.uint32, float]:
    column = np.uint32(uniform * count)
    return column, uniform * count - float(column)


def mover(uniforms: Uniforms) -> Callable[[int, Indices, Array, Array, Array], Array]:
    @compiled
    def move(iteration: int, agents: Indices, policy: Array, kernel: Array, value: Array) -> Array:
        choose, chosen = alias_tables(policy)
        step, stepped = alias_tables(kernel)
        tally = np.zeros((len(kernel), 2))
        # Unsigned indices need no wrapping. Passing an array to a call would count references.
        for i in range(len(agents)):
            first, second = uniforms(iteration, i)
            state = np.uint32(agents[i])
            column, rest = column_of(first, ACTIONS)
            alias = np.uint32(chosen[state, column])
            row = np.uint32(state * ACTIONS + (column if rest < choose[state, column] else alias))
            column, rest = column_of(second, STATES)
            alias = np.uint32(stepped[row, column])
            agents[i] = successor = column if rest < step[row, column] else alias
            tally[row, 0] += 1
            tally[row, 1] += value[successor]
        return tally

    return move


class Learner:
    def __init__(self, agents: int, uniforms: Uniforms) -> None:
        random = np.random.default_rng(0)
        weights = random.random((STATES * ACTIONS, STATES)) ** 4
        self.base = 0.8 * weights / weights.sum(1, keepdims=True)
        self.reward = 0.5 * random.random((STATES, ACTIONS))
        self.agents = random.integers(0, STATES, agents, np.int32)
        self.theta = [
            np.zeros((STATES, ACTIONS)),
            np.full(STATES, 1 / STATES),
            np.zeros(STATES),
            np.zeros(1),
        ]
        self.f = [0 * level for level in self.theta]
        self.move, self.iteration = mover(uniforms), 0

    def iterate(self) -> None:
        logits, u, value, gain = self.theta
        policy = np.exp(logits - logits.max(1, keepdims=True))
        policy /= policy.sum(1, keepdims=True)
        tally = self.move(self.iteration, self.agents, policy, self.base + 0.2 * u, value)
        count, total = tally.T.reshape(2, STATES, ACTIONS)
        reward, visitors = self.reward + 0.5 * (1 - u[:, None]), count.sum(1)
        delta = reward - gain + total / np.maximum(count, 1) - value[:, None]
        mean = (count * delta).sum(1) / np.maximum(visitors, 1)
        for level, f, step in zip(self.theta, self.f, (0.1, 0.4, 0.3, 0.3), strict=True):
            level -= step * f
        share, earned = visitors / len(self.agents), (count * reward).sum() / len(self.agents)
        self.f = [(count > 0) * (mean[:, None] - delta), u - share, -mean, gain - earned]
        self.iteration += 1
