"""The bench of an interconnect whose Wishbone ports have CTI passes, and fails on a seeded fault."""

import re

import pytest
from busloom.rtl.kinds import parse_design
from busloom.tb.axi.proofs import proofs
from busloom.tb.prover import run_proof
from support import failures, mutated

BURSTS = {"protocol": "wishbone-classic", "addressing": "word", "cti": True}
SUBORDINATES = [
    {"name": "ram", "base": 0, "size": 4096, "prefetchable": True} | BURSTS,
    {"name": "fifo", "base": 4096, "size": 4096} | BURSTS,
]
DESIGN = parse_design({"kind": "axi", "name": "soc", "managers": [BURSTS, {}], "subordinates": SUBORDINATES})
OPTIONS = {"simulator": "icarus", "only": "wishbone_bursts"}


def test_bursts_pass(tmp_path):
    assert failures(DESIGN, tmp_path, simulator="icarus", only="wishbone_bursts/pause=0.3") == []


@pytest.mark.soak
@pytest.mark.parametrize(
    ("pattern", "replacement", "words"),
    [
        (r"(assign read_ahead_is_safe = )[^;]*", r"\g<1>1'b1", "fifo was read"),
        (r"(assign read_ahead_is_wanted = )[^;]*", r"\g<1>1'b1", "has 0x|did not ask|no request"),
        (r"(assign m00_wb_bte = )[^;]*", r"\g<1>2'd1", "CTI promised|has 0x"),
    ],
)
def test_a_seeded_fault_is_found(pattern, replacement, words, tmp_path):
    (failure, *_) = failures(DESIGN, tmp_path, alter=mutated(tmp_path, pattern, replacement), **OPTIONS)
    assert re.search(words, failure)


@pytest.mark.soak
def test_the_bridge_is_proved_to_keep_its_promise_while_the_other_direction_waits(tmp_path):
    proof = next(each for each in proofs(DESIGN) if re.match("to_wishbone.*overlapping_reads", each.name))
    assert run_proof(DESIGN, proof, tmp_path, seconds=300).failure == ""
    alter = mutated(tmp_path, r"(assign promised = )[^;]*", r"\g<1>1'b0")
    assert "keeps_its_promises" in run_proof(DESIGN, proof, tmp_path, seconds=300, alter=alter).failure
