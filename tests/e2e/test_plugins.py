"""Games as plugins: as models, as simulators, and built wrongly."""

from pathlib import Path

import numpy as np
import pytest
import walk
from support import amsa, assert_same_bits, build_plugin, evaluate, refusal, solve


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return f"game.plugin={build_plugin(walk.PLUGIN, tmp_path_factory.mktemp('model'))}"


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulator")
    return f"game.plugin={build_plugin(walk.PLUGIN, folder, '-DSIMULATOR')}"


@pytest.mark.parametrize("kind", ["mfg", "mdp", "zero_sum"])
def test_dense_csr_csv_and_plugin_are_one_game(tmp_path, model, kind):
    datasets = walk.arrays(kind)
    table = walk.write_table(tmp_path / "game.csv", walk.table(datasets))
    system = ["system.name=mfg"] if kind == "mdp" else []
    forms = [
        [f"game.file={walk.write(tmp_path / 'dense.h5', datasets, kind)}"],
        [f"game.file={walk.write(tmp_path / 'csr.h5', walk.as_csr(datasets), kind)}"],
        [f"game.file={table}", *walk.CSV_SETTINGS[: 2 if kind == "mfg" else 1]],
        [model, f"game.kind={kind}"],
    ]
    found = [evaluate(*form, *system)["exploitability"] for form in forms]
    assert found[0] > 0.1
    np.testing.assert_allclose(found, found[0], rtol=1e-12, atol=0)
    if kind != "zero_sum":
        assert found[0] == pytest.approx(walk.exploitability(datasets), rel=1e-9)


@pytest.mark.parametrize("sampler", ["agents", "states"])
def test_a_simulator_converges_and_knows_it(tmp_path, simulator, sampler):
    path, datasets = tmp_path / "result.h5", walk.arrays(states=12)
    words = [simulator, "game.states=12", f"sampler.name={sampler}", "stop.relative=0.04"]
    result = solve(path, *words)
    left = walk.exploitability(datasets, result["solution/policy"][0])
    assert left <= result["metrics/exploitability_high"][0] < 0.05 * walk.exploitability(datasets)


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["agents", "states"])
@pytest.mark.parametrize("kind", ["mfg", "mdp", "zero_sum"])
def test_a_simulator_of_any_kind_learns_what_its_model_gives(
    tmp_path, model, simulator, kind, sampler
):
    game = [f"game.kind={kind}"]
    words = [simulator, *game, f"sampler.name={sampler}", "stop.iterations=20000"]
    path = tmp_path / "result.h5"
    learnt = solve(path, *words)
    assert_same_bits(learnt, solve(tmp_path / "spread.h5", *words, ranks=2))
    if kind == "mdp":
        exact = solve(tmp_path / "exact.h5", model, *game, "stop.tolerance=1e-8")
        np.testing.assert_allclose(learnt["solution/q"], exact["solution/q"], atol=0.1)
    else:
        metric = "duality_gap" if kind == "zero_sum" else "exploitability"
        left = evaluate(model, *game, "--policy", path)[metric]
        assert left < 0.05 * evaluate(model, *game)[metric]


@pytest.mark.parametrize("kind", ["mfg", "mdp", "zero_sum"])
@pytest.mark.long_after(1)
def test_agents_need_no_list_of_successors(tmp_path, simulator, kind):
    """Listing every state for every row would take 500 GB."""
    unlisted = build_plugin(walk.PLUGIN, tmp_path, "-DSIMULATOR", "-DUNLISTED")
    words = [f"game.kind={kind}", "game.states=1e5", "sampler.agents=2e5", "stop.iterations=2"]
    words += ["method=amsa", "metrics.exploitability=false"]
    found = solve(tmp_path / "unlisted.h5", f"game.plugin={unlisted}", *words)
    assert_same_bits(found, solve(tmp_path / "listed.h5", simulator, *words))


def test_check_passes_a_simulator(simulator):
    assert "passed the conformance test on 40 states" in amsa("check", simulator).stdout


def test_an_invalid_row_on_the_last_rank_is_named(tmp_path, model):
    words = [model, "game.slip=0.05", f"output.file={tmp_path / 'result.h5'}"]
    expected = "state 39, action 2: its transition probabilities sum to 1.05, not 1"
    assert expected in refusal("run", *words, ranks=2)
    assert expected in refusal("check", *words)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def peeking(tmp_path_factory):
    source = walk.PLUGIN.with_name("peeking_game.c")
    return f"game.plugin={build_plugin(source, tmp_path_factory.mktemp('peeking'))}"


