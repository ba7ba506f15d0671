"""Which labs there are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...base.errors import InputError, suggest
from ..result import Result

if TYPE_CHECKING:
    from .tasks import Lab

HANDOUT = "README.md"


@dataclass(frozen=True)
class Entry:
    number: int
    name: str
    starter: Path

    @property
    def title(self) -> str:
        heading = (self.starter / HANDOUT).read_text(encoding="utf-8").partition("\n")[0]
        return heading.partition(": ")[2]

    def lab(self) -> "Lab":
        return import_module(f"..{self.starter.parent.name}", __name__).LAB


@dataclass(frozen=True)
class Labs(Result):
    entries: Sequence[Entry]

    def to_json(self) -> dict[str, Any]:
        return {"labs": [{"number": e.number, "name": e.name, "title": e.title} for e in self.entries]}


def list_labs() -> Labs:
    """The labs, in the order of a course."""
    entries: list[Entry] = []
    for handout in Path(__file__).parent.glob(f"lab*_*/starter/{HANDOUT}"):
        number, _, name = handout.parents[1].name.removeprefix("lab").partition("_")
        entries.append(Entry(int(number), name, handout.parent))
    return Labs(sorted(entries, key=lambda entry: entry.number))


def find(name: str | int) -> Entry:
    """The lab called ``bus``, ``1``, ``lab1`` or ``01-bus``."""
    entries = list_labs().entries
    typed = re.sub(r"^(lab)?0*", "", re.sub(r"[\W_]", "", str(name).lower()))
    for entry in entries:
        if typed in (entry.name, str(entry.number), f"{entry.number}{entry.name}"):
            return entry
    raise InputError(f"no lab is called {name!r}; {suggest(typed, [entry.name for entry in entries])}")
