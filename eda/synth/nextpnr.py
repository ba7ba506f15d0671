"""nextpnr and its bitstream packer, from the WebAssembly builds on PyPI."""

import re
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ...base.errors import ToolError
from .. import process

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


def run(family: str, program: str, arguments: Sequence[str], folder: Path) -> str:
    """The output of ``program``, such as ``ecppack``. It sees ``folder``, so paths are relative to that."""
    version(family)
    start = f"import sys, yowasp_nextpnr_{family} as tools; sys.exit(tools.run_{program}(sys.argv[1:]))"
    result = process.run([sys.executable, "-c", start, *arguments], cwd=folder, check=False)
    if result.returncode and _FULL.search(result.stdout):
        raise DoesNotFit(f"the design does not fit the device:\n{process.tail(result.stdout, 3)}")
    if result.returncode:
        raise ToolError(
            f"{program} failed with status {result.returncode}:\n{process.tail(result.stdout, 8)}"
        )
    return result.stdout
