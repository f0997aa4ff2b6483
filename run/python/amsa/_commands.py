"""The program's commands as functions."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ._common import Error, FilePath
from ._job import MODES, Outcome
from ._policy import as_file, game_settings
from ._result import Result, assemble, load
from ._session import Config, Session, succeeded

STATUSES = {0: ("converged", "finished"), 3: ("unconverged", "diverged"), 75: ("stopped",)}


class Metrics(dict[str, Any]):
    """Numbers by name, which may also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no {name}, only {', '.join(self)}")
        return self[name]


def solve(
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    mode: Literal["create", "force", "continue"] = "create",
    ranks: int | None = None,
    launcher: Sequence[str] | None = None,
    comm: Any = None,
    program: FilePath | None = None,
    progress: bool | None = None,
    **sections: Any,
) -> Result:
    """Solves a game and returns its result, as `load` does.

    `config` is a YAML file, a mapping of settings, nested or with dotted keys, or a `Game`.
    `overrides`, and then keywords such as `game=` or `stop={"relative": 1e-6}`, take precedence.
    The result file is kept only if the settings name `output.file`; `mode` says what to do if that
    exists. The paths in the `config` of a result that is not kept are relative to the working
    directory.

    Several `ranks` run under mpirun, unless a `launcher` such as ["srun", "-n", "64"] is given. In
    a script that mpirun started, all ranks solve a `Game` together, or those of mpi4py's `comm`.
    `progress` shows by default in a terminal and in a notebook. The other commands take these too.

    Bad input and failures raise `Error`. A run that is unconverged, diverged or stopped is returned
    with a warning. An interrupt saves first, and its exception has the `result` so far.
    """
    _check_mode(mode)
    where = {"ranks": ranks, "launcher": launcher, "comm": comm, "program": program}
    session = Session(config, overrides, progress=progress, **where, **sections)
    kept, settings = session.output_file(), session.settings
    if not kept and (mode == "continue" or settings.get("output.snapshot_every")):
        raise Error("output.file: name one, or there is nothing to continue and no snapshot stays")
    start = settings.get("start.policy")
    # A file would take several times as long as a small game does.
    if not kept and start is None and session.game and session.ranks and session.ranks.size == 1:
        outcome = session.run("run", settings, mode="unsaved")
        return _judged(session, outcome, assemble(outcome.entries) if outcome.entries else None)
    with session.scratch() as folder:
        if start is not None:
            settings["start.policy"] = as_file(session, start)
        output = settings["output.file"] = kept or folder / "result.h5"
        stale = None if mode == "continue" else _identity(output)
        outcome = session.run("run", settings, mode=mode, kept=bool(kept))
        return _judged(session, outcome, _saved(session, outcome, output, stale, bool(kept)))


def resume(path: FilePath, overrides: Mapping[str, Any] | None = None, **sections: Any) -> Result:
    """Goes on with a saved run and its settings. A `Game` must be given again, as `game=`."""
    session = Session(None, overrides, **sections)
    if output := session.output_file():
        session.settings["output.file"] = output
    path = Path(path).expanduser().absolute()
    with session.scratch():
        outcome = session.run("resume", session.settings, source=str(path), kept=True)
        return _judged(session, outcome, _saved(session, outcome, output or path, None, kept=True))


def evaluate(
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    policy: Any = None,
    trial: int | None = None,
    output: FilePath | None = None,
    **sections: Any,
) -> Metrics:
    """The metrics of a policy, by default the uniform one.

    `policy` is an array [(time,) state, action], a result or a file. Two players' arrays are given
    as {"policy1": ..., "policy2": ...}. `output` keeps the crowd and the values that it induces.
    """
    session = Session(config, overrides, **sections)
    with session.scratch() as folder:
        path = Path(output or folder / "evaluation.h5").expanduser()
        session.warn(_evaluate(session, policy, trial, session.settings, path).notes)
        with session.agreeing():
            metrics = load(path, ["metrics"])["metrics"].data_vars
    return Metrics({str(name): values.item() for name, values in metrics.items()})


def check(
    config: Config = None, overrides: Mapping[str, Any] | None = None, **sections: Any
) -> str:
    """Refuses all that `solve` would, and tests the game. Returns the settings as YAML."""
    session = Session(config, overrides, **sections)
    kept = session.output_file()
    with session.scratch() as folder:
        output = session.settings["output.file"] = kept or folder / "result.h5"
        outcome = succeeded(session.run("check", session.settings))
    session.warn(outcome.notes)
    return outcome.text if kept else outcome.text.replace(str(output.resolve()), output.name)


