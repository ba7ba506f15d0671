"""The coverage of one design, added up over its tests, benches, simulators and seeds."""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ...base.errors import ToolError
from .plan import Plan

HITS_FILE = "hits.jsonl"
CODE_FILE = "coverage.dat"
"""Verilator's own name, and its own format, which ``verilator_coverage`` reads."""

_KINDS = {"v_line": "line", "v_branch": "line", "v_toggle": "toggle"}
_RECORD = re.compile(r"^C '(.*)' (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Listing:
    """A file of Verilog. Each of its many points holds it, so its text is neither printed nor copied."""

    name: str
    text: str = field(repr=False)


class CodePoint(NamedTuple):
    """A block, an arm of a branch, or an edge of one bit. The instances of a module share it."""

    kind: str
    """``line`` or ``toggle``."""
    file: Listing
    line: int
    column: int
    what: str
    """Verilator's words, such as ``else`` or ``count[3]:0->1``."""


@dataclass
class Tally:
    """The counts of one design. Several threads may add to it at once."""

    goals: dict[str, str] = field(default_factory=dict)
    bins: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The hits of each planned bin, by its point and its name."""
    unplanned: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What the monitors saw that has no bin in this design."""
    code: Counter[CodePoint] = field(default_factory=Counter)
    _lock: Lock = field(default_factory=Lock)

    def add_hits(self, plan: Plan, folder: Path, failed_ns: Sequence[tuple[float, float]]) -> None:
        """Add the hits that were left in ``folder``, except those in the spans of time of failed tests."""
        path = folder / HITS_FILE
        tests = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        with self._lock:
            self.goals |= plan.goals()
            self.bins.update(dict.fromkeys(plan.bins(), 0))
            for test in tests:
                if not any(start <= test["started_ns"] <= stop for start, stop in failed_ns):
                    for point, name, count in test["hits"]:
                        (self.bins if (point, name) in self.bins else self.unplanned)[point, name] += count

    def add_code(self, files: Sequence[Path], folder: Path) -> None:
        """Verilator's counts in these files."""
        if not (folder / CODE_FILE).exists():
            raise ToolError(f"Verilator left no {CODE_FILE} in {folder}; see the log there")
        listings = {
            file.name: Listing(file.name, sys.intern(file.read_text(errors="replace"))) for file in files
        }
        with self._lock:
            for text, count in _RECORD.findall((folder / CODE_FILE).read_text(errors="replace")):
                keys = dict(pair.split("\x02", 1) for pair in text.split("\x01")[1:])
                # The build is cached by the files' contents, so it may have read them in another folder.
                file, kind = listings.get(Path(keys["f"]).name), _KINDS.get(keys["page"].partition("/")[0])
                if file and kind:
                    self.code[CodePoint(kind, file, int(keys["l"]), int(keys["n"]), keys["o"])] += int(count)
