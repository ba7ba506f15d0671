"""Marking a class: what is handed in, whose version it is, and what was copied."""

import csv
import shutil
from xml.etree import ElementTree

import pytest
from busloom.app import grade_labs, start_lab
from busloom.base import InputError
from lab_support import answer, teachers_lab

MODEL = """
def double(value):
    total, steps = 0, [1, 1]
    for step in steps:
        if step > 0 and value is not None:
            total = total + step * value
        else:
            total = total - step
    return total * FACTOR
"""


def test_a_class(tmp_path):
    handed_in = tmp_path / "class"
    start_lab("bus", handed_in / "=Zoë, 1" / "unzipped" / "lab1")
    (handed_in / "=Zoë, 1" / "unzipped" / "lab1" / "answers.txt").write_text("share_of_4 = 25 %")
    (start_lab("bus", handed_in / "crash").folder / "arbiter.py").write_text("raise ValueError('<\\0\\x1b>')")
    (handed_in / "crash" / "lab.toml").write_text("damaged")
    for copy in ("a", "b"):
        shutil.copytree(handed_in / "=Zoë, 1", handed_in / "twice" / copy)
    (handed_in / "zipped.zip").touch()
    before = sorted(handed_in.rglob("*"))

    result = grade_labs(handed_in, seed=5, output=tmp_path / "out")
    with (tmp_path / "out" / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["student"], row["score"]) for row in rows] == [
        ("'=Zoë, 1", "4"),
        ("crash", "0"),
        ("twice", ""),
        ("zipped", ""),
    ]
    assert "grants: arbiter.py: line 1: ValueError" in rows[1]["notes"] and "keep one" in rows[2]["notes"]
    suites = ElementTree.parse(result["junit"]).getroot()
    assert [(s.get("failures"), s.get("errors")) for s in suites] == [
        ("12", "0"),
        ("13", "0"),
        ("0", "1"),
        ("0", "1"),
    ]
    faults = [*suites.iter("failure"), *suites.iter("error")]
    assert [each.get("message") for each in faults if each.get("message") not in (each.text or "")] == []
    assert result.exit_status == 1 and sorted(handed_in.rglob("*")) == before


@pytest.mark.soak
def test_copies_are_flagged_and_honest_work_is_not(tmp_path):
    lab, handed_in = teachers_lab(tmp_path), tmp_path / "class"

    def start(name, model="", **options):
        folder = start_lab(lab, handed_in / name, **{"student": name} | options).folder
        answer(folder, size=(folder / "README.md").read_text().split()[-1])
        if model:
            (folder / "model.py").write_text(f"FACTOR = 1\n{model}")
        return folder

    ada = start("ada", MODEL)
    shutil.copytree(ada, handed_in / "whole")
    shutil.copytree(ada, start("files"), dirs_exist_ok=True, ignore=shutil.ignore_patterns("lab.toml"))
    start(
        "renamed",
        "# mine\n" + MODEL.replace("total", "result").replace("[1, 1]", "[2, 0]").replace(", ", ",  "),
    )
    start("short", "def double(value): return 2 * value")
    start("short too", "def double(value): return 2 * value")
    start("common", student=None)
    for name in ("idle", "idle too"):
        start_lab(lab, handed_in / name, student=name)

    result = grade_labs(handed_in, output=tmp_path / "out")
    assert {each.student: (each.score, each.flags) for each in result.submissions} == {
        "ada": (
            10,
            [
                "all the same work as files, whole",
                "the same model.py as renamed",
                "the same --student as whole",
            ],
        ),
        "whole": (
            10,
            ["the same --student as ada", "all the same work as ada, files", "the same model.py as renamed"],
        ),
        "files": (6, ["all the same work as ada, whole", "the same model.py as renamed"]),
        "renamed": (10, ["the same model.py as ada, files, whole"]),
        "short": (10, []),
        "short too": (10, []),
        "common": (4, ["it was started with no --student, so the published solution fits it"]),
        "idle": (0, []),
        "idle too": (0, []),
    }
    with result.csv.open(encoding="utf-8-sig", newline="") as file:
        row = next(row for row in csv.DictReader(file) if row["student"] == "whole")
    assert row["drawn_for"] == "ada" and "all the same work as ada" in row["flags"]


def test_by_folder_a_copy_of_a_whole_folder_loses_the_marks_that_depend_on_the_student(tmp_path):
    ada = start_lab(teachers_lab(tmp_path), tmp_path / "class" / "Ada", student="ada").folder
    answer(ada, size=(ada / "README.md").read_text().split()[-1])
    shutil.copytree(ada, tmp_path / "class" / "bob")
    own, copy = grade_labs(tmp_path / "class", output=tmp_path / "out", by_folder=True).submissions
    assert (own.score, copy.score, copy.same_as) == (4, 0, ["Ada"])
    assert "started as the version for 'ada', and is marked as the version for 'bob'" in copy.flags[-1]


def test_a_lab_among_the_submissions_never_grades_them(tmp_path):
    folder = tmp_path / "class" / "eve"
    start_lab(teachers_lab(folder), folder)
    with pytest.raises(InputError, match="cannot tell which lab was set"):
        grade_labs(tmp_path / "class", output=tmp_path / "out")
