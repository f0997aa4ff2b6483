"""The built-in mean-field games against published values and against dense_games.py."""

import csv
import json
from itertools import islice

import dense_games
import dense_mfg
import h5py
import numpy as np
import pytest
from support import DATA, amsa, assert_reproducible, evaluate, read, refusal, solve

MFGLIB = json.loads((DATA / "mfglib_values.json").read_text())["cases"]
MFGLIB_OTHER = json.loads((DATA / "mfglib_other_values.json").read_text())["cases"]


def cases(listed):
    return pytest.mark.parametrize("case", listed, ids=lambda case: case["game"]["name"])


def settings(**game):
    return [f"game.{key}={json.dumps(value)}" for key, value in game.items()]


def close_to(expected):
    return pytest.approx(expected, abs=1e-9)


def evaluate_policy(folder, policy, *words, **options):
    with h5py.File(folder / "policy.h5", "w") as file:
        file["policy"] = policy / policy.sum(-1, keepdims=True)
    return evaluate(*words, "--policy", folder / "policy.h5:/policy", **options)


def exploitabilities(folder, iterations, *words):
    """Entry k is the exploitability after k iterations."""
    every = ["output.metrics_every=1", f"stop.iterations={iterations}"]
    return solve(folder / "result.h5", *words, *every)["history/exploitability"][0]


@cases(MFGLIB + MFGLIB_OTHER)
@pytest.mark.long_after(10)
def test_mfglib_values(case, tmp_path):
    game, found = settings(**case["game"]), {}
    t, s, a = np.indices(case["policy_shape"])
    striped = evaluate_policy(tmp_path, 1.0 + (t + 2 * s + 3 * a) % 5, *game)
    for policy, metrics in {"uniform": evaluate(*game), "striped": striped}.items():
        found |= {f"{name}_{policy}": metrics[name] for name in ("exploitability", "return")}
    methods = {f"omd_alpha{a}": ["method=omd", f"steps.policy.initial={a}"] for a in (1, 0.05)}
    for name, method in {**methods, "fp": ["method=fictitious_play"]}.items():
        if f"{name}_iter1" in case["values"]:
            history = exploitabilities(tmp_path, 100, *game, *method)
            found |= {f"{name}_iter{k}": history[k] for k in (1, 10, 100)}
    assert {key: found[key] for key in case["values"]} == close_to(case["values"])


@cases(MFGLIB)
def test_defaults_are_mfglibs(case):
    name, expected = case["game"]["name"], case["values"]["exploitability_uniform"]
    if name == "linear_quadratic":  # its recorded values are for other parameters
        defaults = dict(el=5, m=2, sigma=3, delta=0.1, k=1, q=0.01, kappa=0.5, c_term=1, horizon=4)
        expected = evaluate(*settings(name=name, **defaults))["exploitability"]
    assert evaluate(f"game.name={name}")["exploitability"] == close_to(expected)


def test_openspiel_crowd_modelling(tmp_path):
    game = "game.name=crowd_modelling"
    assert evaluate(game)["return"] == close_to(27.425850929940438)
    history = exploitabilities(tmp_path, 10, game, "method=omd", "steps.policy.initial=0.01")
    assert history[[0, 10]] == close_to([2.786682416298337, 2.2974388376786266])


def test_the_variant_that_openspiels_tests_assert(tmp_path):
    game = f"game.file={DATA / 'openspiel_crowd.h5'}"
    assert evaluate(game)["return"] == close_to(27.215850929940448)
    history = exploitabilities(tmp_path, 10, game, "method=omd", "steps.policy.initial=0.01")
    assert history[0] == close_to(2.8135365543870385)
    assert history[10] == pytest.approx(2.27366, abs=5e-6)


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        (dict(name="crowd_modelling_2d"), 167.6604464714),
        (dict(name="crowd_modelling_2d", layout="maze"), 2019.5033302327),
        (dict(name="predator_prey"), 36.9683839252),
        (dict(name="predator_prey", populations=4, n=5), 67.8987623734),
    ],
)
def test_openspiel_grids(game, expected):
    assert evaluate(*settings(**game))["exploitability"] == close_to(expected)


