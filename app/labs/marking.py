"""Marking one student's folder, or a class's."""

import math
import os
import re
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...base import progress
from ...base.errors import BusloomError, InputError, ToolError, suggest
from ...base.files import user_path, write_whole
from ...base.outputs import locked, reserve, write_set
from ...base.parallel import map_on_cores
from ...base.schema import normal_key
from ...base.sources import Source, listed
from ...eda import tools
from ..render.marks import marks_csv, marks_xml, printable
from ..results.labs import ClassMarks, Entry, Mark, Marks, Submission
from .assignment import MARKER, Assignment
from .catalogue import find
from .folders import assignment_in, lab_in
from .supervisor import verdicts
from .tasks import TOOLS

JUNIT_FILE, CSV_FILE, LOG_FILE = "junit.xml", "marks.csv", "printed.log"
_ARCHIVE = re.compile(r"\.(zip|7z|rar|tgz|tar(\.\w+)?)$", re.IGNORECASE)
_DEEPEST = 3
"""Folders between a submission and its lab, as unpacking an archive leaves them."""


def check_lab(
    folder: Source = ".", *, seed: int | None = None, tasks: Sequence[str] = (), output: Source | None = None
) -> Marks:
    """Mark the work in ``folder``, or only these ``tasks`` of it. This runs the code that is there.

    With no ``seed`` a fresh one is drawn. Waveforms and JUnit XML go to ``output``, by default
    ``build/check`` in the folder. Work that falls short is a result, not an exception.
    """
    path = user_path(folder).resolve()
    assignment, seed = assignment_in(path, lab_in(path)), _seed(seed)
    names = [task.name for task in assignment.tasks]
    wanted = [normal_key(name) for name in listed(tasks)]
    for name in wanted:
        if name not in names:
            raise InputError(f"the lab has no task {name!r}; {suggest(name, names)}", key="--task")
    results = path / "build" / "check" if output is None else user_path(output).absolute()
    return _mark(assignment, path, seed, wanted or names, results)


def grade_labs(
    folder: Source, *, lab: str | int | None = None, seed: int | None = None, output: Source = "build/grades"
) -> ClassMarks:
    """Mark each folder within ``folder`` as one student's, all under one seed. This runs their code.

    ``lab`` says which lab was set; by default it is the one that most of the folders hold. ``output`` gets a
    CSV, JUnit XML, and each student's waveforms. The submissions are not written to.
    """
    path, results, seed = user_path(folder).resolve(), user_path(output).resolve(), _seed(seed)
    students = [each for each in _folders_in(path) if not results.is_relative_to(each)]
    if not students or (path / MARKER).exists():
        fix = "give a folder with one unpacked folder for each student, or mark one with `busloom lab check`"
        raise InputError(f"it holds no submissions; {fix}", file=path)
    entry = _commonest_lab(students, path) if lab is None else find(lab)
    names = [task.name for task in Assignment(entry).tasks]
    reserve(results, "busloom-lab", (CSV_FILE, JUNIT_FILE))

    finished: list[Path] = []
    with progress.task("Submissions", len(students)) as advance:

        def grade(student: Path) -> Submission:
            try:
                work = _lab_folder(student, entry)
                return Submission(
                    student.name, _mark(Assignment(entry), work, seed, names, results / student.name)
                )
            except (BusloomError, OSError) as error:
                return _unmarked(student.name, error)
            finally:
                finished.append(student)
                advance(len(finished))

        submissions = map_on_cores(grade, students)
    for archive in sorted(path.iterdir()):
        student = _ARCHIVE.sub("", archive.name)
        if student != archive.name and archive.is_file() and path / student not in students:
            submissions.append(_unmarked(student, InputError("unpack it first", file=archive)))
    most = sum(task.marks for task in Assignment(entry).tasks)
    marks = ClassMarks(entry.name, most, seed, submissions, results / CSV_FILE, results / JUNIT_FILE)
    write_set(results, "busloom-lab", {CSV_FILE: marks_csv(marks, names), JUNIT_FILE: marks_xml(submissions)})
    return marks


def _mark(assignment: Assignment, folder: Path, seed: int, names: Sequence[str], results: Path) -> Marks:
    from ...tb.waves import remove_waves

    tasks = [task for task in assignment.tasks if task.name in names]
    marks: list[Mark] = []
    log = ""
    with locked(results), progress.task(f"Checking {folder.name}", len(tasks)) as advance:
        # Otherwise a run that breaks would leave the last run's marks.
        (results / JUNIT_FILE).unlink(missing_ok=True)
        for tool in assignment.lab.tools:
            tools.require(TOOLS[tool])
        for task in tasks:
            remove_waves(results / f"{task.name}.vcd")
        found = verdicts(assignment, [task.name for task in tasks], folder, seed, results)
        for task, verdict in zip(tasks, found, strict=True):
            waves = results / f"{task.name}.vcd"
            score = math.floor(task.marks * verdict.share * 2 + 1e-9) / 2  # halves, and never rounded up
            message = printable(verdict.message.replace(f"{folder}{os.sep}", ""))
            shown = waves if waves.exists() and not verdict.ended else None
            marks.append(Mark(task.name, task.title, score, task.marks, message, shown, verdict.seconds))
            log += verdict.printed and f"--- {task.name}\n{verdict.printed}\n"
            advance(len(marks))
        result = Marks(
            assignment.entry.name, seed, marks, results / JUNIT_FILE, results / LOG_FILE, assignment.student
        )
        write_whole(results / LOG_FILE, log)
        write_whole(results / JUNIT_FILE, marks_xml([Submission(folder.name, result)]))
    return result


def _unmarked(student: str, error: Exception) -> Submission:
    status = ToolError.exit_status if isinstance(error, ToolError) else 1
    return Submission(student, None, printable(str(error)), status)


def _seed(given: int | None) -> int:
    if given is not None and not 0 <= given < 1 << 32:
        raise InputError("must be from 0 to 2^32 - 1; use one such as 7", key="--seed")
    return secrets.randbelow(1_000_000) if given is None else given


def _folders_in(folder: Path) -> list[Path]:
    try:
        inside = [each for each in folder.iterdir() if each.is_dir()]
    except OSError as error:
        raise InputError(f"cannot read it as a folder: {error.strerror}", file=folder) from None
    return sorted(each for each in inside if not each.name.startswith((".", "__")))


def _marked_folders(student: Path) -> list[Path]:
    """The outermost folders of a submission that have a marker."""
    level = [student]
    for _ in range(_DEEPEST + 1):
        if marked := [each for each in level if os.path.isfile(each / MARKER)]:  # noqa: PTH113 - never raises
            return marked
        level = [inner for each in level for inner in _folders_in(each)]
    return []


def _commonest_lab(students: Sequence[Path], folder: Path) -> Entry:
    held: Counter[Entry] = Counter()
    for student in students:
        with suppress(InputError):
            held.update({lab_in(each) for each in _marked_folders(student)})
    (first, most), (_, next_most) = [*held.most_common(2), (None, 0), (None, 0)][:2]
    if first is None or most == next_most:
        raise InputError("cannot tell which lab was set; name it, like --lab bus", file=folder)
    return first


def _lab_folder(student: Path, entry: Entry) -> Path:
    """Where the work is. The marker only helps to find it: one that is lost or changed costs nothing."""
    marked, matching = _marked_folders(student), []
    for each in marked:
        with suppress(InputError):
            matching += [each] if lab_in(each) == entry else []
    if len(found := matching or marked or [student]) > 1:
        raise InputError(f"both {found[0].name} and {found[1].name} could be the lab; keep one", file=student)
    return found[0].resolve()
