import os

import pytest
from busloom.app.blocks.area_scaling import area_against_ports
from busloom.app.blocks.bitstream import bitstream
from busloom.app.blocks.synth import synth
from busloom.base import InputError
from busloom.eda import cache, process, tools
from busloom.eda.synth import FAMILIES, Rtl, area, nextpnr, routed_clock
from busloom.eda.synth.netlist import yosys
from busloom.eda.verilog import export
from busloom.rtl import load_design
from busloom.rtl.axi.self_test import self_test

KNOWN = """
(* keep_hierarchy *) module parity (input [3:0] x, output y); assign y = ^x; endmodule
module known (input clk, input [7:0] x, output reg [1:0] q);
  wire [1:0] y;
  parity low (x[3:0], y[0]), high (x[7:4], y[1]);
  always @(posedge clk) q <= y;
endmodule
"""


@pytest.fixture
def known(tmp_path):
    path = tmp_path / "a folder; with spaces" / "known.v"
    path.parent.mkdir()
    path.write_text(KNOWN)
    return Rtl([path], "known")


@pytest.mark.parametrize("family", FAMILIES)
def test_cells_are_counted_inside_kept_modules(known, family):
    found = area(known, FAMILIES[family])
    assert (found.luts, found.ffs, found.block_rams) == (2, 2, 0)


def test_a_temporary_folder_with_spaces_does_not_stop_yosys(known, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(known.files[0].parent))
    yosys(known.files, "synth -top known -lut 4; write_json cells.json", tmp_path)
    assert '"$lut"' in (tmp_path / "cells.json").read_text()


def test_nextpnr_needs_no_home_and_names_a_wrong_package(tmp_path, monkeypatch):
    monkeypatch.setenv("BUSLOOM_CACHE", str(cache.root()))
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, os.devnull)
    with pytest.raises(InputError, match="--package: Unsupported package 'tq1'"):
        nextpnr.run("ice40", "nextpnr_ice40", ["--hx8k", "--package", "tq1"], tmp_path)


def test_one_lut_between_flip_flops_routes_fast(known):
    timing = routed_clock(known, FAMILIES["ice40"], clocks=["clk"])
    assert 250 < timing.fmax_mhz < 800
    assert timing.critical_path


@pytest.mark.soak
def test_the_4x4_is_as_small_as_promised():
    ecp5, xc7 = synth("axi_4x4", "ecp5", clock=False), synth("axi_4x4", "xc7")
    assert ecp5.luts <= 3200
    assert xc7.luts <= 1700
    assert max(ecp5.ffs, xc7.ffs) <= 1300
    assert xc7.to_json()["fmax_mhz"] is None


@pytest.mark.soak
@pytest.mark.parametrize(("goal", "mhz"), [("area", 170), ("throughput", 120)])
def test_the_4x4_is_as_fast_as_promised(goal, mhz):
    assert synth("axi_4x4", "ecp5", overrides={"optimize": goal}, seeds=3).fmax_mhz >= mhz


def test_area_grows_with_ports(tmp_path):
    scaling = area_against_ports(["bus_4x4"], ["2", 3], "ice40", plot=tmp_path / "area.png")
    two, three = scaling.rows
    assert 0 < two.result.luts < three.result.luts
    assert scaling.plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: synth("axi_4x4", "ecp6"), "--target: .* did you mean 'ecp5'"),
        (lambda: synth("axi_4x4", seeds=0), "--seeds"),
        (lambda: synth("bus_4x4", "xc7", overrides=["name=FDRE"]), "name: 'FDRE' is a cell"),
        (lambda: synth("bus_4x4", "ecp5", overrides=["name=LUT4"]), "name: 'LUT4' is a cell"),
        (lambda: area_against_ports(["axi_4x4"], [32]), "managers: must be from 1 to 16, not 32"),
        (lambda: area_against_ports(["axi_4x4"], ["two"]), "--ports"),
        (lambda: area_against_ports(["serdes_x4"]), "no count of ports"),
        (lambda: area_against_ports(["axi_4x4"], plot="area.txt"), "--plot"),
        (lambda: bitstream("bus_4x4", "out"), "kind: this design has no self-test"),
        (lambda: bitstream("axi_board", "out", device="100k"), "--device"),
        (lambda: bitstream("axi_board", "out", lpf=__file__), "the pin clk has no place"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_the_self_test_passes_in_simulation(tmp_path):
    verilog = export(load_design("axi_board"), self_test)
    (tmp_path / "board.v").write_text(
        """module board; reg clk = 0; wire passed, failed; always #5 clk = ~clk;
        axi_board chip (.clk(clk), .rst(1'b0), .passed(passed), .failed(failed), .alive());
        initial begin wait (passed === 1 || failed === 1); $display("LEDs %b%b", passed, failed); $finish; end
        initial #400000 $finish; endmodule"""
    )
    icarus = tools.require(tools.ICARUS).path
    process.run([icarus, "-o", "board", verilog.path, "board.v"], cwd=tmp_path)
    assert "LEDs 10" in process.run([icarus.with_name("vvp"), "board"], cwd=tmp_path).stdout


@pytest.mark.soak
def test_the_self_test_builds_to_a_bitstream(tmp_path):
    built = bitstream("axi_board", tmp_path)
    assert b"LFE5U-85F" in built.bitstream.read_bytes()[:100]
    assert built.fmax_mhz > 25
