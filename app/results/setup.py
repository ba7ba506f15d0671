"""The results of ``examples``, ``schema`` and ``doctor``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...base.records import Hidden, Inline, Record
from ...base.sources import Example
from . import Result


class Examples(Result):
    """The designs and systems that come with busloom."""

    examples: Sequence[Example]
    by_name: Hidden[bool]
    """Whether one was asked for by its name."""
    files: Sequence[Path] = ()
    """What was copied, if a folder was given."""


class FileSchema(Result):
    """A JSON Schema of design or system files."""

    schema: Inline[dict[str, Any]]


class ToolStatus(Record):
    """One outside tool or optional package."""

    name: str
    purpose: str
    found: bool
    version: str | None = None
    path: Path | None = None
    remedy: str = ""
    """How to get it, if it is missing."""


class Installation(Result):
    """The outside tools that are at hand, and the folder of the cache."""

    tools: Sequence[ToolStatus]
    cache: Path
    tested: str = ""
    """What has been tried on this kind of machine."""
