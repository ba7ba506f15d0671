"""Marking one student's folder."""

import math
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from ...base import progress
from ...base.errors import InputError, suggest
from ...base.files import check_not_input, user_path, write_whole
from ...base.outputs import locked
from ...base.schema import normal_key
from ...base.sources import Source, listed
from ...eda import tools
from ..render.marks import gradescope_json, marks_xml, printable
from ..results.labs import Mark, Marks, Submission
from .assignment import Assignment
from .catalogue import find
from .draws import student_key
from .folders import lab_in
from .submissions import Found, assign, locate
from .supervisor import verdicts
from .tasks import TOOLS

JUNIT_FILE, LOG_FILE = "junit.xml", "printed.log"


def check_lab(
    folder: Source = ".",
    *,
    seed: int | None = None,
    tasks: Sequence[str] = (),
    output: Source | None = None,
    lab: Source | int | None = None,
    student: str | None = None,
    gradescope: Source | None = None,
) -> Marks:
    """Mark the work in ``folder``, or only these ``tasks`` of it. This runs the code that is there.

    With no ``seed`` a fresh one is drawn. Waveforms and JUnit XML go to ``output``, by default
    ``build/check`` in the folder. Work that falls short is a result, not an exception. ``lab`` and
    ``student`` overrule what the folder says of itself. ``gradescope`` is a file for Gradescope's results.
    """
    path, seed = user_path(folder).resolve(), seed_or_fresh(seed)
    student = None if student is None else student_key(student)
    entry = None if lab is None else find(lab)
    inputs = [file for file in path.glob("*") if file.suffix != ".json"]
    check_not_input(gradescope, inputs, key="--gradescope")
    try:
        entry = entry or lab_in(path)
        place = locate(path, entry)
    except InputError as error:
        _write_gradescope(gradescope, Submission(path.name, None, printable(str(error))))
        raise
    found = assign(*place, entry, student)
    names = [task.name for task in found.assignment.tasks]
    wanted = [normal_key(name) for name in listed(tasks)]
    for name in wanted:
        if name not in names:
            raise InputError(f"the lab has no task {name!r}; {suggest(name, names)}", key="--task")
    results = path / "build" / "check" if output is None else user_path(output).absolute()
    marks = mark(found, seed, wanted or names, results)
    _write_gradescope(gradescope, Submission(path.name, marks))
    return marks


def mark(found: Found, seed: int, names: Sequence[str], results: Path) -> Marks:
    from ...tb.waves import remove_waves

    folder, assignment, note = found
    tasks = [task for task in assignment.tasks if task.name in names]
    marks: list[Mark] = []
    log = ""
    with locked(results), progress.task(f"Checking {folder.name}", len(tasks)) as advance:
        # Otherwise a run that breaks would leave the last run's marks.
        (results / JUNIT_FILE).unlink(missing_ok=True)
        require_tools(assignment)
        for task in tasks:
            remove_waves(results / f"{task.name}.vcd")
        each_verdict = verdicts(assignment, [task.name for task in tasks], folder, seed, results)
        for task, verdict in zip(tasks, each_verdict, strict=True):
            waves = results / f"{task.name}.vcd"
            score = math.floor(task.marks * verdict.share * 2 + 1e-9) / 2  # halves, and never rounded up
            message = printable(verdict.message.replace(f"{folder}{os.sep}", ""))
            shown = waves if waves.exists() and not verdict.ended else None
            marks.append(Mark(task.name, task.title, score, task.marks, message, shown, verdict.seconds))
            log += verdict.printed and f"--- {task.name}\n{verdict.printed}\n"
            advance(len(marks))
        files = results / JUNIT_FILE, results / LOG_FILE
        result = Marks(assignment.entry.name, seed, marks, *files, assignment.student, note)
        write_whole(result.log, log)
        write_whole(result.junit, marks_xml([Submission(folder.name, result)]))
    return result


def require_tools(assignment: Assignment) -> None:
    for tool in assignment.lab.tools:
        tools.require(TOOLS[tool])


def seed_or_fresh(given: int | None) -> int:
    if given is not None and not 0 <= given < 1 << 32:
        raise InputError("must be from 0 to 2^32 - 1; use one such as 7", key="--seed")
    return secrets.randbelow(1_000_000) if given is None else given


def _write_gradescope(file: Source | None, submission: Submission) -> None:
    if file is not None:
        write_whole(user_path(file), gradescope_json(submission))
