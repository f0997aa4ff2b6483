"""Two hosts, and a real Slurm, each in network namespaces that the test makes. They need root."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest
from launching import build_awkward_game, wait_until
from support import ENVIRONMENT, PROGRAM, ROOT, assert_same_bits, read, solve

pytestmark = pytest.mark.long


def call(*words, env=ENVIRONMENT, **options):
    done = subprocess.run(
        [str(word) for word in words],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def namespace(suffix):
    name = f"amsa{os.getpid()}{suffix}"
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", name], check=False).returncode
    ):
        pytest.skip("it needs iproute2 and the right to make network namespaces")
    try:
        call("ip", "-n", name, "link", "set", "lo", "up")
        yield name
    finally:
        call("ip", "netns", "delete", name)


SUBNET, ADDRESSES = "10.77.0.0/24", ["10.77.0.1", "10.77.0.2"]

# In place of ssh. Hosts of one name would share memory segments.
AGENT = """#!/bin/sh
shift
exec ip netns exec {name} unshare --uts sh -c "hostname second; $*"
"""


@pytest.fixture(scope="module")
def on_two_hosts(tmp_path_factory):
    """Runs the program with two ranks on one host and one on another; gives the bytes between."""
    with namespace("a") as first, namespace("b") as second:
        call(
            "ip",
            "-n",
            first,
            "link",
            "add",
            "wire",
            "type",
            "veth",
            "peer",
            "wire",
            "netns",
            second,
        )
        for name, address in zip((first, second), ADDRESSES, strict=True):
            call("ip", "-n", name, "address", "add", f"{address}/24", "dev", "wire")
            call("ip", "-n", name, "link", "set", "wire", "up")
        agent = tmp_path_factory.mktemp("hosts") / "agent"
        agent.write_text(AGENT.format(name=second))
        agent.chmod(0o755)
        inside = ["ip", "netns", "exec", first]
        network = {
            **ENVIRONMENT,
            "OMPI_MCA_plm_rsh_agent": str(agent),
            "PRTE_MCA_plm_ssh_agent": str(agent),
            "OMPI_MCA_btl_tcp_if_include": SUBNET,
            "OMPI_MCA_oob_tcp_if_include": SUBNET,
        }

        def received():
            return int(call(*inside, "cat", "/sys/class/net/wire/statistics/rx_bytes"))

        def launch(*words):
            before, hosts = received(), f"{ADDRESSES[0]}:2,{ADDRESSES[1]}:1"
            call(
                *inside,
                "mpirun",
                "-H",
                hosts,
                "-n",
                3,
                "--bind-to",
                "none",
                PROGRAM,
                *words,
                env=network,
            )
            return received() - before

        yield launch


@pytest.mark.parametrize(
    "words",
    [
        ["game.name=random_mfg", "sampler.agents=3000"],
        ["game.name=random_mfg", "sampler.agents=100", "trials=2"],
        ["game.name=grid_crowd", "sampler.name=exact"],
        ["game.name=grid_crowd", "sampler.name=states"],
    ],
    ids=["agents", "trials", "exact", "states"],
)
def test_two_hosts_give_the_bits_of_one(tmp_path, on_two_hosts, words):
    whole, path = solve(tmp_path / "one.h5", *words, "stop.iterations=60"), tmp_path / "two.h5"
    assert on_two_hosts("run", *words, "stop.iterations=33", f"output.file={path}") > 10_000
    on_two_hosts("resume", path, "stop.iterations=60")
    assert_same_bits(whole, read(path))


SLURM_CONF = """
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """Runs a Slurm command against a cluster of one node."""
    if not shutil.which("slurmd"):
        pytest.skip("it needs Slurm: apt-get install slurm-wlm")
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "spool").mkdir()
    # No control group is used, but slurmd fails if it has to detect their version and finds none.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    env = {**ENVIRONMENT, "SLURM_CONF": str(folder / "slurm.conf"), "AMSA_PROGRAM": str(PROGRAM)}
    with namespace("s") as name, contextlib.ExitStack() as daemons:
        # Slurm resolves addresses only on a host that has an interface besides the loopback.
        call("ip", "-n", name, "link", "add", "wire", "type", "veth", "peer", "end")
        call("ip", "-n", name, "address", "add", f"{ADDRESSES[0]}/24", "dev", "wire")
        inside = [
            "ip",
            "netns",
            "exec",
            name,
            "unshare",
            "--uts",
            "sh",
            "-c",
            'hostname node; exec "$@"',
            "sh",
        ]
        for program in ("slurmctld", "slurmd"):
            daemon = daemons.enter_context(subprocess.Popen([*inside, program, "-D"], env=env))
            daemons.callback(daemon.terminate)

        def client(*words, **variables):
            return call(*inside, *words, env={**env, **variables})

        wait_until(lambda: "idle" in client("sinfo"))
        yield client
        client("scancel", "--user=root")
        wait_until(lambda: not client("squeue", "--noheader"))


