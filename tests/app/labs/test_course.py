"""What holds of every lab, for every student."""

import shutil

import pytest
from busloom.app import list_labs, start_lab
from busloom.app.labs.assignment import Assignment
from lab_support import STUDENTS, assert_full_marks, marks, published, run_handout, solved, solver
from support import slow

ENTRIES = {entry.name: entry for entry in list_labs().labs}
pytestmark = pytest.mark.parametrize("name", ENTRIES)


def test_it_is_out_of_100_and_its_handout_asks_each_question(name):
    for student in (None, *(f"student {number}" for number in range(20))):
        assignment = Assignment(ENTRIES[name], student)
        assert sum(task.marks for task in assignment.tasks) == 100
        handout = assignment.files()["README.md"].decode()
        assert [each.name for each in assignment.questions if each.name not in handout] == []


@pytest.mark.parametrize("student", [STUDENTS[0], *map(slow, [None, *STUDENTS[1:]])])
def test_the_starter_earns_nothing(name, student, tmp_path):
    found = marks(start_lab(name, tmp_path, student=student).folder).values()
    assert [task.name for task in found if task.score or not task.message] == []
    assert [task.message for task in found if "could not be marked" in task.message] == []


@pytest.mark.soak
@pytest.mark.parametrize("seed", [1, 2**31 - 1])
def test_the_published_solution_earns_full_marks_in_the_common_version(name, seed, tmp_path):
    assert_full_marks(published(name, tmp_path), seed=seed)


@pytest.mark.soak
@pytest.mark.parametrize("number", range(len(STUDENTS)))
def test_a_students_own_solution_earns_full_marks(name, number, tmp_path):
    assert_full_marks(solved(name, tmp_path, STUDENTS[number]), seed=10 + number)


@pytest.mark.soak
@pytest.mark.parametrize("student", STUDENTS[:2])
def test_the_published_solution_earns_no_mark_that_depends_on_the_student(name, student, tmp_path):
    found = marks(published(name, tmp_path, student), solver(name)["PERSONAL"]).values()
    assert {task.name: task.score for task in found if task.score} == {}
    assert sum(task.max_score for task in found) >= 50


@pytest.mark.soak
def test_another_students_solution_loses_most_of_them(name, tmp_path):
    """Two students may draw the same value for one task, but seldom for many."""
    theirs = solved(name, tmp_path / "theirs", STUDENTS[1])
    folder = start_lab(name, tmp_path / "mine", student=STUDENTS[0]).folder
    shutil.copytree(theirs, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("lab.toml"))
    found = marks(folder, solver(name)["PERSONAL"]).values()
    assert sum(task.score for task in found) <= sum(task.max_score for task in found) / 4


@pytest.mark.soak
def test_the_handouts_commands_run(name, tmp_path):
    assert "+ busloom " in run_handout(solved(name, tmp_path, STUDENTS[0]))
