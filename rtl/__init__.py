"""Synthesisable Amaranth: each kind of block in a folder, beside its frozen parameters."""

from .design import Design
from .kinds import load_design

__all__ = ["Design", "load_design"]
