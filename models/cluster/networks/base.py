"""What every topology offers: its parts, its graph, and the load that traffic puts on its cables."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import Field

from ....base.schema import Schema

if TYPE_CHECKING:
    import networkx

Vertex = tuple[str | int, ...]
"""``("nic", node, rail)``, or a switch: its role, then its place."""


class Network(Schema):
    """The scale-out network: the ``[network]`` table of a system file."""

    topology: Literal["fat_tree", "dragonfly", "dragonfly_plus", "torus2d", "torus3d", "ring"] = "fat_tree"
    """How the switches are joined."""
    radix: int | None = Field(default=None, ge=4, le=1024)
    """Ports on a switch; by default those of the interconnect's usual switch."""
    tiers: int | None = Field(default=None, ge=1, le=5)
    """Tiers of switches in a fat tree; by default the fewest that hold the cluster."""
    oversubscription: float = Field(default=1, ge=1, le=64)
    """The oversubscription of a fat tree's leaves, a dragonfly's global cables, or a torus's cables."""
    rail_optimized: bool = True
    """A fat tree's leaf takes the same NIC of many nodes, not all the NICs of a few."""
    routing: Literal["adaptive", "ecmp"] | None = None
    """By default adaptive on InfiniBand, and ECMP on RoCE and TCP."""
    flows: int = Field(default=4, ge=1, le=1024)
    """The flows (queue pairs) into which a connection is split, each hashed on its own by ECMP."""
    placement: Literal["packed", "scattered"] = "packed"
    """Whether neighbouring ranks sit on neighbouring nodes."""
    failed_links: int = Field(default=0, ge=0, le=1_000_000)
    """Cables between switches that are down, at random places."""
    slow_links: int = Field(default=0, ge=0, le=1_000_000)
    """Cables between switches that run at ``slow_link_speed``."""
    slow_link_speed: float = Field(default=0.5, ge=0.001, le=1)
    """The speed of a slow cable, as a share of the full rate."""


class Pattern(NamedTuple):
    """Every NIC sends at its full rate, within sets of ``members`` nodes that lie ``stride`` apart.

    A ``ring`` sends to the next member; ``alltoall`` sends to all the others evenly.
    """

    kind: Literal["ring", "alltoall"]
    members: int
    stride: int = 1

    def leaving(self, span: float) -> float:
        """The share of the traffic that leaves an aligned block of ``span`` nodes."""
        together = min(max(span / self.stride, 1), self.members)
        if together == self.members:
            return 0
        return 1 / together if self.kind == "ring" else (self.members - together) / (self.members - 1)

    def blocks_reached(self, span: float) -> float:
        """The other blocks of ``span`` nodes to which one block sends."""
        return 1 if self.kind == "ring" else max(self.members / max(span / self.stride, 1) - 1, 1)


class Stage(NamedTuple):
    """A set of identical bundles of parallel cables, such as the uplinks of each leaf."""

    name: str
    traffic: float
    """The traffic into one bundle, as a multiple of one NIC's rate."""
    cables: float
    """The cables in one bundle."""
    bundles: float


class Mark(NamedTuple):
    """A node or a switch in a drawing."""

    role: str
    """Such as ``node`` or ``leaf switch``."""
    name: str
    x: float
    y: float


class Topology(ABC):
    """A network for ``nodes`` nodes of ``nics`` NICs. Every cable runs at the NICs' rate.

    Each topology's constructor sets the attributes below, from closed forms.
    """

    description: str
    switches: int
    switch_cables: int
    """Cables with a switch at both ends."""
    diameter: int
    """The most cables on the way from one NIC to another."""
    bisection: float
    """The fewest cables that join one half of the NICs to the other."""

    def __init__(self, network: Network, nodes: int, nics: int, radix: int) -> None:
        self.network, self.nodes, self.nics, self.radix = network, nodes, nics, radix
        self.endpoints = nodes * nics

    @property
    def cables(self) -> int:
        return self.endpoints + self.switch_cables

    @property
    def fibres(self) -> int:
        """The cables that are optical. Copper reaches from a NIC to a switch in its own rack."""
        return self.switch_cables

    @property
    def ports_bought(self) -> int:
        return self.switches * self.radix

    @property
    def most_failures(self) -> int:
        """The most cables that can fail at random, with better than even odds that no switch is cut off."""
        switches, cables = self._edge
        likely = self.switch_cables * (0.5 / switches) ** (1 / cables)
        return max(int(min(likely, self.switch_cables - self.switches + 1)), 0)

    @property
    def _edge(self) -> tuple[int, float]:
        """The switches that hold NICs, and the cables from each to other switches."""
        return self.switches, 2 * self.switch_cables / self.switches

    @abstractmethod
    def stages(self, pattern: Pattern, adaptive: bool) -> list[Stage]:
        """Where ``pattern`` loads the cables between switches."""

    @abstractmethod
    def wiring(self) -> Iterator[tuple[Vertex, Vertex]]:
        """The two ends of every cable."""

    @abstractmethod
    def mark(self, vertex: Vertex) -> Mark:
        """How a drawing shows a switch, or the node of a NIC."""

    def cable_kind(self, near: Vertex, far: Vertex) -> str:
        """Words that follow "cables" in a drawing's legend, for ends in the order of ``wiring``."""
        return f"between a {self.mark(near).role} and a {self.mark(far).role}"

    def graph(self) -> "networkx.MultiGraph":
        import networkx

        return networkx.MultiGraph(list(self.wiring()))

    def _nic(self, index: int) -> Vertex:
        return ("nic", *divmod(index, self.nics))


def ceil_div(total: int, each: int) -> int:
    return -(-total // each)
