"""The build refuses, by name, a system that lacks what the code needs."""

import os
import subprocess

import pytest
from support import ROOT


@pytest.mark.long
def test_cmake_refuses_another_operating_system(tmp_path):
    words = ["cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_SYSTEM_NAME=FreeBSD"]
    assert "amsa needs Linux" in subprocess.run(words, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("cmake", "hdf5", "missing"),
    [("3.19.8", "1.10.4", ["CMake 3.20+", "HDF5 1.10.5+"]), ("3.20.0", "1.10.5", [])],
)
def test_the_set_up_passes_over_old_versions(tmp_path, cmake, hdf5, missing):
    (tmp_path / "cmake").write_text(f"#!/bin/sh\necho cmake version {cmake}\n")
    (tmp_path / "cmake").chmod(0o755)
    (tmp_path / "include").mkdir()
    (tmp_path / "include/hdf5_hl.h").touch()
    (tmp_path / "include/H5pubconf.h").write_text(f'#define H5_VERSION "{hdf5}"\n')
    script = 'source run/setup.sh; PATH=$HDF5_ROOT:$PATH; find_missing build; list "${missing[@]}"'
    env = {**os.environ, "HDF5_ROOT": str(tmp_path)}
    printed = subprocess.check_output(["bash", "-c", script], cwd=ROOT, env=env, text=True)
    assert printed == ", ".join(missing)


def test_an_hdf5_of_conda_needs_its_own_matio(tmp_path):
    def has_matio():
        env = {**os.environ, "HDF5_ROOT": str(tmp_path), "AMSA_BUILD_DIR": str(tmp_path / "build")}
        return not subprocess.call(
            ["bash", "-c", "source run/setup.sh; has_matio"], cwd=ROOT, env=env
        )

    (tmp_path / "conda-meta").mkdir()
    assert not has_matio()
    (tmp_path / "include").mkdir()
    (tmp_path / "include/matio.h").touch()
    assert has_matio()
