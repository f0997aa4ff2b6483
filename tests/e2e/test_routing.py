"""Road networks in the TNTP format."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from support import amsa, read, refusal, solve

SOCIAL = "system.objective=social"
# From, to, capacity, length, free-flow time, b and power.
PIGOU = [(1, 2, 1, 0, 1, 0, 1), (1, 2, 1, 0, 1e-12, 1e12, 1)]


def write(folder, links, trips, tolls=None, first_through=1):
    rows = [[*link, 0, tolls[k] if tolls else 0, 1] for k, link in enumerate(links)]
    (folder / "net.tntp").write_text(
        f"<FIRST THRU NODE> {first_through}\n<NUMBER OF LINKS> {len(links)}\n<END OF METADATA>\n\n"
        "~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\tpower\tspeed\ttoll\ttype\t;\n"
        + "".join("\t" + "\t".join(map(str, row)) + "\t;\n" for row in rows)
    )
    lines = [f"<TOTAL OD FLOW> {sum(trips.values())}", "<END OF METADATA>"]
    for origin in sorted({pair[0] for pair in trips}):
        entries = [f"{to:5} : {count};" for (start, to), count in trips.items() if start == origin]
        lines += ["", f"Origin \t{origin} ", " ".join(entries)]
    (folder / "trips.tntp").write_text("\n".join(lines))
    return [
        "game.name=routing",
        f"game.network={folder}/net.tntp",
        f"game.trips={folder}/trips.tntp",
    ]


def town(side, seed):
    """A grid of two-way streets, with trips between all corners."""
    random = np.random.default_rng(seed)
    node = np.arange(1, side**2 + 1).reshape(side, side)
    streets = [*zip(node[:-1].flat, node[1:].flat), *zip(node[:, :-1].flat, node[:, 1:].flat)]  # noqa: B905
    links = [
        (*ends, random.integers(200, 900), 1, random.integers(2, 9), 0.15, 4)
        for a, b in streets
        for ends in ((a, b), (b, a))
    ]
    most = 10000 // side**3
    return links, {(a, b): int(random.integers(most)) for a in node.flat for b in node.flat}


def wardrop_gap(links, trips, flow, marginal):
    """The share of the cost that shortest routes would save, of flows that carry the trips."""
    start, end, capacity, _, free, b, power = np.array(links).T
    start, end = start.astype(int), end.astype(int)
    balance = np.bincount(end, flow) - np.bincount(start, flow)
    for (origin, destination), count in trips.items():
        np.add.at(balance, [origin, destination], [count, -count])
    np.testing.assert_allclose(balance, 0, atol=1e-7)
    cost = free * (1 + b * (1 + power * marginal) * (flow / capacity) ** power)
    distance = dijkstra(csr_array((cost, (start, end))))
    return 1 - sum(count * distance[pair] for pair, count in trips.items()) / (flow @ cost)


def tolls_by_route(result):
    pairs = zip(result["solution/action_name"][0], result["solution/toll"][0, 0, 0], strict=True)
    return {name.decode(): toll for name, toll in pairs if name}


def test_pigou(tmp_path):
    result = solve(tmp_path / "r.h5", *write(tmp_path, PIGOU, {(1, 2): 1}), SOCIAL)
    assert result["metrics/price_of_anarchy"][0] == pytest.approx(4 / 3, rel=1e-4)
    assert tolls_by_route(result) == pytest.approx({"1-2": 0, "1-2 (2)": 0.5}, abs=1e-6)


def test_braess(tmp_path):
    assert "local" not in amsa("run", "game.name=routing", SOCIAL, cwd=tmp_path).stdout
    result = read(tmp_path / "result.h5")
    assert result["metrics/price_of_anarchy"][0] == pytest.approx(4 / 3, rel=1e-4)
    assert tolls_by_route(result) == pytest.approx(
        {"1-2-4": 0.5, "1-3-4": 0.5, "1-2-3-4": 1}, abs=1e-6
    )


@pytest.mark.parametrize("side", [3, pytest.param(5, marks=pytest.mark.long)])
def test_a_towns_flows_meet_wardrops_conditions_and_tolls_lead_to_the_optimum(side, tmp_path):
    links, trips = town(side, seed=1)
    result = solve(tmp_path / "r.h5", *write(tmp_path, links, trips), SOCIAL)
    optimum = result["solution/aggregates"][0, 0]
    assert abs(wardrop_gap(links, trips, optimum, marginal=True)) < 1e-7
    assert (
        abs(wardrop_gap(links, trips, result["solution/equilibrium_aggregates"][0, 0], False))
        < 1e-7
    )
    assert result["metrics/price_of_anarchy"][0] > 1.001
    tolls = result["solution/outputs"][0, 0, 2:].tolist()
    tolled = solve(tmp_path / "r.h5", *write(tmp_path, links, trips, tolls), "game.toll_factor=1")
    np.testing.assert_allclose(tolled["solution/aggregates"][0, 0], optimum, atol=0.05)


def test_no_route_passes_through_a_zone(tmp_path):
    links = [(1, 2, 1, 0, 1, 0, 0), (2, 3, 1, 0, 1, 0, 0), (1, 3, 1, 0, 5, 0, 0)]
    result = solve(tmp_path / "r.h5", *write(tmp_path, links, {(1, 3): 2}, first_through=3))
    assert result["solution/aggregates"][0, 0].tolist() == [0, 0, 2]


def test_the_planners_demand_can_be_unknown(tmp_path):
    """Pigou's short road takes a flow of 1/2, and the other the rest."""
    words = [*write(tmp_path, PIGOU, {(1, 2): 1}), "unknowns.game.demand=[0.1,5]", "targets.1-2=2"]
    result = solve(tmp_path / "r.h5", *words, SOCIAL)
    assert result["solution/unknowns"][0, 0] == pytest.approx(2.5, rel=1e-6)


def test_files_from_windows_read_alike(tmp_path):
    words = write(tmp_path, PIGOU, {(1, 2): 3})
    for path in tmp_path.glob("*.tntp"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").lower().encode("utf-16"))
    np.testing.assert_allclose(
        solve(tmp_path / "r.h5", *words)["solution/aggregates"], [[[2, 1]]], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("net", "LINKS> 2", "LINKS> 3", "it has 2 links, but its <NUMBER OF LINKS> is 3"),
        ("net", "1e-12", "0,5", "net.tntp, line 7: the free-flow time is '0,5'"),
        ("net", "\t1\t2\t", "\t2\t1\t", "the trips from 1 to 2 have no route"),
        ("trips", "2 : 1;", "2 : 0.5;", "its trips sum to 0.5"),
        ("trips", "2 : 1;", "2 : 0.5; 2 : 0.5", "are listed twice"),
        ("trips", "2 : 1;", "7 : 1;", "line 5: there are trips from 1 to 7"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, old, new, message):
    words, path = write(tmp_path, PIGOU, {(1, 2): 1}), tmp_path / f"{name}.tntp"
    path.write_text(path.read_text().replace(old, new))
    assert message in refusal("run", *words, cwd=tmp_path)
