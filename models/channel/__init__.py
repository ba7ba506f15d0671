"""The analogue path between two SerDes: loss, noise, jitter, equalisers and clock recovery, in NumPy."""

from .keys import Channel
from .lane import Errors, Lane
from .pulse import design_path

__all__ = ["Channel", "Errors", "Lane", "design_path"]