def test_grid_crowd_is_the_reference_file(tmp_path):
    known, game = read(DATA / "mfg_grid_discounted.h5"), "game.name=grid_crowd"
    striped = evaluate_policy(tmp_path, known["reference/striped_policy"], game)
    assert striped["exploitability"] == close_to(known["reference/striped_exploitability"])
    assert evaluate(game)["exploitability"] == close_to(known["reference/uniform_exploitability"])


# Most have more than 32 states, so that they span tiles and ranks.
OTHER = {
    "random_mfg": dict(states=37, actions=3, seed=2**40 + 5),
    "garnet_mfg": dict(states=45, actions=3, branching=7, crowding=0.4, seed=3),
    "grid_crowd": dict(width=7, height=10),
    "beach_bar": dict(n=35, bar_loc=30, log_eps=1e-3, p_still=0.3),
    "building_evacuation": dict(n_floor=3, floor_l=3, floor_w=4, log_eps=0.02, eta=0.7, evac_r=3),
    "conservative_treasure_hunting": dict(n=4, r=[1, 2, 0.5, 3], c=[0.1, 2, 0, 1, 3, 0.5, 1, 7]),
    "crowd_motion": dict(
        torus_l=3, torus_w=13, loc_change_freq=1, c=4, log_eps=1e-4, p_still=0.2, seed=7
    ),
    "equilibrium_price": dict(s_inv=33, Q=3, H=1, d=9, e0=0.5, sigma=1.7, c=[1, 0.2, 2, 3, 0.05]),
    "left_right": {},
    "linear_quadratic": dict(
        el=17, m=1, sigma=1.1, delta=0.37, k=0.61, q=0.3, kappa=0.2, c_term=2.5
    ),
    "random_linear": dict(n=34, m=3, seed=11),
    "rock_paper_scissors": {},
    "susceptible_infected": {},
    "crowd_modelling": dict(size=35),
    "crowd_modelling_2d": {},
    "predator_prey": dict(populations=4, size=6),
    "aiyagari": dict(
        assets=19,
        max_assets=9,
        income=[0.3, 2],
        persistence=0.8,
        alpha=0.4,
        depreciation=0.1,
        penalty=7,
    ),
    "sir": dict(
        levels=3,
        transmission=1.5,
        recovery=0.2,
        waning=0.1,
        infected=0.1,
        high_risk=0.3,
        illness=[2, 3],
        effort=0.9,
        care=0.4,
    ),
}
SMALLEST = {
    "random_mfg": dict(states=1, actions=1),
    "garnet_mfg": dict(states=2, branching=2),
    "grid_crowd": dict(width=1, height=1),
    "beach_bar": dict(n=1, bar_loc=0),
    "building_evacuation": dict(floor_l=1, floor_w=1),
    "conservative_treasure_hunting": dict(n=2, r=None, c=None),
    "crowd_motion": dict(torus_w=1, p_still=1),
    "equilibrium_price": dict(s_inv=0, H=0),
    "linear_quadratic": dict(el=1, m=0, k=-0.83),
    "random_linear": dict(n=1),
    "crowd_modelling": dict(size=1),
    "predator_prey": dict(populations=3, size=1),
    "aiyagari": dict(assets=2),
    "sir": dict(levels=1),
}
STATIONARY = sorted(set(OTHER) - {"conservative_treasure_hunting"})


def compare(folder, name, given, dense=None, **options):
    """Scores a random policy with amsa and with NumPy."""
    game = getattr(dense_games, name)(**given, **(dense or {}))
    times = [given["horizon"]] if "horizon" in given else []
    policy = np.random.default_rng(0).uniform(0.1, 1, [*times, *game.shape]) * game.legal
    policy /= policy.sum(-1, keepdims=True)
    expected = dense_mfg.score(game, policy, given.get("discount", 1))
    words = settings(name=name, **{key: v for key, v in given.items() if v is not None})
    shaped = policy.squeeze(-3) if game.shape[0] == 1 else policy
    found = evaluate_policy(folder, shaped, *words, **options)
    assert found["return"] == close_to(expected.earned)
    assert found["exploitability"] == pytest.approx(
        expected.exploitability, abs=1e-9 if times else 1e-8
    )


