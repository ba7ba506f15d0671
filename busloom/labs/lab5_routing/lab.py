"""Lab 5: write a routing, make it deadlock in the RTL, and fix it."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from busloom.eda.verilog import Reader
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work
from busloom.labs.networks import CYCLES_SHOWN, mesh, require_latency, watch
from busloom.models.schedules import Schedule, read_trace
from busloom.models.traffic import Packet, Traffic
from busloom.rtl.noc import MeshDesign
from busloom.rtl.noc.grid_routing import TableRouting
from busloom.rtl.noc.shapes import DIRECTIONS, Side
from busloom.tb.native.recording import Recording
from busloom.tb.saturation import find_saturation

from .borrowing import require_own
from .drawn import Drawn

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


def _routed(work: Work, routing: Path | str, **overrides: bool) -> MeshDesign:
    return mesh(work.given("mesh.toml"), routing=str(require_own(Path(routing))), **overrides)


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


def _deadlocks(work: Work[Drawn]) -> None:
    grid = _left(work).graph
    schedule = read_trace(work.file("deadlock.csv"), grid.shape, grid.routers)
    if len(schedule.packets) > MOST_PACKETS:
        raise CheckError(f"deadlock.csv has {len(schedule.packets)} packets; use at most {MOST_PACKETS}")
    if any(packet.created > _LAST_CYCLE or packet.flits > _MOST_FLITS for packet in schedule.packets):
        raise CheckError(f"deadlock.csv: send by cycle {_LAST_CYCLE}, and up to {_MOST_FLITS} flits a packet")
    recording = _replay(work, schedule)
    if not recording.deadlock:
        raise CheckError("no deadlock: every packet arrived. The waveform shows where each one waited")
    nodes, ring = [recording.places[index].node for index in recording.knot], work.drawn.ring

    def short_of(share: float, problem: str) -> Partial:
        return Partial(share, f"it deadlocks, but {problem}.\n{recording.deadlock}")

    if not work.drawn.is_own:
        if len(nodes) < LEAST_LINKS:
            raise short_of(0.5, f"round {len(nodes)} links, and the task is {LEAST_LINKS} or more")
    elif missed := [node for node in ring.corners[::2] if node not in nodes]:
        raise short_of(0, f"not through node {missed[0]}")
    elif len(nodes) != ring.links:
        raise short_of(0.5, f"round {len(nodes)} links, and the task is {ring.links}")


@cache
def _adaptive(work: Work) -> MeshDesign:
    return _routed(work, work.plugin("turns"))


def _is_safe_and_adaptive(work: Work[Drawn]) -> None:
    design = _adaptive(work)
    if not getattr(design.relation(Reader()), "block", ""):
        raise CheckError("turns.py is to be hardware: an Amaranth component, not a function")
    _require_shortest(design)
    for hop in _hops(design):
        for turn in ((str(hop.arrival.opposite), str(side)) for side in hop.ways):
            if turn == work.drawn.forbidden:
                raise CheckError(f"{hop} may go {turn[1]}, which is the turn that no router may make")
            if (hop.node, turn) == work.drawn.fault:
                raise CheckError(f"{hop} may go {turn[1]}, which is the turn that this router cannot make")
    if not any(len(hop.ways) > 1 for hop in _hops(design)):
        raise Partial(0.3, "it cannot deadlock, but no packet ever has a choice; allow more turns")


def _carries_transpose(work: Work[Drawn]) -> None:
    target = work.drawn.transpose_target
    flows = [(source, dest, target.load) for source, dest in enumerate(work.drawn.transposed)]
    require_latency(work, _adaptive(work), target, "transpose", flows=flows)


def _saturation(work: Work[Drawn]) -> float:
    """A student's own version repeats the handout's run, since the noise would hide a friend's answer."""
    seed = 1 if work.drawn.is_own else work.seed
    traffic = Traffic(load=1, packet_flits=work.drawn.packet_flits, seed=seed)
    return find_saturation(_adaptive(work), traffic).load


@cache
def _detour(work: Work) -> MeshDesign:
    return _routed(work, work.file("detour.py"))


def _avoids_broken_links(work: Work[Drawn]) -> None:
    broken = [set(ends) for ends in work.drawn.damage.links]
    for hop in _hops(design := _detour(work)):
        for side in hop.ways:
            if (link := design.graph.link_from(hop.node, side)) and {link.source, link.sink} in broken:
                raise CheckError(f"{hop} may go {side}, over a broken link")


def _detour_carries(work: Work[Drawn]) -> None:
    target, easier = work.drawn.detour_target, work.drawn.half_marks_load
    try:
        require_latency(work, _detour(work), target, "uniform")
    except CheckError as error:
        require_latency(work, _detour(work), target._replace(load=easier), "uniform")
        raise Partial(0.5, f"it carries {easier:g}; but {error}") from None


def tasks(drawn: Drawn) -> list[Task | Question]:
    links = drawn.ring.links if drawn.is_own else LEAST_LINKS
    return [
        Task("left", 10, "Step 1: shortest paths that turn only left", _turns_left),
        _Jam("jam", 10, "Step 2: the nodes round which rush.csv deadlocks, as a list", needs=["left"]),
        Task(
            "deadlock",
            15,
            f"Step 2: four packets deadlock the RTL round {links} links",
            _deadlocks,
            needs=["left"],
        ),
        Task(
            "turns", 15, "Step 3: an adaptive routing in hardware that cannot deadlock", _is_safe_and_adaptive
        ),
        Task(
            "transpose",
            15,
            f"Step 3: it carries transpose traffic {drawn.transpose_target}",
            _carries_transpose,
            needs=["turns"],
        ),
        Number(
            "saturation",
            5,
            "Step 3: its saturation under uniform traffic",
            _saturation,
            within=0.002 if drawn.is_own else 0.025,
            unit="flits/cycle",
            needs=["turns"],
        ),
        Task(
            "detour", 15, "Step 4: all nodes are reached round two broken links, safely", _avoids_broken_links
        ),
        Task(
            "detour_load",
            15,
            f"Step 4: it carries uniform traffic {drawn.detour_target}",
            _detour_carries,
            needs=["detour"],
        ),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++", "yosys"])
