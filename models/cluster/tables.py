"""Tables of measurements, as spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import InputError
from ...base.files import read_text

MAX_BYTES = 64 << 20
MAX_ROWS = 200_000
_EMPTY = {"", "-", "?", "n/a", "na", "nan", "null", "unknown", "#n/a"}
_SUMMARY = re.compile(r"(?:(?:grand |sub)?totals?|sum|average):?", re.IGNORECASE)
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?$)")


@dataclass(frozen=True)
class Row:
    """One row, by column. A cell that is missing, empty or ``unknown`` reads as the default."""

    cells: Mapping[str, str]
    where: str = ""
    decimal_comma: bool = False

    def text(self, column: str, default: str = "") -> str:
        cell = self.cells.get(column, "").strip()
        return default if cell.lower() in _EMPTY else cell

    def flag(self, column: str) -> bool | None:
        words: dict[str, bool] = dict.fromkeys(("yes", "y", "true", "1", "on"), True)
        words |= dict.fromkeys(("no", "n", "false", "0", "off"), False)
        return words.get(self.text(column).lower())

    def number(self, column: str, default: float | None = None, *, most: float = 1e18) -> float:
        """Zero also reads as the default. With no default, the cell must hold a number above zero."""
        cell = re.sub(r"[\s_']", "", self.text(column))
        if self.decimal_comma and ("," in cell or re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", cell)):
            cell = cell.replace(".", "").replace(",", ".")
        elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", cell):
            cell = cell.replace(",", "")
        try:
            value = float(cell.replace(",", ".") or 0)
        except ValueError:
            value = math.nan
        if not 0 <= value <= most:
            raise self.error(column, f"must be a number from 0 to {most:g}, not {self.text(column)!r}")
        if value:
            return value
        if default is None:
            raise self.error(column, "needs a number above 0")
        return default

    def count(self, column: str, default: int | None = None, *, most: int = 10**9) -> int:
        value = self.number(column, default, most=most)
        if value % 1:
            raise self.error(column, f"must be a whole number, not {self.text(column)!r}")
        return int(value)

    def error(self, column: str, problem: str) -> InputError:
        return InputError(problem, key=column, file=self.where)


@dataclass(frozen=True)
class Table:
    kind: str
    header: list[str]
    """As the file spells it."""
    cells: list[list[str]]
    rows: list[Row]
    delimiter: str

    def with_columns(self, columns: Mapping[str, Sequence[float]]) -> str:
        """The table as CSV, with these columns added or replaced."""
        kept = [place for place, name in enumerate(self.header) if _column(name) not in columns]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, lineterminator="\n")
        writer.writerow([*(_inert(self.header[place]) for place in kept), *columns])
        for index, (cells, row) in enumerate(zip(self.cells, self.rows, strict=True)):
            added = (
                f"{values[index]:.6g}".replace(".", ".,"[row.decimal_comma]) for values in columns.values()
            )
            writer.writerow([*(_inert(cells[place]) for place in kept), *added])
        return text.getvalue()


def read_table(path: Path, kinds: Mapping[str, Sequence[str]]) -> Table:
    """The table in ``path``, of the first of ``kinds`` whose columns its header has."""
    lines = read_text(path, max_bytes=MAX_BYTES).split("\n")
    if len(lines) > MAX_ROWS + 100:
        raise InputError(f"has more than {MAX_ROWS:,} rows; split it", file=path)
    start, delimiter, kind = _find_header(lines, kinds, path)
    reader = csv.reader((line + "\n" for line in lines[start:]), delimiter=delimiter, skipinitialspace=True)
    try:
        header = next(reader)
        found = [(start + reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise InputError(
            f"line {start + reader.line_num}: {error}; is a quote unclosed?", file=path
        ) from None
    names = [_column(name) for name in header]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError("two columns have this name; keep one", key=twice[0], file=path)
    found = [(line, cells) for line, cells in found if cells != header and not cells[0].startswith("#")]
    if not found:
        raise InputError("has a header and no rows", file=path)
    for line, cells in found:
        if _SUMMARY.fullmatch(cells[0].strip()):
            raise InputError(f"line {line} sums up the others, and is no run; remove it", file=path)
        if "".join(cells[len(header) :]).strip():
            problem = (
                f"line {line} has more cells than the header; quote each cell that holds a {delimiter!r}"
            )
            raise InputError(problem, file=path)
        cells += [""] * (len(header) - len(cells))
    comma = _has_decimal_commas([cell.strip() for _, cells in found for cell in cells], delimiter)
    rows = [
        Row(dict(zip(names, cells, strict=False)), f"{path}, line {line}", comma) for line, cells in found
    ]
    return Table(kind, header, [cells for _, cells in found], rows, delimiter)


def _find_header(lines: list[str], kinds: Mapping[str, Sequence[str]], path: Path) -> tuple[int, str, str]:
    nearest: tuple[int, str, list[str]] = (0, "", [])
    for start, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            names = {_column(name) for name in line[:10_000].split(delimiter)}
            for kind, needed in kinds.items():
                if not (missing := [column for column in needed if column not in names]):
                    return start, delimiter, kind
                nearest = max(nearest, (len(needed) - len(missing), kind, missing))
    if nearest[0] > 1:
        raise InputError(f"a table of {nearest[1]} needs this column; add it", key=nearest[2][0], file=path)
    wanted = "; ".join(f"for {kind}, {', '.join(needed)}" for kind, needed in kinds.items())
    raise InputError(f"found no header row; it needs these columns: {wanted}", file=path)


def _has_decimal_commas(cells: list[str], delimiter: str) -> bool:
    """``1,234`` could be either. Other numbers decide, and failing those, semicolons mean decimal commas."""

    def shows(mark: str) -> bool:
        return any(re.fullmatch(rf"[\d., ]*\d[{mark}](\d\d?|\d{{4,}})|0[{mark}]\d+", cell) for cell in cells)

    return delimiter != "," and (shows(",") or (delimiter == ";" and not shows(".")))


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().strip('"').strip().lower())


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets the mark that keeps it text."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
