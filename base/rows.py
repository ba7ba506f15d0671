"""The rows of a CSV table, as people save them: any common separator, with titles, comments and gaps."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice

from .errors import InputError

Columns = Mapping[str, Sequence[str]]
"""Each column that is wanted, with the headings that it may have."""

_TITLE_LINES = 50
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$|###+$)")
"""A spreadsheet's ``#VALUE!`` or ``####`` is a cell that went wrong, and no comment."""


def rows(
    text: str, required: Columns, optional: Columns, *, file: object
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells. A missing optional cell is empty; other columns are ignored."""
    lines = io.StringIO(text)
    heading_line, separator, headings = _find_headings(lines, required, optional, file)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if not any(map(str.strip, cells)) or _COMMENT.match(cells[0]):
                continue
            line = heading_line + reader.line_num
            row = dict.fromkeys((*required, *optional), "")
            row |= {name: cell.strip() for name, cell in zip(headings, cells, strict=False) if name}
            if missing := [name for name in required if not row[name]]:
                raise InputError(
                    f"no {missing[0]}; fill it in, or remove the row", key=f"line {line}", file=file
                )
            if any(map(str.strip, cells[len(headings) :])):
                problem = f"more cells than headings; put a cell that holds {separator!r} in quotes"
                raise InputError(problem, key=f"line {line}", file=file)
            yield line, row
    except csv.Error as error:
        raise InputError(
            f"not valid CSV: {error}", key=f"line {heading_line + reader.line_num}", file=file
        ) from None


def _find_headings(
    lines: io.StringIO, required: Columns, optional: Columns, file: object
) -> tuple[int, str, list[str | None]]:
    """The line of the headings, the separator, and the name of each column that is wanted."""
    names = {heading: name for name, headings in {**required, **optional}.items() for heading in headings}
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for separator in ",;\t":
            cells = [re.sub(r"[^a-z0-9]+", "_", cell.lower()).strip("_") for cell in line.split(separator)]
            found = [names.get(cell) for cell in cells]
            if all(name in found for name in required):
                if twice := [name for name in found if name and found.count(name) > 1]:
                    raise InputError(
                        f"two columns give the {twice[0]}; keep one", key=f"line {number}", file=file
                    )
                absent = [heading for heading, name in names.items() if name not in found]
                for cell in (cell for cell in cells if cell not in names):
                    if meant := get_close_matches(cell, absent, n=1, cutoff=0.8):
                        problem = f"no column is called {cell!r}; did you mean {meant[0]!r}?"
                        raise InputError(problem, key=f"line {number}", file=file)
                return number, separator, found
    raise InputError(f"no line of headings; start the table with: {','.join(required)}", file=file)
