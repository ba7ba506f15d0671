import pytest
from axi_designs import SEEDS, random_design
from busloom.rtl import load_design
from support import assert_clean_verilog, failures, mutated, slow

CROSSBAR, SOC = load_design("axi_4x4"), load_design("axi_soc")


def windows(*keys):
    return [{"name": f"ram{j}", "base": j << 16, "size": "12 KiB", **each} for j, each in enumerate(keys)]


BY_PROTOCOL = {"ram": "axi4", "uart": "axi4-lite", "gpio": "wishbone"}
SMALL = CROSSBAR.replace(managers=2, subordinates=windows({}, {}, {}))
SHAPES = {
    "one_to_one_without_ids": SMALL.replace(managers=1, subordinates=windows({}), id_width=0, max_open=1),
    "queued_with_slices": SMALL.replace(
        optimize="throughput",
        queue_depth=2,
        max_open=16,
        target="ecp5",
        arbiter="qos",
        user_width=3,
        managers=[{}, {}, {"slice": True}],
        subordinates=windows({"slice": True}, {}, {"readers": ["s00", "s02"], "writers": ["s01"]}),
    ),
    "wide_to_narrow": SMALL.replace(data_width=256, subordinates=windows({"data_width": 32, "id_width": 1})),
    "bridged_managers": SMALL.replace(
        managers=[{"protocol": "wishbone", "clock": "cpu"}, {"protocol": "axi4-lite"}],
        subordinates=windows({"data_width": 64}),
    ),
    "wishbone_all_round": SMALL.replace(
        managers=[
            {"protocol": "wishbone"},
            {"protocol": "wishbone-classic", "addressing": "word", "clock": "cpu"},
            {"protocol": "wishbone", "pipelined": True},
        ],
        subordinates=windows(
            {"protocol": "wishbone-classic", "addressing": "word", "data_width": 16, "base": 0x1000},
            {"protocol": "wishbone", "data_width": 8, "timeout": 16},
        ),
    ),
    "timeouts_across_a_clock": SMALL.replace(
        managers=1,
        subordinates=windows(
            {
                "timeout": 40,
                "clock": "slow",
                "subordinates": [
                    {"name": name, "base": j << 12, "size": 4096, "protocol": protocol}
                    for j, (name, protocol) in enumerate(BY_PROTOCOL.items())
                ],
            }
        ),
    ),
}
WISHBONE = SHAPES["wishbone_all_round"]
MOST_PORTS_IN_ICARUS = 6


@pytest.mark.parametrize(
    "shape", [slow(name) if name.startswith(("timeouts", "queued", "wishbone")) else name for name in SHAPES]
)
def test_odd_shapes_are_clean_and_pass(shape, tmp_path):
    assert_clean_verilog(SHAPES[shape])
    assert failures(SHAPES[shape], tmp_path, simulator="icarus") == []


def test_a_slice_may_add_its_cycle_each_way(tmp_path):
    design = SMALL.replace(managers=1, subordinates=windows({"slice": True}))
    assert failures(design, tmp_path, simulator="icarus", only="quiet_route") == []


@pytest.mark.parametrize(
    "seed",
    [seed if seed in (2, 15) else slow(seed) for seed in SEEDS],
)
def test_random_designs_are_clean_and_pass(seed, tmp_path):
    """A large design repays Verilator's build. Only Icarus shows an X, so it still runs one test."""
    design = random_design(seed)
    assert_clean_verilog(design)
    ports = design.port_map()
    is_large = len(ports.managers) + len(ports.subordinates) > MOST_PORTS_IN_ICARUS
    only = "reset_under_traffic" if is_large else ""
    assert failures(design, tmp_path / "icarus", simulator="icarus", seed=seed, only=only) == []
    if is_large:
        assert failures(design, tmp_path / "verilator", simulator="verilator", seed=seed) == []


@pytest.mark.parametrize(
    ("design", "pattern", "replacement", "test"),
    [
        (
            SMALL,
            r"assign order_clear = [^;]*",
            "assign order_clear = ~(|order_matches) | 1'b1",
            "one_id_keeps",
        ),
        (SMALL, r" beat \+ 8'd1", " beat + 8'd2", "refused_read"),
        (SMALL, r"assign grant_release = [^;]*", "assign grant_release = 1'b1", "payload_holds"),
        (SMALL, r"admitted <= 4'd0", "admitted <= 4'd1", "limit_admits"),
        (SMALL, r"stage_prot <= \w+", "stage_prot <= 3'd0", "smoke"),
        (SMALL, r"if \(rst\) offered <=", "if (1'b0) offered <=", "reset_under"),
        (
            SHAPES["wide_to_narrow"],
            r"(aw_splitter\w*_refused) <= [^;]*",
            r"\1 <= 1'b0",
            "exclusive",
        ),
        (SOC, r"assign far_clears = [^;]*", "assign far_clears = 1'b0", "one_clock"),
        slow(WISHBONE, r"port_passed_on <= port_still_open", "port_passed_on <= 1'b0", "smoke"),
        slow(
            SMALL.replace(subordinates=windows({"protocol": "wishbone"})),
            r"(assign writes_\w*skipped =) [^;]*",
            r"\1 1'b0",
            "random_bursts",
        ),
        slow(WISHBONE, r"(lock_leaving <= \w*lock_\w+ &) [^;]*", r"\1 lock_grant", "indivisible"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_an_injected_bug_turns_the_bench_red(design, pattern, replacement, test, tmp_path):
    assert failures(
        design, tmp_path, simulator="icarus", only=test, alter=mutated(tmp_path, pattern, replacement)
    )
