"""An estimate of a network's area, from its buffers, crossbars and wires."""

from math import dist, sqrt
from typing import NamedTuple

from busloom.rtl.noc import MeshDesign

HEADER_BITS = 14
"""Beside each flit's data in a network of 64 nodes: its source, its destination and two flags."""


class Prices(NamedTuple):
    """The area of one bit of each."""

    buffer: float
    crosspoint: float
    wire: float
    """For the length of a tile's side."""


def radices(design: MeshDesign) -> list[int]:
    """The ports of each router: one for each node, and one for each neighbour."""
    counts = [len(nodes) for nodes in design.graph.endpoints_at]
    for link in design.graph.links:
        counts[link.source] += 1
    return counts


def area(design: MeshDesign, prices: Prices) -> float:
    ports = radices(design)
    buffers = sum(ports) * design.virtual_channels * design.buffer_depth
    crosspoints = sum(count**2 for count in ports)
    wire = sum(_length(design, link.source, link.sink) for link in design.graph.links)
    each_bit = prices.buffer * buffers + prices.crosspoint * crosspoints + prices.wire * wire
    return each_bit * (design.data_width + HEADER_BITS)


def widest(design: MeshDesign, prices: Prices, budget: float) -> int:
    """The most bytes that its flits can have."""
    each_bit = area(design, prices) / (design.data_width + HEADER_BITS)
    return int(budget / each_bit - HEADER_BITS) // 8


def _length(design: MeshDesign, source: int, sink: int) -> float:
    """In tiles. The nodes of a router, or under it in a tree, lie in a square."""
    here, there = map(design.graph.coordinates, (source, sink))
    if design.topology == "fat_tree":
        return sqrt(len(design.graph.endpoints_at[0]) ** max(here[-1], there[-1]))
    return dist(here, there) * sqrt(design.concentration)
