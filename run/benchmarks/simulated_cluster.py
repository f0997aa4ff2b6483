"""Weak scaling of the numerical core on a cluster that SimGrid's SMPI simulates.

Each rank's computing is really done and timed; the network is a model. All ranks share this
machine's cache, so the fair base is as many ranks with a problem each. One rank is shown too.
"""

import argparse
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, print_hardware, print_table

FOLDER = ROOT / "build" / "simulated"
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


def build() -> Path:
    sources = [path for name in CORE for path in (ROOT / "src" / name).rglob("*.c")]
    sources += [ROOT / "games" / "random_mfg.c", ROOT / "games" / "grid_crowd.c"]
    sources.append(Path(__file__).with_name("weak_scaling.c"))
    flags = ["-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-DAMSA_BUILT_IN"]
    flags += ["-fvisibility=protected", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    program = FOLDER / "weak_scaling"
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not program.exists() or any(
        path.stat().st_mtime > program.stat().st_mtime for path in sources
    ):
        subprocess.run(["smpicc", *flags, *map(str, sources), "-lm", "-o", program], check=True)
    return program


def simulate(program: Path, kind: str, mode: str, ranks: int) -> tuple[float, float]:
    """The simulated seconds of the set-up and of an iteration."""
    (FOLDER / "cluster.xml").write_text(PLATFORM.format(last=ranks - 1))
    command = ["smpirun", "-np", str(ranks), "-platform", "cluster.xml", "--log=root.thres:warning"]
    command += [*(f"--cfg={setting}" for setting in SETTINGS), str(program), kind, mode]
    set_up, iteration = subprocess.check_output(command, cwd=FOLDER).split()[-2:]
    return float(set_up), float(iteration)


def curve(program: Path, kind: str, counts: list[int]) -> Iterator[tuple[object, ...]]:
    alone = simulate(program, kind, "apart", 1)[1]
    for ranks in counts:
        set_up, together = simulate(program, kind, "together", ranks)
        apart = simulate(program, kind, "apart", ranks)[1]
        yield (
            ranks,
            1e3 * set_up,
            1e3 * together,
            f"{apart / together:.0%}",
            f"{alone / together:.0%}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--ranks", nargs="+", type=int, default=[4, 16, 64, 256, 1024])
    arguments, program = parser.parse_args(), build()
    print_hardware()
    for kind in arguments.kinds:
        print(f"{KINDS[kind]}\n")
        header = ["Ranks", "Set-up, ms", "Iteration, ms", "Efficiency", "Against one rank"]
        print_table(header, curve(program, kind, arguments.ranks))


if __name__ == "__main__":
    main()
