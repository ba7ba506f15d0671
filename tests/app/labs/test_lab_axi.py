"""The AXI lab: each fault that may be planted, plausible mistakes, and the work of other students."""

from itertools import count, cycle

import pytest
from busloom.app import sim, start_lab
from busloom.labs.lab3_axi.faults import READ_FAULTS, WRITE_FAULTS
from lab_support import (
    STUDENTS,
    assert_full_marks,
    assert_marks,
    changed,
    drawn,
    solved,
    solver,
    starter,
)

ME, FRIEND = STUDENTS[:2]
SOLVER = solver("axi")


def fixed(student):
    return SOLVER["with_writes_fixed"](
        SOLVER["with_reads_fixed"](starter("axi", "bridge.v", student=student))
    )


def with_bridge(tmp_path, student, text):
    folder = start_lab("axi", tmp_path, student=student).folder
    (folder / "bridge.v").write_text(text)
    return folder


def test_the_solution_earns_the_marks_that_need_no_compiler(tmp_path):
    assert_full_marks(with_bridge(tmp_path, ME, fixed(ME)), ["writes_flow"])


@pytest.mark.soak
def test_a_friends_fixed_bridge_has_other_ports(tmp_path):
    assert_marks(with_bridge(tmp_path, ME, fixed(FRIEND)), {"reads_hold": (0, "the ports must be")})


def test_wires_are_no_fix_for_the_bridge(tmp_path):
    text = changed("axi", "bridge.v", ".o_valid(m00_axi_wvalid),", ".o_valid(),")
    text = text.replace("// Reads", "assign m00_axi_wvalid = s00_axi_wvalid;")
    assert_marks(with_bridge(tmp_path, None, text), {"writes_flow": (0, "WVALID passes straight through")})


@pytest.mark.soak
def test_a_long_wire_keeps_each_of_its_registers(tmp_path):
    stages = drawn("axi", ME).w_stages
    text = fixed(ME).replace(f".COUNT({stages})", f".COUNT({stages - 1})")
    assert_marks(with_bridge(tmp_path, ME, text), {"writes_flow": (0, f"keep its {stages} registers")})


@pytest.mark.soak
@pytest.mark.parametrize("student", [None, ME])
def test_each_fault_fails_its_own_task(tmp_path, student):
    folder = with_bridge(tmp_path, student, starter("axi", "bridge.v", student=student) + "// looked at")
    expected = {"reads_hold": (0, "RVALID was waiting for READY"), "writes_flow": (0, "deadlock")}
    assert all("m00_axi_wvalid" in task.waves.read_text() for task in assert_marks(folder, expected).values())


@pytest.mark.soak
@pytest.mark.parametrize(
    "faults", list(zip(READ_FAULTS, cycle(WRITE_FAULTS))), ids=lambda each: "-".join(sum(each, ()))
)
def test_each_fault_hides_from_the_quick_test_and_shows_in_its_own_waveform(tmp_path, faults):
    student, values = next(
        (student, values)
        for student in map(str, count())
        if ((values := drawn("axi", student)).read_fault, values.write_fault) == faults
    )
    folder = start_lab("axi", tmp_path, student=student).folder

    def passed(test):
        return sim(folder / "bridge.toml", simulator="icarus", test=test, output=folder / "build").passed

    assert passed("smoke") == 1
    seen = SOLVER["debug"](folder, values)
    assert (seen["changed_signal"], seen["withheld_signal"]) == (
        faults[0].signal,
        f"{faults[1].channel}valid",
    )
    if faults[0] in READ_FAULTS[: len(WRITE_FAULTS)]:  # once for each write fault: it lets step 5 be finished
        (folder / "bridge.v").write_text(
            SOLVER["with_reads_fixed"](starter("axi", "bridge.v", student=student))
        )
        assert passed("random_bursts") == 4


@pytest.mark.soak
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("max_open = 7", "max_open = 16", (10, "max_open is more")),
        ("[3, 1]", "[9, 1]", (0, "they need 0.7 and 0.2")),
    ],
    ids=["too many open", "a starved CPU"],
)
def test_a_plausible_mistake_in_tuning_loses_marks_and_is_explained(tmp_path, old, new, expected):
    text = changed("axi", "tuned.toml", old, new)
    assert_marks(solved("axi", tmp_path, files={"tuned.toml": text}), {"tuned": expected})
