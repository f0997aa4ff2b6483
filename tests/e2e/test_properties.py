"""What must hold for any game, tried on small random ones. The seed in a test's name repeats it."""

import h5py
import numpy as np
import pytest
from dense_mfg import Game, mass, normalised, score
from support import assert_same_bits, evaluate, read, resume, solve, write_game

CRITERIA = ["finite", "discounted", "average"]
CHAINS = ["sparse", "periodic", "reducible", "deterministic", "dense"]


def seeds(quick, long):
    slow = [pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, long)]
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


def possible_moves(random, chain, states):
    """[state, next state]: whether a chain of this kind may go there."""
    parts = min(random.integers(2, 5), states)
    part = random.permutation(np.arange(states) % parts)
    if chain == "periodic":
        return (part[:, None] + 1) % parts == part
    if chain == "reducible":  # part 0 leaks into the others, which are closed
        return (part[:, None] == part) | (part[:, None] == 0)
    return np.ones((states, states), bool)


def random_rows(random, chain, possible, actions):
    weights = random.uniform(0.1, 1, (len(possible), actions, len(possible))) * possible[:, None]
    longest = {"deterministic": 1, "dense": len(possible)}.get(chain, 3)
    order = random.random(weights.shape) * (weights > 0)
    lengths = random.integers(1, longest + 1, (*weights.shape[:2], 1))
    return normalised(weights * ((-order).argsort().argsort() < lengths))


def random_couplings(random, chain, possible, transition):
    """Every aggregate lies in [0,1], and moves a row at most a third of the way to another."""
    states, actions, _ = transition.shape
    found, count = {}, states
    if random.random() < 0.7:
        count = random.integers(1, 4)
        found["aggregate"] = random.random((count, states, actions)[: random.integers(2, 4)])
    if random.random() < 0.7:
        found["reward_coupling"] = random.normal(size=(states, actions, count))
    if count <= 8 and random.random() < 0.6:
        others = [random_rows(random, chain, possible, actions) for _ in range(count)]
        found["transition_coupling"] = (np.stack(others, -1) - transition[..., None]) / (3 * count)
    if random.random() < 0.6:
        found["congestion"] = random.random(states)
    return found


class RandomGame:
    """A game file, and the same game for dense_mfg. 15 seeds meet every criterion and chain."""

    def __init__(self, seed, random, folder):
        criterion, chain = CRITERIA[seed % 3], CHAINS[seed % 5]
        states = random.choice([1, 2, 3, 5, 8, 31, 32, 33, 50, 65, 97])  # a tile has 32
        actions, possible = random.integers(1, 5), possible_moves(random, chain, states)
        self.times = [random.integers(1, 7)] if criterion == "finite" else []
        discounts = {"finite": [1, 1, 0.8], "discounted": [0.3, 0.9, 0.97], "average": [1]}
        self.discount = random.choice(discounts[criterion])
        self.floor = random.choice([1e-2, 1e-6, 1e-20])
        self.legal = self.some(random, (states, actions))
        self.data = dict(
            transition=random_rows(random, chain, possible, actions),
            reward=random.normal(size=(*self.times[: random.integers(2)], states, actions)),
            initial=normalised(random.uniform(0.1, 1, states) * self.some(random, states)),
            **({"terminal_reward": random.normal(size=states)} if self.times else {}),
        )
        self.data |= random_couplings(random, chain, possible, self.data["transition"])
        terminal = self.data.get("terminal_reward", 0)
        self.dense = Game(states, actions, self.model, self.data["initial"], self.legal, terminal)
        self.setting = f"game.file={self.write(folder / 'game.h5', criterion, seed % 2)}"

    @staticmethod
    def some(random, shape):
        """True everywhere, or at about half of each row and at least once in it."""
        draws = random.random(shape)
        return (draws > random.choice([0, 0.5])) | (draws == draws.max(-1, keepdims=True))

    def write(self, path, criterion, barred_by_reward):
        terms = dict(criterion=criterion, discount=self.discount)
        terms |= dict(horizon=self.times[0]) if self.times else {}
        barred = dict(reward=np.where(self.legal, self.data["reward"], -np.inf))
        write_game(
            path, terms, **self.data | (barred if barred_by_reward else {"legal": self.legal})
        )
        with h5py.File(path, "a") as file:
            if "congestion" in file:
                file["congestion"].attrs["floor"] = self.floor
        return path

    def model(self, t, joint):
        data, density = self.data, mass(joint).ravel()
        weights = data.get("aggregate", np.eye(len(density)))
        z = weights @ density if weights.ndim == 2 else np.tensordot(weights, joint[0])
        reward = data["reward"][t] if data["reward"].ndim == 3 else data["reward"]
        reward = reward - (data.get("congestion", 0) * np.log(density + self.floor))[:, None]
        reward = reward + data.get("reward_coupling", 0 * z) @ z
        return reward, data["transition"] + data.get("transition_coupling", 0 * z) @ z

    def check(self, result):
        """Every trial's solution is sound, and its metrics are those of its policy."""
        for trial, policy in enumerate(result["solution/policy"]):
            density = result["solution/mean_field"][trial]
            for distribution in (policy, density):
                assert distribution.min() >= 0
                np.testing.assert_allclose(distribution.sum(-1), 1, atol=1e-12)
            assert not policy[..., ~self.legal].any()
            expected = score(self.dense, policy[..., None, :, :], self.discount)
            np.testing.assert_allclose(density, expected.density[..., 0, :], atol=1e-9)
            found = [result[f"metrics/{name}"][trial] for name in ("return", "exploitability")]
            assert found == pytest.approx([expected.earned, expected.exploitability], 1e-8, 1e-7)


