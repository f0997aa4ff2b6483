"""The mfg system gives the same bits on any ranks, across a resume, and on every vector path."""

import pytest
from support import DATA, assert_reproducible, assert_same_bits, solve

GRID = "game.name=grid_crowd game.width=13 game.height=11"
WIDE = "game.name=grid_crowd game.width=70 game.height=60 game.horizon=2"
CRITERIA = {
    "average": "game.criterion=average",
    "discounted": "game.criterion=discounted",
    "finite": "game.criterion=finite game.horizon=4",
}
SAMPLERS = {
    "exact": "sampler.name=exact",
    "states": "sampler.name=states sampler.draws=2",
    "agents": "sampler.agents=3001",
    "three_agents": "sampler.agents=3",
}
CASES = {
    f"{sampler}-{criterion}": f"{GRID} {SAMPLERS[sampler]} {CRITERIA[criterion]}"
    for sampler in SAMPLERS
    for criterion in CRITERIA
} | {
    "reference_file": f"game.file={DATA}/mfg_random.h5 sampler.agents=65536",
    "moving_kernel": "game.name=random_mfg game.states=70 game.actions=3",
    "sparse_rows": "game.name=garnet_mfg game.states=200 sampler.name=states",
    "three_states": "game.name=left_right",
    "four_states_drawn": "game.name=rock_paper_scissors sampler.name=states",
    "populations": "game.name=predator_prey sampler.agents=5000",
    "agents_in_blocks": f"{WIDE} game.criterion=finite sampler.agents=20000",
    "agents_in_blocks_moving": "game.name=random_mfg game.states=100 sampler.agents=20000",
    "trillion_agents": f"{GRID} game.criterion=discounted sampler.agents=1e12",
    "vanilla": f"{GRID} system.gradient=vanilla system.entropy=0.1 method=msa",
    "omd": f"{GRID} method=omd steps.policy.initial=0.01",
    "fictitious_play": f"{GRID} {CRITERIA['finite']} method=fictitious_play",
}
QUICK = ["exact-average", "states-finite", "three_agents-discounted", "reference_file"]
QUICK += ["three_states", "agents_in_blocks", "trillion_agents"]


def words_of(case):
    return (
        ["method=amsa", *CASES[case].split()]
        if "method" not in CASES[case]
        else CASES[case].split()
    )


@pytest.mark.parametrize(
    "case",
    [case if case in QUICK else pytest.param(case, marks=pytest.mark.long) for case in CASES],
)
@pytest.mark.long_after(2)
def test_ranks_and_resume(case, tmp_path):
    assert_reproducible(tmp_path, *words_of(case), iterations=75)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.long_after(8)
def test_instruction_sets(case, tmp_path):
    words = [
        tmp_path / "result.h5",
        *words_of(case),
        "stop.iterations=10",
        "output.metrics_every=10",
    ]
    widest = solve(*words)
    for name in ("portable", "avx2"):
        assert_same_bits(widest, solve(*words, env={"AMSA_ISA": name}))
