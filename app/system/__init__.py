"""The system file: RTL designs for each level, beside the cluster that they stand for and its workload."""

from ...base.errors import blaming
from .keys import System
from .loading import SystemSource, is_system, load_system

__all__ = ["System", "SystemSource", "blaming", "is_system", "load_system"]
