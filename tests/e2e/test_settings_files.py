"""Settings as people save and type them. tests/unit/test_config.c has the finer points."""

import codecs
import re
import subprocess

import pytest
import yaml
from support import ENVIRONMENT, amsa, command, refusal

CLEAN = """\
game:
  name: susceptible_infected
  initial: [0.4, 0.6]
system:
  name: mfg
sampler:
  agents: 1000000
stop:
  metric: exploitability
  tolerance: 0.25
output:
  file: résultat 1.h5
"""
SAVED = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "tabs and blank rows": CLEAN.replace("  ", "\t").replace("\n", " \n\t\n").encode(),
    "capitals": CLEAN.upper().replace("RÉSULTAT 1.H5", "résultat 1.h5").encode(),
    "numbers": CLEAN.replace("1000000", "1_000_000").replace("0.25", "0,25").encode(),
    "pasted": CLEAN.replace(": ", ":\N{NO-BREAK SPACE}").replace("1000000", "1e6").encode(),
}


def resolved(folder, *words):
    return yaml.safe_load(amsa("check", *words, cwd=folder).stdout)


def assert_clean(settings, folder):
    assert settings["game"]["name"] == "susceptible_infected"
    assert settings["game"]["initial"] == [0.4, 0.6]
    assert settings["system"]["name"] == "mfg"
    assert settings["sampler"] == {"name": "agents", "agents": 1000000}
    assert settings["stop"] == {"tolerance": 0.25, "metric": "exploitability"}
    assert settings["output"]["file"] == str(folder / "résultat 1.h5")


@pytest.mark.parametrize("name", SAVED)
def test_a_file_is_read_however_it_was_saved(tmp_path, name):
    (tmp_path / "a.yaml").write_bytes(SAVED[name])
    assert_clean(resolved("/", tmp_path / "a.yaml"), tmp_path)


def test_words_may_end_with_blanks(tmp_path):
    words = ["game.name=Susceptible_Infected", "game.initial=[0.4,0.6]", "sampler.agents= 1e6"]
    words += ["stop.tolerance=0,25", "output.file=résultat 1.h5"]
    assert_clean(resolved(tmp_path, *(f"{word} \r" for word in words)), tmp_path)


def test_a_pipe_reaches_every_rank(tmp_path):
    line = command("check", "/dev/stdin", ranks=2)
    output = subprocess.check_output(
        line, input=CLEAN.encode(), env=ENVIRONMENT, cwd=tmp_path, timeout=200
    )
    assert_clean(yaml.safe_load(output), tmp_path)


def doubling(template):
    lines = [f"a{i}: &a{i} " + template.replace("@", f"*a{i - 1}") for i in range(1, 80)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


REFUSED = {
    "title": ("My study\n" + CLEAN, "a # begins any title"),
    "fence": (f"```yaml\n{CLEAN}```\n", "a.yaml:1: not valid YAML .*remove the ``` lines"),
    "one tab": (CLEAN.replace("  ", "\t", 1), "a.yaml:3: .*spaces alone"),
    "thousands": (CLEAN.replace("1000000", "10,000"), "a.yaml:7: .*decimals or thousands"),
    "semicolons": (CLEAN.replace("0.4, 0.6", "0,4; 0,6"), "a.yaml:3: game.initial"),
    "alias bomb": (doubling("[@, @]"), "aliases repeat more than the limit"),
    "merge bomb": (doubling("{<<: @, y: @}"), "aliases repeat more than the limit"),
    "deep lists": ("seed: " + "[" * 10**6, "limit of 32 levels"),
    "deep blocks": ("seed:\n" + "- " * 10**6, "limit of 32 levels"),
    "many keys": ("".join(f"k{i}: 1\n" for i in range(10**5)), "limit of 2000"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_cause_is_named(tmp_path, name):
    text, cause = REFUSED[name]
    (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
    assert re.search(cause, refusal("run", "a.yaml", cwd=tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["a.yaml"]
