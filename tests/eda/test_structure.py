"""What the bit-parallel engine reads of a top module."""

import re

import pytest
from busloom.base import ToolError
from busloom.eda.bitparallel.structure import Structure
from busloom.eda.verilog import export
from busloom.rtl.noc import MeshDesign


def route(here, dest):
    if dest.x != here.x:
        return "east" if dest.x > here.x else "west"
    return "north" if dest.y > here.y else "south"


def test_a_routing_table_that_is_longer_than_a_line_reaches_every_router():
    verilog = export(
        MeshDesign(name="noc", columns=9, rows=5, data_width=8, virtual_channels=1, routing=route)
    )
    routers = Structure(verilog.path.read_text(), verilog.top).instances
    # Each has one way to each of the other 44.
    assert [each.pins.get("identity_routes_0", 0).bit_count() for each in routers] == [44] * 45
    with pytest.raises(ToolError, match=r"cannot read this pin of \w+: \.clk"):
        Structure(re.sub(r"(?m)^ +\.clk", ".clk", verilog.path.read_text()), verilog.top)
