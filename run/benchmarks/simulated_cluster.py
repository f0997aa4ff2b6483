"""Weak scaling of the numerical core on a cluster that SimGrid's SMPI simulates.

Each rank's computing is really done and timed; the network is a model. Iterations are A-MSA's,
without scoring or saving. docs/figures.md quotes the result. The columns:

- Network: the iteration when computing takes no time.
- Against one rank: its time over the simulated time. This is too low, since all simulated ranks
  share one core's cache, and each reduction waits for the worst of their timing noise.
- Against independent ranks: the same for as many ranks that each solve a problem of their own.
- Estimate with own caches: one rank's time, over the computing of four ranks plus this network.
"""

import argparse
import subprocess
from pathlib import Path

from measure import ROOT, print_hardware, print_table

FOLDER = ROOT / "build" / "simulated"
PROGRAM = FOLDER / "weak_scaling"
FEW = 4  # so many ranks still fit the cache together
TURNS = 25  # of the small simulations, which keep their best
CORE = [
    "base",
    "parallel",
    "model",
    "engine",
    "samplers",
    "metrics",
    "systems",
    "methods",
    "solver",
]
KINDS = {
    "agents": "random_mfg, 2^18 agents a rank",
    "exact": "grid_crowd, 10^4 states a rank, amsa",
}
# A message crosses two links of 1 microsecond and 100 Gb/s, with one rank on each node.
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-{last}" speed="1Gf"
           bw="100Gbps" lat="1us" sharing_policy="SPLITDUPLEX"/>
</platform>
"""
SETTINGS = [
    "smpi/host-speed:1Gf",  # a node computes as fast as this machine
    "smpi/cpu-threshold:0",
    "smpi/privatization:no",  # the core has no global state
    "smpi/coll-selector:ompi",
    "network/model:CM02",  # without corrections that were fitted to Ethernet
    "network/crosstraffic:0",
]


def build() -> None:
    sources = [path for name in CORE for path in (ROOT / "src" / name).rglob("*.c")]
    sources += [ROOT / "games" / "random_mfg.c", ROOT / "games" / "grid_crowd.c"]
    sources.append(Path(__file__).with_name("weak_scaling.c"))
    flags = ["-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-DAMSA_BUILT_IN"]
    flags += ["-fvisibility=protected", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    FOLDER.mkdir(parents=True, exist_ok=True)
    subprocess.run(["smpicc", *flags, *map(str, sources), "-lm", "-o", PROGRAM], check=True)


def simulate(ranks: int, *words: str, computing: bool = True) -> tuple[float, float]:
    """The simulated seconds of the set-up and of an iteration."""
    (FOLDER / "cluster.xml").write_text(PLATFORM.format(last=ranks - 1))
    settings = [*SETTINGS, f"smpi/simulate-computation:{'yes' if computing else 'no'}"]
    command = ["smpirun", "-np", str(ranks), "-platform", "cluster.xml", "--log=root.thres:warning"]
    command += [*(f"--cfg={setting}" for setting in settings), str(PROGRAM), *words]
    set_up, iteration = subprocess.check_output(command, cwd=FOLDER).split()[-2:]
    return float(set_up), float(iteration)


def point(kind: str, ranks: int) -> tuple[object, ...]:
    set_up, together = simulate(ranks, kind, "together")
    apart = simulate(ranks, kind, "apart")[1]
    network = simulate(ranks, kind, "together", computing=False)[1]
    turns = [
        (simulate(1, kind, "apart")[1], simulate(FEW, kind, "together", str(ranks))[1])
        for _ in range(TURNS)
    ]
    alone, few = (min(seconds) for seconds in zip(*turns, strict=True))
    estimate = few - simulate(FEW, kind, "together", str(ranks), computing=False)[1] + network
    shares = (alone / together, apart / together, alone / estimate)
    return ranks, 1e3 * set_up, 1e3 * together, 1e3 * network, *(f"{x:.0%}" for x in shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--ranks", nargs="+", type=int, default=[4, 16, 64, 256, 1024])
    arguments = parser.parse_args()
    build()
    print_hardware()
    header = ["Ranks", "Set-up, ms", "Iteration, ms", "Network, ms"]
    header += ["Against one rank", "Against independent ranks", "Estimate with own caches"]
    for kind in arguments.kinds:
        print(f"{KINDS[kind]}\n")
        print_table(header, (point(kind, ranks) for ranks in arguments.ranks))


if __name__ == "__main__":
    main()
