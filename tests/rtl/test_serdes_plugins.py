"""A user's scrambler and mapper in the real SerDes."""

import pytest
from busloom.app import encode
from busloom.base import InputError
from busloom.eda.verilog import export
from busloom.models import codecs
from busloom.rtl import load_design
from support import failures

SCRAMBLER = """
module scrambler (input clk, rst, advance, input [31:0] i, output [31:0] o);
  reg [57:0] line;
  assign o = i ^ line[50:19] ^ line[31:0];
  always @(posedge clk) if (rst) line <= {58{1'b1}}; else if (advance) line <= {o, line[57:32]};
endmodule
"""
ROTATED = "module mapper (input [1:0] bits, output [1:0] level); assign level = bits + 2'd1; endmodule"
DATA = bytes(range(200)) + bytes(200)


def saved(folder, name, source):
    (folder / name).write_text(source)
    return str(folder / name)


def test_a_scrambler_starts_from_its_reset_and_holds_while_the_gearbox_pauses(tmp_path):
    (line,) = encode("serdes_64b66b", DATA, overrides={"scrambler": saved(tmp_path, "s.v", SCRAMBLER)}).lanes
    assert codecs.decode_64b66b(line) == DATA


def test_a_mapper_gets_the_earlier_bit_first(tmp_path):
    (bits,) = encode("serdes_64b66b", DATA).lanes
    keys = {"modulation": "pam4", "pam4_mapper": saved(tmp_path, "m.v", ROTATED)}
    (levels,) = encode("serdes_64b66b", DATA, overrides=keys).lanes
    assert levels == "".join(str((int(bits[at : at + 2][::-1], 2) + 1) % 4) for at in range(0, len(bits), 2))


def test_an_edit_changes_the_verilog(tmp_path):
    design = load_design("serdes_64b66b", {"descrambler": saved(tmp_path, "s.v", SCRAMBLER)})
    before = export(design).sha256
    saved(tmp_path, "s.v", SCRAMBLER.replace("{o,", "{i,"))
    assert export(design).sha256 != before


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("scrambler", 'set code = "64b66b"'),
        ("descrambler", 'set code = "64b66b"'),
        ("pam4_mapper", "NRZ has no"),
    ],
)
def test_a_plug_in_with_no_place_to_go_is_refused(tmp_path, key, words):
    with pytest.raises(InputError, match=f"{key}: .*{words}"):
        load_design("link_x1", {key: saved(tmp_path, "s.v", SCRAMBLER)})


@pytest.mark.soak
def test_narrow_lanes_with_all_three_pass_the_bench(tmp_path):
    keys = {
        "scrambler": saved(tmp_path, "s.v", SCRAMBLER),
        "descrambler": saved(tmp_path, "d.v", SCRAMBLER.replace("{o,", "{i,")),
        "pam4_mapper": saved(tmp_path, "m.v", ROTATED),
    }
    design = load_design("serdes_64b66b", keys | {"modulation": "pam4", "lanes": 2, "word_width": 20})
    assert failures(design, tmp_path) == []