@pytest.mark.parametrize("name", OTHER)
def test_other_parameters(name, tmp_path):
    ranks = 2 if name in ("random_mfg", "random_linear") else 1  # these load a block's tables
    compare(tmp_path, name, dict(OTHER[name], criterion="finite", horizon=9), ranks=ranks)


@pytest.mark.parametrize("name", SMALLEST)
def test_smallest_sizes(name, tmp_path):
    compare(tmp_path, name, dict(OTHER[name] | SMALLEST[name], criterion="finite", horizon=9))


@pytest.mark.parametrize("name", STATIONARY)
@pytest.mark.parametrize(
    "criterion", ["discounted", pytest.param("average", marks=pytest.mark.long)]
)
def test_stationary_criteria(name, criterion, tmp_path):
    given = dict(OTHER[name], criterion=criterion)
    given |= dict(discount=0.8) if criterion == "discounted" else {}
    given |= dict(loc_change_freq=0) if name == "crowd_motion" else {}
    compare(tmp_path, name, given)


@pytest.mark.parametrize(
    "name", ["crowd_modelling_2d", "predator_prey", "sir", "equilibrium_price"]
)
def test_baselines_with_illegal_actions_populations_and_terminal_rewards(name, tmp_path):
    game, words = (
        getattr(dense_games, name)(**OTHER[name]),
        settings(name=name, **OTHER[name], horizon=4),
    )
    for method, policies in [
        (["method=omd", "steps.policy.initial=0.05"], dense_mfg.mirror_descent(game, 4, 0.05)),
        (["method=fictitious_play"], dense_mfg.fictitious_play(game, 4)),
    ]:
        expected = [dense_mfg.score(game, policy).exploitability for policy in islice(policies, 6)]
        assert exploitabilities(tmp_path, 5, *words, *method) == close_to(expected)


@pytest.mark.parametrize("name", OTHER)
def test_conformance_with_other_parameters(name):
    assert (
        "passed"
        in amsa("check", *settings(name=name, **OTHER[name], criterion="finite", horizon=9)).stdout
    )


SAMPLERS = [["sampler.name=states", "sampler.draws=30"], ["sampler.agents=20000"]]


def short_run(name):
    """Steps so small that sampling noise hardly matters."""
    given = OTHER[name] | (dict(n=5) if name == "random_linear" else {})
    steps = dict(policy=0.005, value=0.5, mean_field=0.5, estimate=1)
    return [
        *settings(name=name, **given, criterion="finite", horizon=4),
        *(f"steps.{level}.initial={step}" for level, step in steps.items()),
        "output.metrics_every=100",
    ]


@pytest.mark.parametrize("name", OTHER)
@pytest.mark.long_after(5)
def test_every_sampler_follows_the_exact_iteration(name, tmp_path):
    def change(*sampler):
        result = solve(tmp_path / "result.h5", *short_run(name), *sampler, "stop.iterations=30")
        return np.diff(result["history/exploitability"][0, [0, -1]]).item()

    exact = change("sampler.name=exact")
    assert abs(exact) > 1e-4
    assert [change(*sampler) for sampler in SAMPLERS] == pytest.approx([exact] * 2, rel=0.2)


@pytest.mark.long
@pytest.mark.parametrize("name", OTHER)
@pytest.mark.parametrize("sampler", [["sampler.name=exact"], *SAMPLERS], ids=lambda s: s[0])
def test_every_game_has_the_same_bits_on_any_ranks(name, sampler, tmp_path):
    assert_reproducible(tmp_path, *short_run(name), *sampler, iterations=6, ranks=(3,))


