"""The example of docs/library.md. tests/unit/test_mpi_run.c tests the API itself."""

import re
import subprocess

from support import ENVIRONMENT, PROGRAM, ROOT, command, solve


def test_the_manuals_example_gives_the_programs_bits(tmp_path):
    (code,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.DOTALL)
    source, example, folder = tmp_path / "solve.c", tmp_path / "solve", PROGRAM.parent
    source.write_text(code)
    linking = [f"-I{ROOT / 'include'}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lamsa"]
    subprocess.run(["mpicc", "-Wall", "-Werror", source, "-o", example, *linking], check=True)
    printed = subprocess.check_output(command(ranks=2, program=example), env=ENVIRONMENT, text=True)
    result = solve(tmp_path / "a.h5", "game.name=beach_bar", "stop.tolerance=1e-6")
    exploitability, first = result["metrics/exploitability"][0], result["solution/policy"].flat[0]
    assert (
        printed
        == f"converged: exploitability {exploitability:.17g}, first probability {first:.17g}\n"
    )
