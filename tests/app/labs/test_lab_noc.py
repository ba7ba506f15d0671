"""The lab `noc`: mistakes that students make."""

import pytest
from lab_support import assert_marks, changed, solved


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
