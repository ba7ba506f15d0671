"""The bench, the proofs and the measurements of designs whose address maps use every key."""

import pytest
from busloom.app import measure
from busloom.base import InputError
from busloom.models.traffic import Traffic
from busloom.rtl.axi.topology import topology_of
from busloom.rtl.kinds import parse_design
from busloom.tb.axi.map_proof import map_proof
from busloom.tb.axi.proofs import proofs
from busloom.tb.prover import run_proof
from map_keys import NETWORK_SEEDS, random_axi_network
from paths import paths_within_a_port
from support import assert_clean_verilog, assert_harnesses_agree, failures, mutated, slow

LITE = {"protocol": "axi4-lite"}
AHB = {"protocol": "ahb-lite"}
MIRRORED = [{"base": 0x3000, "size": 0x2000}, {"name": "boot", "base": 0, "size": 0x1000}]
MAPPED = parse_design(
    {
        "kind": "axi",
        "name": "mapped",
        "managers": 1,
        "addr_width": 16,
        "data_width": 64,
        "id_width": 1,
        "max_open": 2,
        "max_targets": 2,
        "subordinates": [
            {"name": "ram", "windows": MIRRORED, "relative": True, "addr_width": 13},
            {"name": "key", "base": 0x8004, "size": 12, "secure": True, "data_width": 32, **LITE},
            {"name": "rest", "default": True},
        ],
    }
)


def test_bursts_over_small_windows_are_clean_and_pass(tmp_path):
    assert_clean_verilog(MAPPED)
    assert failures(MAPPED, tmp_path, simulator="icarus", only="over_edges") == []


@pytest.mark.soak
def test_so_does_all_other_traffic_and_no_port_answers_itself(tmp_path):
    assert failures(MAPPED, tmp_path, simulator="icarus") == []
    assert paths_within_a_port(MAPPED, tmp_path) == {}


KILOBYTES = parse_design(
    {
        "kind": "axi",
        "name": "kilobytes",
        "managers": [{"name": "dma"}, {"name": "cpu", **AHB}],
        "addr_width": 12,
        "id_width": 0,
        "max_open": 2,
        "subordinates": [
            {"name": "gpio", "base": 0x400, "size": 0x400, "addr_width": 10, **AHB},
            {"name": "crc", "base": 0x800, "size": 0x400, **AHB},
        ],
    }
)


def test_ahb_windows_of_1_kib_need_a_cutter_only_for_an_axi_manager():
    adapters = topology_of(KILOBYTES).adapters()
    assert adapters["from_cpu"] == ["AHB-Lite bridge"]
    assert adapters["from_dma"] == ["burst cutter, for windows under 4 KiB"]


@pytest.mark.soak
def test_ahb_windows_of_1_kib_pass(tmp_path):
    assert failures(KILOBYTES, tmp_path, simulator="icarus") == []


NOT_CUT = r"(assign a[rw]_crosses =) [^;]*", r"\1 1'b0"
NOT_GUARDED = r"(assign is_barred =) [^;]*", r"\1 1'b0"
NO_OFFSET = r"(addr(?:ess)?\[12\]) - 1'b1", r"\1"


@pytest.mark.soak
@pytest.mark.parametrize(
    ("fault", "test"), [(NOT_CUT, "over_edges"), (NOT_GUARDED, "non_secure"), (NO_OFFSET, "random_bursts")]
)
def test_an_injected_bug_turns_the_bench_red(fault, test, tmp_path):
    assert failures(MAPPED, tmp_path, simulator="icarus", only=test, alter=mutated(tmp_path, *fault))


@pytest.mark.parametrize(
    ("fault", "broken"),
    [(None, ""), slow(NOT_GUARDED, "s00_read_goes_by_the_map"), slow(NO_OFFSET, "ram_sees_offsets")],
)
def test_the_map_is_proved_and_its_proof_can_fail(fault, broken, tmp_path):
    outcome = run_proof(
        MAPPED, map_proof(MAPPED), tmp_path, seconds=60, alter=fault and mutated(tmp_path, *fault)
    )
    assert (outcome.status, outcome.failure.partition(" ")[0]) == ("failed" if fault else "proved", broken)


@pytest.mark.soak
@pytest.mark.parametrize("name", ["serial_reads", "serial_writes", "overlapping_reads", "overlapping_writes"])
def test_the_cutter_is_proved_and_its_proof_can_fail(name, tmp_path):
    (proof,) = (each for each in proofs(MAPPED) if each.name == f"cutter_{name}")
    outcome = run_proof(MAPPED, proof, tmp_path, seconds=900)
    assert (outcome.failure, outcome.depth) == ("", proof.depth)
    alter = mutated(tmp_path, f"(assign {'ar' if 'reads' in name else 'aw'}_crosses =) [^;]*", r"\1 1'b0")
    assert "runs_over_no_edge" in run_proof(MAPPED, proof, tmp_path, seconds=900, alter=alter).failure


@pytest.mark.soak
@pytest.mark.parametrize("flits", [1, 4])
def test_both_harnesses_measure_it_alike(flits):
    """Only a single beat fits the small window."""
    assert_harnesses_agree(MAPPED, Traffic(load=0.3, packet_flits=flits, cycles=400, warmup=0))


def test_a_burst_that_fits_no_window_cannot_be_measured():
    design = MAPPED.replace(subordinates=[MAPPED.subordinates[1]])
    with pytest.raises(InputError, match="no window of manager s00 has room for 2 of its beats"):
        measure(design, load=0.1, packet_flits=2)


@pytest.mark.soak
@pytest.mark.parametrize("seed", NETWORK_SEEDS)
def test_random_networks_with_axi_ports_are_clean_and_pass(seed, tmp_path):
    design = random_axi_network(seed)
    assert_clean_verilog(design)
    assert failures(design, tmp_path, simulator="icarus", seed=seed) == []
