"""Plug-ins: a user's own Amaranth, Verilog or Python function, named in a design file."""

from .plug import Offered, Plug, VerilogReader, is_hardware, netlist_of
from .python import load, running
from .reference import anchored, choice_or_plugin, is_plugin, source_of, split

__all__ = [
    "Offered",
    "Plug",
    "VerilogReader",
    "anchored",
    "choice_or_plugin",
    "is_hardware",
    "is_plugin",
    "load",
    "netlist_of",
    "running",
    "source_of",
    "split",
]
