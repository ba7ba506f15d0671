"""From a design's Verilog to the compiled kernels and their layout, each step cached."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from ...base.errors import ToolError
from ...base.includes import with_includes
from ...base.parallel import map_on_cores
from .. import cache, cxx, tools
from ..verilog import Export
from . import netlist
from .kernel import Slots, Writer
from .layout import Floor, Layout
from .structure import Structure
from .vectors import vectors

HEADERS = sorted(Path(__file__).parent.glob("*.h"))

_KERNEL_HEADERS = [header for header in HEADERS if header.stem in ("kernel", "lanes")]
_SLOTS = TypeAdapter(Slots)


class Signals(NamedTuple):
    """Patterns for the names of signals, in any module."""

    payload: Sequence[str]
    """Inputs whose bits are all treated alike. They change only the speed."""
    constant: Sequence[str]
    """Inputs that never change. No output may follow any other within a cycle."""
    probes: Sequence[str]
    """What is read inside."""


class Circuit:
    """A top module that is only instances and wires. What no output of an instance needs is left out."""

    def __init__(self, verilog: Export, signals: Signals) -> None:
        self._verilog, self._signals = verilog, signals
        self.floor = _floor_of(verilog.path.read_text(), verilog.top)
        structure = self.floor.structure
        (clock,) = verilog.clocks
        inputs = {pin.verilog_name for pin in verilog.pins if not pin.is_output}
        given = {netlist.CLOCK: clock.name, netlist.RESET: "~" * clock.reset_active_low + clock.reset}
        for instance in structure.instances:
            for pin, wire in instance.pins.items():
                is_plain = isinstance(wire, int) or wire in self.floor.drivers or wire in inputs
                if wire != given[pin] if pin in given else not is_plain:
                    raise ToolError(f"{pin} of {instance.name} is joined to {wire}, which is no plain wire")

    def compile(self, copies: int) -> tuple[list[cxx.Unit], Layout]:
        cpu, needed = vectors(), ceil(copies * self.floor.stride / 64)
        words = min(1 << (needed - 1).bit_length(), cpu.bits // 64)
        together, modules = cpu.bits // 64 // words, self.floor.structure.modules
        folders = map_on_cores(lambda module: self._kernel(module, together), modules)
        flags = [*cpu.flags, "-O1", f"-DLANE_WORDS={words}"]
        units = [cxx.Unit([folder / "kernel.cpp"], flags, _KERNEL_HEADERS) for folder in folders]
        kernels = {
            module: (_id_of(folder), _SLOTS.validate_json((folder / "slots.json").read_bytes()))
            for module, folder in zip(modules, folders, strict=True)
        }
        return units, Layout(self.floor, kernels, words, together, copies)

    def _kernel(self, module: str, together: int) -> Path:
        (name, text), others = self.floor.structure.alone(module), self._verilog.files[:-1]
        made_of = [text, cache.digest_files(with_includes(others)), self._signals]
        made_by = [tools.require(tools.YOSYS).version, cache.digest_source("eda/bitparallel")]

        def synthesise(folder: Path) -> None:
            (own := folder / "module.v").write_text(text)
            netlist.synthesise([*others, own], name, self._signals.payload, self._signals.probes, folder)

        def write(folder: Path) -> None:
            gates = netlist.read(cache.entry("gates", [made_of, made_by], synthesise), name)
            constant = [
                pin for pin in gates.inputs if any(fnmatchcase(pin, p) for p in self._signals.constant)
            ]
            writer = Writer(gates, constant, together)
            (folder / "kernel.cpp").write_text(writer.source(_id_of(folder)))
            (folder / "slots.json").write_bytes(_SLOTS.dump_json(writer.slots()))

        return cache.entry("kernels", [made_of, made_by, together], write)


@lru_cache(maxsize=2)
def _floor_of(text: str, top: str) -> Floor:
    return Floor(Structure(text, top))


def _id_of(folder: Path) -> int:
    return int(folder.stem[:15], 16)
