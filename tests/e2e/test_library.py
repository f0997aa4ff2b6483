"""The example of docs/library.md. tests/unit/test_mpi_run.c tests the API itself."""

import csv
import json
import re
import subprocess

from support import ENVIRONMENT, PROGRAM, ROOT, amsa, command, evaluate, solve


def test_the_manuals_example_gives_the_programs_bits(tmp_path):
    source, example, folder = ROOT / "run/examples/study.c", tmp_path / "study", PROGRAM.parent
    linking = [f"-I{ROOT / 'include'}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lamsa"]
    subprocess.run(["mpicc", "-Wall", "-Werror", source, "-o", example, *linking], check=True)
    printed = subprocess.check_output(command(ranks=2, program=example), env=ENVIRONMENT, text=True)
    result = solve(tmp_path / "a.h5", "game.name=beach_bar", "stop.tolerance=1e-6")
    exploitability, first = result["metrics/exploitability"][0], result["solution/policy"].flat[0]
    assert (
        printed
        == f"converged: exploitability {exploitability:.17g}, first probability {first:.17g}\n"
    )


def test_a_users_program_gets_the_answers_of_each_command(tmp_path):
    program, own, folder = tmp_path / "commands", tmp_path / "own", PROGRAM.parent
    linking = [f"-I{ROOT / 'include'}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lamsa"]
    source = ROOT / "tests" / "plugins" / "commands.c"
    subprocess.run(["mpicc", "-Wall", "-Werror", source, "-o", program, *linking], check=True)
    settings = "{game: {name: beach_bar}, stop: {iterations: 1}}"
    (tmp_path / "a.yaml").write_text(settings)
    own.mkdir()
    launch = command(settings, ranks=2, program=program)
    subprocess.run(launch, env=ENVIRONMENT, cwd=own, check=True, timeout=100)
    found = json.loads((own / "answers.json").read_text())

    def printed(*words):
        return amsa(*words, cwd=tmp_path).stdout

    check = printed("check", "a.yaml", "--ranks=4")
    assert f"has {found['states']} states" in check and f"about {found['megabytes']} MB" in check
    summary = printed("run", "a.yaml")
    assert re.search(rf"exploitability +{found['mean']}\n", summary)
    assert f"far from {found['far_from']}.\nWhat to try:\n  - {found['remedy']}\n" in summary
    assert found["exploitability"] == evaluate("--policy", tmp_path / "result.h5")["exploitability"]
    played = json.loads(printed("simulate", "result.h5", "players=20", "episodes=5", "--json"))
    assert found["return"] == played["return"]

    def rows(path):
        return [row | {"seconds": ""} for row in csv.DictReader(path.read_text().splitlines())]

    printed("sweep", "a.yaml", "sweep.stop.iterations=[1,2]", "--dir=sweep")
    assert rows(own / found["table"]) == rows(tmp_path / "sweep" / "sweep.csv")
    assert found["finished"] == 2
    games = printed("games")
    assert (own / "lists.txt").read_text() == games + printed("options")
    assert games.split()[0] == found["first_game"]
    assert found["error"] == [
        "settings:3",
        "sampler.agents",
        "the exact sampler has no agents",
        "leave it out, or set sampler.name=agents",
    ]
