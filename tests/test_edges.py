"""Every design inside the limits generates: each key at each end of its range, and the largest designs."""

import re
from collections import Counter

import pytest
from busloom import app
from busloom.eda import process, tools
from busloom.rtl import load_design
from support import slow
from test_limits import BENCH

EXAMPLES = ["bus_4x4", "crossbar_8x8", "crossbar_8x8_voq", "axi_4x4", "mesh_4x4", "serdes_x4", "link_x1"]
NEEDS = {
    ("axi_4x4", "addr_width", "minimum"): {"subordinates": [{"name": "ram", "base": 0, "size": 4096}]},
    ("bus_4x4", "addr_width", "minimum"): {
        "subordinates": [{"name": "ram", "base": 0, "size": 2}],
        "data_width": 8,
    },
    ("serdes_x4", "word_width", "minimum"): {"modulation": "nrz"},
    ("link_x1", "replay_timeout", "minimum"): {"replay_timeout": load_design("link_x1")._worst_round_trip},
    ("mesh_4x4", "columns", "maximum"): {"rows": 1},
    ("mesh_4x4", "rows", "maximum"): {"columns": 1},
    ("mesh_4x4", "layers", "maximum"): {"rows": 1},
    ("mesh_4x4", "concentration", "maximum"): {"columns": 1, "rows": 1},
    **{("mesh_4x4", "arity", end): {"topology": "fat_tree", "levels": 2} for end in ("minimum", "maximum")},
    **{("mesh_4x4", "levels", end): {"topology": "fat_tree", "arity": 2} for end in ("minimum", "maximum")},
    ("crossbar_8x8_voq", "inputs", "maximum"): {"outputs": 2},
    ("crossbar_8x8_voq", "outputs", "maximum"): {"inputs": 2},
}
"""What else must change for a key to reach that end, or the nearest value that the other keys allow."""
MOST_COPIES = 16


def ends():
    for example in EXAMPLES:
        for key, field in app.schema(load_design(example).kind).to_json()["properties"].items():
            for choice in field.get("anyOf", [field]):
                for end in ("minimum", "maximum"):
                    if end in choice:
                        keys = {key: choice[end], **NEEDS.get((example, key, end), {})}
                        yield slow(example, keys, id=f"{example}-{key}-{end}")


LARGEST = [
    pytest.param("mesh_8x8", {"data_width": 1024}, id="wide_mesh"),
    *(slow(*design, id="_".join(re.findall(r"\w+", what))) for what, design in BENCH["LARGEST"].items()),
]


def without_copies(text):
    """The Verilog with an empty module in each place of one that has many, and the names of the real ones.

    Icarus elaborates every instance anew, which for the largest mesh takes many minutes and 11 GB.
    """
    instances = Counter(re.findall(r"^ +(\w+) \w+ \($", text, re.MULTILINE))
    copied = [module for module, count in instances.items() if count > MOST_COPIES]
    for module in copied:
        header = rf"(?ms)^module {module}( \(.*?^\);\n)"
        text, count = re.subn(header, rf"\g<0>endmodule\nmodule {module}_once\1", text)
        assert count == 1
    return text, [f"{module}_once" for module in copied]


@pytest.mark.parametrize(("example", "keys"), [*ends(), *LARGEST])
def test_it_generates_verilog_that_icarus_reads(example, keys, tmp_path):
    made = app.gen(example, tmp_path, overrides=keys)
    (file,) = made.verilog
    text, copied = without_copies(file.read_text())
    file.write_text(text)
    icarus, tops = tools.require(tools.ICARUS).path, [f"-s{top}" for top in (made.top, *copied)]
    assert process.run([icarus, "-g2005", "-tnull", *tops, file]).stdout == ""
