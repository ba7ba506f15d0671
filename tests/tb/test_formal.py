"""The quick proofs, and that each fails on a planted bug. `make prove` has the rest."""

import re
from dataclasses import replace

import pytest
from busloom.rtl import load_design
from busloom.tb.formal.blocks import arbiter_proof, queue_proof
from busloom.tb.formal.prover import run_proof
from busloom.tb.harness import harness_of
from support import planted

BUS, FIFO, VOQ, AXI = map(load_design, ["bus_soc", "crossbar_8x8", "crossbar_8x8_voq", "axi_4x4"])


def named(design, name):
    return next(proof for proof in harness_of(design).proofs(design) if proof.name == name)


PROOFS = {
    "round_robin": arbiter_proof("round_robin", 5),
    "fixed_priority": arbiter_proof("fixed_priority", 5),
    "weighted": arbiter_proof("weighted", 3, [1, 3, 2]),
    "qos": arbiter_proof("qos", 2),
    "queue": queue_proof(3),
    "bus": named(BUS, "miniature_2x2"),
    "fifo_switch": named(FIFO, "miniature_2x2"),
    "voq_switch": named(VOQ, "miniature_2x2"),
    "axi": named(AXI, "miniature_1x2_reads"),
    "slice": named(AXI, "slice"),
}


@pytest.mark.parametrize("name", ["round_robin", "fixed_priority", "weighted", "qos", "queue", "slice"])
def test_proved_for_all_time(name, tmp_path):
    finding = run_proof(BUS, PROOFS[name], tmp_path, seconds=600)
    assert (finding.status, finding.failure) == ("proved", "")


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "broken"),
    [
        ("round_robin", r"above_last_served <= \{", "above_last_served <= 5'd0 & {", "turns_waited"),
        ("fixed_priority", r"& ~", "& ", "grants_"),
        ("weighted", r"turns_left1 != 2'd0", "1'b1", "turns_waited"),
        ("qos", r"age0 \+ 4'd1", "age0", "turns_waited"),
        ("queue", r"if \(~aresetn\) head", "if (1'b0) head", "item_intact|offers|takes"),
        (
            "bus",
            r"(else manager1_walked_away <= )[^;]*",
            r"\g<1>1'b0",
            "replies_when_asked|right_reply|in_range",
        ),
        ("fifo_switch", r"mid_packet <= ~buffer_i_last", "mid_packet <= 1'b0", "never_mixes"),
        ("voq_switch", r"free_slots <= 2'd3", "free_slots <= 2'd0", "silence"),
        (
            "axi",
            r"assign order_clear = [^;]*",
            "assign order_clear = 1'b1",
            "is_the_right_response|has_the_right",
        ),
        ("slice", r"if \(spare_free\) spare <=", "spare <=", "item_intact"),
    ],
    ids=list(PROOFS),
)
def test_a_planted_bug_is_found_and_drawn(name, pattern, replacement, broken, tmp_path):
    (tmp_path / "planted").mkdir()
    alter = planted(tmp_path / "planted", pattern, replacement)
    finding = run_proof(BUS, PROOFS[name], tmp_path, seconds=600, alter=alter)
    assert finding.status == "failed"
    assert re.search(broken, finding.failure)
    vcd = finding.waves.read_text()
    code = re.search(rf"\$var wire 1 (\S+) broken_{finding.failure.split()[0]} ", vcd)[1]
    assert re.search(rf"^b?1 ?{re.escape(code)}$", vcd, re.MULTILINE), "the waves do not show the failure"


def test_assumptions_that_leave_nothing_to_prove_are_a_failure(tmp_path):
    def nobody_asks(monitor):
        PROOFS["round_robin"].properties(monitor)
        monitor.assume("silence", monitor.pins.request == 0)

    finding = run_proof(BUS, replace(PROOFS["round_robin"], properties=nobody_asks), tmp_path, seconds=60)
    assert finding.failure == "it may be vacuous: no run was found in which the_last_one_is_served"


def test_a_search_that_is_only_bounded_says_how_deep_it_went(tmp_path):
    finding = run_proof(BUS, replace(PROOFS["bus"], depth=4), tmp_path, seconds=600)
    assert finding.status == "bounded"
    assert finding.depth == 4