@pytest.mark.parametrize(
    ("name", "shape", "labels"),
    [
        ("grid_crowd", [7, 10], dict(action=["stay", "x+1", "x-1", "y+1", "y-1"])),
        ("crowd_motion", [3, 13], dict(action=["x+1", "x-1", "y+1", "y-1", "stay"])),
        ("crowd_modelling_2d", [13, 13], dict(action=["y-1", "x-1", "stay", "x+1", "y+1"])),
        ("predator_prey", [6, 6], dict(action=["stay", "x+1", "y+1", "y-1", "x-1"])),
        ("building_evacuation", [3, 3, 4], dict(action=["x+1", "x-1", "y-1", "y+1", "down", "up"])),
        ("linear_quadratic", [], dict(state=range(-17, 18), action=[-1, 0, 1])),
        ("aiyagari", [2, 19], dict(action=np.linspace(1e-10, 9, 19), aggregate=["K"])),
        ("sir", [], dict(population=["low risk", "high risk"], action=[0, 1 / 3, 2 / 3])),
        ("susceptible_infected", [], dict(state=["healthy", "infected"])),
    ],
)
def test_results_carry_labels_and_the_grid(name, shape, labels, tmp_path):
    result = solve(tmp_path / "result.h5", *short_run(name), "stop.iterations=1")
    assert list(result.get("@state_shape", [])) == shape
    for axis, expected in labels.items():
        found = [x.decode() if isinstance(x, bytes) else x for x in result[f"solution/{axis}"]]
        assert found == pytest.approx(list(expected))


MAP = ["..#.....#", "..#.###.#", "....#...#", "###.#.#.#", "....#.#.#"]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("\n".join(MAP), dict(criterion="finite", horizon=6)),
        ("\r".join(MAP).replace(".", " "), dict(criterion="average")),
        ("\ufeff" + " \r\n".join(MAP) + "\t\r\n \r\n", dict(criterion="discounted", discount=0.9)),
    ],
)
def test_walls_from_a_map(text, terms, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    walls = np.array([[cell == "#" for cell in line] for line in MAP]).T
    given = dict(map=str(tmp_path / "map.txt"), **terms)
    compare(tmp_path, "grid_crowd", given, dict(width=9, height=5, walls=walls))


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        (b"...\r\n..\r\n", [], "map.txt:2: this line has 2 cells"),
        (b"...\n.x.\n", [], "map.txt:2:2"),
        (b". # .\n", [], "map.txt:1:2"),
        (b"# #\n#  \n", [], "spaces at the end do not count"),
        ("..\n".encode("utf-16"), [], "map.txt:1:1"),
        (b"##\n", [], "no free cell"),
        (b"", [], "no free cell"),
        (None, [], "cannot read"),
        (b"...\n", ["game.width=4"], "game.width: it is 4, but the map's is 3"),
    ],
)
def test_bad_maps(text, words, cause, tmp_path):
    if text is not None:
        (tmp_path / "map.txt").write_bytes(text)
    game = ["game.name=grid_crowd", "game.map=map.txt", *words]
    assert cause in refusal("evaluate", *game, cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("garnet_mfg", dict(branching=4, states=3)),
        ("grid_crowd", dict(width=2 * 10**9, height=2 * 10**9)),
        ("building_evacuation", dict(n_floor=10**9, floor_l=10**9, floor_w=10**9)),
        ("beach_bar", dict(bar_loc=4)),
        ("conservative_treasure_hunting", dict(r=[1, 2])),
        ("conservative_treasure_hunting", dict(c=[1, 1], horizon=5)),
        ("conservative_treasure_hunting", dict(criterion="average")),
        ("crowd_motion", dict(criterion="discounted")),
        ("equilibrium_price", dict(c=[1, 1])),
        ("equilibrium_price", dict(Q=99999, H=99999)),
        ("crowd_modelling", dict(n=4, size=5)),
        ("aiyagari", dict(income=[1, 2, 3])),
        ("sir", dict(illness=[1])),
    ],
)
def test_bad_parameters_are_named(name, given):
    assert f"game.{next(iter(given))}" in refusal("evaluate", *settings(name=name, **given))


