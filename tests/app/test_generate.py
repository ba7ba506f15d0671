import json
import re
from pathlib import Path

import pytest
from busloom.app import gen
from busloom.base import InputError
from busloom.eda import cache, process, tools, verilator


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project")
    gen("bus_soc", folder)
    gen("bus_soc", folder, overrides={"name": "second", "managers": 2, "weights": [1, 3]})
    return folder


def test_two_cores_and_their_instantiations_live_in_one_project(folder):
    for name in ("bus_soc", "second"):
        (folder / f"use_{name}.v").write_text(
            f'`timescale 1ns / 1ps\nmodule use_{name};\n`include "{name}.veo"\nendmodule\n'
        )
    files = [folder / name for name in ("bus_soc.v", "second.v", "use_bus_soc.v", "use_second.v")]
    icarus = tools.require(tools.ICARUS).path
    assert process.run([icarus, "-g2005", "-Wall", "-tnull", *files], cwd=folder).stdout == ""


def test_the_waiver_is_all_that_wall_needs(folder):
    assert verilator.lint([folder / "bus_soc.v"], "bus_soc", ["-Wall"]) != ""
    assert verilator.lint([folder / "bus_soc.vlt", folder / "bus_soc.v"], "bus_soc", ["-Wall"]) == ""


def test_the_address_map_as_json_and_in_c(folder):
    regions = json.loads((folder / "bus_soc.json").read_text())["regions"]
    assert [(r["name"], r["base"], r["size"], r["port"]) for r in regions] == [
        ("rom", 0, 49152, "m00_wb"),
        ("ram", 0x4000_0000, 1 << 20, "m01_wb"),
        ("uart", 0xF000_0010, 16, "m02_wb"),
    ]
    checks = "BUS_SOC_ROM_SIZE == 49152 && BUS_SOC_UART_BASE == 0xF0000010 && SECOND_RAM_LAST == 0x400FFFFF"
    (folder / "use.cpp").write_text(f'#include "bus_soc.h"\n#include "second.h"\nstatic_assert({checks});\n')
    process.run([tools.require(tools.CXX).path, "-std=c++17", "-Werror", "-fsyntax-only", folder / "use.cpp"])


def test_no_file_holds_a_path_of_this_machine(folder):
    places = [folder.name, str(cache.root()), str(Path(__file__).parents[2])]
    texts = {path.name: path.read_text() for path in folder.glob("bus_soc.*")}
    assert len(texts) == 7
    assert [name for name, text in texts.items() if any(place in text for place in places)] == []


def test_the_datasheet_stands_alone(folder):
    page = (folder / "bus_soc.html").read_text()
    assert all(words in page for words in ("<svg", "uart at 0xf0000010", "dat_w[31:0]", "max_burst"))
    assert not re.search(r"\b(src|href)=", page)


def test_a_design_cannot_have_the_name_of_one_of_its_pins(tmp_path):
    with pytest.raises(InputError, match="name: 'clk' is also the name of one of its pins"):
        gen("bus_soc", tmp_path, overrides={"name": "clk"})
