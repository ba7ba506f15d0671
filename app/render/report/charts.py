"""Charts as plain data, drawn by Matplotlib."""

import base64
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ....base.units import format_size
from ....eda import cache
from .. import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^Dv"
_DASHES = ("-", "--", "-", ":", "-.")
"""So that a line which lies on another does not hide it."""
_WIRE = "#8a949e"
_MOST_NAMED = 40
_STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "busloom"}

Style = Literal["line", "marked", "points", "wires", "nodes", "switches"]


class Series(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]
    style: Style = "line"
    """``wires`` are thin lines, with a NaN between each and the next."""
    names: Sequence[str] = ()
    """Of each of the ``nodes`` or ``switches`` of a drawing."""


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_scale: Literal["linear", "log", "bytes", "none"] = "linear"
    """``log`` is for both axes; ``none`` makes a drawing, with no axes."""


def save(charts: Sequence[Chart], path: Path) -> None:
    """The charts side by side, in the format that ``path`` ends in."""
    from matplotlib import rc_context

    columns = min(len(charts), 3)
    rows = -(-len(charts) // columns)
    with rc_context(_STYLE):  # pyright: ignore[reportArgumentType]
        width, height = (9.6, 5.6) if charts[0].x_scale == "none" else (4.8, 3.3)
        figure = figures.new_figure(width * columns, height * rows)
        for place, chart in enumerate(charts, 1):
            draw = _draw_network if chart.x_scale == "none" else _draw
            draw(figure.add_subplot(rows, columns, place), chart)
        figures.save(figure, path)


def data_url(chart: Chart) -> str:
    """The chart as the source of an image. It is cached, since Matplotlib is slow to start."""

    def draw(folder: Path) -> None:
        save([chart], folder / "chart.svg")

    code = cache.digest_source("app/render/report/charts.py", "app/render/figures.py", "app/render/limits.py")
    folder = cache.entry("charts", [chart, code], draw)
    return "data:image/svg+xml;base64," + base64.b64encode((folder / "chart.svg").read_bytes()).decode()


def _draw(axes: "Axes", chart: Chart) -> None:
    from matplotlib.ticker import EngFormatter

    coloured = 0
    for series in chart.series:
        if series.style == "wires":
            axes.plot(series.x, series.y, color=_WIRE, linewidth=0.5, alpha=0.7)
            continue
        colour, marker = _COLOURS[coloured % len(_COLOURS)], _MARKERS[coloured % len(_MARKERS)]
        look = {"line": _DASHES[coloured % len(_DASHES)], "marked": f"{marker}-", "points": marker}[
            series.style
        ]
        size = 4 if len(series.x) < 100 and len(chart.series) < 6 else 2
        axes.plot(series.x, series.y, look, color=colour, markersize=size, label=series.label)
        coloured += 1
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.x_scale == "log":
        axes.set(xscale="log", yscale="log")
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
    else:
        axes.update_datalim([(0, 0)], updatex=False)
        axes.set_ylim(bottom=0)
    if chart.x_scale == "bytes":
        axes.set_xscale("log", base=2)
        axes.locator_params(axis="x", numticks=7)
        axes.xaxis.set_major_formatter(lambda size, _: format_size(int(size)))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if coloured > 1:
        axes.legend(frameon=False, fontsize=8, ncols=1 + (coloured > 6))


def _draw_network(axes: "Axes", chart: Chart) -> None:
    """The first kind of mark and of wire, which are the nodes and their cables, are grey."""
    marks = [series for series in chart.series if series.style != "wires"]
    wires = [series for series in chart.series if series.style == "wires"]
    most = max(len(series.x) for series in marks)
    for series, colour in zip(marks, cycle(("#555555", *_COLOURS)), strict=False):
        is_named = most <= _MOST_NAMED or (series.style == "switches" and len(series.x) <= _MOST_NAMED / 2)
        look, size = "o" if series.style == "nodes" else "s", 14 if is_named else 6 if most < 100 else 3
        axes.plot(series.x, series.y, look, color=colour, markersize=size, label=series.label, zorder=3)
        for name, x, y in zip(series.names, series.x, series.y, strict=True) if is_named else ():
            axes.text(x, y, name, color="white", size=7, ha="center", va="center_baseline", zorder=4)
    for series, colour in zip(wires, cycle((_WIRE, "#56b4e9", "#e69f00", "#cc79a7")), strict=False):
        width = 0.9 if len(series.x) < 400 else 0.4
        axes.plot(series.x, series.y, color=colour, linewidth=width, alpha=0.8, label=series.label)
    axes.set_title(chart.title)
    axes.set_axis_off()
    legend = axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    for line in legend.get_lines():
        line.set(markersize=8, linewidth=2)