def test_sir_reaches_the_equilibrium_of_numpys_mirror_descent(tmp_path):
    defaults = dict(levels=5, transmission=0.3, recovery=0.1, waning=0, infected=0.01)
    game = dense_games.sir(**defaults, high_risk=0.2, illness=[1, 5], effort=0.5, care=0.2)
    result = solve(tmp_path / "result.h5", "game.name=sir", "stop.tolerance=1e-3")
    scored = dense_mfg.score(game, result["solution/policy"][0])
    assert result["metrics/exploitability"][0] == close_to(scored.exploitability)
    infected = scored.density[:, :, 1] @ [0.8, 0.2]
    np.testing.assert_allclose(result["solution/aggregates"][0, :, 0], infected, atol=1e-12)
    other = dense_mfg.score(game, next(islice(dense_mfg.mirror_descent(game, 200, 30), 60, None)))
    assert other.exploitability < 1e-2
    np.testing.assert_allclose(scored.density, other.density, atol=0.01)


@pytest.mark.parametrize(
    "given", [{}, dict(income=[0.01, 1]), dict(persistence=0.99), dict(income=[0.05, 0.1])]
)
def test_aiyagaris_default_penalty_deters_overspending(given):
    """The best return must be that of a household which cannot overspend."""
    income, kept = given.get("income", [0.1, 1]), given.get("persistence", 0.9)
    found, levels = (
        evaluate(*settings(name="aiyagari", assets=40, **given)),
        np.linspace(1e-10, 20, 40),
    )
    c = dense_games.consumption(levels.mean(), levels, income)
    reward, value = np.log(c, out=np.full(c.shape, -np.inf), where=c > 0), np.zeros((2, 40))
    for _ in range(800):
        value = (reward + 0.96 * (kept * value + (1 - kept) * value[::-1])[:, None]).max(-1)
    assert found["return"] + found["exploitability"] == pytest.approx(value.mean(), abs=1e-8)


def aiyagari_capital(discount):
    """Bisection on K with overspending forbidden, so that it also shows the penalty harmless."""
    levels, switch = np.linspace(1e-10, 20, 200), np.array([[0.9, 0.1], [0.1, 0.9]])
    low, high, value = 1.0, 15.0, np.zeros((2, 200))
    while high - low > 1e-3:
        capital, choice = (low + high) / 2, None
        c = dense_games.consumption(capital, levels, [0.1, 1])
        reward = np.log(c, out=np.full(c.shape, -np.inf), where=c > 0)
        while True:  # policy iteration
            last, choice = choice, (reward + discount * (switch @ value)[:, None]).argmax(-1)
            if np.array_equal(last, choice):
                break
            chain = np.einsum("zy,zab->zayb", switch, np.eye(200)[choice]).reshape(400, 400)
            paid = np.take_along_axis(reward, choice[..., None], -1).ravel()
            value = np.linalg.solve(np.eye(400) - discount * chain, paid).reshape(2, 200)
        density = np.linalg.matrix_power(chain, 2**12).mean(0)
        low, high = (capital, high) if density @ np.tile(levels, 2) > capital else (low, capital)
    return (low + high) / 2


@pytest.mark.long
def test_aiyagari_finds_the_capital_of_bisection(tmp_path):
    expected = aiyagari_capital(0.96)
    assert expected == pytest.approx(8.094, abs=2e-3)
    result = solve(tmp_path / "result.h5", "game.name=aiyagari")
    assert result["solution/aggregates"].item() == pytest.approx(expected, rel=0.005)


@pytest.mark.long
def test_a_sweep_over_aiyagaris_discount_tabulates_capital(tmp_path):
    config = tmp_path / "sweep.yaml"
    config.write_text("game: {name: aiyagari}\nsweep: {game.discount: [0.9, 0.94]}\n")
    amsa("sweep", config, "--dir", tmp_path / "points", ranks=2)
    with open(tmp_path / "points" / "sweep.csv", encoding="utf-8-sig") as file:
        found = [float(row["K"]) for row in csv.DictReader(file)]
    assert found == pytest.approx([aiyagari_capital(0.9), aiyagari_capital(0.94)], rel=0.005)
