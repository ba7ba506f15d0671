"""The link layer: framing, LCRC, Ack and Nak, replay and credits, over the SerDes."""

from .design import LinkDesign

__all__ = ["LinkDesign"]
