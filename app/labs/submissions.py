"""What was handed in: where in it the work lies, and whose version of the lab it is to be marked against."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...base.errors import InputError
from ..results.labs import Entry
from .assignment import MARKER, Assignment
from .folders import Marker, assignment_in, read_marker, whose

_DEEPEST = 3
"""Folders between a submission and its lab, as unpacking an archive leaves them."""


class Found(NamedTuple):
    folder: Path
    assignment: Assignment
    note: str = ""
    """How the version that is marked differs from the one that the folder says it holds."""


def locate(submission: Path, entry: Entry) -> tuple[Path, Marker | None]:
    """The folder that holds the work on ``entry``, and its marker. An error here is the student's."""
    markers = {folder: _marker_in(folder) for folder in marked_folders(submission)}
    matching = [folder for folder, marker in markers.items() if marker and marker.lab == entry.name]
    if len(found := matching or list(markers) or [submission]) > 1:
        problem = f"both {found[0].name} and {found[1].name} could be the lab; keep one"
        raise InputError(problem, file=submission)
    return found[0].resolve(), markers.get(found[0])


def assign(folder: Path, marker: Marker | None, entry: Entry, student: str | None) -> Found:
    """The marker names the student, unless ``student`` does. An error here may be the teacher's."""
    if student and marker and marker.student != student:
        note = f"it was started as {whose(marker.student)}, and is marked as {whose(student)}"
        return Found(folder, Assignment(entry, student), note)
    if marker:
        return Found(folder, assignment_in(folder, marker, entry))
    if student:
        return Found(folder, Assignment(entry, student))
    return Found(
        folder, Assignment(entry), f"its {MARKER} is lost or damaged, so it is marked as {whose(None)}"
    )


def folders_in(folder: Path) -> list[Path]:
    try:
        inside = [each for each in folder.iterdir() if each.is_dir()]
    except OSError as error:
        raise InputError(f"cannot read it as a folder: {error.strerror}", file=folder) from None
    return sorted(each for each in inside if not each.name.startswith((".", "__")))


def marked_folders(submission: Path) -> list[Path]:
    """The outermost folders of a submission that have a marker."""
    level = [submission]
    for _ in range(_DEEPEST + 1):
        if marked := [each for each in level if os.path.isfile(each / MARKER)]:  # noqa: PTH113 - never raises
            return marked
        level = [inner for each in level for inner in folders_in(each)]
    return []


def _marker_in(folder: Path) -> Marker | None:
    with suppress(InputError):
        return read_marker(folder)
    return None
