"""Models in NumPy: traffic and measurements, line codes and channels, links, and clusters.

The names here are the public ones. The modules below may change.
"""

from .classroom import RingAllReduce, ring_allreduce_time
from .measurement import Measurement

__all__ = ["Measurement", "RingAllReduce", "ring_allreduce_time"]
