"""Launching the program."""

import importlib.metadata
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlparse

import xarray as xr

from ._common import Error, FilePath, dotted
from ._result import load

FLAGS = {"create": [], "force": ["--force"], "continue": ["--continue"]}
STATUSES = {0: ("converged", "finished"), 3: ("unconverged", "diverged"), 75: ("stopped",)}


def solve(
    config: FilePath | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    mode: Literal["create", "force", "continue"] = "create",
    ranks: int = 1,
    launcher: Sequence[str] | None = None,
    program: FilePath | None = None,
    progress: bool = False,
    **sections: Any,
) -> xr.DataTree:
    """Runs `amsa run` and returns its result, as `load` does.

    `config` is a YAML file or a mapping of settings, nested or with dotted keys. `overrides`, and
    then keywords such as `stop={"tolerance": 1e-6}`, take precedence. The result file is kept only
    if the settings name `output.file`; `mode` says what to do if that exists. The paths in the
    `config` of a result that is not kept are relative to the working directory.

    Several `ranks` run under mpirun, unless a `launcher` such as ["srun", "-n", "64"] is given.
    Bad input and failures raise `Error`. A run that is unconverged, diverged or stopped is returned
    with a warning.
    """
    if mode not in FLAGS:
        raise Error(f"mode: {mode!r} is none of {', '.join(FLAGS)}")
    if ranks < 1 or (launcher is not None and ranks != 1):
        raise Error("ranks: it must be at least 1, and is left to the launcher if there is one")
    file = None if config is None or isinstance(config, Mapping) else Path(config).absolute()
    settings: dict[str, Any] = {}
    for source in (config, overrides, sections):
        settings.update(dotted(source) if isinstance(source, Mapping) else {})
    scratch = Path.cwd() if launcher else None  # another node does not see this one's /tmp
    if launcher is None:
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []

    program = _find_program(program)
    named = [settings.pop(key) for key in list(settings) if key.lower() == "output.file"]
    output = (named and named[-1]) or (file and _output_of(file, program))
    if not output and (mode == "continue" or settings.get("output.snapshot_every")):
        raise Error("output.file: name one, or there is nothing to continue and no snapshot stays")
    with tempfile.TemporaryDirectory(prefix=".amsa-", dir=scratch) as folder:
        kept = bool(output)
        output = settings["output.file"] = Path(output or Path(folder, "result.h5")).expanduser()
        command = [*launcher, program, "run", *([str(file)] if file else [])]
        command += [f"{key}={_as_yaml(key, value)}" for key, value in settings.items()]
        command += [*FLAGS[mode], *([] if progress else ["--quiet"])]
        stale = None if mode == "continue" else _identity(output)
        code, lines = _run(command, progress)
        errors = _messages("error", lines)
        # A launcher that fails may exit with any status, and leave an earlier run's file in place.
        saved = not errors and code in STATUSES and _identity(output) not in (None, stale)
        result = load(output) if saved else None
        if result is not None and not kept:
            result.attrs["config"] = _from_here(result.attrs["config"], folder)
    if result is None or result.attrs["status"] not in STATUSES[code]:
        ending = [f"{command[0]} ended with status {code}", *lines[-30:]]
        raise Error("\n".join(errors or ending), code or 1)
    _warn(result, [] if progress else _messages("note", lines))
    return result


def _from_here(config: str, folder: str) -> str:
    """Makes the paths that lead out of a temporary folder relative to the working directory."""

    def moved(match: re.Match[str]) -> str:
        path = os.path.relpath(os.path.join(os.path.realpath(folder), json.loads(match[0])))
        return json.dumps(path, ensure_ascii=False)

    return re.sub(r'(?m)(?<=: )"\.\./.*"$', moved, config)


def _identity(path: Path) -> tuple[int, int] | None:
    """Each save makes a new file."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if os.path.exists(path) else None


def _messages(kind: str, lines: Sequence[str]) -> list[str]:
    mark = f"amsa: {kind}: "
    return [line.partition(mark)[2] for line in lines if mark in line]


def _warn(result: xr.DataTree, notes: Sequence[str]) -> None:
    status, iteration = result.attrs["status"], result.attrs["iteration"]
    texts = [note for note in notes if f": the run is {status}" not in note]
    if status not in STATUSES[0]:
        reason = f": {result.attrs['reason']}" if "reason" in result.attrs else ""
        texts.append(f"the run ended as {status} at iteration {iteration}{reason}")
    for text in texts:
        warnings.warn(text, stacklevel=3)


def _as_yaml(key: str, value: Any) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, os.PathLike):
            return os.fspath(part)
        if hasattr(part, "tolist"):
            return part.tolist()
        raise Error(f"{key}: a {type(part).__name__} is not a number, a text, a path or a list")

    return json.dumps(value, default=plain, ensure_ascii=False)


def _output_of(config: Path, program: str) -> str:
    """The output.file that a config file names. Only the program reads it as a run will."""
    try:
        done = subprocess.run(
            [program, "check", config, "--where"], stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as fault:
        raise Error(f"{program}: {fault.strerror}", 1) from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise Error("\n".join(_messages("error", lines) or lines), done.returncode)
    return os.fsdecode(done.stdout).removesuffix("\n")


def _checkouts() -> Iterator[Path]:
    """Where this package may have been installed from: pip notes a local folder."""
    yield Path(__file__).resolve().parents[1]
    for distribution in importlib.metadata.distributions(name="amsa"):
        url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        if url.scheme == "file":
            yield Path(unquote(url.path))


def _find_program(program: FilePath | None) -> str:
    named = program or os.environ.get("AMSA_PROGRAM")
    built = [at.parents[1] / "build/amsa" for at in _checkouts() if at.match("run/python")]
    for candidate in [os.fspath(named)] if named else ["amsa", *map(str, built)]:
        if found := shutil.which(candidate):
            return found
    raise Error(
        f"{named or 'amsa'}: no such program; build it with run/quickstart, and put it on the PATH "
        "or name it in AMSA_PROGRAM"
    )


def _run(command: Sequence[str], echo: bool) -> tuple[int, list[str]]:
    """Returns the exit status and the lines of output."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    except OSError as fault:
        raise Error(f"{command[0]}: {fault.strerror}", 1) from None
    lines = []
    with process:
        try:
            for line in process.stdout or []:
                lines.append(line.strip())
                if echo:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            process.send_signal(signal.SIGUSR1)  # it saves and exits
            process.communicate()
            raise
    return process.returncode, lines
