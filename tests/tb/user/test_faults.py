"""`sim --top` passes small blocks that are right, and fails each for the one fault that it is given."""

import re
from pathlib import Path

import pytest
from busloom import app
from support import slow

BLOCKS = Path(__file__).with_name("blocks")
FILES = {
    "lite_ram": ("lite_ram.v", 256),
    "burst_ram": ("burst_ram.sv", "4 KiB"),
    "queue": ("streams.v", None),
    "apb_ram": ("peripherals.v", "64 KiB"),
    "ahb_ram": ("peripherals.v", 64),
    "wb_ram": ("peripherals.v", 64),
    "wb_wires": ("peripherals.v", None),
    "lite_walker": ("managers.v", None),
    "wb_to_apb": ("managers.v", None),
}


def run(top, folder, *, bug="", simulator="icarus", test="", seed=1, **parameters):
    file, memory = FILES[top]
    options = {"simulator": simulator, "test": test, "seed": seed, "overrides": {"patience": 300}}
    parameters["BUG"] = f'"{bug}"'
    return app.sim(BLOCKS / file, top=top, memory=memory, parameters=parameters, output=folder, **options)


@pytest.mark.parametrize(
    ("top", "options", "said"),
    [
        ("burst_ram", {}, ""),
        ("queue", {}, "with the same TDATA, TLAST"),
        ("wb_to_apb", {}, "wb passes 0x0 to 0xfff on to apb"),
        slow("ahb_ram", {}, ""),
        slow("lite_ram", {}, ""),
        slow("lite_ram", {"simulator": "verilator"}, ""),
        slow("queue", {"MASK": 0x5A5A}, "changes its stream"),
        slow("queue", {"WHOLE": 1}, "stores whole packets"),
        slow("queue", {"STRIP": 1}, "changes its stream"),
        slow("wb_to_apb", {"WINDOW": 1}, "from end to end"),
        slow("apb_ram", {}, ""),
        slow("wb_ram", {"SHIFT": 0}, "was found to count words"),
        slow("wb_ram", {"SHIFT": 2}, "was found to count bytes"),
        slow("wb_wires", {}, "s is taken to count words"),
        slow("wb_wires", {"BITS": 32}, "m is taken to count bytes"),
        slow("lite_walker", {}, ""),
    ],
)
def test_a_right_block_passes(top, options, said, tmp_path):
    result = run(top, tmp_path, **options)
    assert [each.failure for each in result.outcomes if each.failure] == []
    assert result.passed >= 5 and all(port.transfers > 100 for port in result.ports)
    assert said in " ".join(result.notes)
    assert not list(tmp_path.rglob("*.vcd"))


