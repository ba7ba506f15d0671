"""The bins that a design has, and what the monitors make of pins whose story is known."""

import pytest
from busloom.eda.verilog import export
from busloom.rtl.kinds import KINDS, load_design
from busloom.tb.kinds import harness_of


def plan_of(name, *overrides):
    design = load_design(name, overrides)
    harness = harness_of(design)
    return harness.plan(design)(design, export(design), harness.benches(design)[0].options)


def watch(plan, cycles):
    """Step the monitors through ``cycles``, each of which gives the pins that are not 0."""
    pins = {}
    monitors = list(plan.monitors(plan.verilog.clocks[0].name, lambda name: pins.get(name, 0)))
    for cycle in cycles:
        pins.clear()
        pins.update(cycle)
        for monitor in monitors:
            next(monitor)
    hits = {(point, name): count for point, name, count in plan.hits()}
    assert set(hits) <= set(plan.bins())
    return hits


def at(prefix, **pins):
    return {f"{prefix}_{name}": value for name, value in pins.items()}


def test_a_design_has_only_the_bins_that_can_happen_in_it():
    bins = plan_of("axi_soc").bins()
    assert len(bins) == len(set(bins))
    for possible in [
        ("route", "s00_axi, rom, read"),
        ("refusal", "s00_axi, rom, write"),
        ("refusal", "s01_axi, rom, read"),
        ("size", "s01_axi, read, WRAP, bytes: 8"),
        ("response", "uart, read, DECERR"),
        ("timeout", "gpio, write, never takes"),
        ("reset", "mem_aclk alone"),
    ]:
        assert possible in bins
    for impossible in [
        ("route", "s00_axi, rom, write"),
        ("route", "s01_axi, rom, read"),
        ("size", "s00_axi, read, WRAP, bytes: 8"),
        ("response", "gpio, read, DECERR"),
        ("exclusive", "uart, read"),
        ("timeout", "ram, write, never takes"),
    ]:
        assert impossible not in bins


@pytest.mark.parametrize(
    ("overrides", "counts"),
    [
        (["inputs=3", "outputs=2"], {"route": 6, "full": 3, "overtaking": 0, "no_such_output": 0}),
        (["inputs=2", "outputs=3", "queues=voq"], {"full": 6, "overtaking": 2, "no_such_output": 4}),
        (["inputs=1", "outputs=1", "keep=true"], {"contention": 0, "blocking": 0, "last_beat": 3}),
    ],
)
def test_the_bins_of_a_switch_follow_its_keys(overrides, counts):
    points = [point for point, _ in plan_of("crossbar_8x8", *overrides).bins()]
    assert {point: points.count(point) for point in counts} == counts


def test_an_axi_read_counts_only_once_its_subordinate_has_answered():
    address = {
        "arvalid": 1,
        "arready": 1,
        "araddr": 0x0100_0010,
        "arlen": 1,
        "arsize": 1,
        "arburst": 2,
        "arid": 3,
    }
    asked = [at("s02_axi", **address), at("m01_axi", **address)]
    data = {"rvalid": 1, "rid": 3}
    answer = [
        at("s02_axi", **data) | at("m01_axi", **data, rready=1),
        at("s02_axi", **data, rready=1),
        at("s02_axi", **data, rready=1, rlast=1, rresp=2) | at("m01_axi", **data, rready=1, rlast=1, rresp=2),
    ]
    assert watch(plan_of("axi_4x4"), asked) == {}
    assert set(watch(plan_of("axi_4x4"), asked + answer)) == {
        ("route", "s02_axi, ram1, read"),
        ("length", "s02_axi, read, WRAP, beats: 2"),
        ("size", "s02_axi, read, WRAP, bytes: 2"),
        ("conversion", "ram1, read, WRAP, narrow"),
        ("conversion", "ram1, read, not modifiable"),
        ("back_pressure", "s02_axi, R, 1 cycle"),
        *(("response", f"s02_axi, read, {name}") for name in ("OKAY", "SLVERR", "in part")),
        *(("response", f"ram1, read, {name}") for name in ("OKAY", "SLVERR")),
    }


def test_a_packet_is_followed_from_its_input_to_its_output():
    beat, out = {"tvalid": 1, "tready": 1, "tdest": 5}, {"tvalid": 1, "tid": 2}
    cycles = [
        at("s02_axis", **beat),
        at("m05_axis", **out, tready=1),
        at("s02_axis", **beat, tlast=1),
        at("m05_axis", **out, tlast=1),
        at("m05_axis", **out, tlast=1, tready=1),
        at("m06_axis", **out, tlast=1, tready=1),  # which nobody sent
    ]
    assert watch(plan_of("crossbar_8x8"), cycles) == {
        ("offer", "s02_axis, gap within a packet"): 1,
        ("length", "s02_axis, beats: 2"): 1,
        ("back_pressure", "m05_axis, last beat"): 1,
        ("route", "s02_axis, m05_axis"): 1,
        ("length", "m05_axis, beats: 2"): 1,
    }


def test_the_delay_and_polarity_of_each_lane_are_found_from_its_words():
    plan, ones = plan_of("serdes_x4"), (1 << 32 * 40) - 1
    lines = [pow(3 + 2 * lane, 4001, ones) for lane in range(4)]
    wires = [lines[0] << 2, ~lines[1] << 62, lines[2], lines[3] << 70]
    cycles = [
        {"rx_valid": 1, "rx_data": 5}
        | {f"lane{lane:02}_tx": lines[lane] >> 32 * n & 0xFFFF_FFFF for lane in range(4)}
        | {f"lane{lane:02}_rx": wires[lane] >> 32 * n & 0xFFFF_FFFF for lane in range(4)}
        for n in range(40)
    ]
    late = ["1", "15", "0", "2 to 14"]
    assert set(watch(plan, cycles)) == {
        *(("alignment", f"lane{lane:02}, symbols late: {late[lane]}") for lane in range(4)),
        *(("polarity", f"lane{lane:02}, {'inverted' if lane == 1 else 'true'}") for lane in range(4)),
        ("skew", "bits: 32 to 255"),
        ("skew", "last lane latest"),
        ("data", "mixed"),
    }


def test_every_point_has_a_goal_for_the_report_to_show():
    designs = [load_design(name) for kind in KINDS for name in harness_of(kind).examples]
    plans = {harness_of(design).plan(design) for design in designs} - {None}
    goals = {(plan.__name__, point): goal for plan in plans for point, goal in plan.goals().items()}
    assert goals
    assert [point for point, goal in goals.items() if not goal.endswith(".")] == []
