"""The manual is short, current and well linked. test_tutorial.py runs the guide."""

import re
import runpy
import subprocess

import pytest
from manual import assert_transcript, examples
from support import ENVIRONMENT, PROGRAM, ROOT, amsa, read

REFERENCE = runpy.run_path(str(ROOT / "run" / "reference.py"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_the_manual_is_short():
    written = [REFERENCE["GENERATED"].sub("", page.read_text()) for page in PAGES]
    assert sum(len(text.split()) for text in written) <= 13_000


def test_the_generated_parts_are_current():
    pages = REFERENCE["pages"](PROGRAM)
    assert set(pages) == {page for page in PAGES if "<!-- generated" in page.read_text()}
    for page, text in pages.items():
        assert page.read_text() == text, "run `python run/reference.py`"


def test_the_tables_leave_out_no_key():
    games = [path.stem for path in (ROOT / "games").glob("*.c")]
    listed = amsa("options").stdout + "".join(amsa("games", name).stdout for name in games)
    keys = set(re.findall(r"^  ([a-z][\w.]*)", listed, re.MULTILINE))
    tables = "".join((ROOT / "docs" / page).read_text() for page in ("settings.md", "games.md"))
    assert len(keys) > 80
    assert [key for key in keys if f"| `{key}` |" not in tables] == []


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "data" / "README.md"], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text())
    assert set(listed) == {page.name for page in PAGES[1:]}


def test_the_readmes_commands(tmp_path):
    def run(script):
        launcher = 'mpirun() { command mpirun --oversubscribe "$@"; }\n'
        return subprocess.check_output(
            ["bash", "-ec", launcher + script], cwd=tmp_path, env=ENVIRONMENT, text=True
        )

    (tmp_path / "build").symlink_to(PROGRAM.parent)
    (tmp_path / "data").symlink_to(ROOT / "data")
    assert_transcript(*examples("../README.md", "console"), run)
    run(*examples("../README.md", "sh"))
    assert read(tmp_path / "beach.h5")["@status"] == "converged"
    assert read(tmp_path / "result.h5")["@iteration"] == 100
