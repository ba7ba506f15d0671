"""The results of the coursework commands."""

from collections.abc import Sequence
from pathlib import Path

from ...base.records import Hidden, Record, computed
from . import Result


class Entry(Record):
    """One lab."""

    number: int | None
    """Its place in the course. A teacher's lab has none."""
    name: str
    title: str
    folder: Hidden[Path]


class Labs(Result):
    """The labs, in the order of a course."""

    labs: Sequence[Entry]


class Started(Result):
    """A lab that was copied into a student's folder."""

    lab: str
    folder: Path
    handout: Path
    written: Sequence[Path]
    kept: Sequence[Path]
    """Files of the lab that were there already."""
    student: str | None
    """The text from which its values were drawn, if any."""


class Mark(Record):
    """What one task earned."""

    name: str
    title: str
    score: float
    max_score: int
    message: str
    """Empty with full marks."""
    waves: Path | None
    seconds: float


class Marks(Result):
    """What one student's folder earned."""

    lab: str
    seed: int
    tasks: Sequence[Mark]
    junit: Path
    log: Path
    """What the student's code printed."""
    student: str | None
    """The text from which the lab's values were drawn, if any."""
    note: str
    """Empty, unless that is not the version which the folder says it holds."""

    @computed
    def score(self) -> float:
        return sum(task.score for task in self.tasks)

    @computed
    def max_score(self) -> int:
        return sum(task.max_score for task in self.tasks)

    @property
    def exit_status(self) -> int:
        return int(self.score < self.max_score)


class Submission(Record):
    """One student of a class."""

    student: str
    marks: Hidden[Marks | None]
    error: str = ""
    """Why it has no marks, which is not the same as 0."""
    exit_status: Hidden[int] = 0
    same_as: Sequence[str] = ()
    """The students with whom it shares work, or a version."""
    flags: Sequence[str] = ()
    """Causes to look at it. They cost no marks."""

    @computed
    def score(self) -> float | None:
        return self.marks and self.marks.score

    @computed
    def drawn_for(self) -> str | None:
        """The text from which its version of the lab was drawn."""
        return self.marks and self.marks.student


class ClassMarks(Result):
    """What a whole class earned."""

    lab: str
    max_score: int
    seed: int
    submissions: Sequence[Submission]
    csv: Path
    junit: Path

    @property
    def exit_status(self) -> int:
        """Low marks are no failure of the grading; a submission that could not be marked is."""
        return max(each.exit_status for each in self.submissions)
