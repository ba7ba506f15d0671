"""Designs with APB, AHB-Lite and AXI3 ports pass the bench and their proofs, and keep their rates."""

import re

import pytest
from busloom.models.traffic import Packet, Traffic
from busloom.rtl import load_design
from busloom.tb.axi.proofs import proofs
from busloom.tb.prover import run_proof
from busloom.tb.regression import replay
from paths import paths_within_a_port
from support import assert_clean_verilog, assert_harnesses_agree, failures, mutated, slow

APB, APB3, AHB, AXI3 = ({"protocol": name} for name in ("apb", "apb3", "ahb-lite", "axi3"))
WISHBONE, NARROW = {"protocol": "wishbone-classic", "addressing": "word"}, {"data_width": 16}
ON_A_BUS, TIMED = AHB | {"hreadyout": True}, {"timeout": 500}


def design(managers, subordinates):
    windows = [{"name": f"ram{j}", "base": j << 12, "size": 4096, **s} for j, s in enumerate(subordinates)]
    return load_design("axi_4x4").replace(managers=managers, subordinates=windows, addr_width=16, id_width=1)


ALL = design([APB, ON_A_BUS, AXI3, {}], [APB, APB3, AHB, AXI3 | {"max_burst": 4}])
DESIGNS = {
    "apb": design([APB | {"data_width": 8}, APB3], [APB | TIMED | {"clock": "slow"}, {}]),
    "apb3": design([APB3, {}], [APB3, APB3 | TIMED | {"data_width": 16}]),
    "ahb": design([AHB, {}, ON_A_BUS | {"data_width": 64}], [AHB, ON_A_BUS | TIMED | {"data_width": 64}, {}]),
    "axi3": design([AXI3, {}], [AXI3 | {"id_width": 6}, AXI3 | TIMED | {"max_burst": 1}, {"max_burst": 6}]),
    "mesh": load_design("mesh_4x4").replace(
        columns=2,
        rows=2,
        virtual_channels=1,
        ordered=True,
        axi={
            "addr_width": 16,
            "id_width": 2,
            "max_open": 4,
            "managers": [keys | {"node": n} for n, keys in enumerate([AHB, AXI3, APB | NARROW, WISHBONE])],
            "subordinates": [
                keys | {"name": f"ram{n}", "node": n, "base": n << 12, "size": 4096}
                for n, keys in enumerate([APB | NARROW, AXI3 | {"data_width": 64}, AHB, {"region": True}])
            ],
        },
    ),
}


@pytest.mark.parametrize("test", ["random_bursts/idle=0.3", "cocotbext_models/pause=0.3"])
def test_all_together_pass_with_our_models_and_with_those_of_others(test, tmp_path):
    assert failures(ALL, tmp_path, simulator="icarus", only=test) == []


@pytest.mark.parametrize("name", [slow(name) for name in DESIGNS])
def test_each_is_clean_and_passes_the_whole_bench(name, tmp_path):
    assert_clean_verilog(DESIGNS[name])
    assert failures(DESIGNS[name], tmp_path, simulator="icarus") == []


@pytest.mark.soak
def test_no_output_of_an_axi3_port_depends_on_its_inputs(tmp_path):
    assert paths_within_a_port(DESIGNS["axi3"], tmp_path) == {}


@pytest.mark.soak
def test_the_bench_notices_a_lost_hmastlock(tmp_path):
    alter = mutated(tmp_path, r"(is_locked <= )\w*hmastlock", r"\g<1>1'b0")
    assert failures(DESIGNS["ahb"], tmp_path, simulator="icarus", only="indivisible", alter=alter)


@pytest.mark.soak
@pytest.mark.parametrize("access", ["read", "write"])
def test_driver_and_cocotb_agree(access):
    measured = design([APB, ON_A_BUS, AXI3], [APB, APB3, AHB, AXI3])
    assert_harnesses_agree(measured, Traffic(load=0.1, access=access, packet_flits=1, cycles=300, warmup=0))
    bursts = design([AHB, AXI3], [ON_A_BUS, AXI3 | {"max_burst": 2}])
    for beats in (4, 5):
        traffic = Traffic(load=0.2, access=access, packet_flits=beats, cycles=500, warmup=0)
        assert_harnesses_agree(bursts, traffic)


