"""The lab `noc`: mistakes that students make."""

import pytest
from busloom.labs.lab4_noc.drawn import GOALS
from busloom.models.traffic import Traffic
from busloom.rtl.noc import MeshDesign
from busloom.tb.measure import measure_once
from lab_support import STUDENTS, assert_marks, changed, drawn, published, solved, solver, starter


def test_a_router_is_held_to_the_students_own_mesh_and_budget(tmp_path):
    folder, goal = published("noc", tmp_path, STUDENTS[0]), drawn("noc", STUDENTS[0]).goal
    assert_marks(folder, {"uniform": (0, f"put it back to {goal.side}")})
    doubled = starter("noc", "router.toml", "channels = 1", "channels = 2", student=STUDENTS[0])
    (folder / "router.toml").write_text(doubled)
    assert_marks(folder, {"transpose": (0, f"the budget is {goal.buffer_flits}")})


@pytest.mark.soak
@pytest.mark.parametrize("side", sorted({goal.side for goal in GOALS}))
def test_every_goal_can_be_met_with_a_margin(side):
    # Of the budgets that share their targets, the least.
    for goal in {each[2:]: each for each in reversed(GOALS) if each.side == side}.values():
        keys = solver("noc")["router"](goal) | {"columns": side, "rows": side}
        design = MeshDesign(name="noc", data_width=8, ordered=False, **keys)
        for pattern, target in (("uniform", goal.uniform), ("transpose", goal.transpose)):
            traffic = Traffic(pattern=pattern, load=target.load, packet_flits=goal.packet_flits, seed=77)
            assert 0.85 < measure_once(design, traffic).latency_mean / target.cycles < 0.96, goal


@pytest.mark.soak
def test_mistakes_in_the_noc_lab(tmp_path):
    bounds = changed("noc", "bounds.py", "+ flits + 2", "+ flits").replace(", *ports.values()", "")
    router = changed("noc", "router.toml", "buffer_depth = 4", "buffer_depth = 8")
    files, answers = (
        {"bounds.py": bounds, "router.toml": router},
        {"latency": "13.8", "four_channels": "0.667"},
    )
    expected = {
        "latency": (0, "not what the grader measured"),
        "zero_load_latency": (0, "its tail arrived in cycle"),
        "highest_load": (5, "port to a receiver"),
        "four_channels": (0, "not what the grader measured"),
        "uniform": (0, "24 flits of buffer"),
    }
    found = assert_marks(solved("noc", tmp_path, files=files, answers=answers), expected)
    assert "from_west_vc0_flits" in found["zero_load_latency"].waves.read_text()


@pytest.mark.soak
def test_a_design_that_works_and_misses_its_target(tmp_path):
    assert_marks(
        solved(
            "noc", tmp_path, files={"router.toml": changed("noc", "router.toml", '= "adaptive"', '= "xy"')}
        ),
        {"transpose": (0, "queues kept growing")},
    )