def submit(slurm, folder, launcher, *words, options=()):
    options = ["--parsable", "--ntasks=2", f"--chdir={folder}", "--output=log", *options]
    script = ROOT / "run" / "amsa.slurm"
    return slurm("sbatch", *options, script, *words, AMSA_LAUNCHER=launcher).strip()


def wait_for_end(slurm, job):
    wait_until(lambda: not slurm("squeue", "--noheader"), 900, 2)
    return dict(re.findall(r"(\w+)=(\S*)", slurm("scontrol", "show", "job", job)))


LAUNCHERS = ["mpirun --bind-to none", "srun --mpi=pmix --kill-on-bad-exit"]


@pytest.mark.parametrize(
    ("launcher", "options"),
    [
        (LAUNCHERS[0], ["--time=1"]),
        (LAUNCHERS[1], ["--time=1", "--array=7"]),
        (LAUNCHERS[0], ["--time=5", "--signal=B:USR1@240"]),
    ],
    ids=["mpirun", "srun-array", "warning"],
)
def test_the_job_script_requeues_until_the_run_has_ended(tmp_path, slurm, launcher, options):
    words = [build_awkward_game(tmp_path), "sampler.agents=64", "stop.iterations=700"]
    number = submit(slurm, tmp_path, launcher, *words, "game.pause=0.05", options=options)
    job = wait_for_end(slurm, number)
    log = (tmp_path / "log").read_text()
    assert (job["JobState"], job["ExitCode"]) == ("COMPLETED", "0:0"), log
    assert int(job["Restarts"]) == log.count("stopped after") >= 1
    assert "2 ranks" in log
    assert_same_bits(solve(tmp_path / "whole.h5", *words), read(tmp_path / "result.h5"))


def test_a_job_that_fails_or_is_cancelled_is_not_requeued(tmp_path, slurm):
    job = wait_for_end(slurm, submit(slurm, tmp_path, LAUNCHERS[0], "game.name=none"))
    assert (job["JobState"], job["ExitCode"], job["Restarts"]) == ("FAILED", "2:0", "0")

    words = ["game.name=random_mfg", "sampler.agents=64", "stop.iterations=1e12"]
    number = submit(slurm, tmp_path, LAUNCHERS[1], *words, "output.checkpoint_seconds=0")
    wait_until((tmp_path / "result.h5").exists)
    slurm("scancel", number)
    job = wait_for_end(slurm, number)
    assert (job["JobState"], job["Restarts"]) == ("CANCELLED", "0")
    assert read(tmp_path / "result.h5")["@status"] == "stopped"


@pytest.mark.parametrize("interface", ["none", "pmi2", "pmix"])
def test_plain_commands_work_inside_a_step(tmp_path, slurm, interface):
    script = """
        "$0" run game.name=sir stop.iterations=1 && "$0" resume result.h5 stop.iterations=2"""
    step = ["srun", f"--mpi={interface}", f"--chdir={tmp_path}"]
    slurm(*step, "--ntasks=1", "sh", "-c", script, PROGRAM)
    assert read(tmp_path / "result.h5")["@iteration"] == 2
    slurm(*step, "--ntasks=3", "sh", "-c", '"$0" export result.h5 --csv $SLURM_PROCID', PROGRAM)
    assert len(list(tmp_path.glob("*/policy.csv"))) == 3
