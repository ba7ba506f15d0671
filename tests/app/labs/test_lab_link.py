"""The lab `link`: mistakes that students make."""

import pytest
from lab_support import assert_marks, changed, marks, solved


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
