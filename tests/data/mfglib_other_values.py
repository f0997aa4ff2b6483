"""Prints mfglib_other_values.json: MFGLib's values away from its defaults. Needs mfglib 0.3.0.

A value is left out if a change of 1e-13 in the initial distribution moves it by 1e-10. That happens
where mirror descent is chaotic, or where rounding breaks a tie in fictitious play.
"""

import json

import torch
from mfglib.alg import FictitiousPlay, OnlineMirrorDescent
from mfglib.alg.q_fn import QFn
from mfglib.env import Environment
from mfglib.scoring import exploitability_score
from mfglib.utils import mean_field_from_policy

GAMES = {
    "beach_bar": dict(T=5, n=9, bar_loc=7, log_eps=1e-3, p_still=0.3),
    "building_evacuation": dict(
        T=4, n_floor=3, floor_l=3, floor_w=4, log_eps=0.02, eta=0.7, evac_r=3.0
    ),
    "conservative_treasure_hunting": dict(T=4, n=4, r=(1, 2, 0.5, 3), c=(0.1, 2, 0.7, 1)),
    "crowd_motion": dict(
        T=6, torus_l=3, torus_w=5, loc_change_freq=1, c=4.0, log_eps=1e-4, p_still=0.2, seed=7
    ),
    "equilibrium_price": dict(
        T=3, s_inv=5, Q=3, H=1, d=9.0, e0=0.5, sigma=1.7, c=(1, 0.2, 2, 3, 0.05)
    ),
    "left_right": {},
    "linear_quadratic": dict(
        T=2, el=4, m=1, sigma=1.1, delta=0.37, k=0.61, q=0.3, kappa=0.2, c_term=2.5
    ),
    "random_linear": dict(T=4, n=7, m=3.0, seed=11),
    "rock_paper_scissors": dict(T=4),
    "susceptible_infected": dict(T=12),
}


def values(game):
    shape, found = (game.T + 1, game.n_states, game.n_actions), {}
    t, s, a = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    for name, weights in {"uniform": 1.0 + 0 * t, "striped": 1.0 + (t + 2 * s + 3 * a) % 5}.items():
        policy = (weights / weights.sum(-1, keepdim=True)).reshape(-1, *game.S, *game.A)
        joint = mean_field_from_policy(policy, env=game)
        found[f"exploitability_{name}"] = exploitability_score(game, policy)
        found[f"return_{name}"] = (joint[0] * QFn(game, joint).for_policy(policy)[0]).sum().item()
    methods = {f"omd_alpha{step}": OnlineMirrorDescent(alpha=step) for step in (1, 0.05)}
    if len(game.A) == 1:  # MFGLib's fictitious play fails on actions with two coordinates
        methods["fp"] = FictitiousPlay()
    for name, method in methods.items():
        history = method.solve(game, max_iter=100, atol=None, rtol=None)[1]
        found |= {f"{name}_iter{k}": history[k] for k in (1, 10, 100)}
    return found


def case(name, parameters):
    make = getattr(Environment, name)
    default = make(**parameters)
    weights = 2.0 + torch.arange(default.n_states) ** 2 % 7
    nudged = weights * (1 + 1e-13 * torch.arange(default.n_states).cos())
    found, moved = (
        values(make(**parameters, mu0=(w / w.sum()).reshape(default.S))) for w in (weights, nudged)
    )
    game = dict(name=name, horizon=default.T + 1, initial=(weights / weights.sum()).tolist())
    return dict(
        game=game | {key: value for key, value in parameters.items() if key != "T"},
        policy_shape=[default.T + 1, default.n_states, default.n_actions],
        values={key: value for key, value in found.items() if abs(value - moved[key]) < 1e-10},
    )


torch.set_default_dtype(torch.float64)
cases = ",\n".join(json.dumps(case(*game)) for game in GAMES.items())
print(f'{{"source": "computed with MFGLib 0.3.0 in float64", "cases": [\n{cases}\n]}}')
