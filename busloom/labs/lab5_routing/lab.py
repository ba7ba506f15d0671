"""Lab 5: write a routing, make it deadlock in the RTL, and fix it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from busloom.eda.verilog import Reader
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work
from busloom.labs.networks import CYCLES_SHOWN, Target, mesh, require_latency, watch
from busloom.models.schedules import Schedule, read_trace
from busloom.models.traffic import Packet, Traffic
from busloom.rtl.noc import MeshDesign
from busloom.rtl.noc.grid_routing import TableRouting
from busloom.rtl.noc.shapes import DIRECTIONS, Side
from busloom.tb.native.recording import Recording
from busloom.tb.saturation import find_saturation

BROKEN_LINKS = ({5, 6}, {6, 10})
MOST_PACKETS, LEAST_LINKS = 4, 8
"""Of the student's deadlock."""

_LAST_CYCLE, _MOST_FLITS = 200, 64


class _Hop(NamedTuple):
    """A state that some packet can reach, and the ways on that the routing allows."""

    node: int
    arrival: Side
    dest: int
    ways: list[Side]

    def __str__(self) -> str:
        came = "starts there" if self.arrival is Side.LOCAL else f"came in from the {self.arrival}"
        return f"at node {self.node}, a packet for node {self.dest} that {came}"


def _hops(design: MeshDesign) -> Iterator[_Hop]:
    routing, nodes = design.relation(Reader()), design.graph.routers
    assert isinstance(routing, TableRouting)
    entries = np.frombuffer(routing.entries, np.uint8).reshape(-1, nodes, nodes)
    states = [(node, Side.LOCAL, dest) for node in range(nodes) for dest in range(nodes) if node != dest]
    seen = set(states)
    for node, arrival, dest in states:
        ways = [side for side in DIRECTIONS if entries[arrival % len(entries), node, dest] >> side & 1]
        yield _Hop(node, arrival, dest, ways)
        for side in ways:
            link = design.graph.link_from(node, side)
            if link and link.sink != dest and (state := (link.sink, side.opposite, dest)) not in seen:
                seen.add(state)
                states.append(state)


def _require_shortest(design: MeshDesign) -> None:
    for hop in _hops(design):
        (x, y), (dest_x, dest_y) = map(design.graph.coordinates, (hop.node, hop.dest))
        for side in hop.ways:
            if side.step[0] * (dest_x - x) + side.step[1] * (dest_y - y) <= 0:
                raise CheckError(f"{hop} may go {side}, which leads no nearer")


def _routed(work: Work, routing: object, **overrides: bool) -> MeshDesign:
    return mesh(work.given("mesh.toml"), routing=str(routing), **overrides)


@cache
def _left(work: Work) -> MeshDesign:
    return _routed(work, work.file("left.py"), allow_deadlock=True)


def _replay(work: Work, schedule: Schedule) -> Recording:
    traffic = Traffic(load=1, packet_flits=_MOST_FLITS, warmup=0, cycles=CYCLES_SHOWN)
    return watch(work, _left(work), traffic, schedule)


def _turns_left(work: Work) -> None:
    _require_shortest(design := _left(work))
    for hop in _hops(design):
        x, y = hop.arrival.opposite.step
        for side in hop.ways:
            if side.step == (y, -x):
                raise CheckError(f"{hop} may go {side}, which is a right turn")
    pairs = [work.rng.sample(range(design.graph.routers), 2) for _ in range(10)]
    _replay(work, Schedule("lone packets", [Packet(a, b, 4, 25 * n) for n, (a, b) in enumerate(pairs)]))


class _Jam(Question):
    def is_right(self, work: Work, text: str) -> bool:
        grid = _left(work).graph
        recording = _replay(work, read_trace(work.given("rush.csv"), grid.shape, grid.routers))
        listed = re.findall(r"\d+(?:\.\d+)?", text)  # as in 0, 1 -> 4
        return set(map(float, listed)) == {recording.places[index].node for index in recording.knot}


