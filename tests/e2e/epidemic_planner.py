"""The game `sir` in NumPy: a policy's welfare, a general optimiser's best, and a tolled gap."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

DISTANCE = np.arange(5) / 5
SHARES, ILLNESS = np.array([0.8, 0.2]), np.array([1.0, 5.0])
RECOVERY, CARE = 0.1, 0.2


@dataclass
class Epidemic:
    horizon: int = 200
    transmission: float = 0.3
    infected: float = 0.01
    effort: float = 0.5

    def costs(self):
        """[group, state, action]"""
        cost = np.tile(self.effort * DISTANCE**2, (2, 3, 1))
        cost[:, 1] += ILLNESS[:, None] + CARE * (1 - DISTANCE)
        return cost

    def forward(self, policy):
        """For policies [time, start, group, state, action]: the masses by time, and welfares."""
        well = np.full(policy.shape[1:3], 1 - self.infected)
        ill, path, total = 1 - well, [], 0
        paid = (policy * self.costs()).sum(-1)
        contacts = policy[:, :, :, 1] @ (1 - DISTANCE)
        for t in range(self.horizon):
            exposure = (ill * contacts[t]) @ SHARES
            escape = np.exp(-self.transmission * (1 - DISTANCE) * exposure[:, None, None])
            path.append((well, ill, escape))
            total -= (
                well * paid[t, ..., 0] + ill * paid[t, ..., 1] + (1 - well - ill) * paid[t, ..., 2]
            )
            spared = well * (policy[t, :, :, 0] * escape).sum(-1)
            well, ill = spared, (1 - RECOVERY) * ill + well - spared
        return path, (total - ill * ILLNESS / RECOVERY) @ SHARES

    def gradient(self, policy):
        """By the chain rule, for policies under which the recovered pay nothing."""
        path, welfare = self.forward(policy)
        slope, cost = np.zeros_like(policy), self.costs() * SHARES[:, None, None]
        by_well, by_ill = np.zeros(2), -SHARES * ILLNESS / RECOVERY
        for t, (well, ill, escape) in reversed(list(enumerate(path))):
            kept = (by_well - by_ill)[..., None] * escape
            by_exposure = -self.transmission * (
                well * ((policy[t, :, :, 0] * kept) @ (1 - DISTANCE))
            ).sum(-1)
            q_well = kept + by_ill[..., None] - cost[:, 0]
            q_ill = (1 - RECOVERY) * by_ill[..., None] - cost[:, 1]
            q_ill = q_ill + by_exposure[:, None, None] * SHARES[:, None] * (1 - DISTANCE)
            slope[t, :, :, 0], slope[t, :, :, 1] = well[..., None] * q_well, ill[..., None] * q_ill
            by_well = (policy[t, :, :, 0] * q_well).sum(-1)
            by_ill = (policy[t, :, :, 1] * q_ill).sum(-1)
        return welfare, slope

    def optimise(self, starts=20, iterations=300):
        """The welfares that L-BFGS reaches on the logits, from random starts side by side."""
        random = np.random.default_rng(0)
        shape = (self.horizon, starts, 2, 3, 5)
        logits = 0.3 * random.normal(size=shape) + 1.5 * random.normal(size=shape[1:])
        logits[:, :, :, 2, 0] = 50

        def loss(x):
            policy = softmax(x.reshape(shape), -1)
            welfare, slope = self.gradient(policy)
            slope -= (policy * slope).sum(-1, keepdims=True)
            return -welfare.sum(), -(policy * slope).ravel()

        options = {"maxiter": iterations, "ftol": 0, "gtol": 0}
        best = minimize(loss, logits.ravel(), jac=True, method="L-BFGS-B", options=options).x
        return self.forward(softmax(best.reshape(shape), -1))[1]

    def gap(self, policy, toll):
        """What the best response gains on a policy [time, group, state, action], with the tolls."""
        path, _ = self.forward(policy[:, None])
        values = np.tile(-np.outer(ILLNESS, [0, 1, 0]) / RECOVERY, (2, 1, 1))
        for t in reversed(range(self.horizon)):
            escape, (well, ill, immune) = path[t][2][0], np.moveaxis(values[..., None], 2, 0)
            later = [escape * well + (1 - escape) * ill, ill + RECOVERY * (immune - ill), immune]
            q = np.stack(np.broadcast_arrays(*later), 2) - self.costs() - toll[t]
            values = np.stack([(policy[t] * q[0]).sum(-1), q[1].max(-1)])
        return ((values[1] - values[0]) @ [1 - self.infected, self.infected, 0]).sum()
