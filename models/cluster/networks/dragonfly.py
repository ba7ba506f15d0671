"""Dragonfly and Dragonfly+: groups of switches, with cables straight from each group to each other."""

import math
from collections.abc import Iterator
from itertools import combinations, product

from ....base.errors import InputError
from .base import Mark, Network, Pattern, Stage, Topology, Vertex, ceil_div


class _Groups(Topology):
    """Each group has half a radix of switches for NICs, and as many global ports as NICs."""

    def __init__(self, network: Network, nodes: int, nics: int, radix: int, nics_a_switch: int) -> None:
        super().__init__(network, nodes, nics, radix)
        self.size, self.down = radix // 2, nics_a_switch
        self.group_nics = self.size * self.down
        self.groups = ceil_div(self.endpoints, self.group_nics)
        ports = int(self.group_nics / network.oversubscription)
        if self.groups > ports + 1:
            raise InputError(
                f"{radix}-port switches join at most {(ports + 1) * self.group_nics:,} "
                "NICs in this topology, "
                f"not {self.endpoints:,}; use a larger radix or a fat tree",
                key="network.radix",
            )
        self.pair_cables = ports // max(self.groups - 1, 1)
        self.global_cables = math.comb(self.groups, 2) * self.pair_cables
        self.width = min(self.size, ceil_div(self.endpoints, self.down))
        self.bisection = min(self.endpoints / 2, self.groups**2 // 4 * self.pair_cables or math.inf)

    def _global_stage(self, pattern: Pattern, adaptive: bool) -> Stage:
        span = self.group_nics / self.nics
        routes = _routes(pattern.blocks_reached(span), self.groups, adaptive)
        traffic = pattern.leaving(span) * self.group_nics
        return Stage("the global cables", traffic, routes * self.pair_cables, self.groups)

    def _wire_groups(self, gateway: str) -> Iterator[tuple[Vertex, Vertex]]:
        for index in range(self.endpoints):
            yield self._nic(index), ("leaf", *divmod(index // self.down, self.size))
        used = [0] * self.groups
        for pair, _ in product(combinations(range(self.groups), 2), range(self.pair_cables)):
            near, far = ((gateway, group, used[group] % self.size) for group in pair)
            yield near, far
            for group in pair:
                used[group] += 1

    def mark(self, vertex: Vertex) -> Mark:
        """The groups lie round a circle, with their nodes outside. A switch's name starts with its group."""
        if vertex[0] == "nic":
            role, name, radius = "node", str(vertex[1]), 1.3
            group, place = divmod((int(vertex[1]) + 0.5) * self.nics / self.down, self.size)
        else:
            group, place = int(vertex[1]), int(vertex[2]) + 0.5
            role, name = f"{vertex[0]} switch", f"{group}.{vertex[2]}"
            radius = 1 if vertex[0] == "leaf" else 0.65
        angle = 2 * math.pi * (group + (0.8 if self.groups > 1 else 1) * place / self.width) / self.groups
        return Mark(role, name, radius * math.cos(angle), radius * math.sin(angle))

    def cable_kind(self, near: Vertex, far: Vertex) -> str:
        if near[0] == "nic":
            return super().cable_kind(near, far)
        return "within a group (local)" if near[1] == far[1] else "between groups (global)"


class Dragonfly(_Groups):
    """The balanced dragonfly: a group is a full mesh; a quarter of each switch serves NICs."""

    def __init__(self, network: Network, nodes: int, nics: int, radix: int) -> None:
        super().__init__(network, nodes, nics, radix, radix // 4)
        if self.groups > 1:
            self.trunk = 1
            self.diameter = 4 if self.pair_cables >= self.size else 5
        else:
            # A lone group has ports to spare, and joins each two switches by as many cables as they can use.
            others = max(self.width - 1, 1)
            self.trunk = min((radix - self.down) // others, ceil_div(2 * self.down, others))
            self.diameter = 2 + (self.width > 1)
        self.switches = self.groups * self.width
        self.switch_cables = self.groups * math.comb(self.width, 2) * self.trunk + self.global_cables
        self.description = f"dragonfly of {self.groups} × {self.width} switches of {radix} ports"

    def stages(self, pattern: Pattern, adaptive: bool) -> list[Stage]:
        across, span = self._global_stage(pattern, adaptive), self.down / self.nics
        abroad = across.traffic / self.group_nics
        # Traffic for another group takes a local cable at each end, unless its own switch has a way there.
        local_hops = 2 - min(self.pair_cables / self.size, 1)
        routes = _routes(pattern.blocks_reached(span), self.width, adaptive)
        others = max(self.width - 1, 1)
        load = (pattern.leaving(span) - abroad) / routes + local_hops * abroad / others
        local = Stage("the local cables", load * self.down * routes, routes * self.trunk, self.switches)
        return [local, across]

    def wiring(self) -> Iterator[tuple[Vertex, Vertex]]:
        yield from self._wire_groups("leaf")
        for group, (near, far) in product(range(self.groups), combinations(range(self.width), 2)):
            yield from [(("leaf", group, near), ("leaf", group, far))] * self.trunk


class DragonflyPlus(_Groups):
    """A group is a two-tier fat tree, and its spines hold the global cables."""

    def __init__(self, network: Network, nodes: int, nics: int, radix: int) -> None:
        super().__init__(network, nodes, nics, radix, radix // 2)
        self.leaves = ceil_div(self.endpoints, self.down)
        self.spines = self.size if self.groups > 1 else ceil_div(self.leaves * self.size, radix)
        self.switches = self.leaves + self.groups * self.spines
        self.switch_cables = self.leaves * self.size + self.global_cables
        self.diameter = 5 if self.groups > 1 else 4 if self.leaves > 1 else 2
        in_group = self.width + self.spines
        self.description = f"Dragonfly+ of {self.groups} × {in_group} switches of {radix} ports"

    @property
    def _edge(self) -> tuple[int, float]:
        return self.leaves, self.size

    def stages(self, pattern: Pattern, adaptive: bool) -> list[Stage]:
        traffic = pattern.leaving(self.down / self.nics) * self.down
        uplinks = Stage("the uplinks of the leaves", traffic, self.size, self.leaves)
        return [uplinks, self._global_stage(pattern, adaptive)]

    def wiring(self) -> Iterator[tuple[Vertex, Vertex]]:
        yield from self._wire_groups("spine")
        for leaf, spine in product(range(self.leaves), range(self.size)):
            yield ("leaf", *divmod(leaf, self.size)), ("spine", leaf // self.size, spine % self.spines)


def _routes(targets: float, members: int, adaptive: bool) -> float:
    """Ways out of one member of a full mesh. A detour crosses two cables, so it counts for half."""
    others = max(members - 1, 1)
    direct = min(targets, others)
    return direct + adaptive * (others - direct) / 2
