"""The lab `pod`: that every student can solve it, and mistakes that students make."""

import random
import runpy
from functools import partial

import pytest
from busloom.labs.lab10_pod.rtl import RING, SWITCH, TOLERANCE, cases
from busloom.rtl import load_design
from busloom.tb.pod.timing import predicted_cycles
from lab_support import SOLUTIONS, assert_marks, changed, drawn, marks, published, solved, starter


def test_the_training_step_and_a_buffer_beyond_the_budget(tmp_path):
    files = {"buffers.toml": changed("pod", "buffers.toml", "credits = 13", "credits = 14")}
    once = 9.621 / 1.75
    expected = {
        "activations": (4, ""),
        "step_ring": (5, ""),
        "ring_bound": (0, "not what the grader measured"),
        "buffers": (0, "takes 2,688 bytes a link; the budget is 2,496"),
    }
    assert_marks(solved("pod", tmp_path, files=files, answers={"ring_bound": once}), expected)


@pytest.mark.parametrize("students", [4, pytest.param(300, marks=pytest.mark.soak)])
def test_in_closed_form_each_budget_can_be_met_and_the_published_model_fails(students, tmp_path):
    model, file = runpy.run_path(SOLUTIONS / "pod" / "model.py"), tmp_path / "pod.toml"
    for student in (f"student {number}" for number in range(students)):
        own = drawn("pod", student)
        file.write_text(starter("pod", "pod.toml", student=student))
        for chips, part, wire in cases(own, random.Random(student))[4:]:
            cycles = partial(predicted_cycles, load_design(file, {"chips": chips, "link.wire_delay": wire}))
            assert model["switch_cycles"](part, wire) < (0.99 - TOLERANCE) * cycles(SWITCH, part), student
            ring = model["ring_cycles"](chips, chips * part, wire)
            assert ring < (0.99 - TOLERANCE) * cycles(RING, chips * part), student

        interval = int(1.5 * (own.slot + own.header_bytes) / 4)  # an Ack after every second packet
        keys = {"max_payload": own.slot, "credits": own.credits, "ack_interval": interval}
        assert keys["credits"] * keys["max_payload"] <= own.budget_bytes
        design = load_design(file, {f"link.{key}": value for key, value in keys.items()})
        assert predicted_cycles(design, SWITCH, own.small_flits) < own.small_cycles - 10, student
        assert predicted_cycles(design, SWITCH, own.bulk_flits) < own.bulk_cycles / 1.003, student


@pytest.mark.soak
def test_a_ring_that_adds_its_terms_and_a_sum_with_no_latency(tmp_path):
    folder = published("pod", tmp_path)
    model = changed("pod", "model.py", "max(hop(first, wire_delay), part", "(hop(first, wire_delay) + part")
    (folder / "model.py").write_text(model.replace("hop(first, wire_delay) + ADDERS", "first"))
    for task in marks(folder, only=["switch_cycles", "ring_cycles"]).values():
        assert (task.score, "and the RTL took" in task.message) == (0, True)


@pytest.mark.soak
def test_rare_acks_starve_a_link_that_is_busy_both_ways(tmp_path):
    files = {"buffers.toml": changed("pod", "buffers.toml", "ack_interval = 77", "ack_interval = 1024")}
    assert_marks(solved("pod", tmp_path, files=files), {"buffers": (0, "16,384 flits take")})
