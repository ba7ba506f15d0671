"""What the tests of every lab share."""

import re
import runpy
import shutil
from pathlib import Path

import manual
from busloom.app import check_lab, start_lab
from busloom.app.labs.assignment import Assignment
from busloom.app.labs.catalogue import find

SOLUTIONS = Path(__file__).parent / "app" / "labs" / "solutions"
"""For each lab, a folder with the solution of its common version, and a module that solves any student's.

The module has ``solve(folder, drawn)``, which finds that student's starter and the common solution in the
folder and does the rest as the handout says; and ``PERSONAL``, the tasks whose marks depend on the student.
"""
STUDENTS = ["s1@example.edu", "s2@example.edu", "2027-0413", "Zoë B", "student five"]


def solver(name):
    return runpy.run_path(SOLUTIONS / f"{name}.py")


def published(name, tmp_path, student=None):
    """A student's folder with the solution of the common version copied into it."""
    folder = start_lab(name, tmp_path / name, student=student).folder
    for file in (SOLUTIONS / name).iterdir():
        if file.is_file():
            shutil.copy(file, folder)
    return folder


def solved(name, tmp_path, student=None, *, files=None, answers=None):
    """A student's folder with its solution in it, but for these ``files`` and ``answers``."""
    folder = published(name, tmp_path, student)
    if student:
        solver(name)["solve"](folder, drawn(name, student))
    for file, text in (files or {}).items():
        (folder / file).write_text(text)
    answer(folder, **answers or {})
    return folder


def answer(folder, **answers):
    sheet = (folder / "answers.txt").read_text()
    for key, value in answers.items():
        sheet = re.sub(rf"(?m)^{key} *=.*\n?", "", sheet) + f"\n{key} = {value}\n"
    (folder / "answers.txt").write_text(sheet)


def set_keys(file, **values):
    """Give new values to lines like ``key = value``, in TOML or Python."""
    text = file.read_text()
    for key, value in values.items():
        text, count = re.subn(rf"(?m)^{key} = .*", f"{key} = {value!r}", text)
        assert count == 1, key
    file.write_text(text)


def drawn(name, student=None):
    return Assignment(find(name), student and student.casefold()).drawn


def starter(name, file, old="", new="", *, student=None):
    """The text of a file of the starter, with an edit."""
    text = Assignment(find(name), student and student.casefold()).files()[file].decode()
    assert old in text
    return text.replace(old, new)


def changed(name, file, old, new):
    """The text of a file of the common solution, with a mistake in it."""
    text = (SOLUTIONS / name / file).read_text()
    assert old in text
    return text.replace(old, new)


def marks(folder, only=(), seed=1):
    return {task.name: task for task in check_lab(folder, seed=seed, tasks=only).tasks}


def assert_marks(folder, expected):
    """``expected`` has, for each task to be tried, its score and some words of its message."""
    found = marks(folder, only=list(expected))
    for task, (score, words) in expected.items():
        assert (task, found[task].score) == (task, score), found[task].message
        assert words in found[task].message
    return found


def assert_full_marks(folder, only=(), seed=1):
    found = marks(folder, only, seed).values()
    assert {task.name: task.message for task in found if task.score < task.max_score} == {}, f"seed {seed}"


def run_handout(folder):
    page = folder / "README.md"
    assert any(block.language == "sh" and "busloom" in block.text for block in manual.blocks(page))
    return manual.follow(page, folder)


TEACHERS_LAB = """
from dataclasses import dataclass
from busloom.labs import CheckError, Lab, Number, Task, draw

@dataclass(frozen=True)
class Drawn:
    size: int = draw(4, among=range(5, 1000))

def doubles(work):
    if (answer := work.function("model.py", "double")(21)) != 42:
        raise CheckError(f"it gives {answer!r}")

def tasks(drawn):
    return [Number("size", 4, "The size", lambda work: drawn.size), Task("model", 6, "The model", doubles)]

LAB = Lab(tasks, Drawn)
"""


def teachers_lab(parent, old="", new=""):
    """A lab that needs no simulator, with an edit. The last word of its handout is the answer."""
    assert old in TEACHERS_LAB
    (parent / "sums" / "starter").mkdir(parents=True)
    (parent / "sums" / "lab.py").write_text(TEACHERS_LAB.replace(old, new))
    (parent / "sums" / "starter" / "README.md.jinja").write_text("# Sums\n\nThe size is {{ drawn.size }}\n")
    (parent / "sums" / "starter" / "model.py").write_text("def double(value): ...\n")
    return parent / "sums"
