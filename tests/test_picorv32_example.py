"""The worked example: a third party's CPU boots compiled firmware through a generated interconnect."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from busloom.app import examples
from busloom.base import InputError
from busloom.eda import conda, tools
from manual import ROOT
from pyslang.syntax import SyntaxKind, SyntaxTree

EXAMPLE = ROOT / "examples" / "picorv32"
PRINTED = "hello\n1111ab11\ncdef2222\n00000003\n00000000\n"
WITH_LLVM = ["CC=clang --target=riscv32 -fuse-ld=lld", "OBJCOPY=llvm-objcopy"]


@pytest.fixture
def folder(tmp_path):
    examples("picorv32", output=tmp_path / "soc")
    return tmp_path / "soc"


def from_conda(package):
    conda.install(
        package, package, reason="For firmware", works=lambda: bool(conda.installed_prefix(package))
    )
    return conda.installed_prefix(package) / "bin"


def make(folder, *arguments, programs=()):
    tools.require(tools.ICARUS)  # the Makefile finds it, on PATH or not
    path = [Path(sys.executable).parent, *programs, os.environ["PATH"]]
    env = os.environ | {"PATH": os.pathsep.join(map(str, path)), "MAKEFLAGS": ""}
    result = subprocess.run(["make", "-s", *arguments], cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_prebuilt_firmware_boots(folder):
    assert make(folder, "IMAGE=firmware/prebuilt.hex").endswith(PRINTED)


@pytest.mark.parametrize("edited", ["soc.toml", "firmware/main.c"])
def test_a_second_copy_spares_an_edited_file(folder, edited):
    assert folder / edited in examples("PicoRV32", output=folder).files
    (folder / edited).write_text("mine")
    with pytest.raises(InputError, match=f"{edited}.*choose another folder"):
        examples("picorv32", output=folder)
    assert (folder / edited).read_text() == "mine"


def test_a_project_needs_a_folder_and_a_design_may_have_one(tmp_path):
    for name, output, words in [("picorv32", None, "-o DIR"), (None, tmp_path, "name the example")]:
        with pytest.raises(InputError, match=words):
            examples(name, output=output)
    with pytest.raises(InputError, match="picorv32"):
        examples("picorv", output=tmp_path)
    (copy,) = examples("bus_soc", output=tmp_path).files
    assert (copy, copy.read_text()) == (
        tmp_path / "bus_soc.toml",
        (ROOT / "examples/bus_soc.toml").read_text(),
    )


def test_the_top_level_has_only_connections():
    tree = SyntaxTree.fromText((EXAMPLE / "top.v").read_text())
    kinds = {each.kind for each in tree.root.members}
    assert kinds == {SyntaxKind.NetDeclaration, SyntaxKind.HierarchyInstantiation}


@pytest.mark.soak
def test_the_firmware_follows_the_design_file(folder):
    llvm = [from_conda(package) for package in ("clang", "lld", "llvm-tools")]
    assert make(folder, *WITH_LLVM, programs=llvm).endswith(PRINTED)
    first = (folder / "build/firmware.hex").read_text()

    design = folder / "soc.toml"
    design.write_text(design.read_text().replace("0x4000_00", "0x9abc_de").replace("16 KiB", "8 KiB"))
    assert make(folder, *WITH_LLVM, programs=llvm).endswith(PRINTED)
    assert (folder / "build/firmware.hex").read_text() != first
