"""Using an installed amsa, with nothing of the checkout in reach."""

import subprocess

from support import ENVIRONMENT, PROGRAM

BUILD = PROGRAM.parent


def install(prefix, build=BUILD):
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True)
    return prefix


def shell(script, prefix, folder):
    """Runs commands with the variables that docs/library.md sets, and returns their output."""
    (pkgconfig,) = prefix.glob("lib*/pkgconfig")
    paths = {"PATH": prefix / "bin", "PKG_CONFIG_PATH": pkgconfig, "CMAKE_PREFIX_PATH": prefix}
    env = {name: f"{path}:{ENVIRONMENT.get(name, '')}" for name, path in paths.items()}
    return subprocess.check_output(
        ["bash", "-ec", script], cwd=folder, env=ENVIRONMENT | env, text=True, timeout=300
    )
