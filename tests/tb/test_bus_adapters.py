"""A bus with subordinates of other widths, and with bursts."""

import re

import pytest
from busloom.app import sim
from busloom.base import InputError
from busloom.eda.verilog import export
from busloom.models.traffic import Traffic
from busloom.rtl import load_design
from busloom.rtl.kinds import parse_design
from busloom.tb.bus.proofs import proofs
from busloom.tb.kinds import harness_of
from busloom.tb.prover import run_proof
from busloom.tb.regression import run_bench
from support import assert_clean_verilog, assert_harnesses_agree, mutated, slow

CLASSIC, WORDS = {"protocol": "wishbone-classic"}, {"addressing": "word"}
BURSTS, MEMORY = CLASSIC | {"cti": True}, {"prefetchable": True}
MIRRORS = [{"base": 0x4000, "size": 48}, {"base": 0x4030, "size": 32}]
DESIGN = parse_design(
    {
        "kind": "bus",
        "name": "adapted",
        "timeout": 40,
        "grace": 48,
        "managers": [BURSTS | WORDS, {"pipelined": True}],
        "subordinates": [
            {"name": "ram", "base": 0, "size": 4096} | BURSTS | WORDS | MEMORY,
            {"name": "uart", "base": 0x1000, "size": 64, "data_width": 8, "addr_width": 6} | CLASSIC,
            {"name": "half", "base": 0x2040, "size": 256, "data_width": 16, "relative": True}
            | WORDS
            | MEMORY,
            {"name": "wide", "base": 0x3000, "size": 4096, "data_width": 128} | WORDS,
            {"name": "fifo", "windows": MIRRORS, "relative": True} | BURSTS,
        ],
    }
)
PROOFS = {proof.name: proof for proof in proofs(DESIGN.replace(timeout=None))}


def failures(test, folder, **options):
    bench = harness_of(DESIGN).benches(DESIGN)["bursts" in test or "line" in test]
    outcomes = run_bench(DESIGN, bench, folder / "bench", simulator="icarus", only=test, **options)
    assert outcomes
    return [outcome.failure for outcome in outcomes if outcome.failure]


@pytest.mark.parametrize(
    "test", ["unmapped_addresses", "forgotten_transfers", "a_line_comes", "errors_in_bursts"]
)
def test_widths_and_bursts_are_served(test, tmp_path):
    assert failures(test, tmp_path) == []


def test_a_subordinate_with_cti_sees_classic_cycles_from_managers_without():
    assert "assign m00_wb_cti = 3'd0;" in export(DESIGN.replace(managers=1)).path.read_text()


@pytest.mark.soak
def test_it_is_clean_and_passes_its_whole_plan(tmp_path):
    assert_clean_verilog(DESIGN)
    result = sim(DESIGN, simulator="icarus", coverage=True, output=tmp_path)
    assert [f"{each.test}: {each.failure}" for each in result.reproducers] == []


@pytest.mark.soak
def test_driver_and_cocotb_agree():
    assert_harnesses_agree(DESIGN, Traffic(load=0.08, packet_flits=3, cycles=600, warmup=0))


READS_AHEAD_ANYWHERE = r"(assign \w*read_ahead_is_safe = )[^;]*", r"\g<1>1'b1"
GOES_ON_AFTER_AN_ERROR = r"(assign downsizer_to_\w+_fails = )[^;]*", r"\g<1>1'b0"


@pytest.mark.parametrize(
    ("test", "fault", "words"),
    [
        ("bursts_of_every_kind/pause=0.0", READS_AHEAD_ANYWHERE, "an access too many"),
        slow("unmapped_addresses", GOES_ON_AFTER_AN_ERROR, "after an error|second time"),
        slow("bursts_of_every_kind", (r"(assign m04_wb_cti = )[^;]*", r"\1cti"), "CTI|expected"),
    ],
)
def test_a_seeded_fault_turns_the_bench_red(test, fault, words, tmp_path):
    assert re.search(words, failures(test, tmp_path, alter=mutated(tmp_path, *fault))[0])


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "fault", "broken"),
    [
        ("read_ahead", (r"(assign ahead_is_safe = )[^;]*", r"\g<1>1'b1"), "no_side_effect"),
        ("read_ahead", (r"(assign ahead_is_wanted = )[^;]*", r"\g<1>s_wb_stb"), "its_own|lost"),
        ("narrower_subordinate", GOES_ON_AFTER_AN_ERROR, "once|right_reply"),
        (
            "narrower_subordinate_classic",
            (r"(_abandoned <= )(?!1'b0)[^;]*", r"\g<1>1'b0"),
            "cause",
        ),
        ("wider_subordinate", (r"(assign upsizer_to_ram_selected = )[^;]*", r"\g<1>2'd3"), "only_selected"),
    ],
)
def test_a_proof_holds_and_fails_on_a_seeded_fault(name, fault, broken, tmp_path):
    assert run_proof(DESIGN, PROOFS[name], tmp_path, seconds=300).failure == ""
    finding = run_proof(DESIGN, PROOFS[name], tmp_path, seconds=300, alter=mutated(tmp_path, *fault))
    assert re.search(broken, finding.failure)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"subordinates.wide.cti": True}, 'wide.cti: .* no stall; .* protocol = "wishbone-classic"'),
        ({"subordinates.uart.cti": True}, "uart.cti: a burst does not pass a change of width"),
        ({"subordinates.wide.size": 8}, "wide.size: 0x8 is not a multiple of 16 B"),
        ({"subordinates.uart.size": 2}, "uart.size: 0x2 is not a multiple of 4 B"),
        ({"subordinates.uart.data_width": 12}, "uart.data_width: 12 is not a choice"),
        ({"managers.1.data_width": 8}, "managers.1.data_width: unknown key"),
    ],
)
def test_a_wrong_design_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        load_design(DESIGN, changes)
