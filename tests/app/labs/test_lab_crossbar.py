"""The crossbar lab: plausible mistakes, short cuts, and the work of other students."""

from dataclasses import replace

import pytest
from lab_support import STUDENTS, assert_full_marks, assert_marks, changed, drawn, published, solved, solver
from support import slow

ME = STUDENTS[0]


def written_for(tmp_path, values):
    folder = published("crossbar", tmp_path, ME)
    for name, text in solver("crossbar")["files"](values).items():
        (folder / name).write_text(text)
    return folder


def test_the_solution_earns_the_marks_that_need_no_compiler(tmp_path):
    assert_full_marks(written_for(tmp_path, drawn("crossbar", ME)), ["legal", "no_starving", "full_match"])


@pytest.mark.parametrize(
    ("side", "words"), [("input_order", "serves input"), slow("output_order", "sends to output")]
)
def test_turns_that_go_by_number_on_either_side_lose_the_marks(tmp_path, side, words):
    folder = written_for(tmp_path, replace(drawn("crossbar", ME), **{side: tuple(range(6))}))
    assert_marks(folder, {"no_starving": (0, words), "throughput": (0, "not tried")})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "asking, accepted",
            "asking, asking.any()",
            {"legal": (12, ""), "full_match": (0, "only 1 of 4 go")},
        ),
        slow("choose(m, offers, offers.any())", "offers", {"legal": (0, "is matched to several outputs")}),
    ],
    ids=["pointers that move with every grant", "no accept stage"],
)
def test_a_plausible_mistake_loses_marks_and_is_explained(tmp_path, old, new, expected):
    text = changed("crossbar", "matcher.py", old, new)
    assert_marks(solved("crossbar", tmp_path, files={"matcher.py": text}), expected)


def test_a_model_cannot_ask_busloom(tmp_path):
    text = "from busloom.app import measure\ndef throughput(ports, cycles, rng): return measure"
    assert_marks(
        solved("crossbar", tmp_path, files={"model.py": text}), {"model": (0, "may not use busloom")}
    )


@pytest.mark.soak
def test_a_model_that_drops_the_losers_earns_nothing(tmp_path):
    dropping = "        heads = [rng.randrange(ports) for _ in heads]; sent +="
    text = changed("crossbar", "model.py", "        sent +=", dropping)
    assert_marks(solved("crossbar", tmp_path, files={"model.py": text}), {"model": (0, "for 4 ports")})


@pytest.mark.soak
def test_a_model_of_slightly_faster_receivers_earns_nothing(tmp_path):
    mine = drawn("crossbar", ME)
    folder = written_for(tmp_path, replace(mine, ready=mine.ready + 0.03))
    assert_marks(folder, {"model": (0, "not within 0.01 of the switch")})
