"""Every example design is clean Verilog, and the default regression passes on both simulators."""

import pyslang
import pytest
from busloom.app import sim
from busloom.base.sources import describe_examples
from busloom.eda import process, tools
from busloom.eda.verilog import export
from busloom.rtl import load_design
from busloom.rtl.kinds import KINDS
from support import assert_clean_verilog, failures, slow

DESIGNS = [example.name for example in describe_examples() if example.kind != "system"]
LARGE = {
    "crossbar_80x10",
    "link_x4",
    "link_axi",
    "mesh_8x8",
    "fat_tree_64",
    "butterfly_4x4",
    "pod_8",
    "pod_ring",
}
"""Each has a smaller example of its kind, so `make test` leaves it to `make lint` and `make soak`."""


@pytest.mark.parametrize("name", [slow(name) if name in LARGE else name for name in DESIGNS])
def test_lint_in_four_tools(name, tmp_path):
    design = load_design(name)
    verilog = export(design)
    assert_clean_verilog(design)
    icarus = tools.require(tools.ICARUS).path
    assert (
        process.run(
            [icarus, "-g2005", "-Wall", "-Wno-sensitivity-entire-array", "-tnull", verilog.path]
        ).stdout
        == ""
    )
    script = f"hierarchy -check -top {verilog.top}"
    process.run(
        [tools.require(tools.YOSYS).path, "-q", "-f", "verilog -nomem2reg", "-p", script, verilog.path],
        cwd=tmp_path,
    )
    compilation = pyslang.ast.Compilation()
    compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromFile(str(verilog.path)))
    assert [str(each.code) for each in compilation.getAllDiagnostics() if each.isError()] == []


@pytest.mark.parametrize(
    ("kind", "simulator"),
    [
        *((kind, "verilator") for kind in ("bus", "crossbar", "axi")),
        *(slow(kind, "icarus") for kind in KINDS),
    ],
)
def test_the_default_regression_passes(kind, simulator, tmp_path):
    """`make soak` runs every kind on Verilator too, with coverage, in app/test_coverage.py."""
    regression = sim(kind, simulator=simulator, output=tmp_path)
    assert {command: outcome.failure for outcome, command in regression.reproducers.items()} == {}
    assert regression.passed > 0


@pytest.mark.parametrize(
    ("name", "only"), [("bus_4x4", ""), ("crossbar_8x8", ""), ("serdes_x4", ""), ("link_x1", "sends_exactly")]
)
def test_the_benches_pass_on_icarus(name, only, tmp_path):
    """A sample of the above. The tests of odd shapes do the same for AXI and the mesh."""
    assert failures(load_design(name), tmp_path, simulator="icarus", only=only) == []
