"""The lab `link`: mistakes that students make."""

import runpy

import pytest
from busloom.app import price_link
from lab_support import assert_marks, changed, drawn, marks, published, solved, solver

BORROWED = """
import subprocess
import sys


def goodput(credits, payload, wire_delay):
    from busloom.models.links import AnalyticalModel, LinkShape

    return 4 * AnalyticalModel(LinkShape(24, 256, credits, wire_delay), payload).shares().total


def noisy_goodput(payload, wire_delay, ber):
    command = [sys.executable, "-m", "busloom", "link", "pcie5-x1", "--closed-form", "--ber", str(ber)]
    return len(subprocess.run(command, capture_output=True).stdout)
"""


def test_a_model_that_calls_ours_earns_nothing(tmp_path):
    expected = {"goodput": (0, "may not use busloom"), "noisy_goodput": (0, "may start no program")}
    assert_marks(solved("link", tmp_path, files={"model.py": BORROWED}), expected)


def test_the_common_version_has_the_released_budget():
    assert (drawn("link").buffer_bytes, drawn("link").targets) == (3072, {64: 2.8, 2560: 3.33})


@pytest.mark.parametrize("students", [4, pytest.param(100, marks=pytest.mark.soak)])
def test_in_closed_form_each_students_solution_is_right_and_the_published_one_is_not(students, tmp_path):
    for student in (f"student {number}" for number in range(students)):
        folder, own = published("link", tmp_path / student, student), drawn("link", student)

        def rate(design, payload, folder=folder, **keys):
            files = {"design": folder / design, "catalogues": [folder / "cable.toml"]}
            return price_link("cable", payload, simulate=False, **files, **keys)["effective_gbs"]

        copied = runpy.run_path(folder / "model.py")["noisy_goodput"](256, own.wire_delay, own.ber)
        noisy = rate("link.toml", 256, bit_error_rate=own.ber, overrides={"credits": 32})
        assert not 0.6 < copied / noisy < 1.5, student
        assert min(abs(noisy / 2.468 - 1), abs(rate("link.toml", 256) / 2.05 - 1)) > 0.05, student
        solver("link")["write_files"](folder, own)
        for write, least in own.targets.items():
            assert rate("buffers.toml", write) > 1.004 * least, student


def test_a_link_with_another_wire_and_a_loop_of_twice_the_wire(tmp_path):
    files = {"buffers.toml": changed("link", "buffers.toml", "wire_delay = 150", "wire_delay = 15")}
    expected = {
        "loop": (0, "not what the grader measured"),
        "buffers": (0, "wire_delay is not yours to choose"),
    }
    assert_marks(solved("link", tmp_path, files=files, answers={"loop": "300"}), expected)


@pytest.mark.soak
def test_models_of_a_link_with_no_pipelines_and_no_going_back(tmp_path):
    model = changed("link", "model.py", "PIPELINES = 63", "PIPELINES = 0").replace("replay * lost", "lost")
    found = marks(solved("link", tmp_path, files={"model.py": model}), only=["goodput", "noisy_goodput"])
    assert found["noisy_goodput"].score == 0
    assert found["goodput"].score < 15
    assert "and the RTL carried" in found["goodput"].message


@pytest.mark.soak
def test_a_design_that_works_and_misses_its_target(tmp_path):
    assert_marks(
        solved(
            "link",
            tmp_path,
            files={"buffers.toml": changed("link", "buffers.toml", "credits = 20", "credits = 16")},
        ),
        {"buffers": (7.5, "first lacks a credit in cycle")},
    )