def _deadlocks(work: Work) -> None:
    grid = _left(work).graph
    schedule = read_trace(work.file("deadlock.csv"), grid.shape, grid.routers)
    if len(schedule.packets) > MOST_PACKETS:
        raise CheckError(f"deadlock.csv has {len(schedule.packets)} packets; use at most {MOST_PACKETS}")
    if any(packet.created > _LAST_CYCLE or packet.flits > _MOST_FLITS for packet in schedule.packets):
        raise CheckError(f"deadlock.csv: send by cycle {_LAST_CYCLE}, and up to {_MOST_FLITS} flits a packet")
    recording = _replay(work, schedule)
    if not recording.deadlock:
        raise CheckError("no deadlock: every packet arrived. The waveform shows where each one waited")
    if len(recording.knot) < LEAST_LINKS:
        found = f"it deadlocks, but round {len(recording.knot)} links, and the task is {LEAST_LINKS} or more"
        raise Partial(0.5, f"{found}.\n{recording.deadlock}")


@cache
def _adaptive(work: Work) -> MeshDesign:
    return _routed(work, work.plugin("turns"))


def _is_safe_and_adaptive(work: Work) -> None:
    design = _adaptive(work)
    if not getattr(design.relation(Reader()), "block", ""):
        raise CheckError("turns.py is to be hardware: an Amaranth component, not a function")
    _require_shortest(design)
    if not any(len(hop.ways) > 1 for hop in _hops(design)):
        raise Partial(0.3, "it cannot deadlock, but no packet ever has a choice; allow more turns")


@cache
def _detour(work: Work) -> MeshDesign:
    return _routed(work, work.file("detour.py"))


def _avoids_broken_links(work: Work) -> None:
    for hop in _hops(design := _detour(work)):
        for side in hop.ways:
            if (link := design.graph.link_from(hop.node, side)) and {link.source, link.sink} in BROKEN_LINKS:
                raise CheckError(f"{hop} may go {side}, over a broken link")


def _detour_carries(work: Work) -> None:
    try:
        require_latency(work, _detour(work), Target(0.3, 24), "uniform")
    except CheckError as error:
        require_latency(work, _detour(work), Target(0.2, 24), "uniform")
        raise Partial(0.5, f"it carries 0.2; but {error}") from None


def tasks(drawn: object) -> list[Task | Question]:
    return [
        Task("left", 10, "Step 1: shortest paths that turn only left", _turns_left),
        _Jam("jam", 10, "Step 2: the nodes round which rush.csv deadlocks, as a list", needs=["left"]),
        Task(
            "deadlock", 15, "Step 2: four packets deadlock the RTL round 8 links", _deadlocks, needs=["left"]
        ),
        Task(
            "turns", 15, "Step 3: an adaptive routing in hardware that cannot deadlock", _is_safe_and_adaptive
        ),
        Task(
            "transpose",
            15,
            "Step 3: it carries transpose traffic at 0.5 in 20 cycles",
            lambda work: require_latency(
                work, _adaptive(work), Target(0.5, 20), "transpose", pattern="transpose"
            ),
            needs=["turns"],
        ),
        Number(
            "saturation",
            5,
            "Step 3: its saturation under uniform traffic",
            lambda work: find_saturation(_adaptive(work), Traffic(load=1, seed=work.seed)).load,
            within=0.025,
            unit="flits/cycle",
            needs=["turns"],
        ),
        Task(
            "detour", 15, "Step 4: all nodes are reached round two broken links, safely", _avoids_broken_links
        ),
        Task(
            "detour_load",
            15,
            "Step 4: at a uniform load of 0.3, in 24 cycles",
            _detour_carries,
            needs=["detour"],
        ),
    ]


LAB = Lab(tasks, tools=["verilator", "c++", "yosys"])
