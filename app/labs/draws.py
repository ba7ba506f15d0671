"""Each student's own version of a lab: values that are drawn from the text that names the student."""

import dataclasses
import hashlib
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeVar

from ...base.errors import InputError

T = TypeVar("T")
LONGEST_STUDENT = 200


def draw(common: T, among: Iterable[T]) -> T:
    """A field of a lab's dataclass. Each student gets one of ``among``; with no student it is ``common``.

    Give ``among`` as a range or a list, since its order counts. Values that must fit each other are drawn
    as one tuple.
    """
    if isinstance(among, set | frozenset) or not (values := tuple(among)):
        raise ValueError("draw needs a range or a list of at least one value, like draw(4, range(5, 9))")
    return dataclasses.field(default_factory=lambda: common, metadata={"among": values})


def student_key(text: str) -> str:
    """``text`` without the differences of case and spacing that come of typing it again."""
    visible = "".join(each for each in text if unicodedata.category(each) != "Cf")
    key = " ".join(unicodedata.normalize("NFKC", visible).casefold().split())
    if not 0 < len(key) <= LONGEST_STUDENT or not key.isprintable():
        problem = f"must be 1 to {LONGEST_STUDENT} printable characters, such as an e-mail address"
        raise InputError(problem, key="--student")
    return key


def drawn_for(kind: type[T], student: str | None) -> T:
    """A field's value rests on the student and its own name alone: a new field changes no other."""
    values = {
        each.name: among[int(_digest(f"{student}\n{each.name}"), 16) % len(among)]
        for each in _fields(kind)
        if student and (among := each.metadata.get("among"))
    }
    return kind(**values)


def version_of(drawn: object) -> str:
    """A short name for what was drawn, which does not give it away."""
    return _digest(repr(sorted((each.name, getattr(drawn, each.name)) for each in _fields(drawn))))[:8]


def _fields(kind: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(kind)


def _digest(text: str) -> str:
    """Python's own generator may give other values in another version."""
    return hashlib.sha256(text.encode()).hexdigest()
