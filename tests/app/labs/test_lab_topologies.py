"""The lab `topologies`: mistakes that students make, and what must hold of every draw."""

import dataclasses
import tomllib
from itertools import combinations, product

import pytest
from busloom.app import sweep
from busloom.labs.lab9_topologies.drawn import APPLICATIONS, Drawn
from busloom.models.traffic import Traffic
from busloom.rtl.noc import MeshDesign
from busloom.tb.noc.bounds import bounds
from lab_support import SOLUTIONS, STUDENTS, answer, assert_marks, changed, drawn, published, solver

NAME = "topologies"
SOLVER = solver(NAME)
AMONG = {field.name: field.metadata["among"] for field in dataclasses.fields(Drawn)}


def corners(*names):
    """Each combination of the least and the greatest of these values."""
    ends = [(min(AMONG[name]), max(AMONG[name])) for name in names]
    return [Drawn(**dict(zip(names, values, strict=True))) for values in product(*ends)]


PRICED = corners("buffer_price", "crosspoint_price", "wire_price", "mesh_bits")


def test_a_students_own_sums_and_model_earn_their_marks(tmp_path):
    folder, own = published(NAME, tmp_path, STUDENTS[0]), drawn(NAME, STUDENTS[0])
    SOLVER["equalise"](folder, own, SOLVER["priced_model"](folder, own))
    answer(folder, **SOLVER["by_hand"](own))
    expected = dict.fromkeys(SOLVER["BY_HAND"], (4, "")) | {"area": (10, ""), "equal_area": (10, "")}
    assert_marks(folder, expected | {"channel_load": (12, ""), "design": (0, "over the budget")})


@pytest.mark.soak
@pytest.mark.parametrize(
    ("file", "old", "new", "task", "words"),
    [
        ("model.py", ', (("in", source), 1)', "", "channel_load", "it should be"),
        ("model.py", ', (("out", dest), 1)', "", "channel_load", "it should be"),
        ("model.py", "if x != to_x:", "if y == to_y:", "channel_load", "it should be"),
        ("model.py", "sum(rate for _, _, rate in flows)", "len(flows)", "mean_hops", "it should be"),
        ("model.py", "n * each**0.5", "n", "area", "it should be"),
        (
            "model.py",
            "from collections",
            "import busloom.rtl.noc\nfrom collections",
            "area",
            "not use busloom",
        ),
        ("tree.toml", "352", "304", "equal_area", "tree.toml uses under 92%"),
        ("tree.toml", "352", "360", "equal_area", "tree.toml is over the budget"),
        ("mesh.toml", "columns = 8", "columns = 4", "equal_area", "columns is not yours to choose"),
        ("design.toml", "concentration = 4", "concentration = 2", "design", "has 32 nodes"),
        (
            "design.toml",
            "4\nrows = 4\nconcentration = 4",
            "2\nrows = 2\nconcentration = 16",
            "design",
            "18 ports",
        ),
        ("design.toml", 'topology = "mesh"', 'topology = "torus"', "design", "topology"),
    ],
)
def test_a_mistake_earns_nothing_and_is_explained(file, old, new, task, words, tmp_path):
    folder = published(NAME, tmp_path)
    (folder / file).write_text(changed(NAME, file, old, new))
    assert_marks(folder, {task: (0, words)})


@pytest.mark.soak
@pytest.mark.parametrize(("width", "score"), [(1600, 12.5), (1200, 0)])
def test_a_design_that_misses_its_target(width, score, tmp_path):
    folder = published(NAME, tmp_path)
    (folder / "design.toml").write_text(changed(NAME, "design.toml", "1840", str(width)))
    assert_marks(folder, {"design": (score, "and the target is")})


def test_the_sums_by_hand_are_the_bounds_of_such_networks():
    own = Drawn(link_bytes=10, mesh_size=(8, 5), butterfly_size=(4, 7), tree_size=(3, 3))
    shapes = [
        {"columns": 8, "rows": 5},
        {"topology": "flattened_butterfly", "columns": 4, "rows": 4, "concentration": 7},
        {"topology": "fat_tree", "arity": 3, "levels": 3},
    ]
    mesh, butterfly, tree = (bounds(MeshDesign(name="noc", **keys), Traffic(load=1)) for keys in shapes)
    most = 10 * butterfly.channel_load
    expected = [mesh.mean_links, 10 * mesh.channel_load, most * 112 / 4, most, tree.mean_links]
    assert list(map(float, SOLVER["by_hand"](own).values())) == pytest.approx(expected, rel=1e-3)


def test_students_seldom_share_a_sum_by_hand():
    sheets = [SOLVER["by_hand"](drawn(NAME, f"student {number}")) for number in range(30)]
    for name, common in SOLVER["by_hand"](Drawn()).items():
        values = [float(sheet[name]) for sheet in sheets]
        assert min(abs(value / float(common) - 1) for value in values) > 0.1
        assert sum(abs(a / b - 1) < 0.003 for a, b in combinations(values, 2)) < 0.08 * 435


def test_every_budget_can_be_filled_and_none_admits_the_published_networks(tmp_path):
    folder = published(NAME, tmp_path)
    for own in PRICED:
        model = SOLVER["priced_model"](folder, own)
        for file in (*SOLVER["FILES"], "design.toml"):
            network = tomllib.loads((SOLUTIONS / NAME / file).read_text())
            assert model["area"](network) > own.budget
            assert 0.92 < model["area"](SOLVER["widened"](model, network, own.budget)) / own.budget <= 1


@pytest.mark.soak
@pytest.mark.parametrize("own", [PRICED[2], PRICED[6], PRICED[9]], ids=["wires", "logic", "buffers"])
def test_each_topology_wins_under_one_traffic(own, tmp_path):
    folder, own = published(NAME, tmp_path), dataclasses.replace(own, packet_bytes=min(AMONG["packet_bytes"]))
    SOLVER["equalise"](folder, own, SOLVER["priced_model"](folder, own))
    winners = {
        name: SOLVER["FILES"][row.index(max(row))] for name, row in SOLVER["race"](folder, own).items()
    }
    assert winners == {"uniform": "butterfly.toml", "shift": "mesh.toml", "bitcomp": "tree.toml"}


@pytest.mark.soak
def test_a_narrow_network_stands_for_a_wide_one():
    file = SOLUTIONS / NAME / "mesh.toml"
    [row] = sweep(file, ["packet_bytes=300"], load=1).rows
    assert SOLVER["point"](file, 300)[0] == pytest.approx(row["bytes_per_cycle"])


@pytest.mark.soak
@pytest.mark.parametrize("number", range(len(APPLICATIONS)))
def test_the_handouts_method_meets_the_target_of_each_application(number, tmp_path):
    own = dataclasses.replace(
        PRICED[5 * number % 16], application_number=number, reference_flits=6 + number % 4
    )
    rows = "".join(f"{source},{dest},{rate}\n" for source, dest, rate in own.flows)
    folder = published(NAME, tmp_path)
    (folder / "application.csv").write_text(f"source,destination,rate\n{rows}")
    assert SOLVER["design"](folder, own, SOLVER["priced_model"](folder, own)) >= own.target
