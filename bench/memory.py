"""The memory that a process used."""

import resource
import sys


def peak_mb(usage: resource.struct_rusage) -> float:
    """In 10⁶ bytes. macOS counts bytes, and Linux KiB."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
