"""nextpnr and its bitstream packer, from the WebAssembly builds on PyPI."""

import platform
import re
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from subprocess import CompletedProcess

from ...base.errors import InputError, ToolError
from .. import cache, process

_FULL = re.compile(
    r"no BELs remaining|Failed to expand region|Unable to find legal placement|Unable to place"
)


class DoesNotFit(ToolError):
    """The design has more cells of some kind than the device."""


def version(family: str) -> str:
    try:
        return metadata.version(f"yowasp-nextpnr-{family}")
    except metadata.PackageNotFoundError:
        raise ToolError(
            f"nextpnr for {family} is not installed: pip install 'busloom[fpga]', "
            "or pass --no-clock for the area alone"
        ) from None


def run(family: str, program: str, arguments: Sequence[str], folder: Path) -> None:
    """Run ``program``, such as ``ecppack``. It sees ``folder``, so paths are relative to that."""
    start = f"import sys, yowasp_nextpnr_{family} as tools; sys.exit(tools.run_{program}(sys.argv[1:]))"

    def launch(words: Sequence[str], cwd: Path, compiled: Path, *, check: bool) -> CompletedProcess[str]:
        command = [sys.executable, "-c", start, *words]
        return process.run(command, cwd=cwd, env={"YOWASP_CACHE_DIR": str(compiled)}, check=check)

    # Left to itself, YoWASP compiles into the home folder, with no lock, over a file that another run maps.
    compiled = cache.entry(
        "nextpnr",
        [family, program, version(family), metadata.version("wasmtime"), platform.machine()],
        lambda into: launch(["--version"], into, into, check=True),
    )
    result = launch(arguments, folder, compiled, check=False)
    if result.returncode and _FULL.search(result.stdout):
        raise DoesNotFit(f"the design does not fit the device:\n{process.tail(result.stdout, 3)}")
    if result.returncode and (package := re.search(r"Unsupported package .*'", result.stdout)):
        raise InputError(f"{package[0]}; see the board's manual", key="--package")
    if result.returncode:
        raise ToolError(
            f"{program} failed with status {result.returncode}:\n{process.tail(result.stdout, 8)}"
        )
