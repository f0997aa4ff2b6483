"""The examples of the manual, for tests that run them."""

import doctest
import re

from support import ROOT


def blocks(page):
    """The language and the text of each fenced block of a page of docs/."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def examples(page, language):
    return [text for kind, text in blocks(page) if kind == language]


def assert_transcript(transcript, run):
    """Each `$ command` prints what follows it, but for the seconds; `...` stands for any lines."""

    def timeless(text):
        return re.sub(r" in [\d.e-]+ s ", " ", text)

    for entry in transcript.split("$ ")[1:]:
        command, shown = entry.split("\n", 1)
        printed = run(command)
        checker = doctest.OutputChecker()
        assert checker.check_output(timeless(shown), timeless(printed), doctest.ELLIPSIS), printed