def simulate(
    policy: Any,
    overrides: Mapping[str, Any] | None = None,
    *,
    players: int | None = None,
    trial: int | None = None,
    output: FilePath | None = None,
    **sections: Any,
) -> Metrics:
    """Plays a result, its file or an array in the game with N `players`.

    Returns the players' `return`, their `distance` from the mean field and the `gain` of a
    deviator, each with a 95% NAME_interval; and the limit's figures. `output` keeps their paths.
    A general-sum game has its own players, and gives a `return` and an interval for each.
    """
    if players is not None:
        sections["players"] = players
    session = Session(None, overrides, **sections)
    settings = session.settings
    with session.scratch() as folder:
        if not isinstance(policy, str | os.PathLike):
            game = {key: value for key, value in settings.items() if key.startswith("game.")}
            _evaluate(session, policy, trial, game, folder / "evaluation.h5")
            policy, trial = folder / "evaluation.h5", None
        if not output:
            settings.setdefault("trajectories", 0)
        source = str(Path(policy).expanduser().absolute())
        path = Path(output or folder / "simulation.h5").expanduser()
        outcome = session.run("simulate", settings, source=source, output=path, trial=trial)
        session.warn(succeeded(outcome).notes)
        with session.agreeing():
            return _measures(path)


def sweep(
    config: Config = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    directory: FilePath | None = None,
    mode: Literal["continue", "force"] = "continue",
    **sections: Any,
) -> pd.DataFrame:
    """Solves each point of a grid such as `sweep={"game.eta": [1, 2]}`, and returns their table.

    Their results are kept in `directory`, if one is given. The same call goes on with them.
    """
    _check_mode(mode)
    session = Session(config, overrides, **sections)
    with session.scratch() as folder:
        path = Path(directory or folder).expanduser()
        outcome = session.run(
            "sweep", session.settings, output=path, mode=mode, kept=bool(directory)
        )
        session.warn(succeeded(outcome, list(STATUSES)).notes)
        with session.agreeing():
            table = pd.read_csv(path / "sweep.csv")
    if unsolved := sorted(set(table["status"]) - set(STATUSES[0])):
        session.warn([f"some points are {' or '.join(unsolved)}"])
    return table


def _check_mode(mode: str) -> None:
    if mode not in MODES[:-1]:
        raise Error(f"mode: {mode!r} is none of {', '.join(MODES[:-1])}")


def _identity(path: Path) -> tuple[int, int] | None:
    """Each save makes a new file."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if os.path.exists(path) else None


def _saved(
    session: Session, outcome: Outcome, path: Path, stale: tuple[int, int] | None, kept: bool
) -> Result | None:
    # A launcher that fails may exit with any status, and leave an earlier run's file in place.
    saved = not outcome.error and outcome.status in STATUSES
    with session.agreeing():
        result = load(path) if saved and _identity(path) not in (None, stale) else None
    if result is not None and not kept:
        result.attrs["config"] = _from_here(result.attrs["config"], path.parent)
    return result


def _judged(session: Session, outcome: Outcome, result: Result | None) -> Result:
    if outcome.interrupt:
        outcome.interrupt.result = result  # type: ignore[attr-defined]
        raise outcome.interrupt
    if result is None or result.attrs["status"] not in STATUSES.get(outcome.status, ()):
        raise Error(outcome.error or outcome.log, outcome.status or 1)
    notes, attrs = outcome.notes, result.attrs
    if outcome.status:
        reason = f": {attrs['reason']}" if "reason" in attrs else ""
        notes.append(
            f"the run ended as {attrs['status']} at iteration {attrs['iteration']}{reason}"
        )
    session.warn(notes, depth=2)
    return result


def _from_here(config: str, folder: Path) -> str:
    """Makes the paths that lead out of a temporary folder relative to the working directory."""

    def moved(match: re.Match[str]) -> str:
        path = os.path.relpath(os.path.join(os.path.realpath(folder), json.loads(match[0])))
        return json.dumps(path, ensure_ascii=False)

    return re.sub(r'(?m)(?<=: )"\.\./.*"$', moved, config)


def _evaluate(
    session: Session, policy: Any, trial: int | None, settings: Mapping[str, Any], output: Path
) -> Outcome:
    settings = {**game_settings(session, policy, trial), **settings}
    source = None if policy is None else as_file(session, policy)
    return succeeded(session.run("evaluate", settings, source=source, trial=trial, output=output))


def _interval(samples: NDArray[np.float64]) -> tuple[Any, tuple[Any, Any]]:
    """The mean over the first axis, and its 95% interval."""
    from scipy.special import stdtrit  # which is slow to import

    count, mean = len(samples), samples.mean(axis=0)
    spread = samples.std(axis=0, ddof=1) if count > 1 else np.nan
    margin = stdtrit(count - 1, 0.975) * spread / np.sqrt(count)
    plain = float if samples.ndim == 1 else np.asarray
    return plain(mean), (plain(mean - margin), plain(mean + margin))


def _measures(path: Path) -> Metrics:
    found = Metrics()
    with h5py.File(path) as file:
        found.update(players=int(file.attrs["players"]), episodes=len(file["return"]))
        if "distance" not in file:  # a general-sum game
            found["return"], found["return_interval"] = _interval(file["return"][()])
            return found
        for name in ("return", "distance", "gain"):
            values = file[name][()].reshape(len(file[name]), -1)  # [episode, population]
            episodes = values.mean(axis=1) if name == "distance" else values.sum(axis=1)
            found[name], found[f"{name}_interval"] = _interval(episodes)
        for name in ("limit_return", "exploitability", "settled_gap"):
            found[name] = float(file.attrs[name])
    return found
