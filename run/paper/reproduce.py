"""Runs the experiments of the A-MSA paper, and writes their tables, plots and result files."""

import argparse
import time
from pathlib import Path

import amsa
import game
import rates
from experiment import Bench

EXPERIMENTS = {"rates": rates.run, "game": game.run}


def main() -> None:
    parser = argparse.ArgumentParser(prog="run/reproduce", description=__doc__)
    parser.add_argument("--dir", type=Path, required=True, help="for the output; build/paper")
    parser.add_argument("--ranks", type=int, default=1, help="by default, one a core")
    parser.add_argument("--quick", action="store_true", help="a few short trials, as a check")
    parser.add_argument("--only", choices=EXPERIMENTS, help="run one experiment")
    options = parser.parse_args()
    bench, since = Bench(options.dir, options.ranks, options.quick), time.perf_counter()
    try:
        options.dir.mkdir(parents=True, exist_ok=True)
        for name in [options.only] if options.only else EXPERIMENTS:
            report = EXPERIMENTS[name](bench)
            (options.dir / f"{name}.md").write_text(report, encoding="utf-8")
            print(f"\n{report}", flush=True)
    except (amsa.Error, OSError) as fault:
        raise SystemExit(f"run/reproduce: {fault}") from None
    print(f"Tables, plots and results are in {options.dir}: {time.perf_counter() - since:.0f} s")


if __name__ == "__main__":
    main()
