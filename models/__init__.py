"""Models in NumPy: traffic and measurements, line codes and channels, links, and clusters."""

from .classroom import RingAllReduce, ring_allreduce_time

__all__ = ["RingAllReduce", "ring_allreduce_time"]
