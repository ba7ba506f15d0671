"""What the tracer saw on the links: a packet's path, and the packets that hold a deadlock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from ...rtl.noc import MeshDesign
from ...rtl.noc.deadlock import Channel, relation
from ...rtl.noc.topology import Side, Topology

Counters = Mapping[str, Sequence[int]]


class Crossing(NamedTuple):
    """A flit on the link that leaves ``node`` on ``side``."""

    cycle: int
    node: int
    side: Side
    channel: int
    source: int
    dest: int
    tag: int
    """The packet's number among its source's, modulo 256."""
    is_head: bool
    is_tail: bool


def crossings(grid: Topology, numbers: Sequence[int]) -> list[Crossing]:
    """The rows of one of the tracer's counters. It gives destinations as the header has them."""
    rows = np.reshape(numbers, (-1, len(Crossing._fields))).astype(int).tolist()
    nodes = {grid.place_bits(node): node for node in range(grid.nodes)}
    return [
        Crossing(cycle, node, Side(side), channel, source, nodes[place], tag, bool(head), bool(tail))
        for cycle, node, side, channel, source, place, tag, head, tail in rows
    ]


def explain_deadlock(design: MeshDesign, counters: Counters) -> str:
    """A cycle of waiting channels in a stalled network, with the packet at the front of each."""
    grid, routing = design.grid, design.relation
    fronts = {(f.node, f.side, f.channel): f for f in reversed(crossings(grid, counters["queued"]))}
    holders = defaultdict(list)
    for flit in crossings(grid, counters["holders"]):
        holders[flit.node, flit.source, flit.tag].append((flit.node, flit.side, flit.channel))

    allowed, waits = relation(routing), nx.DiGraph()
    for link, flit in fronts.items():
        node = grid.neighbour(flit.node, flit.side)
        wanted = holders[node, flit.source, flit.tag]
        if flit.is_head:
            held = Channel(flit.side.opposite, next(c for c in routing.classes if flit.channel in c))
            ways = [way for way, sets in allowed[held].items() if np.unpackbits(sets[node])[flit.dest]]
            wanted = [(node, way.side, channel) for way in ways for channel in way.channels]
        waits.add_edges_from((link, ahead) for ahead in wanted)

    try:
        start, *_ = nx.find_cycle(waits)[0]
    except nx.NetworkXNoCycle:
        return "No channels wait for each other in a cycle, so a flit or a credit was lost."
    ways_back = (
        nx.shortest_path(waits, ahead, start) for ahead in waits[start] if nx.has_path(waits, ahead, start)
    )
    lines = [_describe(grid, fronts[link]) for link in min(ways_back, key=len)]
    return "\n  ".join(
        [
            "These packets hold it. Each waits for the next one's channel, and the last for the first's:",
            *lines,
        ]
    )


def _describe(grid: Topology, flit: Crossing) -> str:
    part = "head" if flit.is_head else "tail" if flit.is_tail else "body"
    link = f"VC {flit.channel} from {grid.label(flit.node)} {flit.side}"
    packet = f"a packet from {flit.source} to {flit.dest}"
    return f"the {part} of {packet} has been in {link} since cycle {flit.cycle}"
