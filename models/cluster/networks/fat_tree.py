"""Fat trees of one to five tiers, oversubscribed at the leaves or not, with or without rails."""

from collections.abc import Iterator

from ....base.errors import InputError
from .base import Mark, Network, Pattern, Stage, Topology, Vertex, ceil_div


class FatTree(Topology):
    """A folded Clos network. Above the leaves every tier has as many cables up as down."""

    def __init__(self, network: Network, nodes: int, nics: int, radix: int) -> None:
        super().__init__(network, nodes, nics, radix)
        self.half = radix // 2
        self.up = max(round(radix / (1 + network.oversubscription) - 1e-9), 1)
        self.down = radix - self.up
        alone = self.endpoints <= radix and (network.tiers or 1) == 1
        self.railed = network.rail_optimized and nics > 1 and not alone
        # With few nodes, a leaf takes several whole rails.
        self._rails_a_leaf = min(max(self.down // nodes, 1), nics)
        self._planes = ceil_div(nics, self._rails_a_leaf)
        if self.railed:
            self.leaves = self._planes * ceil_div(nodes, self.down)
        else:
            self.leaves = 1 if alone else ceil_div(self.endpoints, self.down)
        fewest = 1 if alone else 2
        while self.leaves > radix * self.half ** max(fewest - 2, 0):
            fewest += 1
        self.tiers = network.tiers or fewest
        if self.tiers < fewest:
            raise InputError(
                f"{self.tiers} tiers of {radix}-port switches cannot join {self.endpoints:,} NICs; "
                f"use {fewest} tiers, or a larger radix",
                key="network.tiers",
            )

        self.oversubscription = self.down / self.up if self.tiers > 1 else 1
        self.switches = sum(map(self._width, range(self.tiers)))
        self.switch_cables = (self.tiers - 1) * self.leaves * self.up
        self.diameter = 2 + 2 * sum(self.leaves > self.half**tier for tier in range(self.tiers - 1))
        self.bisection = min(self.endpoints, self.leaves * self.up if self.leaves > 1 else self.endpoints) / 2
        self.description = f"{self.tiers}-tier fat tree of {radix}-port switches"
        if self.railed:
            self.description += ", rail-optimised"
        if self.tiers > 1 and self.down > self.up + 1:
            self.description += f", oversubscribed {self.oversubscription:.3g}:1"

    @property
    def fibres(self) -> int:
        """A rail's leaf stands in another rack than most of its NICs."""
        return self.cables if self.railed else self.switch_cables

    @property
    def _edge(self) -> tuple[int, float]:
        return self.leaves, self.up

    def stages(self, pattern: Pattern, adaptive: bool) -> list[Stage]:
        stages = []
        for tier in range(self.tiers - 1):
            leaves = self.half**tier
            # A collective moves data to the right rail inside the node, so rails never cross.
            span = self.down * max(leaves, self.nics * self.railed) / self.nics
            traffic = pattern.leaving(span) * self.down
            stages.append(Stage(f"the uplinks of tier {tier + 1}", traffic, self.up, self.leaves))
        return stages

    def wiring(self) -> Iterator[tuple[Vertex, Vertex]]:
        for index in range(self.endpoints):
            node, rail = divmod(index, self.nics)
            on_rail = node // self.down * self._planes + rail // self._rails_a_leaf
            leaf = on_rail if self.railed else index // self.down
            yield self._nic(index), ("switch", 0, min(leaf, self.leaves - 1))
        uplinks: list[Vertex] = [("switch", 0, leaf) for leaf in range(self.leaves) for _ in range(self.up)]
        for tier in range(1, self.tiers):
            below, uplinks, first = iter(uplinks), [], 0
            for cables, count in self._blocks(tier):
                ends: list[Vertex] = [("switch", tier, first + cable % count) for cable in range(cables)]
                yield from zip(ends, below, strict=False)
                uplinks += sorted(ends)
                first += count

    def mark(self, vertex: Vertex) -> Mark:
        if vertex[0] == "nic":
            return Mark("node", str(vertex[1]), (int(vertex[1]) + 0.5) / self.nodes, -1)
        tier, index = int(vertex[1]), int(vertex[2])
        role = {1: "spine", self.tiers - 1: "core" if self.tiers > 2 else "spine", 0: "leaf"}
        x = (index + 0.5) / self._width(tier)
        return Mark(f"{role.get(tier, f'tier {tier + 1}')} switch", str(index), x, tier)

    def _width(self, tier: int) -> int:
        return sum(count for _, count in self._blocks(tier)) if tier else self.leaves

    def _blocks(self, tier: int) -> list[tuple[int, int]]:
        """The cables from below and the switches, for each block (pod) of ``tier``; leaves are tier 0."""
        if tier == self.tiers - 1:
            return [(self.leaves * self.up, ceil_div(self.leaves * self.up, self.radix))]
        full, rest = divmod(self.leaves, self.half**tier)
        sizes = [self.half**tier] * full + [rest] * (rest > 0)
        return [(leaves * self.up, ceil_div(leaves * self.up, self.half)) for leaves in sizes]
