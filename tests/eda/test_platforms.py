"""What busloom installs on Macs and Arm machines, as far as the package indexes can tell from here."""

import asyncio
import json
import platform
import subprocess
import sys
from importlib import metadata

import pytest
from busloom.app import doctor
from busloom.base import ToolError
from busloom.eda import conda, tools
from manual import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from rattler import GenericVirtualPackage, PackageName, Version
from rattler.exceptions import SolverError
from rattler.package.build_string import BuildString

MACHINES = {
    "linux-64": ("Linux", "x86_64"),
    "linux-aarch64": ("Linux", "aarch64"),
    "osx-64": ("Darwin", "x86_64"),
    "osx-arm64": ("Darwin", "arm64"),
}
SYSTEMS = {"Linux": {"__linux": "5.10", "__glibc": "2.36"}, "Darwin": {"__osx": "14.0"}}
WITHOUT_WHEELS = {"linux-aarch64": {"cocotb"}}
"""pip compiles these, as docs/simulation.md says."""


def resolves(spec, name):
    """False if the index lacks a package, as a partial mirror may. A conflict among its packages raises."""
    system = SYSTEMS[MACHINES[name][0]] | {"__unix": "0"}
    virtual = [GenericVirtualPackage(PackageName(k), Version(v), BuildString("0")) for k, v in system.items()]
    try:
        return bool(asyncio.run(conda.solve(spec, [name, "noarch"], virtual)))
    except SolverError as error:
        if "no candidates" not in str(error).lower() or "__" in str(error):
            raise
        return False


@pytest.mark.soak
@pytest.mark.parametrize(
    ("spec", "name"), [(tool.conda_spec, name) for tool in tools.TOOLS for name in tool.platforms]
)
def test_what_conda_forge_is_asked_for_resolves(spec, name):
    if not resolves(spec, name):
        assert name != conda.platform_name(), "busloom could not install it on this very machine"
        pytest.skip(f"this index has only part of {name}")


def test_a_conflict_is_told_from_a_partial_index(tmp_path, monkeypatch):
    needs = {"fine": ["lib"], "partial": ["absent"], "future": ["__osx >=99"], "clash": ["lib", "rival"]}
    records = {
        f"{name}-1-0.conda": {
            "name": name,
            "version": "1",
            "build": "0",
            "build_number": 0,
            "depends": depends,
        }
        for name, depends in (needs | {"lib": [], "rival": []}).items()
    }
    records["rival-1-0.conda"]["constrains"] = ["lib >=2"]
    for folder, packages in (("osx-arm64", records), ("noarch", {})):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "repodata.json").write_text(json.dumps({"packages.conda": packages}))
    monkeypatch.setattr(conda, "CHANNEL", tmp_path.as_uri())
    assert [resolves(spec, "osx-arm64") for spec in ("fine", "partial", "absent")] == [True, False, False]
    for spec in ("future", "clash"):
        with pytest.raises(SolverError):
            resolves(spec, "osx-arm64")


def compiled_requirements(name):
    """Those of ``busloom[all]`` on that platform, direct or not, whose wheel is for one kind of machine."""
    system, machine = MACHINES[name]
    there = {"platform_system": system, "sys_platform": system.lower(), "platform_machine": machine}
    seen, waiting = set(), [("busloom", ""), ("busloom", "all")]
    while waiting:
        seen.add(wanted := waiting.pop())
        for need in map(Requirement, metadata.requires(wanted[0]) or ()):
            if not need.marker or need.marker.evaluate(there | {"extra": wanted[1]}):
                waiting += {(canonicalize_name(need.name), extra) for extra in ("", *need.extras)} - seen
    return {each for each, _ in seen if "-none-any" not in metadata.distribution(each).read_text("WHEEL")}


@pytest.mark.soak
@pytest.mark.parametrize("name", MACHINES)
def test_each_compiled_requirement_has_a_wheel(name, tmp_path):
    system, machine = MACHINES[name]
    linux = [f"manylinux{version}_{machine}" for version in ("2014", *(f"_2_{n}" for n in range(17, 37)))]
    tags = [f"--platform={tag}" for tag in (linux if system == "Linux" else [f"macosx_14_0_{machine}"])]
    wanted = compiled_requirements(name) - WITHOUT_WHEELS.get(name, set())
    assert {"numpy", "py-rattler", "wasmtime"} <= wanted
    options = ["--no-deps", "--only-binary=:all:", "--dest", tmp_path, "-c", ROOT / "constraints.txt"]
    command = [sys.executable, "-m", "pip", "download", "--quiet", *options, *tags, *wanted]
    assert (done := subprocess.run(command, capture_output=True, text=True)).returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [("linux-64", []), ("linux-aarch64", ["icarus"]), ("osx-64", ["c++"]), ("osx-arm64", ["icarus", "c++"])],
)
def test_a_bare_machine_is_promised_only_what_can_be_installed(name, by_hand, tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: MACHINES[name][0])
    monkeypatch.setattr(platform, "machine", lambda: MACHINES[name][1])
    monkeypatch.setattr(conda, "install", lambda *_, **__: pytest.fail("it cannot come from conda-forge"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("BUSLOOM_CACHE", str(tmp_path))
    monkeypatch.delenv("BUSLOOM_NO_DOWNLOAD", raising=False)
    found = doctor()
    assert [tool.name for tool in found.tools if "cannot install it" in (tool.remedy or "")] == by_hand
    assert ("never on" in found.tested) == (name != "linux-64")
    for tool in (tool for tool in tools.TOOLS if tool.name in by_hand):
        with pytest.raises(ToolError, match=r"brew install icarus-verilog|xcode-select --install"):
            tools.require(tool)
