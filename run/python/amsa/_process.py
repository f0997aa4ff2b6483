"""Starting other processes, and following their output."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence

from ._common import Error
from ._job import Outcome

# Whoever asks for ranks gets them: also more than there are cores, and as root in a container.
MPIRUN_DEFAULTS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def follow(
    command: Sequence[str], take: Callable[[str], None], stop: Callable[[], None] | None = None
) -> Outcome:
    """Hands each line of output to `take`. An exception meanwhile makes the process save and end.

    A signal asks it to, or else `stop`. A terminal's Ctrl-C then need not reach mpirun, which would
    leave its ranks only a second.
    """
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=MPIRUN_DEFAULTS | dict(os.environ),
            start_new_session=stop is not None,
        )
    except OSError as fault:
        raise Error(f"{command[0]}: {fault.strerror}", 1) from None
    assert process.stdout
    lines: list[str] = []
    interrupt = None
    with process:
        try:
            for line in map(os.fsdecode, process.stdout):
                lines = [*lines[-29:], line.strip()]
                take(line)
        except BaseException as exception:
            interrupt = exception
            _stop(process, stop or (lambda: process.send_signal(signal.SIGUSR1)))
    ending = f"{command[0]} ended with status {process.returncode}"
    return Outcome(process.returncode, log="\n".join([ending, *lines]), interrupt=interrupt)


def _stop(process: "subprocess.Popen[bytes]", ask: Callable[[], None]) -> None:
    """A second interrupt does not wait for the save."""
    try:
        ask()
        process.communicate()
    except BaseException:
        process.terminate()
        raise
