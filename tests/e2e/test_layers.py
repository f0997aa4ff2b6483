"""The source's dependencies point one way."""

import re
from graphlib import TopologicalSorter

import pytest
from support import ROOT

# From the top down. A folder includes its own headers and those of later rows.
LAYERS = [
    ["python"],
    ["cli"],
    ["sweep"],
    ["run"],
    ["results", "loaders"],
    ["storage", "config"],
    ["simulate"],
    ["systems"],
    ["solver"],
    ["sa"],
    ["samplers", "empirical"],
    ["dp"],
    ["model"],
    ["linalg"],
    ["parallel"],
    ["base"],
]
DEPTH = {folder: depth for depth, row in enumerate(LAYERS) for folder in row}
INCLUDES = {
    str(path.relative_to(ROOT / "src")): [
        header if "/" in header else f"{path.parent.relative_to(ROOT / 'src')}/{header}"
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.M)
    ]
    for path in (ROOT / "src").rglob("*.[ch]")
}


def folder(name):
    return name.split("/")[0]


def offences(is_allowed):
    pairs = [(name, header) for name, headers in INCLUDES.items() for header in headers]
    return [f"{name} includes {header}" for name, header in pairs if not is_allowed(name, header)]


def test_each_folder_uses_only_those_below_it():
    assert {folder(name) for name in INCLUDES} == set(DEPTH)
    assert not offences(
        lambda name, header: (
            folder(name) == folder(header) or DEPTH[folder(name)] < DEPTH[folder(header)]
        )
    )


def test_no_system_uses_another():
    def system(name):
        return name.split("/")[1] if folder(name) == "systems" and name.count("/") > 1 else None

    assert not offences(
        lambda name, header: not system(name) or system(header) in (None, system(name))
    )


def test_the_program_and_python_see_only_the_public_headers():
    users = ("cli", "python")
    assert not offences(lambda name, header: folder(name) not in users or folder(header) in users)


def test_no_includes_form_a_cycle():
    """A source file and its header count as one."""
    uses = {}
    for name, headers in INCLUDES.items():
        uses.setdefault(name[:-2], set()).update({header[:-2] for header in headers} - {name[:-2]})
    try:
        TopologicalSorter(uses).prepare()
    except ValueError as cycle:
        pytest.fail(" <- ".join(cycle.args[1]))
