"""The files of ``measure -o``: the points as a table, latency against load, and the load on each link."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..rtl.design import Design
from .figures import new_figure, save, write_csv
from .noc import has_streams
from .noc.links import draw_heat_map, link_loads

if TYPE_CHECKING:
    from .measuring import Curve

_COLUMNS = (
    "offered accepted accepted_ci packets latency_mean latency_ci network_latency_mean latency_min "
    "latency_p50 latency_p99 latency_max zero_load_latency saturated"
)
_HEIGHT = 6
"""Of the plot, in zero-load latencies."""


def write_files(design: Design, curve: "Curve", folder: Path) -> list[Path]:
    """The links are shown at the highest load that did not saturate, or else at the lowest."""
    rows = [{name: getattr(point, name) for name in _COLUMNS.split()} for point in curve.points]
    files = [write_csv(folder / "points.csv", rows)]
    points = sorted(curve.points, key=lambda point: point.offered)
    title = f"{design.name}, {points[0].traffic.get('pattern') or points[0].traffic['schedule']}"
    if not curve.completion_cycles:
        files.append(_draw_latency(curve, title, folder / "latency.png"))
    if has_streams(design):
        shown = next((point for point in reversed(points) if not point.saturated), points[0])
        loads = link_loads(design, shown)
        title += "" if curve.completion_cycles else f" at load {shown.offered:g}"
        files.append(write_csv(folder / "links.csv", [load._asdict() for load in loads]))
        files.append(draw_heat_map(design, loads, title, folder / "links.png"))
    return files


def _draw_latency(curve: "Curve", title: str, file: Path) -> Path:
    searched = curve.saturation.points if curve.saturation else []
    by_load = {point.offered: point for point in (*searched, *curve.points) if point.latency_mean is not None}
    loads, points = sorted(by_load), [by_load[load] for load in sorted(by_load)]
    figure = new_figure(7, 4.4)
    axes = figure.subplots()
    intervals = [0 if point.saturated else point.latency_ci or 0 for point in points]
    means = [point.latency_mean or 0 for point in points]
    axes.errorbar(loads, means, intervals, fmt="o-", capsize=3, label="Mean, with its 95% interval")
    axes.plot(loads, [point.latency_p99 for point in points], ".:", color="C0", label="99th percentile")

    floor = min((point.zero_load_latency or 1 for point in points), default=1)
    if bounds := curve.bounds:
        floor = bounds.zero_load_latency
        axes.axhline(floor, color="C2", linestyle="--", label=f"Zero-load bound, {floor:.1f} cycles")
        axes.axvline(
            bounds.channel_load,
            color="C3",
            linestyle="--",
            label=f"Channel-load bound, {bounds.channel_load:.3g}",
        )
    if found := curve.saturation:
        axes.axvline(found.load, color="0.4", linestyle=":", label=f"Saturation, {found.load:g}")
    widest = max([*loads, curve.bounds.channel_load if curve.bounds else 0.01])
    tallest = max(_HEIGHT * floor, 1.2 * min(means, default=0))
    axes.set(title=title, xlim=(0, 1.05 * widest), ylim=(0, tallest))
    axes.set(xlabel="Offered load (flits a cycle for each source)", ylabel="Packet latency (cycles)")
    axes.grid(alpha=0.3)
    axes.legend()
    return save(figure, file)
