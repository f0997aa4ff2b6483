"""Running a job as the program."""

import re
import sys
from collections.abc import Sequence

from ._job import Job, Outcome, Show
from ._process import follow

FLAGS = {"create": [], "force": ["--force"], "continue": ["--continue"]}
PROGRESS = re.compile(r"after .*: iteration |\[\d+/\d+\] ")


def _words(job: Job) -> list[str]:
    source = [job.source] if job.source and job.command != "evaluate" else []
    flags = {
        "--dir" if job.command == "sweep" else "--output": job.output,
        "--policy": None if source else job.source,
        "--trial": job.trial,
    }
    words = ["check", "--where"] if job.command == "where" else [job.command, *source]
    words += [*([str(job.config)] if job.config else []), *job.assignments, *FLAGS[job.mode]]
    return words + [str(word) for pair in flags.items() if pair[1] is not None for word in pair]


def run(job: Job, program: Sequence[str], show: Show, echo: bool) -> Outcome:
    """`program` begins with its launcher. With `echo` all its output is shown, notes included."""
    messages: dict[str, list[str]] = {"error": [], "note": []}
    text = []

    def take(line: str) -> None:
        kind = next((kind for kind in messages if f"amsa: {kind}: " in line), None)
        if kind:
            messages[kind].append(line.partition(f"amsa: {kind}: ")[2].strip())
        if echo:
            print(line, end="", file=sys.stderr, flush=True)
        elif PROGRESS.match(line):
            show(line.strip())
        if not kind and not job.saves and (job.command != "where" or line.startswith("/")):
            text.append(line)

    outcome = follow([*program, *_words(job)], take)
    outcome.error, outcome.text = "\n".join(messages["error"]), "".join(text)
    outcome.notes = [] if echo else messages["note"]
    return outcome
