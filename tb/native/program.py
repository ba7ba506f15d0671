"""Building the compiled driver for a design, on Verilator or on the bit-parallel engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...base import progress
from ...base.parallel import pool
from ...eda import cache, cxx, tools
from ...eda.bitparallel import build as bitparallel
from ...eda.bitparallel.vectors import vectors
from ...eda.verilator import verilate
from ...eda.verilog import Export, export
from ..harness import Fabric, Lanes

Settings = Mapping[str, int | Sequence[int]]

_HERE = Path(__file__).parent
_INSTANCE = _HERE / "instance.cpp"
HEADERS = sorted(_HERE.glob("*.h"))
DRIVER = cxx.Unit([_HERE / "driver.cpp"], ["-O2", "-ffp-contract=off"], HEADERS)
"""Fused multiply-adds would round otherwise, and so draw other packets on Arm than on x86."""


class Program(NamedTuple):
    path: Path
    settings: Settings
    """Those that say where the design lies in this program. No result depends on them."""


def digest(adapter: Fabric) -> str:
    """A hash of all the code between the Verilog and the trips."""
    files = [*HEADERS, *DRIVER.sources, _INSTANCE, *adapter.sources]
    if adapter.lanes:
        return cache.digest_files([*files, *bitparallel.HEADERS]) + cache.digest_source("eda/bitparallel")
    return cache.digest_files(files)


def simulator(adapter: Fabric) -> str:
    if adapter.lanes:
        return f"bit-parallel, yosys {tools.require(tools.YOSYS).version}"
    return f"verilator {tools.require(tools.VERILATOR).version}"


def room(verilog: Export, adapter: Fabric, bits: int = 0) -> int:
    """The runs that fit side by side in so many lanes; by default, in one of the CPU's vectors."""
    if not adapter.lanes:
        return 1
    return max(
        1, (bits or vectors().bits) // bitparallel.Circuit(verilog, adapter.lanes.signals).floor.stride
    )


def build(verilog: Export, adapter: Fabric, runs: int = 1) -> Program:
    """The program that drives ``verilog`` through ``adapter``, for as many ``runs`` at once."""
    with progress.task(f"Compiling {verilog.top}"):
        return (
            _on_lanes(verilog, adapter, adapter.lanes, runs)
            if adapter.lanes
            else _verilated(verilog, adapter)
        )


def _sources(adapter: Fabric, suffix: str) -> list[Path]:
    return [file for file in adapter.sources if file.suffix == suffix]


def model_units(verilog: Export, name: str = "Vtop") -> list[cxx.Unit]:
    """A verilated design as ``instance.h`` offers it, through ``new_<name>``."""
    own, runtime = verilate(verilog, fast=True, name=name)
    sources, flags, headers = own[-1]
    named = [f"-DBUSLOOM_CLASS={name}", f"-DBUSLOOM_MAKER=new_{name}"]
    last = cxx.Unit([*sources, _INSTANCE], [*flags, *named], [*headers, _INSTANCE.with_suffix(".h")])
    return [*own[:-1], last, *runtime]


def _verilated(verilog: Export, adapter: Fabric) -> Program:
    units = model_units(replace(verilog, files=[*_sources(adapter, ".vlt"), *verilog.files]))
    if adapter.second:
        units += [unit for unit in model_units(export(adapter.second), "Vpart") if unit not in units]
    glue = cxx.Unit(_sources(adapter, ".cpp"), ["-O2"], [*HEADERS, *_sources(adapter, ".h")])
    return Program(cxx.program([glue, DRIVER, *units]), {})


def _on_lanes(verilog: Export, adapter: Fabric, lanes: Lanes, runs: int) -> Program:
    headers = [*bitparallel.HEADERS, *HEADERS, *_sources(adapter, ".h")]
    common = [cxx.Unit(_sources(adapter, ".cpp"), [*vectors().flags, "-O2"], headers), DRIVER]
    with pool() as threads:  # these need not wait for Yosys
        for unit in common:
            threads.submit(cxx.compiled, unit)
        units, layout = bitparallel.Circuit(verilog, lanes.signals).compile(runs)
    return Program(cxx.program([*units, *common]), {**layout.settings(), **lanes.taps(verilog, layout)})
