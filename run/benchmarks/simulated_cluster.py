"""Weak scaling of the numerical core on a cluster that SimGrid's SMPI simulates.

Each rank's computing is really done and timed, as simulated_node.c describes; the network is a
model. Iterations are without scoring or saving. The efficiency is the time of as many independent
ranks, each with a problem of its own, over that of the ranks together. docs/figures.md quotes
`--kinds amsa --ranks 64 1024 --share 44000`, which needs 18 GB and as many minutes.
"""

import argparse
import os
import re
import subprocess
from pathlib import Path

from measure import ROOT, print_hardware, print_table

HERE = Path(__file__).parent
FOLDER = ROOT / "build" / "simulated"
PROGRAM = FOLDER / "weak_scaling"
CORE = ["base", "parallel", "linalg", "model", "dp", "samplers", "empirical", "sa"]
CORE += ["solver", "systems"]
SHARES = {"agents": 2**18, "amsa": 22_000, "interior_point": 16_384}  # agents or states a rank
# A message crosses two links of 1 microsecond and 100 Gb/s, with one rank on each node.
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-{last}" speed="1Gf"
           bw="100Gbps" lat="1us" sharing_policy="SPLITDUPLEX"/>
</platform>
"""
SETTINGS = [
    "smpi/simulate-computation:no",  # simulated_node.c does
    "smpi/privatization:no",  # the core has no global state
    "smpi/coll-selector:ompi",
    "network/model:CM02",  # without corrections that were fitted to Ethernet
    "network/crosstraffic:0",
]
HOOKS = """#include <mpi.h>
void node_pause(void), node_resume(void), node_control(int level);
#define MPI_Pcontrol(level) (node_pause(), node_control(level), node_resume())
#define HOOKED(call) ({ node_pause(); __auto_type result_ = call; node_resume(); result_; })
"""


def build() -> None:
    sources = [path for name in CORE for path in (ROOT / "src" / name).rglob("*.c")]
    sources += [ROOT / "games" / "random_mfg.c", ROOT / "games" / "grid_crowd.c"]
    sources.append(HERE / "weak_scaling.c")
    calls = {name for path in sources for name in re.findall(r"\b(MPI_\w+)\(", path.read_text())}
    hooked = sorted(calls - {"MPI_Init", "MPI_Finalize", "MPI_Pcontrol"})
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "hooks.h").write_text(
        HOOKS + "".join(f"#define {name}(...) HOOKED({name}(__VA_ARGS__))\n" for name in hooked)
    )
    smpicc = ["smpicc", "-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno"]
    smpicc += ["-fvisibility=protected", "-DAMSA_BUILT_IN", "-DSMPI_NO_OVERRIDE_MALLOC"]
    smpicc += [f"-I{ROOT}/include", f"-I{ROOT}/src"]
    arena = ROOT / "src" / "base" / "arena.c"
    rest = [str(path) for path in sources if path != arena] + ["arena.o", "simulated_node.o"]
    for words in (
        ["-c", str(HERE / "simulated_node.c")],
        ["-c", "-Dcalloc=node_calloc", "-Dfree=node_free", "-DAMSA_NO_SLABS", str(arena)],
        ["-include", "hooks.h", *rest, "-licui18n", "-licuuc", "-o", str(PROGRAM)],
    ):
        subprocess.run(smpicc + words, cwd=FOLDER, check=True)


def simulate(kind: str, share: int, ranks: int, rounds: int) -> tuple[object, ...]:
    (FOLDER / "cluster.xml").write_text(PLATFORM.format(last=ranks - 1))
    command = ["smpirun", "-np", str(ranks), "-platform", "cluster.xml", "--log=root.thres:warning"]
    command += [f"--cfg={setting}" for setting in SETTINGS]
    command += [str(PROGRAM), kind, str(share), str(rounds)]
    # Arrays that a round never touches then take no memory.
    environment = {**os.environ, "MALLOC_MMAP_THRESHOLD_": str(2**17)}
    words = subprocess.check_output(command, cwd=FOLDER, env=environment).split()[-4:]
    together, passes, apart, passes_apart = map(float, words)
    efficiency = f"{apart / together:.0%}"
    return kind, share, ranks, 1e3 * together, passes, 1e3 * apart, passes_apart, efficiency


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=SHARES, default=list(SHARES))
    parser.add_argument("--ranks", nargs="+", type=int, default=[4, 64])
    parser.add_argument("--share", type=int, help="agents or states a rank")
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    build()
    print_hardware()
    header = ["Kind", "Share", "Ranks", "Together, ms", "Passes", "Independent, ms", "Passes"]
    print_table(
        [*header, "Efficiency"],
        (
            simulate(kind, arguments.share or SHARES[kind], ranks, arguments.rounds)
            for kind in arguments.kinds
            for ranks in arguments.ranks
        ),
    )


if __name__ == "__main__":
    main()
