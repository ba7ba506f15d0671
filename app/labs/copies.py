"""Finding the submissions of a class that are the same."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...base.errors import InputError
from ...base.files import read_text
from .answers import ANSWERS, read_sheet
from .assignment import MARKER
from .catalogue import MAX_BYTES
from .submissions import Found

LEAST_TOKENS = 40
"""Code that adds fewer to its starter is often the same by chance, as is a sheet of fewer answers."""
LEAST_ANSWERS = 3

_PYTHON = r'""".*?"""|\'\'\'.*?\'\'\'|#[^\n]*'
_VERILOG = r"/\*.*?\*/|//[^\n]*"
_CODE = {".py": _PYTHON, ".v": _VERILOG, ".sv": _VERILOG}
_COMMENTS = _CODE | {".toml": "#[^\n]*", ".csv": "#[^\n]*"}


class Findings(NamedTuple):
    same_as: list[str]
    flags: list[str]


class _File(NamedTuple):
    shape: tuple[object, ...]
    """Its content, less comments, spacing, and the names and numbers in code."""
    added: int
    """Tokens or answers that the starter has not."""


class _Work(NamedTuple):
    found: Found
    files: dict[str, _File]


class Copies:
    """A flag is a cause to look, and costs no marks."""

    def __init__(self) -> None:
        self._class: dict[str, _Work] = {}

    def add(self, name: str, found: Found) -> None:
        starter, files = found.assignment.files(), {}
        for file in {*found.folder.glob("*"), *(found.folder / each for each in starter)}:
            key = file.relative_to(found.folder).as_posix()
            with suppress(InputError):  # the marks say what cannot be read
                if key == ANSWERS and file.is_file():
                    sheet = set(read_sheet(file))
                    files[key] = _File(tuple(sorted(sheet)), len(sheet))
                elif file.suffix in _COMMENTS and key != MARKER and file.is_file():
                    files[key] = _read(file, starter.get(key, b"").decode(errors="replace"))
        self._class[name] = _Work(found, files)

    def findings(self, name: str) -> Findings:
        if (own := self._class.get(name)) is None:
            return Findings([], [])
        others: dict[str, list[str]] = {}
        for other, theirs in sorted(self._class.items()):
            for likeness in _likenesses(own, theirs) if other != name else ():
                others.setdefault(likeness, []).append(other)
        flags = [f"{likeness} as {', '.join(names)}" for likeness, names in others.items()]
        has_versions = any(each.found.assignment.student for each in self._class.values())
        if own.found.note:
            flags.append(own.found.note)
        elif has_versions and not own.found.assignment.student:
            flags.append("it was started with no --student, so the published solution fits it")
        return Findings(sorted({each for names in others.values() for each in names}), flags)


def _likenesses(one: _Work, other: _Work) -> list[str]:
    student, others_student = one.found.assignment.student, other.found.assignment.student
    found = ["the same --student"] if student and student == others_student else []
    worked_on = {name for each in (one, other) for name, file in each.files.items() if file.added}
    shared = worked_on & one.files.keys() & other.files.keys()
    same = sorted(name for name in shared if one.files[name].shape == other.files[name].shape)
    is_telling = any(name == ANSWERS or one.files[name].added >= LEAST_TOKENS for name in same)
    if is_telling and len(same) == len(worked_on):
        return [*found, "all the same work"]
    for name in same:
        added = min(one.files[name].added, other.files[name].added)
        is_personal = name == ANSWERS and student != others_student and added >= LEAST_ANSWERS
        if is_personal or (Path(name).suffix in _CODE and added >= LEAST_TOKENS):
            found.append(f"the same {name}")
    return found


def _read(file: Path, starter: str) -> _File:
    comments = re.compile(_COMMENTS[file.suffix], re.DOTALL)
    texts = read_text(file, max_bytes=MAX_BYTES), starter
    tokens, given = (re.findall(r"\w+|\S", comments.sub(" ", text)) for text in texts)
    added = 0 if tokens == given else max((Counter(tokens) - Counter(given)).total(), 1)
    if file.suffix not in _CODE:
        return _File(tuple(tokens), added)
    names: dict[str, int] = {}
    code = (each for each in tokens if not each[0].isdigit())  # a copy has its own student's numbers
    shape = (names.setdefault(each, len(names)) if each.isidentifier() else each for each in code)
    return _File(tuple(shape), added)
