"""The errors that zero_sum, robust_q and tdc reach with no step given, over five trials."""

import tempfile
from collections.abc import Iterator

import h5py
import numpy as np
from measure import ROOT, Array, launch, print_hardware, print_table

CASES = [
    "game.file=zero_sum.h5 system.entropy=0.1",
    "game.file=zero_sum.h5 system.entropy=0.02",
    "game.name=matrix_game system.entropy=0.1",
    "game.name=soccer game.width=3 game.height=2 system.entropy=0.1",
    "game.file=robust_q.h5 system.radius=0.1",
    "game.file=robust_q.h5 system.radius=0",
    "game.file=robust_q.h5 system.radius=1",
    "game.name=garnet game.branching=1 system.radius=1",
    "game.name=cliff_walk system.radius=0.1",
    "game.file=tdc.h5",
    "game.name=baird",
    "game.name=boyan_chain",
    "game.name=random_walk",
]
DATA = ROOT / "tests" / "data"


def run(case: str, *words: str) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as folder:
        settings = [word.replace("game.file=", f"game.file={DATA}/") for word in case.split()]
        launch(["run", *settings, *words, f"output.file={folder}/result.h5"])
        with h5py.File(f"{folder}/result.h5") as result:
            found = {name: item[()] for name, item in result["solution"].items()}
            if "weights" in found:
                found["bellman"] = result["history/projected_bellman_error"][()]
            return found


def errors(case: str) -> tuple[str, Array]:
    """What is measured, and its value in each trial."""
    found = run(case, "sampler.agents=256", "stop.iterations=100000", "trials=5")
    if case == "game.file=tdc.h5":
        with h5py.File(DATA / "tdc.h5") as game:
            features, weights = game["features"][()], game["reference/weights"][()]
        distance = np.linalg.norm((found["weights"] - weights) @ features.T, axis=1)
        return "values, relative RMS", distance / np.linalg.norm(features @ weights)
    if "weights" in found:
        return "the metric, relative to its start", found["bellman"][:, -1] / found["bellman"][:, 0]
    exact = run(case, "sampler.name=exact")
    if "q" in found:
        largest = np.abs(found["q"] - exact["q"]).max(axis=(1, 2))
        return "Q, relative to its largest entry", largest / np.abs(exact["q"]).max()
    both = [np.abs(found[name] - exact[name]).max(axis=(1, 2)) for name in ("policy1", "policy2")]
    return "any action probability", np.maximum(*both)


def rows() -> Iterator[list[str]]:
    for case in CASES:
        what, values = errors(case)
        yield [f"`{case}`", what, f"{np.median(values):.1e}", f"{values.max():.1e}"]


if __name__ == "__main__":
    print_hardware()
    print_table(["Settings", "Error in", "Median", "Worst"], rows())
