"""Where the program, its library and its mpirun are; and the command `amsa`."""

import os
import shutil
import signal
import sys
from pathlib import Path

from ._common import Error, FilePath

PACKAGE = Path(__file__).resolve().parent
# Where pip has the build installed. An editable install gives the package two folders.
PREFIXES = [Path(folder, "_native").resolve() for folder in sys.modules[__package__].__path__]
PREFIX = max(PREFIXES, key=Path.exists)
BRIDGE = "libamsa_python.so"


def find_program(program: FilePath | None = None) -> str:
    named = program or os.environ.get("AMSA_PROGRAM")
    checkout = [PACKAGE.parents[2] / "build/amsa"] if PACKAGE.match("run/python/amsa") else []
    for candidate in [named] if named else [PREFIX / "bin/amsa", "amsa", *checkout]:
        if found := shutil.which(str(candidate)):
            return found
    raise Error(
        f"{named or 'amsa'}: no such program; install this package with pip, or build it with "
        "run/quickstart and put it on the PATH or name it in AMSA_PROGRAM"
    )


def find_bridge() -> Path:
    """The package's own; for one that was not installed, the program's."""
    if (PREFIX / "lib" / BRIDGE).exists():
        return PREFIX / "lib" / BRIDGE
    folder = Path(find_program()).resolve().parent
    for candidate in [folder / BRIDGE, *folder.parent.glob(f"lib*/{BRIDGE}")]:
        if candidate.exists():
            return candidate
    raise Error(f"{BRIDGE}: it is not beside {find_program()}; install this package with pip")


def find_mpirun(program: str) -> str:
    """That of the MPI which the package was built with, if `program` is the package's."""
    record = PREFIX / "share/amsa/mpirun"
    if not Path(program).is_relative_to(PREFIX) or not record.exists():
        return "mpirun"
    return shutil.which(os.path.normpath(PREFIX / record.read_text())) or "mpirun"


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    os.execv(PREFIX / "bin/amsa", ["amsa", *sys.argv[1:]])
