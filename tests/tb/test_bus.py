import re

import pytest
from busloom.app import sim
from busloom.base import InputError
from busloom.models.traffic import Packet, Traffic
from busloom.rtl import load_design
from busloom.tb.measure import measure, trips
from support import assert_clean_verilog, assert_harnesses_agree, failures, mutated, slow

BUS, SOC = load_design("bus_4x4"), load_design("bus_soc")
WHOLE_SPACE = [{"name": "all", "base": 0, "size": 256}]
CLASSIC, WORDS = {"protocol": "wishbone-classic"}, {"addressing": "word"}
MANAGERS = [{"name": "cpu"} | CLASSIC | WORDS, {"pipelined": False}, {}]
SUBORDINATES = [
    {"name": "gpio", "base": 0, "size": 4096} | CLASSIC,
    {"name": "ram", "base": 4096, "size": 64} | WORDS,
]
SHAPES = {
    "one_by_one": BUS.replace(managers=1, subordinates=WHOLE_SPACE, addr_width=8, data_width=8, max_open=1),
    "fixed_priority": BUS.replace(managers=3, arbiter="fixed_priority", max_burst=1, timeout=2, max_open=3),
    "qos": BUS.replace(managers=5, arbiter="qos", data_width=128, addr_width=40),
    "no_key_set": BUS.replace(managers=3, pipelined=False),
    "mixed": BUS.replace(managers=MANAGERS, subordinates=SUBORDINATES, timeout=8, grace=20),
}


@pytest.mark.parametrize("shape", [slow(shape) if shape in ("mixed", "qos") else shape for shape in SHAPES])
def test_odd_shapes_are_clean_and_pass_the_bench(shape, tmp_path):
    assert_clean_verilog(SHAPES[shape])
    assert failures(SHAPES[shape], tmp_path, simulator="icarus") == []


@pytest.mark.parametrize("timeout", [2, 8, 9])
def test_a_timeout_may_be_shorter_than_a_full_pipeline(timeout, tmp_path):
    design = BUS.replace(managers=2, max_open=8, timeout=timeout)
    result = sim(design, simulator="icarus", test="reaches_the_limit", output=tmp_path)
    assert (result.passed, result.failed) == (1, 0)


@pytest.mark.parametrize(
    ("test", "pattern", "replacement"),
    [
        ("aborted", r"else manager1_walked_away <= [^;]*", "else manager1_walked_away <= 1'b0"),
        ("locked", r"s00_wb_cyc & s00_wb_lock", "1'b0"),
        ("unmapped", r"== 28'hf000001", "== 28'hf000000"),
    ],
)
def test_an_injected_bug_turns_the_bench_red(test, pattern, replacement, tmp_path):
    alter = mutated(tmp_path, pattern, replacement)
    assert failures(SOC, tmp_path, simulator="icarus", only=test, alter=alter)


@pytest.mark.parametrize(
    ("test", "pattern", "replacement", "words"),
    [
        ("unmapped", r"& ~manager1_port_passed_on", "", "second time|was lost|turn|owner"),
        ("locked", r"(assign ownership_stays = [^;]*)s01_wb_cyc", r"\1s01_wb_stb", "locked|turn|cyc"),
        ("late_replies", r"(assign to_gpio_recovery_lets_go = )[^;]*", r"\g<1>1'b0", "another request"),
    ],
)
def test_a_bug_at_a_classic_port_turns_the_bench_red(test, pattern, replacement, words, tmp_path):
    design = SHAPES["mixed"].replace(subordinates=SUBORDINATES[:1])
    alter = mutated(tmp_path, pattern, replacement)
    assert re.search(words, failures(design, tmp_path, simulator="icarus", only=test, alter=alter)[0])


@pytest.mark.parametrize("access", ["read", "write"])
def test_driver_and_cocotb_agree(access):
    assert_harnesses_agree(BUS, Traffic(load=0.24, packet_flits=3, access=access, cycles=500, warmup=0))


@pytest.mark.soak
def test_driver_and_cocotb_agree_on_classic_ports():
    design = BUS.replace(managers=MANAGERS, subordinates=SUBORDINATES)
    assert_harnesses_agree(design, Traffic(load=0.12, packet_flits=3, cycles=500, warmup=0))


@pytest.mark.parametrize("flits", [1, 4])
def test_with_no_key_set_a_transfer_takes_three_cycles_and_a_change_of_owner_one(flits):
    point = measure(SHAPES["no_key_set"], Traffic(load=1, packet_flits=flits))
    assert point.accepted_by_source == pytest.approx([flits / (3 * flits + 1) / 3] * 3, abs=0.002)


@pytest.mark.parametrize(("managers", "flits"), [(4, 1), (4, 4), slow(7, 4)])
def test_each_of_n_saturating_managers_gets_one_nth(managers, flits):
    point = measure(BUS.replace(managers=managers), Traffic(load=1, packet_flits=flits))
    assert point.accepted_by_source == pytest.approx([1 / managers] * managers, abs=0.002)


@pytest.mark.soak
def test_fixed_priority_starves_the_others():
    point = measure(BUS.replace(arbiter="fixed_priority"), Traffic(load=1, packet_flits=1))
    assert point.accepted_by_source == pytest.approx([1, 0, 0, 0], abs=0.002)


def test_a_reply_takes_one_cycle_more_than_its_subordinate():
    (trip,) = trips(BUS, Traffic(load=1), [Packet(source=1, dest=2, flits=4, created=10)])
    assert (trip.injected, trip.first, trip.delivered) == (10, 12, 15)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"subordinates.ram1.base": 0x80_0000}, "subordinates.ram1.base: ram1 at 0x800000 overlaps ram0"),
        ({"subordinates.ram2.size": 6}, "subordinates.ram2.size: 0x6 is not a multiple of 4 B; use 0x8"),
        ({"addr_width": 24}, "subordinates.ram1.base: .* set addr_width = 25"),
        ({"data_width": 48}, "data_width: 48 is not a choice here; use one of: 8, 16"),
        ({"managers": [{}, {"pipelined": True} | CLASSIC]}, "managers.1.pipelined: a classic port has no"),
        ({"managers": [{"protocol": "axi4"}]}, "managers.0.protocol: .* wishbone, wishbone-classic"),
        ({"managers": [{"name": "a"}, {"name": "A"}]}, "managers.a.name: two managers have this name"),
        ({"managers": [3]}, "managers.0: must be a table"),
        ({"managers": []}, "managers: must be greater than or equal to 1"),
        ({"subordinates.ram0.addressing": "words"}, "subordinates.ram0.addressing: .* byte, word"),
        ({"arbitre": "qos"}, "arbitre: unknown key; did you mean 'arbiter'"),
    ],
)
def test_a_wrong_design_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        load_design("bus_4x4", changes)
