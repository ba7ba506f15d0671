"""An ECP5 bitstream, from Verilog and pin constraints."""

from pathlib import Path

from ...base import progress
from .. import cache
from . import nextpnr
from .clock import Timing, read_report
from .families import FAMILIES
from .netlist import FLATTEN, Rtl, yosys


def ecp5_bitstream(rtl: Rtl, constraints: str, device: str, package: str) -> tuple[bytes, Timing]:
    """``constraints`` is the text of an LPF file. A clock that misses its frequency is a ``ToolError``."""
    script = f"{FAMILIES['ecp5'].synthesis} -top {rtl.top}; {FLATTEN}; write_json netlist.json"
    chip = [f"--{device}", "--package", package]
    flags = [*chip, "--lpf", "pins.lpf", "--json", "netlist.json"]

    def build(folder: Path) -> None:
        nextpnr.run("ecp5", "nextpnr_ecp5", chip, folder)  # refuses a wrong package before the long part
        (folder / "pins.lpf").write_text(constraints, encoding="utf-8")
        yosys(rtl.files, script, folder)
        nextpnr.run(
            "ecp5", "nextpnr_ecp5", [*flags, "--textcfg", "routed.txt", "--report", "report.json"], folder
        )
        nextpnr.run("ecp5", "ecppack", ["--compress", "routed.txt", "top.bit"], folder)
        for large in ("netlist.json", "routed.txt"):
            (folder / large).unlink()

    with progress.task(f"Building a bitstream of {rtl.top}"):
        folder = cache.entry(
            "bitstreams", [rtl.identity(), script, constraints, flags, nextpnr.version("ecp5")], build
        )
    return (folder / "top.bit").read_bytes(), read_report(folder / "report.json")
