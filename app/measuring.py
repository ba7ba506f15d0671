"""Throughput and latency of a design: at some loads, up to saturation, or under traffic that ends."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.errors import InputError
from ..base.files import user_path
from ..base.outputs import check_free, publish
from ..base.parallel import map_on_cores
from ..base.sources import Overrides, Source
from ..models import schedules
from ..models.measurement import Measurement
from ..models.traffic import Traffic
from ..rtl.design import Design
from ..rtl.kinds import load_design
from ..tb import measure as harness
from ..tb.harness import harness_of
from ..tb.saturation import Saturation, find_saturation
from .result import Result
from .sweeps.axes import values_of

if TYPE_CHECKING:
    from .noc import Bounds

MAX_LOADS = 1000
COLLECTIVE_FLITS = 1024

_OWNER, _FILES = "busloom-measure", ("points.csv", "latency.png", "links.csv", "links.png")


@dataclass(frozen=True)
class Curve(Result):
    points: Sequence[Measurement]
    saturation: Saturation | None = None
    bounds: "Bounds | None" = None
    """Of a network on chip."""
    completion_cycles: int | None = None
    """Of a trace or a collective."""
    files: Sequence[Path] = ()

    @property
    def cycles_per_cpu_s(self) -> float:
        """Of the simulation, not the build. A point from the cache keeps the time that it took."""
        return sum(point.cycles for point in self.points) / sum(point.cpu_s for point in self.points)

    def to_json(self) -> dict[str, Any]:
        return {
            "points": [point.to_json() for point in self.points],
            "cycles_per_cpu_s": self.cycles_per_cpu_s,
            **(self.saturation.to_json() if self.saturation else {}),
            **({"bounds": asdict(self.bounds)} if self.bounds else {}),
            **({"completion_cycles": self.completion_cycles} if self.completion_cycles else {}),
            "files": [str(file) for file in self.files],
        }


def measure(
    design: Source | Design,
    load: float | str | Iterable[float | str] | None = None,
    *,
    overrides: Overrides = (),
    saturation: bool = False,
    latency_limit: float | None = None,
    trace: Source | None = None,
    collective: str | None = None,
    collective_flits: int = COLLECTIVE_FLITS,
    output: Source | None = None,
    **traffic: Any,
) -> Curve:
    """``design`` at each ``load``, in flits a cycle for each source. Other keywords are keys of ``Traffic``.

    With no load, or with ``saturation``, it searches for the highest load under ``latency_limit``. In place
    of loads it can replay the CSV file ``trace``, or run one ``collective`` on ``collective_flits`` at each
    source. With ``output``, that folder gets the points as a table, and pictures.
    """
    checked = load_design(design, overrides)
    base = Traffic.parse(traffic | {"load": 1})
    searches = saturation or latency_limit is not None
    refuse_rival_traffic(load=searches or load, trace=trace, collective=collective)

    folder = None if output is None else user_path(output).absolute()
    if folder:
        check_free(folder, _OWNER, _FILES)

    if schedule := schedule_of(checked, base, trace, collective, collective_flits):
        point = harness.measure_schedule(checked, schedule, base)
        curve = Curve([point], completion_cycles=point.cycles)
    else:
        traffics = [] if load is None else [base.replace(load=each) for each in _loads(load)]
        found = find_saturation(checked, base, latency_limit) if searches or not traffics else None
        points = map_on_cores(lambda each: harness.measure(checked, each), traffics)
        curve = Curve(points or (found.points if found else []), found, _bounds(checked, base))
    if folder is None:
        return curve
    from .curves import write_files

    return replace(curve, files=publish(folder, _OWNER, lambda into: write_files(checked, curve, into)))


def refuse_rival_traffic(**ways: object) -> None:
    """Of these ways to give traffic, all but one must be ``None``."""
    if len(chosen := [name for name in ways if ways[name] is not None]) > 1:
        raise InputError(
            f"it is traffic of its own, and so is the {chosen[0]}; give one of them", key=chosen[1]
        )


def schedule_of(
    design: Design, traffic: Traffic, trace: Source | None, collective: str | None, collective_flits: int
) -> schedules.Schedule | None:
    """The packets of the trace or of the collective, if one is given."""
    if collective is None and collective_flits != COLLECTIVE_FLITS:
        raise InputError("it sizes a collective; name one, or leave this out", key="collective_flits")
    if trace is None and collective is None:
        return None
    fabric = harness_of(design).fabric(design, traffic)
    shape = fabric.grid, fabric.destinations, traffic.packet_flits
    if trace is not None:
        return schedules.read_trace(user_path(trace), *shape)
    return schedules.collective(collective or "", collective_flits, *shape)


def _loads(load: float | str | Iterable[float | str]) -> list[Any]:
    loads = (
        values_of(load, "load")
        if isinstance(load, str)
        else list(load)
        if isinstance(load, Iterable)
        else [load]
    )
    if not 1 <= len(loads) <= MAX_LOADS:
        raise InputError(f"give from 1 to {MAX_LOADS:,} loads, such as 0.1,0.3", key="load")
    return loads


def _bounds(design: Design, traffic: Traffic) -> "Bounds | None":
    if design.kind != "mesh":
        return None
    from .noc import bounds, has_streams

    return bounds(design, traffic) if has_streams(design) else None
