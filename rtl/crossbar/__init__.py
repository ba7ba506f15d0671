"""An N×M packet switch with AXI4-Stream ports."""

from .crossbar import Crossbar
from .design import CrossbarDesign

__all__ = ["Crossbar", "CrossbarDesign"]
