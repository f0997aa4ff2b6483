"""Games of Python functions on several ranks: by `ranks=`, and under mpirun."""

import os
import signal
import time

import pytest
from package import assert_same_bits, run, start
from python_games import game, ring

import amsa

AGENTS = {"sampler.agents": 10000}
DRAWS = {"sampler.name": "states", "sampler.draws": 50}


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("terms", "settings"),
    [
        ({"sees": "actions", "horizon": 3}, {}),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in [
                ({"form": "sparse", "states": 150, "horizon": 2}, {}),
                ({"horizon": 3}, AGENTS),
                ({"form": "step", "discount": 0.8}, AGENTS),
                ({"form": "step", "discount": 0.8}, DRAWS),
                ({"form": "step", "horizon": 3}, {"sampler.agents": 10, "method": "amsa"}),
                ({"form": "step", "horizon": 3, "sees": "actions"}, AGENTS | {"method": "amsa"}),
                ({"form": "step", "horizon": 3}, DRAWS | {"method": "amsa", "trials": 2}),
            ]
        ),
    ],
    ids=str,
)
@pytest.mark.long
def test_three_ranks_and_a_resume_give_the_same_bits(terms, settings):
    ours = game(**{"states": 70} | terms)
    whole = amsa.solve(settings, game=ours, stop={"iterations": 6})
    amsa.solve(settings, game=ours, stop={"iterations": 4}, output={"file": "r.h5"}, ranks=3)
    assert_same_bits(whole, amsa.resume("r.h5", game=ours, stop={"iterations": 6}))
    assert os.listdir() == ["r.h5"]


@pytest.mark.long
def test_the_other_commands_give_the_same_on_two_ranks():
    ours = game(40, form="step", horizon=3)
    result = amsa.solve(game=ours, stop={"iterations": 3}, output={"file": "r.h5"})
    for call in (
        lambda **where: amsa.evaluate(game=ours, policy=result, **where),
        lambda **where: amsa.simulate("r.h5", game=ours, players=5000, episodes=3, **where),
        lambda **where: amsa.sweep(
            game=ours, sweep={"seed": [1, 2, 3]}, stop={"iterations": 2}, **where
        )["return"].tolist(),
    ):
        assert repr(call()) == repr(call(ranks=2))


@pytest.mark.long
def test_an_exception_on_one_rank_arrives_with_its_traceback():
    terms = ring(70, horizon=3)

    def reward(t, u):
        if os.environ["OMPI_COMM_WORLD_RANK"] == "1" and u.max() > 0.95:
            raise KeyError("far away")
        return terms["reward"](t, u)

    terms["transition"], terms["initial"] = lambda t, u: [[[1] + [0] * 69] * 3] * 70, None
    with pytest.raises(KeyError, match="far away") as raised:
        amsa.solve(game=amsa.Game(**terms | {"reward": reward}), ranks=3)
    assert "on rank 1" in str(raised.value.__cause__)
    assert 'raise KeyError("far away")' in str(raised.value.__cause__)


UNDER_MPIRUN = """
import os
from python_games import amsa, game, ring
from package import assert_same_bits
{imports}
rank, ours = int(os.environ["OMPI_COMM_WORLD_RANK"]), game(70, horizon=3)
stop = dict(iterations=4)
assert_same_bits(amsa.solve(game=ours, stop=stop), amsa.solve(game=ours, stop=stop, ranks=1))
assert amsa.solve(game=dict(name="beach_bar")).status == "converged"
{more}
def reward(t, u):
    return u / (rank - 1) if rank != 1 else 1 // 0

for other in (amsa.Game(**ring(70, horizon=3) | dict(reward=reward)), game(70 + rank, horizon=3)):
    try:
        amsa.solve(game=other)
    except Exception as exception:
        print(f"{{rank}}: {{exception!r}}\\n", end="")
"""
SPLIT = """
part = MPI.COMM_WORLD.Split(rank // 2)
own = game(70 + rank // 2, horizon=3)
assert_same_bits(amsa.solve(game=own, stop=stop, comm=part), amsa.solve(own, stop=stop, ranks=1))
assert amsa.solve(game=dict(name="beach_bar"), comm=part).status == "converged"
assert MPI.COMM_WORLD.allreduce(1) == 3
"""


@pytest.mark.long
@pytest.mark.parametrize("with_mpi4py", [False, True])
def test_a_script_under_mpirun_solves_together_and_fails_together(tmp_path, with_mpi4py):
    parts = {"imports": "from mpi4py import MPI", "more": SPLIT}
    script = UNDER_MPIRUN.format(**parts if with_mpi4py else dict.fromkeys(parts, ""))
    printed = run(script, tmp_path, ranks=3)
    assert "1: ZeroDivisionError" in printed
    assert printed.count("rank 1 raised ZeroDivisionError") == 2
    assert printed.count("it differs between ranks 0 and 1") == 3
    assert os.listdir() == ["script.py"]


@pytest.mark.long
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_scripts_group_saves(tmp_path, ranks, number):
    script = f"""
from python_games import amsa, game
amsa.solve(game=game(70, horizon=3), method="fictitious_play", stop=dict(iterations=10**9),
           output=dict(file="r.h5"), ranks={ranks}, progress=True)
"""
    process = start(script, tmp_path, start_new_session=True)
    assert "it/s" in process.stdout.readline()
    os.killpg(process.pid, number)
    process.communicate(timeout=60)
    deadline = time.monotonic() + 30  # ranks outlive a script that was terminated, to save
    while not (tmp_path / "r.h5").exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert process.returncode != 0 and amsa.load("r.h5").status == "stopped"
