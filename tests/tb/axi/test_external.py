"""Someone else's crossbar, played by one of ours behind other pin names."""

import re

import pytest
from busloom.app.generate import gen
from busloom.base import InputError
from busloom.eda.verilog import export
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.tb.harness import harness_of
from busloom.tb.measure import trips
from support import failures

MAP = """
kind = "axi"
name = "theirs"
managers = 2
addr_width = 16
id_width = 2
subordinates = [{name = "low", base = 0, size = "4 KiB"}, {name = "high", base = 0x8000, size = "4 KiB"}]
"""
TABLE = """
[external]
files = ["inner.v", "theirs.v"]
manager_prefix = "s_axi"
subordinate_prefix = "m#_axi"
parameters = {IDS = 2}
"""


@pytest.fixture
def folder(tmp_path):
    """Packed pins in capitals for managers, numbered ones for subordinates, an active-high reset, chatter."""
    (tmp_path / "plain.toml").write_text(MAP)
    inner = export(load_design(tmp_path / "plain.toml", {"name": "inner"}))
    declared, joined = {}, []
    for pin in inner.pins:
        side, number, rest = re.fullmatch(r"([sm])(\d+)_(.*)", pin.verilog_name).groups()
        name = f"s_{rest}".upper() if side == "s" else f"m{int(number)}_{rest}"
        width = "IDS" if side == "s" and pin.name.endswith("id") and pin.width > 1 else pin.width
        declared[name] = (
            f"{'output' if pin.is_output else 'input'} [{2 if side == 's' else 1} * {width} - 1:0] {name}"
        )
        joined.append(
            f".{pin.verilog_name}({name}[{int(number) if side == 's' else 0} * {width} +: {width}])"
        )
    (tmp_path / "inner.v").write_text(inner.path.read_text())
    (tmp_path / "theirs.v").write_text(
        f"""module theirs #(parameter IDS = 9)
        (input clk, input rst, input [3:0] spare, {", ".join(declared.values())});
        initial $display("Hello");
        inner inner (.aclk(clk), .aresetn(~rst), {", ".join(joined)});
        endmodule"""
    )
    (tmp_path / "theirs.toml").write_text(MAP + TABLE)
    return tmp_path


def test_it_passes_the_bench(folder):
    assert failures(load_design(folder / "theirs.toml"), folder / "runs", simulator="icarus") == []


def test_a_wrong_address_map_is_found(folder):
    design = load_design(folder / "theirs.toml", {"subordinates.high.base": 0x9000})
    assert failures(design, folder / "runs", simulator="icarus", only="smoke")


def test_it_is_measured(folder):
    traffic = Traffic(pattern="straight", load=0.02, packet_flits=4, cycles=2000, warmup=0)
    made = trips(load_design(folder / "theirs.toml"), traffic)
    assert len(made) > 10
    assert min(trip.delivered - trip.created for trip in made) == 5


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ({"external.files": ["nowhere.v"]}, "external.files: there is no file"),
        ({"external.top": "other"}, "external: Verilator cannot read it"),
        ({"external.top": "a; b"}, "external.top: 'a; b' is not a name"),
        (
            {"external.parameters": {"IDS": "2); $finish; //"}},
            "external.parameters: .* not a name and a number",
        ),
        ({"external.manager_prefix": "slave"}, "external.manager_prefix: the module has no pin slave_awid"),
        ({"external.manager_prefix": "m#_axi"}, "swap the two prefixes"),
        ({"external.clock": "tick"}, "external.clock: the module has no input 'tick'; name one, such as clk"),
        ({"data_width": 64}, "S_AXI_WDATA has 64 bits, not 128"),
        ({"subordinates.low.clock": "slow"}, "external: it must have one clock"),
    ],
)
def test_a_wrong_description_is_refused(folder, override, words):
    with pytest.raises(InputError, match=words):
        design = load_design(folder / "theirs.toml", override)
        harness_of(design).verilog(design, None)


def test_it_cannot_be_generated(folder):
    with pytest.raises(InputError, match="someone else's Verilog"):
        gen(folder / "theirs.toml", folder / "out")
