"""Scale-out networks: closed forms for their parts and their contention, and explicit graphs."""

from .base import Network, Pattern, Topology
from .contention import contention
from .dragonfly import Dragonfly, DragonflyPlus
from .fat_tree import FatTree
from .torus import Torus

__all__ = ["TOPOLOGIES", "FatTree", "Network", "Pattern", "Topology", "build", "contention"]

TOPOLOGIES: dict[str, type[FatTree | Dragonfly | DragonflyPlus | Torus]] = {
    "fat_tree": FatTree,
    "dragonfly": Dragonfly,
    "dragonfly_plus": DragonflyPlus,
    "torus2d": Torus,
    "torus3d": Torus,
    "ring": Torus,
}


def build(network: Network, nodes: int, nics: int, usual_radix: int = 64) -> Topology:
    return TOPOLOGIES[network.topology](network, nodes, nics, network.radix or usual_radix)
