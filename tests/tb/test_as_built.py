"""The benches again, on what becomes of the Verilog: gates, and registers with no power-up value."""

import random
import re
from dataclasses import replace

import pytest
from busloom.eda import process, tools
from busloom.rtl import load_design
from support import failures, slow

SEED = 11
SLOW = ["crossbar_8x8", "crossbar_8x8_voq", "axi_4x4", "axi_soc", "mesh_4x4", "serdes_x4", "link_x1"]
DESIGNS = ["bus_soc", *(slow(name) for name in SLOW)]


@pytest.mark.parametrize("name", DESIGNS)
def test_registers_and_memories_may_start_at_any_value(name, tmp_path):
    print(f"seed {SEED}")
    rng = random.Random(SEED)

    def scrambled(verilog):
        design, *bench = verilog.files
        text = design.read_text()
        written = "|".join(re.findall(r"(\w+)\[[^\n]*\](?:\[[\d:]+\])? <=", text))
        start = rf"(\breg +(?:\[[\d:]+\] )?\w+ =\s+|\b(?:{written})\[\w+_row\] =\s+)(\d+)'[bdh]\w+"
        text, count = re.subn(start, lambda m: f"{m[1]}{m[2]}'h{rng.getrandbits(int(m[2])):x}", text)
        assert count > 10
        (tmp_path / design.name).write_text(text)
        return replace(verilog, files=[tmp_path / design.name, *bench])

    assert failures(load_design(name), tmp_path, simulator="icarus", alter=scrambled) == []


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.soak
def test_the_synthesised_netlist_passes_the_bench(name, tmp_path):
    def synthesised(verilog):
        design, *bench = verilog.files
        script = f"synth -top {name} -run :fine; techmap; opt -fast; abc; opt -fast -purge"
        yosys = tools.require(tools.YOSYS).path
        process.run([yosys, "-q", "-p", f"{script}; write_verilog -noattr gates.v", design], cwd=tmp_path)
        return replace(verilog, files=[tmp_path / "gates.v", *bench])

    simulator = (
        "verilator" if name in ("serdes_x4", "link_x1") else "icarus"
    )  # their long runs crawl as gates
    assert failures(load_design(name), tmp_path, simulator=simulator, alter=synthesised) == []
