"""The pins of someone else's Verilog, as Verilator reads them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..base.errors import InputError
from ..base.includes import include_folders, with_includes
from . import cache, process, tools
from .verilog import ExportedPin

_DECLARATION = re.compile(r"VL_(IN|OUT)\w*\(\W*(\w+)\W*,(\d+),(\d+)")


def top_pins(files: Sequence[Path], top: str, parameters: Mapping[str, int | str]) -> list[ExportedPin]:
    """Those of the module ``top``, with these values for its parameters. Cached."""
    verilator = tools.require(tools.VERILATOR)
    options = [
        "--cc",
        "--prefix",
        "Vtop",
        "--top-module",
        top,
        "--no-timing",
        "-O0",
        "-Wno-fatal",
        "-Wno-lint",
        "-Wno-style",
    ]
    options += [f"-G{name}={value}" for name, value in parameters.items()]

    def build(folder: Path) -> None:
        includes = [f"-I{parent}" for parent in include_folders(files)]
        result = process.run(
            [verilator.path, *options, *includes, "--Mdir", ".", *files], cwd=folder, check=False
        )
        if result.returncode:
            errors = [line for line in result.stdout.splitlines() if line.startswith("%Error")]
            raise InputError(
                "Verilator cannot read it:\n" + process.tail("\n".join(errors[:5]) or result.stdout)
            )
        for unwanted in folder.glob("*.cpp"):
            unwanted.unlink()

    folder = cache.entry(
        "pins", [verilator.version, options, cache.digest_files(with_includes(files))], build
    )
    return [
        ExportedPin(name, name, int(high) - int(low) + 1, direction == "OUT")
        for direction, name, high, low in _DECLARATION.findall((folder / "Vtop.h").read_text())
    ]