@pytest.mark.parametrize(
    ("manager", "subordinate", "beats", "read", "write"),
    [
        ({}, AHB, 16, 16, 16),
        slow({}, AHB | TIMED, 16, 48, 48),
        slow({}, APB, 16, 48, 48),
        slow({}, AXI3, 64, 64, 64),
        slow({}, {"max_burst": 1}, 16, 16, 16),
        slow(AXI3, {}, 16, 16, 16),
        slow(APB, {}, 1, 4, 4),
        slow(AHB, {}, 1, 4, 4),
        slow(AHB, {}, 16, 19, 19),
        slow(AHB, {}, 32, 128, 66),
    ],
)
def test_the_cycles_of_each_burst_in_a_stream(manager, subordinate, beats, read, write):
    """These are the figures of docs/axi-adapters.md."""
    found = []
    for access in ("read", "write"):
        traffic, packets = Traffic(load=1, access=access, packet_flits=beats), [Packet(0, 0, beats, 0)] * 6
        made = replay(design([manager], [subordinate]), traffic, packets, simulator="icarus")
        ends = sorted(trip.delivered for trip in made)
        found.append((ends[-1] - ends[0]) / 5)
    assert found == [read, write]


PROVED = design([APB, APB3, AHB, ON_A_BUS, AXI3, {}], [APB, APB | TIMED, APB3, AHB, ON_A_BUS | TIMED, AXI3])
PROOFS = {proof.name: proof for proof in proofs(PROVED) if re.search("apb|ahb|axi3|limiter", proof.name)}
FAULTS = {
    "from_apb_overlapping_writes": (r"(apb_w_sent <= )\([^;]*", r"\g<1>1'b0", "has_an_address|once"),
    "to_apb_serial_reads": (r"(assign m_apb_pstrb = )[^;]*", r"\g<1>2'd1", "reads_with_no_strobes"),
    "to_apb3_serial_writes": (r"(assign apb_is_partial = )[^;]*", r"\g<1>1'b0", "bytes_named|own_byte"),
    "from_ahb_overlapping_reads": (r"(else second_error_cycle <= )[^;]*", r"\g<1>1'b0", "two_cycles"),
    "from_ahb_hreadyout_overlapping_writes": (
        r"(assign \w+strb\w* = )flushes",
        r"\g<1>1'b0",
        "stays|lanes|named",
    ),
    "to_ahb_overlapping_reads": (r"(assign is_seq = )[^;]*", r"\g<1>1'b1", "goes_on_with_its_burst"),
    "to_axi3_writes": (r"(assign m_axi_wid = )[^;]*", r"\g<1>1'b0", "wid_is_that_of_its_address"),
    "burst_limiter_serial_reads": (r"(assign s_axi_rlast = )[^;]*", r"\g<1>m_axi_rlast", "right_length"),
}


@pytest.mark.parametrize("name", [name if name == "to_axi3_writes" else slow(name) for name in PROOFS])
def test_a_proof_reaches_its_aim_and_its_covers(name, tmp_path):
    finding = run_proof(PROVED, PROOFS[name], tmp_path, seconds=900)
    assert (finding.failure, finding.depth) == ("", PROOFS[name].depth)


@pytest.mark.parametrize("name", [name if "from_apb" in name else slow(name) for name in FAULTS])
def test_a_proof_fails_on_a_seeded_fault(name, tmp_path):
    pattern, replacement, broken = FAULTS[name]
    alter = mutated(tmp_path, pattern, replacement)
    assert re.search(broken, run_proof(PROVED, PROOFS[name], tmp_path, seconds=900, alter=alter).failure)
