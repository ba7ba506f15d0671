"""What the labs on networks share: a latency to meet, and a waveform of the routers' buffers."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from busloom.base.errors import CheckError
from busloom.labs import Work
from busloom.models.schedules import Schedule
from busloom.models.traffic import Traffic, Trip
from busloom.rtl.kinds import load_as
from busloom.rtl.noc import MeshDesign
from busloom.rtl.noc.shapes import Side
from busloom.tb.job import PERIOD_NS
from busloom.tb.measure import measure_once, record
from busloom.tb.native.recording import Recording, Stay
from vcd import VCDWriter
from vcd.gtkw import GTKWSave

CYCLES_SHOWN = 300

_FIELDS = ("flits", "source", "dest")


class Target(NamedTuple):
    """A load to carry, and the most that its mean latency may be."""

    load: float
    cycles: int

    def __str__(self) -> str:
        return f"at {self.load:g} in {self.cycles} cycles"


def mesh(source: Any, **overrides: Any) -> MeshDesign:
    return load_as(MeshDesign, source, overrides, otherwise="has no routers")


def require_latency(work: Work, design: MeshDesign, target: Target, name: str, **keys: Any) -> None:
    """``keys`` are of the traffic called ``name``. It leaves a waveform of the first measured cycles."""
    load, limit = target
    traffic = Traffic(load=load, seed=work.seed, **keys)
    watch(work, design, traffic.replace(cycles=CYCLES_SHOWN))
    point = measure_once(design, traffic)
    if point.drained and point.latency_mean and point.latency_mean <= limit:
        return
    span = f"in cycles {traffic.warmup:,} to {traffic.warmup + traffic.cycles:,}"
    found = f"the mean latency was {point.latency_mean or 0:.1f} cycles"
    if not point.drained:
        found = f"it accepted only {point.accepted:.3f}, and the sources' queues kept growing"
    raise CheckError(f"under {name} traffic at {load:g}, {span}, {found}; the limit is {limit:g} cycles")


def watch(work: Work, design: MeshDesign, traffic: Traffic, schedule: Schedule | None = None) -> Recording:
    """Runs the RTL, and leaves a waveform: the flits in each buffer, and whose packet is at its front."""
    recording = record(design, traffic, schedule)
    names = {
        index: (f"node{place.node}", f"from_{Side(place.side)}_vc{place.channel}")
        for index, place in enumerate(recording.places)
        if place.role == "queue"
    }
    with work.waves.open("w") as file, VCDWriter(file, "1 ns", date="") as writer:
        cycle = writer.register_var("mesh", "cycle", "wire", 32)
        signals = {
            (index, field): writer.register_var(("mesh", node), f"{buffer}_{field}", "wire", 16, init)
            for index, (node, buffer) in names.items()
            for field, init in zip(_FIELDS, (0, "z", "z"), strict=True)
        }
        for now, changes in _changes(recording):
            writer.change(cycle, now * PERIOD_NS, now)
            for key, value in changes.items():
                if key in signals:
                    writer.change(signals[key], now * PERIOD_NS, value)

    groups = defaultdict(list, {"deadlock": [names[index] for index in recording.knot if index in names]})
    for node, buffer in names.values():
        groups[node].append((node, buffer))
    with work.waves.with_suffix(".gtkw").open("w") as file:
        view = GTKWSave(file)
        view.dumpfile(str(work.waves))
        view.trace("mesh.cycle[31:0]", datafmt="dec")
        for title, buffers in filter(lambda group: group[1], groups.items()):
            with view.group(title, closed=title not in ("deadlock", "node0")):
                for name in (f"{node}.{buffer}_{field}" for node, buffer in buffers for field in _FIELDS):
                    view.trace(f"mesh.{name}[15:0]", alias=name, datafmt="dec")
    return recording


def _changes(recording: Recording) -> Iterator[tuple[int, dict[tuple[int, str], Any]]]:
    """For each cycle, the new values of each buffer that a flit has entered or left."""
    first, events = recording.cycles.start, defaultdict(list)
    for stay in map(Stay._make, recording.stays.tolist()):
        if not 0 <= stay.left <= first:
            events[max(stay.arrived, first)].append((stay, True))
            events[stay.left].append((stay, False))
    held: dict[int, set[Stay]] = defaultdict(set)
    for now in recording.cycles:
        changes: dict[tuple[int, str], Any] = {}
        for stay, arrives in events[now]:
            stays = held[stay.place]
            stays.add(stay) if arrives else stays.discard(stay)
            front = min(stays, key=lambda each: each.arrived, default=None)
            ends = Trip._make(recording.trips[front.packet].tolist())[:2] if front else ("z", "z")
            changes |= {
                (stay.place, field): value for field, value in zip(_FIELDS, (len(stays), *ends), strict=True)
            }
        yield now, changes
