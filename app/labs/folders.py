"""A student's folder: copying a lab out, and telling whose version of which lab a folder holds."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from ...base.errors import InputError, blaming, suggest
from ...base.files import check_format, read_toml, user_path, write_whole
from ...base.outputs import locked
from ...base.sources import Source
from ..results.labs import Entry, Started
from .assignment import MARKER, Assignment
from .catalogue import HANDOUT, find, of_the_course
from .draws import student_key

FORMAT = 2


class Marker(NamedTuple):
    """What ``lab.toml`` says. Format 1 has only the lab, and stands for its common version."""

    lab: str
    source: str | None = None
    """Where the teacher's folder was."""
    student: str | None = None
    version: str | None = None


def start_lab(name: Source | int, output: Source | None = None, *, student: str | None = None) -> Started:
    """Copy a lab into the folder ``output``, by default ``lab<number>-<name>``. It overwrites nothing.

    ``name`` may be a teacher's folder. The sizes, traffic and budgets are drawn from the text ``student``.
    In a folder that holds this lab already, it brings back the files that are missing.
    """
    entry, student = find(name), None if student is None else student_key(student)
    default = f"lab{entry.number}-{entry.name}" if entry.number else f"my-{entry.name}"
    folder = user_path(default if output is None else output).absolute()
    if os.path.lexists(folder / MARKER):
        held = read_marker(folder)
        if held.lab != entry.name:
            raise InputError(f"it holds the lab {held.lab}; choose another folder", file=folder)
        if student not in (None, held.student):
            raise InputError(f"it holds {whose(held.student)}; choose another folder", file=folder)
        assignment = assignment_in(folder, held, entry)
    else:
        assignment = Assignment(entry, student)
    # The marker comes first, so that a start which is cut short can be run again.
    files = {MARKER: _marker_text(assignment).encode(), **assignment.files()}
    with locked(folder):
        kept = [folder / name for name in files if os.path.lexists(folder / name)]
        if folder / MARKER not in kept and kept:
            raise InputError("the lab has a file of this name; choose another folder", file=kept[0])
        written = {folder / name: content for name, content in files.items() if folder / name not in kept}
        for file, content in written.items():
            write_whole(file, content)
    return Started(entry.name, folder, folder / HANDOUT, list(written), kept, assignment.student)


def read_marker(folder: Path) -> Marker:
    file = folder / MARKER
    if not os.path.isfile(file):  # noqa: PTH113 - this one never raises
        fix = "make one with `busloom lab start`, or mark a folder of them with `busloom lab grade`"
        raise InputError(f"not a lab's folder, for it has no {MARKER}; {fix}", file=folder)
    with blaming(file):
        table = {"lab": ""} | read_toml(file)
        check_format(table.pop("format", None), FORMAT)
        for key, value in table.items():
            if key not in Marker._fields:
                raise InputError(f"not a key of this file; {suggest(key, Marker._fields)}", key=key)
            if type(value) not in (str, int):
                raise InputError("must be text; put it in quotes", key=key)
        marker = Marker(**{key: str(value) for key, value in table.items()})
    with blaming(file, key="student"):
        return marker._replace(student=marker.student and student_key(marker.student))


def lab_in(folder: Path) -> Entry:
    """The lab that the marker in ``folder`` names."""
    marker = read_marker(folder)
    if marker.source and not os.path.isdir(marker.source):  # noqa: PTH112 - this one never raises
        problem = f"the teacher's lab is no longer at {marker.source}; name its folder with --lab"
        raise InputError(problem, key="source", file=folder / MARKER)
    with blaming(folder / MARKER):
        return find(marker.source) if marker.source else of_the_course(marker.lab)


def assignment_in(folder: Path, marker: Marker, entry: Entry) -> Assignment:
    """``entry``, as it was set for the student that the ``marker`` of ``folder`` names."""
    assignment = Assignment(entry, marker.student)
    if marker.version not in (None, assignment.version):
        cause = "the student in this file, or the lab itself, has changed since `busloom lab start`"
        fix = "put it back, or start the lab again in a new folder"
        raise InputError(f"its files are not {whose(marker.student)}: {cause}; {fix}", file=folder / MARKER)
    return assignment


def whose(student: str | None) -> str:
    return f"the version for {student!r}" if student else "the common version"


def _marker_text(assignment: Assignment) -> str:
    entry, student = assignment.entry, assignment.student
    source = None if entry.number else str(entry.folder)
    marker = Marker(entry.name, source, student, student and assignment.version)
    lines = [
        "# Tells `busloom lab check` which lab this is, and whose. Leave it as it is.",
        f"format = {FORMAT}",
    ]
    lines += [
        f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in marker._asdict().items() if value
    ]
    return "\n".join(lines) + "\n"
