"""Interconnects from gates to clusters.

``busloom.app`` has one function for each command, ``busloom.rtl`` the Amaranth blocks, and
``busloom.models`` the models. Each is imported on first use, so that the command line starts fast.
"""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name in ("app", "models", "rtl"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
