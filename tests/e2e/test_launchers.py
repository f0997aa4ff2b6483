"""What launchers put into the environment, and the lock that keeps a second launch out."""

import fcntl
import json
import subprocess
from pathlib import Path

import pytest
from support import ENVIRONMENT, PROGRAM, amsa, command, read, refusal, solve

RUN = ["game.name=random_mfg", "game.states=4", "stop.iterations=3"]
# As srun sets them for the first task of a step.
STEP = {"SLURM_JOBID": "5", "SLURM_JOB_ID": "5", "SLURM_STEPID": "0", "SLURM_STEP_ID": "0"}
STEP |= {"SLURM_NODELIST": "node", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    path = tmp_path_factory.mktemp("result") / "r.h5"
    solve(path, *RUN)
    return path


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"])
def test_an_inherited_rank_silences_no_command(result, variable):
    env = {variable: "3"}
    assert json.loads(amsa("show", result, "--json", env=env).stdout)["iteration"] == 3
    amsa("export", result, "--csv", "out", env=env)
    assert Path("out/policy.csv").exists()
    assert "No such file" in refusal("show", "absent.h5", env=env)
    assert "--force" in refusal("run", "--froce", env=env)


def test_each_rank_of_a_script_exports_and_a_misuse_is_told_once(result):
    script = f"exec '{PROGRAM}' export '{result}' --csv out$OMPI_COMM_WORLD_RANK"
    subprocess.run(command("-c", script, ranks=2, program="sh"), env=ENVIRONMENT, check=True)
    assert Path("out0/policy.csv").read_text() == Path("out1/policy.csv").read_text()
    assert "--force" in refusal("run", "--froce", ranks=2)
    assert "did you mean run" in refusal("rn", ranks=2)


def test_the_tasks_of_a_step_may_all_export_into_one_folder(result):
    words = command("export", result, "--csv", "out")
    tasks = [subprocess.Popen(words, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [task.wait(60) for task in tasks] == [0] * 6
    assert not list(Path("out").glob(".*.lock"))


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"PMI_RANK": "0", "PMI_SIZE": "1", "PMI_FD": "9"},
        {"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.5.0"},
        {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"},
    ],
    ids=["none", "pmi2", "pmix", "second task"],
)
def test_a_plain_run_works_inside_an_srun_step(more):
    done = amsa("run", *RUN, env=STEP | more)
    assert read("result.h5")["@iteration"] == 3
    assert ("each of the 2 tasks runs alone" in done.stderr) == ("SLURM_PROCID" in more)


def test_an_fcntl_lock_keeps_a_run_from_the_file_and_its_temporary_one():
    """On GPFS and Lustre, that is the kind of lock which one node sees of another."""
    live = Path(".result.h5.tmp-abcdef")
    live.write_text("being written")
    with open(".result.h5.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "another run is writing" in refusal("run", *RUN)
        assert live.exists()
    amsa("run", *RUN)
    assert not live.exists()
