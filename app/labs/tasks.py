"""What a lab is made of: tasks that try the student's work, and questions that a measurement answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from ...base.errors import CheckError
from ...eda import tools
from . import answers
from .work import Drawn, Work

TOOLS = {"verilator": tools.VERILATOR, "c++": tools.CXX, "icarus": tools.ICARUS, "yosys": tools.YOSYS}


class LabError(Exception):
    """A fault of the lab itself. No marks are given, so that no student pays for it."""


class Partial(CheckError):
    """Ends a task with this ``share`` of its marks."""

    def __init__(self, share: float, message: str) -> None:
        super().__init__(message)
        if share > 1:
            raise LabError(f"Partial takes a share from 0 to 1, not {share:g}")
        self.share = max(share, 0)


@dataclass(frozen=True)
class Item(ABC):
    """One row of the marks."""

    name: str
    marks: int
    title: str
    needs: Sequence[str] = field(default=(), kw_only=True)
    """It is not tried unless each of these earlier ones has earned something."""

    @abstractmethod
    def attempt(self, work: Work, questions: Sequence[str]) -> None:
        """Return for full marks. A ``CheckError`` or an ``InputError`` tells the student what is wrong."""


@dataclass(frozen=True)
class Task(Item):
    """Full marks if ``check`` returns. It raises ``CheckError`` for none, or ``Partial`` for some."""

    check: Callable[[Work], object]

    def attempt(self, work: Work, questions: Sequence[str]) -> None:
        if (answer := self.check(work)) is False or isinstance(answer, Exception):
            raise LabError(f"its function returns {answer!r}; to give no marks, raise CheckError")


@dataclass(frozen=True)
class Question(Item):
    """A line of the answer sheet. A subclass judges its text with the method ``is_right(work, text)``.

    Its message never gives away the right answer, nor the side on which that lies.
    """

    @property
    def prompt(self) -> str:
        return self.title

    def attempt(self, work: Work, questions: Sequence[str]) -> None:
        text = answers.answer_to(self.name, work.folder, questions)
        if not self.is_right(work, text):
            raise CheckError(f"{text[:60]!r} is not what the grader measured")

    @abstractmethod
    def is_right(self, work: Work, text: str) -> bool: ...


@dataclass(frozen=True)
class Number(Question):
    """A question whose answer is near what ``measure`` gives. Any unit of the same kind may be typed."""

    measure: Callable[[Work], float]
    within: float = 0
    relative: float = 0
    """Either tolerance suffices."""
    unit: str = ""

    def __post_init__(self) -> None:
        if not 0 <= self.relative < 1:
            raise ValueError(f"relative is a share, like 0.05 for 5%, and cannot be {self.relative}")

    @property
    def prompt(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def is_right(self, work: Work, text: str) -> bool:
        readings, measured = answers.readings(text, self.unit), self.measure(work)
        tolerance = max(self.within, (self.relative + 1e-9) * abs(measured))
        return any(abs(reading - measured) <= tolerance * (1 + 1e-9) for reading in readings)


@dataclass(frozen=True)
class Choice(Question):
    """A question whose answer is the one of ``choices`` that ``measure`` gives."""

    choices: Sequence[str]
    measure: Callable[[Work], str]

    @property
    def prompt(self) -> str:
        return f"{self.title} (one of: {', '.join(self.choices)})"

    def is_right(self, work: Work, text: str) -> bool:
        chosen, right = answers.chosen(text, self.choices), self.measure(work)
        if right not in self.choices:
            raise LabError("its function gives an answer that is not one of its choices")
        return chosen == right


@dataclass(frozen=True)
class NothingDrawn:
    """Every student has the same lab."""


@dataclass(frozen=True)
class Lab(Generic[Drawn]):
    """What a lab's ``lab.py`` holds, under the name ``LAB``."""

    tasks: Callable[[Drawn], Sequence[Item]]
    """It is given what was drawn. Titles and targets may depend on that, but names and marks may not."""
    drawn: type[Drawn] | Any = NothingDrawn
    """A frozen dataclass whose fields come from ``draw``."""
    tools: Sequence[str] = ()
    """Of ``verilator``, ``c++``, ``icarus`` and ``yosys``, those to install before anything is marked."""
