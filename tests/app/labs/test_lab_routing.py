"""The lab `routing`: mistakes that students make."""

import pytest
from lab_support import STUDENTS, assert_marks, changed, drawn, published, solved, solver, starter


def test_a_students_own_detour_earns_its_marks_and_a_borrowed_routing_none(tmp_path):
    folder, own = published("routing", tmp_path, STUDENTS[0]), drawn("routing", STUDENTS[0])
    (folder / "detour.py").write_text(solver("routing")["detour"](own, root=0))
    (folder / "left.py").write_text("from helper import route\n")
    (folder / "helper.py").write_text("from busloom.rtl.noc import MeshDesign, Node\n")
    expected = {
        "left": (0, "helper.py imports busloom.rtl.noc.MeshDesign"),
        "turns": (0, "which is the turn that"),
        "detour": (15, ""),
    }
    assert_marks(folder, expected)


@pytest.mark.soak
def test_a_students_own_turns_and_ring_are_required(tmp_path):
    folder, own = published("routing", tmp_path, STUDENTS[0]), drawn("routing", STUDENTS[0])
    (folder / "turns.py").write_text(solver("routing")["turns"](own).replace(" & ~would_be_stuck", ""))
    (folder / "deadlock.csv").write_text(solver("routing")["deadlock"]((0, 1, own.side + 1, own.side)))
    assert_marks(folder, {"deadlock": (0, "not through node"), "turns": (0, "this router cannot make")})


@pytest.mark.soak
def test_mistakes_in_the_routing_lab(tmp_path):
    files = {
        "deadlock.csv": "cycle,source,destination,flits\n0,0,5,32\n0,1,4,32\n0,5,0,32\n0,4,1,32\n",
        "turns.py": starter("routing", "turns.py"),
        "turns.v": starter(
            "routing", "turns.v", "east  = dest_x > here_x", "east = dest_x > here_x && !north"
        ),
        "detour.py": changed("routing", "detour.py", ", {6, 10}", ""),
    }
    expected = {
        "jam": (0, "not what the grader measured"),
        "deadlock": (7.5, "round 4 links"),
        "turns": (0, "the network can deadlock"),
        "detour": (0, "over a broken link"),
    }
    found = assert_marks(solved("routing", tmp_path, files=files, answers={"jam": "0 1 5 4"}), expected)
    assert "-deadlock" in found["deadlock"].waves.with_suffix(".gtkw").read_text()


def test_a_routing_that_turns_right_has_no_choice_or_crashes(tmp_path):
    files = {
        "left.py": changed("routing", "left.py", "east * north > 0 or north == 0", "east != 0"),
        "turns.py": changed(
            "routing",
            "turns.py",
            "eq(self.dest_y > self.here_y)",
            "eq(~self.west & (self.dest_y > self.here_y))",
        ).replace("eq(first_done & (self.dest_y <", "eq(first_done & ~self.east & (self.dest_y <"),
        "detour.py": "def route(here, dest):\n    return {}[here]\n",
    }
    expected = {
        "left": (0, "which is a right turn"),
        "turns": (4.5, "no packet ever has a choice"),
        "detour": (0, "line 2"),
    }
    assert_marks(solved("routing", tmp_path, files=files), expected)


@pytest.mark.soak
def test_a_routing_in_verilog_steers_the_routers(tmp_path):
    verilog = starter("routing", "turns.v", "dest_x > here_x", "dest_x > here_x && !north")
    verilog = verilog.replace("dest_y < here_y", "dest_y < here_y && !west")
    files = {"turns.py": starter("routing", "turns.py"), "turns.v": verilog}
    assert_marks(solved("routing", tmp_path, files=files), {"turns": (15, ""), "transpose": (15, "")})


@pytest.mark.soak
def test_a_design_that_works_and_misses_its_target(tmp_path):
    assert_marks(
        solved(
            "routing", tmp_path, files={"detour.py": changed("routing", "detour.py", "ROOT = 12", "ROOT = 0")}
        ),
        {"detour_load": (7.5, "it carries 0.2")},
    )
