"""The installed tree, the archive and a fresh clone, each used from outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import walk
from installed import BUILD, install, shell
from manual import examples
from support import ROOT, build_plugin, command, solve

SOURCES = ROOT / "tests" / "plugins"
STUDY = shlex.join(command("game.plugin=./libmy_game.so", ranks=2, program="./study"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """From the archive, so the tree is also in another place than it was installed to."""
    folder = tmp_path_factory.mktemp("package")
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder], check=True)
    shutil.rmtree(folder / "_CPack_Packages")
    (archive,) = folder.glob("amsa-*.tar.gz")
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    game = f"game.plugin={build_plugin(walk.PLUGIN, folder)}"
    return solve(folder / "r.h5", game, "stop.iterations=50")["metrics/exploitability"][0]


def copy_sources(folder):
    shutil.copy(SOURCES / "study.c", folder)
    shutil.copy(walk.PLUGIN, folder / "my_game.c")


def build_with_cmake(prefix, folder):
    copy_sources(folder)
    (folder / "CMakeLists.txt").write_text(examples("library.md", "cmake")[0])
    shell("cmake . && cmake --build .", prefix, folder)
    return float(shell(STUDY, prefix, folder))


def test_the_archive_has_what_is_installed(tmp_path, prefix):
    def tree(root):
        return {path.relative_to(root) for path in root.rglob("*")}

    assert tree(prefix) == tree(install(tmp_path))
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT / "include") not in path.read_text()
    assert "exploitability" in shell("amsa evaluate game.file=share/amsa/beach.h5", prefix, prefix)


def test_the_library_exports_what_the_headers_declare(prefix):
    headers = "".join(path.read_text() for path in prefix.glob("include/amsa/*.h"))
    declared = set(re.findall(r"^AMSA_API [^(;]*?(\w+)\(", headers, re.MULTILINE))
    listed = shell("nm -D --defined-only lib*/libamsa.so", prefix, prefix).splitlines()
    assert {line.split()[-1] for line in listed} == declared
    assert "amsa_run_solve" in declared and all(name.startswith("amsa_") for name in declared)


def test_the_cmake_package(tmp_path, prefix, expected):
    assert build_with_cmake(prefix, tmp_path) == expected


def test_pkg_config(tmp_path, prefix, expected):
    copy_sources(tmp_path)
    script = examples("library.md", "sh")[-1]
    script += "cc -shared -fPIC $(pkg-config --cflags amsa) my_game.c -o libmy_game.so\n"
    assert float(shell(script + STUDY, prefix, tmp_path)) == expected


CPP_PROJECT = """cmake_minimum_required(VERSION 3.18)
project(study CXX)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-Wall -Wpedantic -Werror)
find_package(amsa REQUIRED)
link_libraries(amsa::amsa)
add_executable(study study.cpp)
add_library(my_game MODULE my_game.cpp)
"""
CPP_GAME = """#include <amsa/game.h>
AMSA_GAME(coin) = {
    AMSA_GAME_HEADER,
    .setup = [](void *, amsa_game_info *info, amsa_error *) {
      return info->states = 1, info->actions = 2, 0;
    },
    .reward = [](const void *, const amsa_field *, int64_t, int, double *out) {
      out[0] = 0, out[1] = amsa_exp(0);
    },
    .transition = [](const void *, const amsa_field *, int64_t, int, int64_t *next, double *p) {
      return *next = 0, *p = 1, 1;
    }};
"""


@pytest.mark.skipif(not shutil.which(os.environ.get("CXX", "c++")), reason="no C++ compiler")
def test_a_program_and_a_plugin_in_cpp(tmp_path, prefix):
    shutil.copy(SOURCES / "study.c", tmp_path / "study.cpp")
    (tmp_path / "my_game.cpp").write_text(CPP_GAME)
    (tmp_path / "CMakeLists.txt").write_text(CPP_PROJECT)
    shell("cmake . && cmake --build .", prefix, tmp_path)
    uniform = 0.5 / (1 - 0.9)
    found = json.loads(shell("amsa evaluate game.plugin=./libmy_game.so --json", prefix, tmp_path))
    assert found["exploitability"] == pytest.approx(uniform)
    assert float(shell(STUDY, prefix, tmp_path)) < uniform / 2


@pytest.mark.long
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_fresh_clone_installs_and_is_then_not_needed(tmp_path, expected):
    clone, prefix = tmp_path / "clone", tmp_path / "a prefix"
    subprocess.run(["git", "clone", "-q", ROOT.as_uri(), clone], check=True)
    script = examples("library.md", "sh")[0].replace("~/.local", shlex.quote(str(prefix)))
    subprocess.run(["bash", "-ec", script], cwd=clone, check=True)
    shutil.rmtree(clone)
    assert build_with_cmake(prefix, tmp_path) == expected
    assert "exploitability" in shell("amsa evaluate game.name=beach_bar", prefix, tmp_path)


@pytest.mark.long
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_what_the_quickstart_built_installs(tmp_path):
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", ROOT.as_uri(), clone], check=True)
    subprocess.run(["run/quickstart", "stop.iterations=10"], cwd=clone, check=True)
    prefix = install(tmp_path / "prefix", clone / "build")
    shutil.rmtree(clone)
    assert "exploitability" in shell("amsa evaluate game.name=beach_bar", prefix, tmp_path)