@pytest.mark.parametrize(
    ("part", "callback"),
    [("time", "reward"), ("aggregates", "state_reward"), ("density", "transition")],
)
def test_run_refuses_an_undeclared_dependence_alike_on_any_ranks(tmp_path, peeking, part, callback):
    words = ["run", peeking, "stop.iterations=1"]
    options = {"env": {"AMSA_TEST_PEEK": part}, "cwd": tmp_path}
    message = refusal(*words, **options)
    assert f"state 99: `{callback}` reads field->{part}, so `setup` must add" in message
    assert refusal(*words, ranks=3, **options) == message
    assert not list(tmp_path.iterdir())


def test_every_command_refuses_an_undeclared_dependence(tmp_path, peeking):
    solve(tmp_path / "r.h5", peeking, "stop.iterations=1")
    for words in (
        ["resume", "r.h5", "stop.iterations=2"],
        ["evaluate"],
        ["evaluate", "game.states=1e6", "game.at=765432", "game.horizon=1"],
        ["simulate", "r.h5", "players=3"],
        ["sweep", "sweep.seed=[1]", "stop.iterations=1", "--dir", "out"],
    ):
        message = refusal(*words, peeking, env={"AMSA_TEST_PEEK": "density"}, cwd=tmp_path)
        assert "AMSA_SEES_DENSITY to info->transition_sees" in message


def test_a_plugin_has_its_own_options(model):
    assert "did you mean game.states" in refusal("check", model, "game.stats=5")
    assert "game.slip: that is too much" in refusal("check", model, "game.slip=2")


NEXT_VERSION = "AMSA_GAME(g) = {.size = sizeof(amsa_game), .version = AMSA_INTERFACE + 1};"
UNLINKED = "void f(void); void g(void) { f(); } AMSA_GAME(g) = {AMSA_GAME_HEADER};"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (NEXT_VERSION, "built for interface version 3"),
        (NEXT_VERSION.replace("+", "-"), "cc -O2 -shared -fPIC $(pkg-config --cflags amsa)"),
        ("AMSA_GAME(g) = {.size = 64, .version = AMSA_INTERFACE};", "has 64 bytes"),
        ("int nothing;", "the symbol amsa_plugin_game is missing"),
        ('AMSA_GAME(g) = {.name = "g"};', "begin it with AMSA_GAME_HEADER"),
        ('AMSA_GAME(g) = {AMSA_GAME_HEADER, .name = "g"};', "its descriptor needs `setup`"),
        (UNLINKED, "undefined symbol: f"),
    ],
    ids=["newer", "older", "size", "symbol", "header", "callback", "unlinked"],
)
def test_a_plugin_built_wrongly_is_explained(tmp_path, code, message):
    source = tmp_path / "game.c"
    source.write_text(f"#include <amsa/game.h>\n{code}\n")
    library = build_plugin(source, tmp_path)
    assert message in refusal("check", f"game.plugin={library}")


def test_a_source_file_is_no_plugin():
    assert "cc -shared -fPIC" in refusal("check", f"game.plugin={walk.PLUGIN}")


def test_a_truncated_library_is_refused(tmp_path, model):
    whole = Path(model.removeprefix("game.plugin=")).read_bytes()
    (tmp_path / "cut.so").write_bytes(whole[:3000])
    assert "the library is truncated" in refusal("check", f"game.plugin={tmp_path / 'cut.so'}")


# Sources that fill a struct in order rely on these places, so fields are added only at its end.
INTERFACE_1 = {
    "amsa_game": "size version name summary options data_size kind criterion discount horizon "
    "setup load release initial legal reward state_reward terminal_reward transition step "
    "successors aggregate features policies weights label",
    "amsa_game_info": "kind criterion discount horizon states actions actions2 populations "
    "successors aggregates aggregation reward_sees transition_sees state_reward_sees features "
    "grid mean_successors bytes_per_state",
    "amsa_field": "time population aggregates density densities stride",
    "amsa_option": "name type offset initial range help",
}


def test_the_fields_of_interface_1_stay_in_place(tmp_path):
    code = "#include <amsa/game.h>\n"
    for struct, names in INTERFACE_1.items():
        fields = [f"__typeof__((({struct} *)0)->{name}) {name};" for name in names.split()]
        code += f"typedef struct {{ {' '.join(fields)} }} old_{struct};\n"
        for name in names.split():
            same = f"offsetof({struct}, {name}) == offsetof(old_{struct}, {name})"
            code += f'_Static_assert({same}, "{struct}.{name} has moved");\n'
    (tmp_path / "layout.c").write_text(code)
    build_plugin(tmp_path / "layout.c", tmp_path)