@seeds(15, 300)
def test_any_policy_is_scored_as_numpy_scores_it(seed, tmp_path):
    random = np.random.default_rng([0, seed])
    game = RandomGame(seed, random, tmp_path)
    weights = random.uniform(0.1, 1, (*game.times, *game.legal.shape)) * game.legal
    if random.random() < 0.5:  # a pure policy splits the chain further
        weights *= weights == weights.max(-1, keepdims=True)
    with h5py.File(tmp_path / "policy.h5", "w") as file:
        file["policy"] = normalised(weights)
    evaluate(game.setting, "--policy", tmp_path / "policy.h5", "--output", tmp_path / "scored.h5")
    game.check(read(tmp_path / "scored.h5"))


def test_a_transient_state_ends_without_any_mass(tmp_path):
    """Fictitious play would turn a trace of mass into a tiny exit from a closed class."""
    transition = np.eye(3)[[[0, 1], [1, 1], [2, 2]]]
    game = write_game(tmp_path / "game.h5", transition=transition, reward=np.zeros((3, 2)))
    evaluate(f"game.file={game}", "--output", tmp_path / "scored.h5")
    density = read(tmp_path / "scored.h5")["solution/mean_field"][0]
    np.testing.assert_allclose(density, [0, 2 / 3, 1 / 3], rtol=1e-14, atol=0)


def random_settings(random, seed):
    sampler = ["exact", "agents", "states", "exact"][seed % 4]
    methods = ["auto", "amsa", "msa"] + ["auto", "omd", "fictitious_play"] * (sampler == "exact")
    found = {"sampler.name": sampler, "method": random.choice(methods), "seed": seed}
    found |= {"trials": random.choice([1, 1, 2, 3]), "output.metrics_every": random.integers(1, 9)}
    if sampler == "agents":
        found["sampler.agents"] = random.choice([1, 3, 100, 1001])
    if sampler == "states":
        found["sampler.draws"] = random.integers(1, 4)
    if found["method"] != "fictitious_play" and random.random() < 0.4:
        found["steps.policy.initial"] = 0.02
    if found["method"] in ("auto", "amsa", "msa"):
        found["system.entropy"] = random.choice([0, 0, 0.1])
        found["system.gradient"] = random.choice(["natural", "natural", "vanilla"])
    return [f"{key}={value}" for key, value in found.items()]


@seeds(6, 120)
@pytest.mark.long_after(2)
def test_any_run_is_sound_and_has_the_same_bits_on_any_ranks(seed, tmp_path):
    random = np.random.default_rng([1, seed])
    game = RandomGame(seed, random, tmp_path)
    words = [game.setting, *random_settings(random, seed)]
    pause, total = (f"stop.iterations={n}" for n in sorted(random.choice(40, 2, replace=False)))
    before, after = random.choice([1, 2, 3, 4, 5], 2, replace=False)
    whole = solve(tmp_path / "whole.h5", *words, total)
    solve(tmp_path / "paused.h5", *words, pause, ranks=before)
    assert_same_bits(whole, resume(tmp_path / "paused.h5", total, ranks=after))
    # A best response that is worse than the policy would show here, as no gap is clamped.
    assert min(np.nanmin(whole[f"history/{part}_gap"]) for part in ("initial", "settled")) >= -1e-9
    game.check(whole)
