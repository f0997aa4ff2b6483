"""The mfg system's operators against their formulas. With lambda = 1, f is the last sample."""

import h5py
import numpy as np
import pytest
from support import solve, write_game

STATES, ACTIONS, HORIZON, ENTROPY = 37, 3, 3, 0.2
LEVELS = ["policy", "mean_field", "value"]
every_criterion = pytest.mark.parametrize("criterion", ["average", "discounted", "finite"])
both_gradients = pytest.mark.parametrize("gradient", ["natural", "vanilla"])


class Point:
    """A game in which everything sees the crowd, and an iterate of it. Arrays have a time axis."""

    def __init__(self, criterion, folder):
        random, self.folder = np.random.default_rng(1), folder
        self.finite, self.average = criterion == "finite", criterion == "average"
        layers = HORIZON if self.finite else 1
        self.discount = 1 if self.average else 0.8
        legal = (random.random((STATES, ACTIONS)) < 0.8) | (np.arange(ACTIONS) == 0)
        base, other = random.dirichlet(np.full(STATES, 0.3), (2, STATES, ACTIONS))
        data = dict(
            transition=base,
            reward=random.normal(size=legal.shape),
            legal=legal,
            initial=random.dirichlet(np.full(STATES, 20)),
            aggregate=random.random((1, *legal.shape)),
            reward_coupling=random.normal(size=(*legal.shape, 1)),
            transition_coupling=(other - base)[..., None],
            congestion=random.random(STATES),
        )
        self.terminal = random.normal(size=STATES)
        terms = dict(criterion=criterion, discount=self.discount)
        if self.finite:
            terms["horizon"], data["terminal_reward"] = HORIZON, self.terminal
        write_game(folder / "game.h5", terms, **data)

        logits = random.normal(size=(layers, *legal.shape)) / 2
        self.u = random.dirichlet(np.ones(STATES), layers)
        self.value = random.normal(size=(layers, STATES))
        self.value -= self.average * self.value.mean()
        self.gain = 0.3 * self.average
        with h5py.File(folder / "start.h5", "w") as file:
            for name, theta in zip(LEVELS, [logits, self.u, self.value], strict=True):
                file[f"theta/{name}"] = theta if self.finite else theta[0]
            if self.average:
                file["theta/gain"] = self.gain

        self.legal, self.initial = legal, data["initial"]
        self.policy = legal * np.exp(logits) / (legal * np.exp(logits)).sum(-1, keepdims=True)
        z = np.einsum("sa,ts,tsa->t", data["aggregate"][0], self.u, self.policy)[:, None, None]
        self.kernel = base + z[..., None] * (other - base)
        self.reward = data["reward"] + z * data["reward_coupling"][..., 0]
        self.reward -= (data["congestion"] * np.log(self.u))[..., None]
        self.reward -= ENTROPY * np.log(self.policy + ~legal)

    def samples(self, gradient, *words, iterations=1):
        """F by level as [trial, iteration, time, ...], with steps of 0 so that the point stays."""
        steps = [f"steps.{name}.initial=0" for name in LEVELS] + ["steps.estimate.initial=1"]
        result = solve(
            self.folder / "result.h5",
            *[f"game.file={self.folder}/game.h5", f"start.file={self.folder}/start.h5", *steps],
            *[f"system.entropy={ENTROPY}", f"system.gradient={gradient}", "output.record=[f]"],
            *[f"stop.iterations={iterations}", "output.metrics_every=1", *words],
            "metrics.exploitability=false",
        )
        found = {name: result[f"history/f/{name}"][:, 1:] for name in LEVELS}
        found = {name: f if self.finite else f[:, :, None] for name, f in found.items()}
        return found | ({"gain": result["history/f/gain"][:, 1:]} if self.average else {})

    def flow(self):
        pushed = [self.initial]
        for policy, kernel in zip(self.policy[:-1], self.kernel, strict=False):
            pushed.append(np.einsum("s,sa,san->n", pushed[-1], policy, kernel))
        return np.array(pushed)

    def errors(self, swept):
        """delta for each successor. A sweep backs up its own values in place of V(s')."""
        later, found = self.terminal if self.finite else self.value[0], []
        for t in reversed(range(len(self.policy))):
            q = self.reward[t][..., None] + self.discount * later
            found.insert(0, q - self.gain - self.value[t][:, None, None])
            later = (
                (self.policy[t] * (self.kernel[t] * q).sum(-1)).sum(-1) if swept else self.value[t]
            )
        return np.array(found)

    def expected(self, gradient, mass, arrivals, swept):
        delta = (self.kernel * self.errors(swept)).sum(-1)
        mean = (self.policy * delta).sum(-1, keepdims=True)
        found = {"policy": self.legal * (mean - delta), "value": -mean[..., 0]}
        if gradient == "vanilla":
            found = {
                "policy": mass[..., None] * self.policy * (mean - delta),
                "value": mass * found["value"],
            }
        if self.average:
            found["gain"] = self.gain - (mass[..., None] * self.policy * self.reward).sum()
        return found | {"mean_field": self.u - arrivals}

    def expected_of_states(self, gradient):
        pushed = np.einsum("ts,tsa,tsan->tn", self.u, self.policy, self.kernel)
        return self.expected(gradient, self.u, self.flow() if self.finite else pushed, swept=True)


