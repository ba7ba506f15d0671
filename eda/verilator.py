"""Verilator: from Verilog to C++, and from that to a program. No ``make`` is needed."""

import re
from collections.abc import Sequence
from functools import cache as remembered
from pathlib import Path
from typing import NamedTuple

from ..base.includes import include_folders
from . import cache, cxx, process, tools
from .verilog import Export

_WAIVED = {
    '-rule DECLFILENAME -file "{}"': "Every module is in one file.",
    # By its words, because a Verilator that lacks the rule refuses its name.
    '-file "{}" -match "Procedural assignment to declaration with initial value*"': (
        "PROCASSINIT: registers have a power-up value, as an FPGA gives them, as well as a reset."
    ),
}
"""The only warnings of ``-Wall`` that busloom's Verilog draws, each with its reason."""

_UNIT_BYTES = 1_500_000
"""Of generated C++ in one compiler run: enough to outweigh the headers, little enough to bound memory."""
_MANY_COPIES = 12
_WIDEST_TRACED = 1 << 16
"""Bits. Verilator leaves a wider signal out of the waves without a word, by default from as few as 256."""


class Model(NamedTuple):
    """What a program that holds the C++ class ``Vtop`` is built from."""

    own: Sequence[cxx.Unit]
    """The last is compiled without optimisation."""
    runtime: Sequence[cxx.Unit]


def verilate(
    verilog: Export,
    *,
    fast: bool,
    vpi: bool = False,
    waves: bool = False,
    coverage: bool = False,
    name: str = "Vtop",
) -> Model:
    """The model of ``verilog``: ``fast`` to run, or else fast to compile.

    ``vpi`` makes the top's pins public, and no other signal, which would multiply the time to compile.
    ``coverage`` counts lines, branches and toggles.
    ``pins.inc``, among the headers, has a line ``PIN(name, width)`` for each pin, ``prefixes.inc`` a line
    ``PREFIX("default", "chosen")`` for each port that the user has named, and ``clocks.inc``
    a line ``CLOCK(name, reset, reset_active_low)`` for each clock.
    A second model in one program needs another ``name`` for its class.
    """
    verilator = tools.require(tools.VERILATOR)
    pins = {pin.verilog_name: pin.width for pin in verilog.pins}
    pins |= {name: 1 for clock in verilog.clocks for name in (clock.name, clock.reset)}
    clocks = [f"CLOCK({each.name}, {each.reset}, {each.reset_active_low:d})\n" for each in verilog.clocks]
    prefixes = [f'PREFIX("{each.replaces}", "{each.prefix}")\n' for each in verilog.ports if each.replaces]
    options = ["--cc", "--prefix", name, "--top-module", verilog.top, "--timescale", "1ns/1ps"]
    options += [*tools.LENIENT, "--no-decoration", "--output-split-cfuncs", "2000"]
    options += ["-O3", "--x-assign", "fast", "--x-initial", "fast"] if fast else []
    options += ["--vpi"] * vpi + ["--trace", "--trace-max-width", str(_WIDEST_TRACED)] * waves
    options += ["--coverage-line", "--coverage-toggle"] * coverage
    shared = [] if fast else _share_code(verilog)
    options += ["-fno-dfg"] * bool(shared)

    def build(folder: Path) -> None:
        public = [f'public_flat_rw -module "{verilog.top}" -var "{pin}"' for pin in pins if vpi]
        (folder / "public.vlt").write_text("\n".join(["`verilator_config", *public, *shared, ""]))
        (folder / "pins.inc").write_text("".join(f"PIN({pin}, {bits})\n" for pin, bits in pins.items()))
        (folder / "clocks.inc").write_text("".join(clocks))
        (folder / "prefixes.inc").write_text("".join(prefixes))
        folders = [f"-I{parent}" for parent in include_folders(verilog.files, verilog.includes)]
        process.run(
            [verilator.path, *options, *folders, "--Mdir", ".", "public.vlt", *verilog.files], cwd=folder
        )

    key = [verilator.version, options, verilog.sha256, pins, clocks, prefixes]
    folder = cache.entry("verilator", key, build)
    include = _root(verilator.path) / "include"
    # A new release may change the runtime's headers, and leave a source as it was.
    release = [include / "verilated_config.h"]
    headers = [*sorted([*folder.glob("*.h"), *folder.glob("*.inc")]), *release]
    common = [f"-I{include}", f"-I{include / 'vltstd'}", "-faligned-new"]
    common += [] if vpi else ["-DVL_TIME_CONTEXT"]
    flags = [*common, f"-DVM_TRACE={waves:d}", f"-DVM_TRACE_VCD={waves:d}", f"-DVM_VPI={vpi:d}"]
    flags += ["-DVM_COVERAGE=1"] * coverage

    sources = sorted(folder.glob("*.cpp"))
    hot = [source for source in sources if fast and "Slow" not in source.stem]
    cold = [source for source in sources if source not in hot]
    own = [
        cxx.Unit(batch, [*flags, level], headers)
        for group, level in ((hot, "-O2"), (cold, "-O0"))
        for batch in _batches(group)
    ]
    groups = [["", "_threads"], *[["_dpi", "_vpi"]] * vpi, *[["_vcd_c"]] * waves, *[["_cov"]] * coverage]
    runtime = [
        cxx.Unit([include / f"verilated{part}.cpp" for part in parts], [*common, "-O1"], release)
        for parts in groups
    ]
    return Model(own, runtime)


def lint(files: Sequence[Path], top: str, options: Sequence[str | Path] = ()) -> str:
    """Verilator's warnings and errors about these files; empty if they are clean."""
    verilator = tools.require(tools.VERILATOR)
    command = [verilator.path, "--lint-only", "--quiet", "--top-module", top, *options, *files]
    result = process.run(command, check=False)
    return result.stdout if result.returncode else ""


def waiver(file_name: str) -> str:
    """The ``.vlt`` file with which our Verilog of this name passes ``-Wall``. It waives no other file."""
    lines = [
        "`verilator_config",
        f"// Give this to Verilator before {file_name}. Without -Wall it is not needed.",
    ]
    for which, reason in _WAIVED.items():
        lines += ["", f"// {reason}", *(f"lint_off {which.format(lead + file_name)}" for lead in ("", "*/"))]
    return "\n".join([*lines, ""])


def _share_code(verilog: Export) -> list[str]:
    """Directives that let the many copies of one module, such as a router, share their C++.

    Verilator otherwise folds what drives each copy's inputs into a function for that copy alone.
    """
    text, directives = "".join(file.read_text(errors="replace") for file in verilog.files), []
    for module, ports in re.findall(r"^module (\w+) \((.*?)^\);", text, re.MULTILINE | re.DOTALL):
        if len(re.findall(rf"^ +{module} \w+ \(", text, re.MULTILINE)) >= _MANY_COPIES:
            inputs = [
                name for name in re.findall(r"input +wire (?:\[.*\] )?(\w+)", ports) if "clk" not in name
            ]
            directives.append(f'no_inline -module "{module}"')
            directives += [f'public_flat_rd -module "{module}" -var "{name}"' for name in inputs]
    return directives


def _batches(sources: Sequence[Path]) -> list[list[Path]]:
    batches: list[list[Path]] = []
    size = _UNIT_BYTES
    for source in sources:
        if size >= _UNIT_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(source)
        size += source.stat().st_size
    return batches


@remembered
def _root(verilator: Path) -> Path:
    return Path(process.run([verilator, "--getenv", "VERILATOR_ROOT"]).stdout.strip().splitlines()[-1])
