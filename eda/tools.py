"""The outside programs that busloom needs, and where they are."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..base.errors import ToolError
from . import conda, process, yowasp


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    programs: tuple[str, ...]
    version_flag: str
    oldest: str
    conda_spec: str
    by_hand: str
    platforms: tuple[str, ...]
    """Those on which conda-forge supplies it."""


@dataclass(frozen=True)
class Installed:
    path: Path
    version: str


_X86, _ARM = ("linux-64", "osx-64"), ("linux-aarch64", "osx-arm64")

# `verilator` is a Perl script around `verilator_bin`, which serves on a machine without Perl.
VERILATOR = Tool(
    "verilator", "simulation and measurement", ("verilator", "verilator_bin"), "--version", "5.036",
    "verilator>=5.036,<6", "https://verilator.org/guide/latest/install.html", _X86 + _ARM,
)  # fmt: skip
LENIENT = ("--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-ZEROREPL")
"""For Verilator to read Verilog that is not ours. ZEROREPL is an error even in a dead branch."""
ICARUS = Tool(
    "icarus", "simulation with --simulator icarus", ("iverilog",), "-V", "12.0", "iverilog>=12",
    "your system's iverilog package; on a Mac, `brew install icarus-verilog`", _X86,
)  # fmt: skip
# On a Mac, conda-forge's compiler comes without the system's headers and linker.
CXX = Tool(
    "c++", "compiling simulations", ("g++", "clang++"), "-dumpversion", "10", "gxx",
    "your system's g++ or clang package; on a Mac, `xcode-select --install`", ("linux-64", "linux-aarch64"),
)  # fmt: skip
YOSYS = Tool(
    "yosys", "synthesis, proofs, and measuring networks", ("yosys",), "-V", "0.60", "yosys=0.69",
    "https://github.com/YosysHQ/oss-cad-suite-build", _X86,
)  # fmt: skip
TOOLS = (VERILATOR, ICARUS, CXX, YOSYS)
_YOWASP = "BUSLOOM_YOWASP"


def find(tool: Tool) -> Installed | None:
    """The tool on PATH if it is new enough, else our own copy, else nothing. It never downloads."""
    if tool is YOSYS and _is_set(_YOWASP):
        return None
    own = conda.installed_prefix(tool.name)
    for path in (None, *([own / "bin"] if own else [])):
        for installed in _versions(tool, path):
            if _numbers(installed.version) >= _numbers(tool.oldest):
                return installed
    return None


def require(tool: Tool) -> Installed:
    """The tool, installed from conda-forge if need be and if that is allowed, or else YoWASP's build."""
    if installed := find(tool):
        return installed
    if comes_from_yowasp(tool) and (version := yowasp.version(yowasp.YOSYS)):
        return Installed(yowasp.yosys(), version)
    if comes_from_yowasp(tool) or not (_is_built(tool) and downloads_allowed()):
        raise ToolError(f"{why_missing(tool)}. {remedy(tool)}")
    conda.install(
        tool.name,
        tool.conda_spec,
        reason=why_missing(tool),
        by_hand=tool.by_hand,
        works=lambda: bool(find(tool)),
    )
    if installed := find(tool):
        return installed
    raise ToolError(f"conda-forge's {tool.name} does not run on this machine; install {tool.by_hand}")


def comes_from_yowasp(tool: Tool) -> bool:
    """Whether that takes the place of conda-forge, which builds Yosys only for x86-64."""
    return tool is YOSYS and (_is_set(_YOWASP) or not _is_built(tool))


def _is_built(tool: Tool) -> bool:
    return conda.platform_name() in tool.platforms


def downloads_allowed() -> bool:
    return not _is_set("BUSLOOM_NO_DOWNLOAD")


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "no", "false")


def why_missing(tool: Tool) -> str:
    if tool is YOSYS and _is_set(_YOWASP):
        return f"{_YOWASP} asks for the package {yowasp.YOSYS}, which is not installed"
    if old := _versions(tool, None):
        return f"{old[0].path} is version {old[0].version}, and {tool.oldest} or later is needed"
    return f"{tool.programs[0]} is not on PATH"


def remedy(tool: Tool) -> str:
    if comes_from_yowasp(tool):
        return f"Run `pip install '{yowasp.YOSYS}~=0.69.0'`"
    if not _is_built(tool):
        return f"busloom cannot install it on {conda.platform_name()}: use {tool.by_hand}"
    if downloads_allowed():
        return "It will be installed from conda-forge into the cache when it is first needed"
    return (
        f"BUSLOOM_NO_DOWNLOAD forbids a download: unset it, or put {tool.programs[0]} {tool.oldest} or later "
        f"on PATH ({tool.by_hand}, or `conda install -c conda-forge '{tool.conda_spec}'`)"
    )


def _versions(tool: Tool, folder: Path | None) -> list[Installed]:
    paths = (Path(found).absolute() for name in tool.programs if (found := shutil.which(name, path=folder)))
    probed = (_probe(path, tool.version_flag, path.stat().st_mtime_ns) for path in paths)
    return [installed for installed in probed if installed]


@cache
def _probe(path: Path, flag: str, modified: int) -> Installed | None:
    """``modified`` is here so that a program is asked again after it has been replaced."""
    try:
        output = process.run([path, flag], timeout_s=60).stdout
    except ToolError:
        return None
    # Perl may put warnings about the locale first, and those hold numbers too.
    match = re.search(r"^(?:Verilator |Yosys |Icarus Verilog version )?(\d+(?:\.\d+)*)", output, re.MULTILINE)
    return Installed(path, match[1]) if match else None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))