def assert_unbiased(samples, expected):
    """Over the trials, each entry's mean is within five standard errors."""
    for name, wanted in expected.items():
        drawn = samples[name][:, 0]
        error = drawn.std(0) / np.sqrt(len(drawn))
        assert (abs(drawn.mean(0) - wanted) <= 5 * error + 1e-12).all(), name
        assert error.mean() < 0.02 * abs(wanted).mean(), "too noisy to tell"


@every_criterion
@both_gradients
def test_exact(criterion, gradient, tmp_path):
    point = Point(criterion, tmp_path)
    found = point.samples(gradient, "sampler.name=exact")
    for name, wanted in point.expected_of_states(gradient).items():
        np.testing.assert_allclose(found[name][0, 0], wanted, atol=1e-13, err_msg=name)


@every_criterion
def test_drawn_successors(criterion, tmp_path):
    point = Point(criterion, tmp_path)
    found = point.samples("natural", "sampler.name=states", "sampler.draws=100", "trials=100")
    assert_unbiased(found, point.expected_of_states("natural"))


@every_criterion
@both_gradients
def test_many_agents(criterion, gradient, tmp_path):
    point = Point(criterion, tmp_path)
    found = point.samples(gradient, "sampler.agents=30000", "trials=100")
    assert_unbiased(found, point.expected(gradient, point.flow(), point.flow(), swept=False))


@every_criterion
@both_gradients
def test_one_agent(criterion, gradient, tmp_path):
    """Each sample is that of one transition, whose end is where the next one begins."""
    point = Point(criterion, tmp_path)
    found = {
        name: f[0] for name, f in point.samples(gradient, "sampler.agents=1", iterations=40).items()
    }
    here = point.u - found["mean_field"]
    path, errors = here.argmax(-1), point.errors(swept=False)
    np.testing.assert_allclose(here, np.eye(STATES)[path], atol=1e-15)
    for k in range(len(path) - 1):
        for t, state in enumerate(path[k, :-1] if point.finite else path[k]):
            end = path[k, t + 1] if point.finite else path[k + 1, 0]
            action = abs(errors[t, state, :, end] + found["value"][k, t, state]).argmin()
            delta, wanted = errors[t, state, action, end], np.zeros((STATES, ACTIONS))
            wanted[state] = delta * point.policy[t, state] * (gradient == "vanilla")
            wanted[state, action] -= delta
            assert point.legal[state, action]
            np.testing.assert_allclose(found["policy"][k, t], wanted, atol=1e-13)
            np.testing.assert_allclose(found["value"][k, t], -delta * here[k, t], atol=1e-13)
            if point.average:
                assert found["gain"][k] == pytest.approx(
                    point.gain - point.reward[0, state, action]
                )


@pytest.mark.parametrize("method", ["amsa", "msa"])
@pytest.mark.parametrize("estimate", [1, 0.3])
@pytest.mark.parametrize("lookahead", [0, 0.5])
@pytest.mark.long_after(4)
def test_updating_only_the_visited_rows_changes_nothing(method, estimate, lookahead, tmp_path):
    """With few agents the engine skips the other rows; the history must obey its equations."""
    steps = [
        f"steps.policy={{initial: 0.1, lookahead: {lookahead}}}",
        f"steps.estimate.initial={estimate}",
    ]
    words = [
        "game.name=random_mfg",
        "sampler.agents=2",
        f"method={method}",
        "output.record=[theta,f]",
    ]
    result = solve(
        tmp_path / "result.h5", *words, *steps, "stop.iterations=60", "output.metrics_every=1"
    )
    theta, f = result["history/theta/policy"][0], result["history/f/policy"][0]
    sample = (f[1:] - (1 - estimate) * f[:-1]) / estimate
    assert set((abs(sample) > 1e-12).sum((1, 2))) <= {0, 1, 2} and sample.any()
    np.testing.assert_allclose(
        np.diff(theta, axis=0), -0.1 * (sample if method == "msa" else f[:-1]), atol=1e-14
    )
    played = np.exp(theta[-1] - lookahead * f[-1])
    np.testing.assert_allclose(
        result["solution/policy"][0], played / played.sum(1, keepdims=True), 1e-13
    )
    rarely = solve(
        tmp_path / "result.h5", *words, *steps, "stop.iterations=60", "output.metrics_every=60"
    )
    np.testing.assert_array_equal(rarely["solution/policy"], result["solution/policy"])