@pytest.mark.parametrize(
    ("top", "bug", "test", "rule"),
    [
        ("lite_ram", "lost_response", "long_stalls", "a hang.*write.* has not been answered"),
        slow("lite_ram", "repeated_response", "random_stalls", "no read with that ID is open"),
        slow("lite_ram", "needs_address_first", "data_before_address", "a hang"),
        slow(
            "lite_ram",
            "unstable",
            "ready_waits_for_valid",
            "RVALID was waiting for READY, and its payload changed",
        ),
        slow("lite_ram", "ignores_strobes", "byte_strobes", "wrong data"),
        slow("lite_ram", "valid_waits", "ready_waits_for_valid", "VALID must not wait for READY"),
        slow("lite_ram", "valid_in_reset", "reset_under_traffic", "RVALID is high in reset"),
        slow("lite_ram", "early_response", "response_follows_handshake", "cycle of its own request"),
        slow("lite_ram", "alias", "address_lines", "wrong data"),
        slow("burst_ram", "wrap", "wrap_bursts", "wrong data"),
        slow("burst_ram", "narrow", "narrow_transfers", "wrong data"),
        slow("burst_ram", "id", "back_to_back", "no write with that ID"),
        slow("burst_ram", "rlast", "long_bursts", "RLAST is 1 with 128 more beats"),
        ("queue", "overflow", "long_stalls", "wrong data"),
        slow("queue", "repeat", "fill_and_drain", "wrong data"),
        slow("queue", "unstable", "long_stalls", "changed or withdrew a beat before tready: TDATA"),
        slow("queue", "valid_waits", "ready_waits_for_valid", "VALID must not wait for READY"),
        slow("queue", "last", "back_to_back", "where the end of a packet"),
        slow("queue", "keep", "null_bytes", "wrong data"),
        slow("queue", "always_last", "smoke", r"the end of a packet .TLAST. came out"),
        slow("queue", "stuck_bit", "smoke", "wrong data"),
        slow("queue", "loses_last", "smoke", "wrong data"),
        slow("queue", "stale", "smoke", "wrong data"),
        slow("wb_to_apb", "address_hole", "address_lines", "address bit 13 is lost"),
        slow("wb_to_apb", "address_short", "address_lines", "address bit 15 is lost"),
        slow("apb_ram", "ignores_psel", "random_stalls", "wrong data"),
        slow("ahb_ram", "takes_idle", "random_stalls", "wrong data"),
        slow("ahb_ram", "ignores_size", "narrow_transfers", "wrong data"),
        slow("wb_ram", "acks_twice", "back_to_back", "did not ask for"),
        slow("wb_ram", "ignores_stb", "random_stalls", "wrong data|no request open"),
        slow("wb_wires", "low_bits", "smoke", "wrong data"),
        slow("lite_walker", "data_waits", "ready_waits_for_valid", "VALID must not wait for READY"),
        slow("lite_walker", "valid_waits", "ready_waits_for_valid", "nothing moves on AR"),
        slow("lite_walker", "unstable", "random_stalls", "WVALID was waiting for READY"),
        slow("wb_to_apb", "hides_errors", "error_responses", "came back as OKAY"),
        slow("wb_to_apb", "ignores_strobes", "byte_strobes", "wrong data"),
        slow("wb_to_apb", "writes_twice", "back_to_back", "more often than it was sent"),
        slow("wb_to_apb", "no_setup", "smoke", "PENABLE is high in the first cycle"),
        slow("wb_to_apb", "strobes_in_reads", "no_strobes_in_reads", "PSTRB is 0b1111 in a read"),
    ],
)
def test_a_fault_fails_the_test_that_is_meant_for_it(top, bug, test, rule, tmp_path):
    result = run(top, tmp_path, bug=bug, test=test)
    (outcome,) = result.outcomes
    assert re.search(rule, outcome.failure, re.DOTALL) and re.search(r"cycle \d+", outcome.failure)
    assert result.exit_status == 1 and outcome.waves.stat().st_size


@pytest.mark.soak
def test_a_block_that_changes_its_data_may_not_lose_any(tmp_path):
    (outcome,) = run("queue", tmp_path, bug="overflow", test="long_stalls", MASK=0x5A5A).outcomes
    assert "with no stalls" in outcome.failure


@pytest.mark.soak
@pytest.mark.parametrize(
    ("manager", "subordinate"),
    [
        ({"protocol": "ahb-lite"}, {"protocol": "axi3", "data_width": 64}),
        ({"protocol": "axi3"}, {"protocol": "ahb-lite", "clock": "slow"}),
        ({"protocol": "apb"}, {"protocol": "wishbone", "addressing": "word"}),
        ({"protocol": "wishbone-classic", "cti": True}, {"protocol": "axi4-lite"}),
        ({}, {"protocol": "wishbone-classic", "cti": True, "data_width": 16}),
    ],
)
def test_our_own_bridges_pass_as_strangers(manager, subordinate, tmp_path):
    (tmp_path / "joint.toml").write_text('kind = "axi"\nname = "joint"\n')
    ports = {"managers": [manager], "subordinates": [{"name": "far", "base": 0, "size": 4096, **subordinate}]}
    app.gen(tmp_path / "joint.toml", tmp_path, overrides=ports)
    result = app.sim(tmp_path / "joint.v", top="joint", simulator="icarus", output=tmp_path)
    assert [each.failure for each in result.outcomes if each.failure] == []
    assert [port.protocol for port in result.ports] == [
        each.get("protocol", "axi4") for each in (manager, subordinate)
    ]
    assert "checked from end to end" in " ".join(result.notes)
