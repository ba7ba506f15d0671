"""Rings and tori: one small switch beside each node, joined to its neighbours."""

import math
from collections.abc import Iterator
from itertools import product
from operator import mul

from ....base.errors import InputError
from .base import Mark, Network, Pattern, Stage, Topology, Vertex

_DIMENSIONS = {"ring": 1, "torus2d": 2, "torus3d": 3}


class Torus(Topology):
    """Neighbours share half as many cables as a node has NICs: a ring run both ways then just fits."""

    def __init__(self, network: Network, nodes: int, nics: int, radix: int) -> None:
        super().__init__(network, nodes, nics, radix)
        dimensions = _DIMENSIONS[network.topology]
        self.sides = _sides(nodes, dimensions)
        if nodes >= 2**dimensions and len(self.sides) < dimensions:
            side = math.ceil(nodes ** (1 / dimensions))
            raise InputError(
                f"{nodes} nodes do not divide into {dimensions} dimensions; "
                f"use a count such as {side**dimensions}, or another topology",
                key="network.topology",
            )
        self.trunk = math.ceil(nics / 2 / network.oversubscription)
        self.oversubscription = nics / 2 / self.trunk
        self.switches = nodes
        self.switch_cables = nodes * len(self.sides) * self.trunk
        self.diameter = 2 + sum(side // 2 for side in self.sides)
        self.bisection = min(2 * nodes // max(self.sides, default=1) * self.trunk, self.endpoints / 2)
        shape = f"{'×'.join(map(str, self.sides))} torus" if len(self.sides) > 1 else f"ring of {nodes}"
        self.description = f"{shape}, with {self.trunk} cable{'s' * (self.trunk > 1)} between neighbours"

    @property
    def ports_bought(self) -> int:
        return self.endpoints + 2 * self.switch_cables

    def stages(self, pattern: Pattern, adaptive: bool) -> list[Stage]:
        stages, inner = [], 1
        for axis, side in zip("xyz", self.sides, strict=False):
            step = max(pattern.stride / inner, 1)
            members = min(pattern.members * pattern.stride / inner, side) / step
            if members <= 1:
                hops = 0
            elif pattern.kind == "ring":
                hops = min(step, side / 2)
            else:
                # The busiest cable of a closed ring carries its mean; an open stretch has twice that.
                closed = members * step >= side
                hops = step * (members**2 // 4) / members * (1 if closed else 2)
                hops *= pattern.members / (pattern.members - 1)
            stages.append(Stage(f"the {axis} cables", hops * self.nics / 2, self.trunk, 2 * self.nodes))
            inner *= side
        return stages

    def wiring(self) -> Iterator[tuple[Vertex, Vertex]]:
        places = [place[::-1] for place in product(*map(range, reversed(self.sides)))]
        for index in range(self.endpoints):
            yield self._nic(index), ("switch", *places[index // self.nics])
        for place, (axis, side), _ in product(places, enumerate(self.sides), range(self.trunk)):
            neighbour = (*place[:axis], (place[axis] + 1) % side, *place[axis + 1 :])
            yield ("switch", *place), ("switch", *neighbour)

    def mark(self, vertex: Vertex) -> Mark:
        """A switch has the number of its node, which is drawn beside it."""
        is_node = vertex[0] == "nic"
        strides = [math.prod(self.sides[:axis]) for axis in range(len(self.sides))]
        node = int(vertex[1]) if is_node else sum(map(mul, map(int, vertex[1:]), strides))
        role = "node" if is_node else "switch"
        if len(self.sides) < 2:
            angle, radius = 2 * math.pi * node / self.nodes, 1.25 if is_node else 1
            return Mark(role, str(node), radius * math.cos(angle), radius * math.sin(angle))
        x, y, z = (*(node // stride % side for stride, side in zip(strides, self.sides, strict=True)), 0)[:3]
        depth, aside = z / self.sides[-1], 0.18 * is_node
        return Mark(role, str(node), x + 0.7 * depth + aside, y + 0.55 * depth - aside)

    def cable_kind(self, near: Vertex, far: Vertex) -> str:
        if near[0] == "nic":
            return super().cable_kind(near, far)
        if len(self.sides) < 2:
            return "round the ring"
        return next(f"along {axis}" for axis, a, b in zip("xyz", near[1:], far[1:], strict=False) if a != b)


def _sides(nodes: int, dimensions: int) -> list[int]:
    """The most even way to write ``nodes`` as a product, longest side first, with no side of 1."""
    if dimensions == 1 or nodes == 1:
        return [nodes] * (nodes > 1)
    shortest = [side for side in range(2, round(nodes ** (1 / dimensions)) + 1) if nodes % side == 0]
    options = [sorted([side, *_sides(nodes // side, dimensions - 1)], reverse=True) for side in shortest]
    return min(options, key=lambda sides: (-len(sides), sides), default=[nodes])
