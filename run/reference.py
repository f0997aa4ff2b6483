"""Rewrites the generated parts of the manual from the program's own help.

Usage: python run/reference.py [PROGRAM], with a Python that has the packages of run/python.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GENERATED = re.compile(r"<!-- generated -->\n.*?<!-- /generated -->", re.DOTALL)
OPTION = re.compile(r"^  ([a-z]\S*)(?: = (.*?))? {2,}(\S.*)\n {6}(.*)", re.MULTILINE)
FLAG = re.compile(r"^  (--.*)\n {6}(.*)", re.MULTILINE)


def output(*command: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "run" / "python"), "COLUMNS": "100"}
    return subprocess.check_output(command, env=environment, text=True)


def table(head: list[str], rows: list[list[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [head, ["---"] * len(head), *rows] if rows else []
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def options(text: str) -> str:
    rows = [
        [f"`{key}`", default and f"`{default}`", values.replace("|", ", "), meaning]
        for key, default, values, meaning in OPTION.findall(text)
    ]
    return table(["Key", "Default", "Values", "Meaning"], rows)


def system(text: str) -> str:
    title, methods = text.splitlines()[:2]
    name, summary = title.split(": ", 1)
    names = ", ".join(f"`{method}`" for method in sorted(set(re.findall(r"\w+", methods)[1:])))
    return paragraphs(f"### {name}", f"{summary}. Methods: {names}.", options(text))


def game(program: Path, name: str) -> str:
    text = output(program, "games", name).split("As for every game")[0]
    title, defaults = text.splitlines()[:2]
    heading, summary = title.split(": ", 1)
    return paragraphs(f"### {heading}", f"{summary}. {defaults}.", options(text))


def command(program: Path, name: str) -> str:
    text = output(program, name, "--help")
    usage, _, summary = text.splitlines()[:3]
    flags = [[f"`{flag}`", meaning] for flag, meaning in FLAG.findall(text)]
    return paragraphs(
        f"### amsa {name}",
        f"    {usage.removeprefix('usage: ').strip()}",
        f"{summary}.",
        table(["Flag", "Meaning"], flags),
        options(text),
    )


def pages(program: Path) -> dict[Path, str]:
    """Each page that has generated parts, as it should be."""
    general, *systems = output(program, "options").split("\nsystem.name=")
    games = [line.split()[0] for line in output(program, "games").splitlines()]
    commands = re.findall(r"^  (\w+) ", output(program, "--help"), re.MULTILINE)
    plot = output(sys.executable, "-Bm", "amsa.plot", "--help")
    parts = {
        "settings.md": [options(general), paragraphs(*map(system, systems))],
        "games.md": [paragraphs(*(game(program, name) for name in games))],
        "commands.md": [
            paragraphs(*(command(program, name) for name in commands)),
            f"```text\n{plot}```",
        ],
    }
    return {ROOT / "docs" / name: filled(ROOT / "docs" / name, new) for name, new in parts.items()}


def filled(page: Path, parts: list[str]) -> str:
    text, *rest = GENERATED.split(page.read_text(encoding="utf-8"))
    for part, after in zip(parts, rest, strict=True):
        text += f"<!-- generated -->\n\n{part}\n\n<!-- /generated -->{after}"
    return text


if __name__ == "__main__":
    for path, content in pages(Path(sys.argv[1] if sys.argv[1:] else ROOT / "build/amsa")).items():
        path.write_text(content, encoding="utf-8")
