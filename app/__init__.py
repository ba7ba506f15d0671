"""One function for each command. Each is imported on first use, so that the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checkup import doctor
    from .generate import gen
    from .measuring import measure
    from .simulation import sim

_MODULES = {
    "doctor": "checkup",
    "gen": "generate",
    "measure": "measuring",
    "sim": "simulation",
}

__all__ = ["doctor", "gen", "measure", "sim"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
