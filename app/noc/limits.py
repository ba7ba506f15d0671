"""The least latency and the most throughput that a network's wiring and routing allow."""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from ...models.traffic import Traffic
from ...rtl import Design
from ...rtl.noc import MeshDesign
from ...rtl.noc.deadlock import INJECTION, Channel, analyse, relation
from ...rtl.noc.routing import Routing
from ...rtl.noc.topology import DIRECTIONS, Topology

CYCLES_A_HOP = 2
CYCLES_AT_ENDS = 2
_DESTINATIONS_AT_ONCE = 256


@dataclass(frozen=True)
class Bounds:
    mean_links: float
    zero_load_latency: float
    """Cycles: 2 for each link, 1 for each flit, and 2 at the ends."""
    channel_load: float
    """The offered load that fills the busiest link or port; if the routing has choices, the busiest cut."""


def has_streams(design: Design) -> TypeGuard[MeshDesign]:
    """Whether ``design`` is one network, into which the driver can look."""
    return isinstance(design, MeshDesign) and not design.axi


def bounds(design: MeshDesign, traffic: Traffic) -> Bounds:
    grid, routing = design.grid, design.relation
    shares = traffic.destinations(grid.shape, grid.nodes).shares()
    flows = _link_flows(routing, shares)
    links = float(flows.sum() / shares.sum(dtype=float))
    busiest = _busiest_cut(grid, shares) if analyse(routing).has_choice else flows.max()
    fullest = max(1, busiest, shares.sum(axis=0, dtype=float).max() / traffic.sink_ready)
    latency = CYCLES_A_HOP * links + traffic.mean_flits + CYCLES_AT_ENDS
    return Bounds(round(links, 5), round(latency, 5), round(float(1 / fullest), 5))


def _link_flows(routing: Routing, shares: np.ndarray) -> np.ndarray:
    """The load on each side of each router at an offered load of 1. Where there is a choice, flows split."""
    grid, allowed = routing.topology, relation(routing)
    flows = np.zeros((len(DIRECTIONS), grid.nodes))
    links = [
        np.array([link for link in grid.links() if link.side is side]).reshape(-1, 3) for side in DIRECTIONS
    ]
    elsewhere = shares * ~np.eye(grid.nodes, dtype=bool)
    for first in range(0, grid.nodes, _DESTINATIONS_AT_ONCE):
        dests = np.arange(first, min(first + _DESTINATIONS_AT_ONCE, grid.nodes))
        ways = {
            channel: {way: bits for way, sets in options.items() if (bits := _columns(sets, dests)).any()}
            for channel, options in allowed.items()
        }
        counts = {channel: np.maximum(1, sum(options.values())) for channel, options in ways.items()}
        moving = {INJECTION: elsewhere[:, dests]}
        while moving:
            channel = next(iter(moving))
            each = moving.pop(channel) / counts[channel]
            for way, bits in ways[channel].items():
                if not (leaving := each * bits).any():
                    continue
                flows[way.side] += leaving.sum(axis=1)
                arrived = moving.setdefault(Channel(way.side.opposite, way.channels), np.zeros_like(each))
                arrived[links[way.side][:, 2]] += leaving[links[way.side][:, 0]]
                arrived[dests, dests - first] = 0
    return flows


def _columns(sets: np.ndarray, dests: np.ndarray) -> np.ndarray:
    return np.unpackbits(sets[:, dests[0] // 8 : dests[-1] // 8 + 1], axis=1)[:, : len(dests)]


def _busiest_cut(grid: Topology, shares: np.ndarray) -> float:
    """The greatest mean load on the links that leave a band of whole columns or rows."""
    by_place = shares.reshape(grid.rows, grid.columns, grid.rows, grid.columns)
    busiest = 0.0
    for between in (by_place.sum(axis=(0, 2), dtype=float), by_place.sum(axis=(1, 3), dtype=float)):
        extent = len(between)
        for start in range(extent if grid.wrapped else 1):
            turned = np.roll(between, (-start, -start), axis=(0, 1))
            inside = turned.cumsum(axis=0).cumsum(axis=1)
            crossing = np.maximum(inside[:, -1], inside[-1, :]) - inside.diagonal()
            busiest = max(busiest, crossing.max() / (grid.nodes // extent) / (1 + grid.wrapped))
    return busiest
