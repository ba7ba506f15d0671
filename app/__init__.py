"""One function for each command. Each is imported on first use, so that the command line starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checkup import doctor
    from .cluster.claims import claims
    from .cluster.health import check
    from .cluster.questions import collective, libraries, plan, serve, train
    from .cluster.tables import fit, predict
    from .encoding import encode
    from .example_files import examples
    from .eyes import eye
    from .file_schema import schema
    from .fpga_build import bitstream
    from .generate import gen
    from .link import compare_links, price_link
    from .measuring import measure
    from .noc import path
    from .proving import prove
    from .rollup import run
    from .scaling import area_against_ports
    from .simulation import sim
    from .sweeps import sweep
    from .synthesis import synth
    from .system import load_system

_MODULES = {
    "area_against_ports": "scaling",
    "bitstream": "fpga_build",
    "check": "cluster.health",
    "claims": "cluster.claims",
    "collective": "cluster.questions",
    "compare_links": "link",
    "doctor": "checkup",
    "encode": "encoding",
    "examples": "example_files",
    "eye": "eyes",
    "fit": "cluster.tables",
    "gen": "generate",
    "libraries": "cluster.questions",
    "load_system": "system",
    "measure": "measuring",
    "path": "noc",
    "plan": "cluster.questions",
    "predict": "cluster.tables",
    "price_link": "link",
    "prove": "proving",
    "run": "rollup",
    "schema": "file_schema",
    "serve": "cluster.questions",
    "sim": "simulation",
    "sweep": "sweeps",
    "synth": "synthesis",
    "train": "cluster.questions",
}

__all__ = [
    "area_against_ports",
    "bitstream",
    "check",
    "claims",
    "collective",
    "compare_links",
    "doctor",
    "encode",
    "examples",
    "eye",
    "fit",
    "gen",
    "libraries",
    "load_system",
    "measure",
    "path",
    "plan",
    "predict",
    "price_link",
    "prove",
    "run",
    "schema",
    "serve",
    "sim",
    "sweep",
    "synth",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
