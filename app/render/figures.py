"""Tables and plots that are saved as files. Plots use no global state, so any thread may draw."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...base.files import user_path, write_whole
from ...base.rows import inert, write_csv
from ...base.sources import Source


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """A column for each key of any row; those of the fullest row come first."""
    columns = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    return write_csv(
        [inert(cell) if isinstance(cell, str) else cell for cell in line]
        for line in [columns, *(map(row.get, columns) for row in rows)]
    )


def picture_path(path: Source, *, key: str) -> Path:
    """Where a picture goes, if its name ends in a format that we draw."""
    if (found := user_path(path).absolute()).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("name a file that ends in .png, .svg or .pdf", key=key, file=path)
    return found


def new_figure(width_inches: float, height_inches: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width_inches, height_inches), layout="constrained")


def logarithmic_y(axes: Any) -> None:
    """With plain numbers at the ticks, and enough of them within one decade."""
    from matplotlib.ticker import LogLocator, NullFormatter

    axes.set_yscale("log")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5), numticks=20), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter("{x:,.10g}")


def save(figure: Any, path: Path) -> Path:
    """Write ``figure`` in the format of the suffix of ``path``."""
    write_whole(path, render(figure, path.suffix[1:].lower()))
    return path


def render(figure: Any, image_format: str = "png", dpi: int = 130) -> bytes:
    """No axis of the result hides a point."""
    from matplotlib.text import Text

    from .limits import show_every_point

    for axes in figure.axes:
        show_every_point(axes)
    for text in figure.findobj(Text):
        if not text.get_text().startswith("$\\mathdefault"):  # a user's dollar signs are not mathematics
            text.set_parse_math(text.get_text() == "")
    image = io.BytesIO()
    figure.savefig(image, format=image_format, dpi=dpi)
    return image.getvalue()
