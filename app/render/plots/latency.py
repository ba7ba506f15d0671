"""Latency against load."""

import math
from typing import Any

from ....models.measurement import Measurement
from ....models.traffic import Traffic
from ...results.measuring import Curve
from ..figures import logarithmic_y, new_figure

_HEIGHT = 6
"""In zero-load latencies. A plot that must be taller is logarithmic, so that the knee can still be seen."""


def title_of(point: Measurement) -> str:
    return f"{point.design['name']}, {point.traffic.get('schedule') or Traffic.parse(point.traffic).title}"


def latency_figure(curve: Curve) -> Any:
    """With the points that the search for saturation tried, if there was one."""
    found = curve.saturation
    by_load = {p.offered: p for p in (*(found.points if found else ()), *curve.points)}
    loads, points = sorted(by_load), [by_load[load] for load in sorted(by_load)]
    figure = new_figure(7, 4.4)
    axes = figure.subplots()
    intervals = [0 if point.saturated else point.latency_ci or 0 for point in points]
    means = [point.latency_mean or math.nan for point in points]
    below = [
        min(interval, mean - 1) for interval, mean in zip(intervals, means, strict=True)
    ]  # none is under 1
    axes.errorbar(loads, means, [below, intervals], fmt="o-", capsize=3, label="Mean, with its 95% interval")
    tails = [point.latency_p99 or math.nan for point in points]
    axes.plot(loads, tails, ".:", color="C0", label="99th percentile")
    if past := [(p.offered, p.latency_mean) for p in points if p.saturated and p.latency_mean]:
        axes.plot(*zip(*past, strict=True), "o", color="C0", mfc="white", zorder=3, label="Saturated")

    floor, widest = min((point.zero_load_latency or 1 for point in points), default=1), 0.01
    if bounds := curve.bounds:
        floor, widest = bounds.zero_load_latency, bounds.channel_load
        axes.axhline(floor, color="C2", linestyle="--", label=f"Zero-load bound, {floor:.1f} cycles")
        axes.axvline(widest, color="C3", linestyle="--", label=f"Channel-load bound, {widest:.3g}")
    if found:
        axes.axvline(found.load, color="0.4", linestyle=":", label=f"Saturation, {found.load:g}")
    if sustained := found and found.sustained_throughput:
        axes.axvline(sustained, color="C1", linestyle="-.", label=f"Sustained throughput, {sustained:g}")
    if any(latency > _HEIGHT * floor for latency in (*means, *tails)):
        logarithmic_y(axes)
    else:
        axes.set_ylim(0, _HEIGHT * floor)
    axes.set(title=title_of(curve.points[0]), xlim=(0, 1.05 * max([widest, *loads])))
    axes.set(xlabel="Offered load (flits a cycle for each source)", ylabel="Packet latency (cycles)")
    axes.grid(alpha=0.3)
    axes.legend(loc="best", fontsize=9)
    return figure
