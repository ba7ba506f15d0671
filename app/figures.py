"""Tables and plots that are saved as files. Plots use no global state, so any thread may draw."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base.files import write_whole


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> Path:
    """A column for each key of any row; those of the fullest row come first."""
    columns = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    text = io.StringIO()
    csv.writer(text).writerows(
        map(_cell, line) for line in [columns, *(map(row.get, columns) for row in rows)]
    )
    write_whole(path, text.getvalue())
    return path


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


def new_figure(width_inches: float, height_inches: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width_inches, height_inches), layout="constrained")


def save(figure: Any, path: Path) -> Path:
    """Write ``figure`` in the format of the suffix of ``path``."""
    write_whole(path, render(figure, path.suffix[1:]))
    return path


def render(figure: Any, image_format: str, dpi: int = 130) -> bytes:
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if not text.get_text().startswith("$\\mathdefault"):  # a user's dollar signs are not mathematics
            text.set_parse_math(text.get_text() == "")
    image = io.BytesIO()
    figure.savefig(image, format=image_format, dpi=dpi)
    return image.getvalue()
