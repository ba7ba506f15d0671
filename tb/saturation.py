"""The search for the load at which a design saturates."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from ..base.errors import InputError
from ..models.measurement import SATURATED_LATENCY, Measurement
from ..models.traffic import Traffic
from ..rtl.design import Design
from .measure import measure

LOADS = [thousandths / 1000 for thousandths in (*range(1, 100), *range(100, 1001, 5))]


@dataclass(frozen=True)
class Saturation:
    load: float
    """The highest load tried whose mean latency is under the limit; 0 if there is none."""
    latency_limit: float
    points: list[Measurement]
    """Those of the search, by load."""

    @property
    def last_stable(self) -> Measurement:
        return next((point for point in self.points if point.offered == self.load), self.points[0])

    def to_json(self) -> dict[str, Any]:
        return {"saturation": self.load, "latency_limit": self.latency_limit}


def check_latency_limit(limit: float | None) -> None:
    if limit is not None and not 0 < limit < 1e9:
        raise InputError(
            f"must be a number of cycles above 0 and below 1e9, not {limit}", key="latency_limit"
        )


def find_saturation(design: Design, traffic: Traffic, latency_limit: float | None = None) -> Saturation:
    """Bisect on the load of ``traffic``, to 0.005, or to 0.001 below a load of 0.1.

    The limit defaults to three times the zero-load latency. To compare designs, give them the same one.
    """
    check_latency_limit(latency_limit)
    points: list[Measurement] = []

    def limit(point: Measurement) -> float:
        return latency_limit or SATURATED_LATENCY * (point.zero_load_latency or 0)

    def is_past(load: float) -> bool:
        points.append(point := measure(design, traffic.replace(load=load)))
        return not point.drained or (point.latency_mean or 0) >= limit(point) > 0

    stable = bisect_left(LOADS, True, key=is_past)
    return Saturation(
        LOADS[stable - 1] if stable else 0.0, limit(points[0]), sorted(points, key=lambda p: p.offered)
    )
