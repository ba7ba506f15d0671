"""A network on chip: wormhole routers with virtual channels, as a mesh, a torus or a ring."""

from .design import MeshDesign
from .tables import Node

__all__ = ["MeshDesign", "Node"]
