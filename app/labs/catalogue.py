"""Which labs there are: those of the course, and any folder of a teacher's."""

import os
import re
from importlib.resources import files
from pathlib import Path

from ...base.errors import InputError, suggest
from ...base.files import read_text, user_path
from ...base.sources import Source
from ..results.labs import Entry, Labs

DEFINITION, STARTER, HANDOUT, TEMPLATE = "lab.py", "starter", "README.md", ".jinja"
MAX_BYTES = 1 << 20


def list_labs() -> Labs:
    """The labs, in the order of a course."""
    entries: list[Entry] = []
    for definition in Path(str(files("busloom"))).glob(f"labs/lab*_*/{DEFINITION}"):
        number, _, name = definition.parent.name.removeprefix("lab").partition("_")
        entries.append(_entry(definition.parent, int(number), name))
    return Labs(sorted(entries, key=lambda entry: entry.number or 0))


def find(name: Source | int) -> Entry:
    """A teacher's folder, or else the lab called ``bus``, ``1``, ``lab1`` or ``01-bus``."""
    folder = user_path(str(name))
    if os.path.isfile(folder / DEFINITION):  # noqa: PTH113 - this one never raises
        return _entry(folder.resolve(), None, folder.resolve().name)
    if os.sep in str(name):
        raise InputError(
            f"no lab is there; name the folder that holds {DEFINITION} and {STARTER}/", file=name
        )
    return of_the_course(name)


def of_the_course(name: Source | int) -> Entry:
    entries = list_labs().labs
    typed = re.sub(r"^(lab)?0*", "", re.sub(r"[\W_]", "", str(name).lower()))
    for entry in entries:
        if typed in (entry.name, str(entry.number), f"{entry.number}{entry.name}"):
            return entry
    fix = suggest(typed, [entry.name for entry in entries])
    raise InputError(f"no lab is called {str(name)!r}, and no folder of that name holds {DEFINITION}; {fix}")


def _entry(folder: Path, number: int | None, name: str) -> Entry:
    for handout in (folder / STARTER / HANDOUT, folder / STARTER / f"{HANDOUT}{TEMPLATE}"):
        if handout.is_file():
            heading = re.search(r"(?m)^# +(?:Lab \d+: )?(.*)", read_text(handout, max_bytes=MAX_BYTES))
            return Entry(number, name, heading[1].strip() if heading else name, folder)
    raise InputError(f"it has no handout; write one as {STARTER}/{HANDOUT}", file=folder)
