"""Marking a class."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...base import progress
from ...base.errors import BusloomError, InputError, ToolError, blaming
from ...base.files import user_path
from ...base.outputs import reserve, write_set
from ...base.parallel import map_on_cores
from ...base.sources import Source
from ..render.marks import marks_csv, marks_xml, printable
from ..results.labs import ClassMarks, Entry, Submission
from .assignment import MARKER, Assignment
from .catalogue import find
from .copies import Copies
from .draws import student_key
from .folders import lab_in
from .marking import JUNIT_FILE, mark, require_tools, seed_or_fresh
from .submissions import assign, folders_in, locate, marked_folders
from .supervisor import UNMARKED

CSV_FILE = "marks.csv"
_ARCHIVE = re.compile(r"\.(zip|7z|rar|tgz|tar(\.\w+)?)$", re.IGNORECASE)


def grade_labs(
    folder: Source,
    *,
    lab: Source | int | None = None,
    seed: int | None = None,
    output: Source = "build/grades",
    by_folder: bool = False,
) -> ClassMarks:
    """Mark each folder within ``folder`` as one student's, all under one seed. This runs their code.

    ``lab`` says which lab was set; by default it is the one that most of the folders hold. Each is marked as
    the version that it was started as, or with ``by_folder`` as the one drawn from its name. Copies are
    flagged. ``output`` gets a CSV, JUnit XML, and each student's waveforms. No submission is written to.
    """
    path, results, seed = user_path(folder).resolve(), user_path(output).resolve(), seed_or_fresh(seed)
    students = [each for each in folders_in(path) if not results.is_relative_to(each)]
    if not students or (path / MARKER).exists():
        fix = "give a folder with one unpacked folder for each student, or mark one with `busloom lab check`"
        raise InputError(f"it holds no submissions; {fix}", file=path)
    common = Assignment(_commonest_lab(students, path) if lab is None else find(lab))
    names = [task.name for task in common.tasks]
    require_tools(common)
    reserve(results, "busloom-lab", (CSV_FILE, JUNIT_FILE))

    copies, finished = Copies(), []
    with progress.task("Submissions", len(students)) as advance:

        def grade(student: Path) -> Submission:
            try:
                with blaming(student):
                    named = student_key(student.name) if by_folder else None
                    found = assign(*locate(student, common.entry), common.entry, named)
                copies.add(student.name, found)
                return Submission(student.name, mark(found, seed, names, results / student.name))
            except (BusloomError, OSError) as error:
                return _unmarked(student.name, error)
            finally:
                finished.append(student)
                advance(len(finished))

        submissions = map_on_cores(grade, students)
    submissions = [_flagged(each, copies) for each in submissions]
    for archive in sorted(path.iterdir()):
        student = _ARCHIVE.sub("", archive.name)
        if student != archive.name and archive.is_file() and path / student not in students:
            submissions.append(_unmarked(student, InputError("unpack it first", file=archive)))
    most = sum(task.marks for task in common.tasks)
    marks = ClassMarks(common.entry.name, most, seed, submissions, results / CSV_FILE, results / JUNIT_FILE)
    write_set(results, "busloom-lab", {CSV_FILE: marks_csv(marks, names), JUNIT_FILE: marks_xml(submissions)})
    return marks


def _flagged(submission: Submission, copies: Copies) -> Submission:
    same_as, flags = copies.findings(submission.student)
    tasks = submission.marks.tasks if submission.marks else ()
    flags += [f"{task.name}: {task.message}" for task in tasks if task.message.startswith(UNMARKED)]
    return replace(submission, same_as=same_as, flags=flags)


def _unmarked(student: str, error: Exception) -> Submission:
    status = ToolError.exit_status if isinstance(error, ToolError) else 1
    return Submission(student, None, printable(str(error)), status)


def _commonest_lab(students: Sequence[Path], folder: Path) -> Entry:
    """A lab that lies among the submissions is a student's, and never grades the class."""
    held: Counter[Entry] = Counter()
    for student in students:
        with suppress(InputError):
            labs = {lab_in(each) for each in marked_folders(student)}
            held.update(each for each in labs if not each.folder.is_relative_to(folder))
    (first, most), (_, next_most) = [*held.most_common(2), (None, 0), (None, 0)][:2]
    if first is None or most == next_most:
        raise InputError(
            "cannot tell which lab was set; name it, like --lab bus or --lab my/folder", file=folder
        )
    return first
