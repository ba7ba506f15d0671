"""Building a design for cocotb in each simulator, and the command that runs it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import find_libpython
from cocotb_tools import config

from ..base.errors import ToolError
from ..eda import cache, cxx, process, tools
from ..eda.icarus import compile_command
from ..eda.verilator import verilate
from ..eda.verilog import Export

WAVES_FILE = "waves.vcd"


@dataclass(frozen=True)
class Simulation:
    """A build that is ready to run, in a folder of its own."""

    command: process.Command
    env: dict[str, str]
    counts_code: bool = False
    """Whether it leaves line and toggle coverage."""


def _verilator(verilog: Export, waves: bool, coverage: bool) -> Simulation:
    (first, *rest), runtime = verilate(verilog, fast=False, vpi=True, waves=waves, coverage=coverage)
    main = config.share_dir / "lib" / "verilator" / "verilator.cpp"
    run_path = ["-Xlinker", "-rpath", "-Xlinker", str(config.libs_dir)]
    link = [f"-L{config.libs_dir}", *run_path, "-lcocotbvpi_verilator"]
    program = cxx.program([first._replace(sources=[*first.sources, main]), *rest, *runtime], link)
    tracing = ["--trace", "--trace-file", WAVES_FILE] if waves else []
    env = _environment(verilog) | {"COCOTB_TRUST_INERTIAL_WRITES": "1"}
    return Simulation([program, *tracing], env, counts_code=coverage)


def _icarus(verilog: Export, waves: bool, coverage: bool) -> Simulation:
    icarus = tools.require(tools.ICARUS)
    dump = f'initial begin $dumpfile("{WAVES_FILE}"); $dumpvars(0, {verilog.top}); end' if waves else ""

    def build(folder: Path) -> None:
        (folder / "waves.v").write_text(f"`timescale 1ns / 1ps\nmodule busloom__waves; {dump} endmodule\n")
        files = [Path("waves.v"), *verilog.files]
        process.run(
            compile_command(files, [verilog.top, "busloom__waves"], folder, verilog.includes), cwd=folder
        )

    folder = cache.entry(
        "icarus", [str(icarus.path), icarus.version, verilog.top, verilog.sha256, waves], build
    )
    vvp, library = icarus.path.with_name("vvp"), config.lib_entry("vpi", "icarus")
    return Simulation([vvp, "-n", "-m", library, folder / "sim.vvp"], _environment(verilog))


SIMULATORS: dict[str, Callable[[Export, bool, bool], Simulation]] = {
    "verilator": _verilator,
    "icarus": _icarus,
}
"""Each takes the Verilog, and whether waves and code coverage are wanted."""


def _environment(verilog: Export) -> dict[str, str]:
    libpython = find_libpython.find_libpython()
    if libpython is None:
        raise ToolError("cocotb needs Python's shared library, and this Python has none; install libpython3")
    # The user's settings for other cocotb projects could drop tests, or read X as 0. Empty means unset.
    unset = {name: "" for name in os.environ if name.startswith("COCOTB_") and "_LOG_" not in name}
    return unset | {
        "COCOTB_USER_COVERAGE": "0",  # or cocotb takes make's COVERAGE=1 as its own
        "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_TOPLEVEL": verilog.top,
        "COCOTB_ANSI_OUTPUT": "0",
        "COCOTB_REWRITE_ASSERTION_FILES": "",  # it costs seconds, and the benches word their own failures
        "OPENBLAS_NUM_THREADS": "1",
    }
