"""Whatever is cached of a user's Verilog is made again when a file that it includes changes."""

from busloom.eda.synth import netlist
from busloom.eda.top_pins import top_pins
from busloom.eda.verilog import Export
from busloom.rtl import load_design


def test_an_edit_to_a_nested_include_is_seen(tmp_path):
    top = tmp_path / "top.v"
    top.write_text('`define DEFS "defs.vh"\n`include `DEFS\nmodule top(input [`W-1:0] a); endmodule\n')
    (tmp_path / "defs.vh").write_text('`include "width.vh"\n// and not "top.v" again\n')
    design = load_design("axi_4x4", {"external.files": [str(top)]})
    hashes = set()
    for width in (3, 5):
        (tmp_path / "width.vh").write_text(f"`define W {width}\n")
        assert [pin.width for pin in top_pins([top], "top", {})] == [width]
        assert [pin.width for pin in netlist.top_pins(netlist.Rtl([top], "top"))] == [width]
        hashes |= {Export("top", [top], [], []).sha256, design.fingerprint()}
    assert len(hashes) == 4
