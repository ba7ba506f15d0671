"""A pod's keys, its tops, and its routes, which must leave no circle of links that wait for each other."""

import re
from graphlib import TopologicalSorter
from itertools import pairwise, permutations, product

import pytest
from amaranth import ClockDomain, ClockSignal, Const, DomainRenamer, Module
from amaranth.sim import Simulator
from busloom.app import gen
from busloom.base import InputError
from busloom.rtl import load_design
from busloom.rtl.common.axis import connect_axis
from busloom.rtl.common.fifo import Fifo
from busloom.rtl.pod import PodDesign
from busloom.rtl.pod.channels import channel_into
from busloom.rtl.pod.nodes import ChipNode, SwitchNode
from busloom.rtl.pod.settings import End
from busloom.tb.pod.timing import route
from support import slow


def pod(**keys):
    return PodDesign.parse({"name": "tiny", "chips": 3} | keys)


def pins(design):
    top = design.top()
    return {
        port.verilog_name(pin): (len(pin.value), pin.is_output) for port in top.ports for pin in port.pins
    }


@pytest.mark.parametrize(
    ("topology", "switch"),
    [("switch", {"reduce": True, "arbiter": "qos"}), ("ring", {"keep": True}), ("full_mesh", {})],
)
def test_its_top_has_the_pins_of_a_crossbar(topology, switch):
    crossbar = load_design("crossbar_8x8", {"inputs": 3, "outputs": 3, "data_width": 64} | switch)
    assert pins(pod(topology=topology, link={"lanes": 2}, switch=switch)) == pins(crossbar)


def test_the_sizes_that_follow_from_other_keys_follow_a_change():
    changed = load_design(load_design("pod_8"), {"chips": 5, "link.lanes": 2, "link.credits": 64})
    assert (changed.switch.inputs, changed.switch.data_width, changed.link.ack_interval) == (5, 64, None)
    assert pod(link={"credits": 2, "ack_interval": 300}).link.ack_interval == 300
    assert pod(link={"credits": 4}).link.ack_interval == 70


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"chips": 1}, "chips: must be greater than or equal to 2"),
        ({"chips": 17}, "chips: must be less than or equal to 16"),
        ({"topology": "star"}, "topology: .* use one of: switch, ring, full_mesh"),
        ({"switch": {"inputs": 4}}, "switch.inputs: it has a port for each of the 3 chips"),
        ({"switch": {"data_width": 64}}, "switch.data_width: the links carry 32 bits"),
        ({"switch": {"user_width": 1}}, "switch.user_width: a link carries no tuser"),
        ({"switch": {"queue": 1}}, "switch.queue: unknown key"),
        ({"switch": 3}, "switch: must be a table"),
        ({"link": {"credits": 0}}, "link.credits: must be"),
        ({"link": {"axi": {}}}, "link.axi: a pod's links carry streams"),
        ({"link": {"user_clock": True}}, "link.user_clock: a pod's links carry streams, on the clock"),
        ({"link": {"line": {"prefix": "gt"}}}, "link.line.prefix: a pod names the pins"),
        ({"name": "n" * 60}, "name: its sides' names add to it"),
    ],
)
def test_a_wrong_key_is_named(keys, words):
    with pytest.raises(InputError, match=words):
        pod(**keys)


def test_gen_writes_each_side_as_a_top_with_its_own_constraints(tmp_path):
    made = gen(pod(chips=2, link={"elastic_buffer": True, "credits": 2}), tmp_path)
    tops = {file.stem: file.read_text() for file in made.files if file.suffix == ".v"}
    assert list(tops) == ["tiny", "tiny_chip", "tiny_switch"]
    modules = [name for text in tops.values() for name in re.findall(r"^module (\w+)", text, re.MULTILINE)]
    assert len(modules) == len(set(modules)), "all three may be in one project"
    chip, switch = (tops[name].partition(f"module {name} (")[2] for name in ("tiny_chip", "tiny_switch"))
    assert all(pin in chip for pin in ("s00_axis_tdest", "m00_axis_tuser", "link00_lane00_tx", "link00_up"))
    assert all(pin in switch for pin in ("link01_lane00_rx", "link01_rx_clk", "link01_count_naks"))
    crossings = [line for line in (tmp_path / "tiny_switch.sdc").read_text().splitlines() if "rx_clk" in line]
    assert any("link01_rx_clk" in line for line in crossings)
    assert not any("link00_rx_clk" in line and "link01_rx_clk" in line for line in crossings)


def test_a_rings_routes_are_shortest_and_no_circle_of_its_channels_can_wait():
    """Dally and Seitz: wormhole routes cannot deadlock if their channel dependency graph has no cycle."""
    channels = {}

    async def bench(ctx):
        for pair in product(range(16), repeat=2):
            channels[pair] = ctx.get(channel_into(*map(Const, pair)))

    simulate(Fifo(1, 1), bench)
    for chips in range(2, 17):
        design, waits = pod(chips=chips, topology="ring"), TopologicalSorter()
        for source, dest in permutations(range(chips), 2):
            taken = [(*link, channels[link[1], dest]) for link in pairwise(route(design, source, dest))]
            assert len(taken) == min((dest - source) % chips, (source - dest) % chips)
            for held, wanted in pairwise(taken):
                waits.add(held, wanted)
        waits.prepare()


@pytest.mark.parametrize(
    ("topology", "chips"),
    [("ring", 6), ("full_mesh", 5), *(slow("ring", n) for n in (2, 3, 7, 16))],
)
def test_the_hardware_takes_those_routes(topology, chips):
    """Of the first link. In a ring the chip greets itself first, and so gets its credits."""
    design, m = pod(chips=chips, topology=topology, link={"credits": 2}), Module()
    m.submodules.chip = chip = ChipNode(design)
    far_ends, found = design.far_ends(), {}
    for to_link, from_link in zip(chip.to_links, chip.from_links, strict=True):
        m.submodules += (wire := Fifo(to_link.payload.shape(), 2))
        connect_axis(m, to_link, wire.i)
        connect_axis(m, wire.o, from_link, user=0)
        m.d.comb += wire.i.valid.eq(to_link.valid & (chip.chip_id == 0) & ~chip.i.payload.last)

    async def bench(ctx):
        await ctx.tick().repeat(20)
        for source, dest in permutations(range(chips), 2):
            ctx.set(chip.chip_id, source)
            ctx.set(chip.i.payload, {"dest": dest, "last": 1})
            for cycle in range(5):
                ctx.set(chip.i.valid, cycle == 0)
                for port in (port for port, link in enumerate(chip.to_links) if ctx.get(link.valid)):
                    found[source, dest] = far_ends[End(source, port)].node
                await ctx.tick()

    simulate(m, bench)
    assert found == {pair: route(design, *pair)[1] for pair in permutations(range(chips), 2)}


@pytest.mark.parametrize(
    ("steps", "marks"),
    [
        slow("+ + +", [0, 0, 0]),
        slow("0 S + +", [0, 0]),
        slow("+ 0 + +", [0, 1, 1]),
        slow("+ S + +", [0, 1, 1]),
        slow("+ 1 S + +", [0, 1, 1]),
        ("+ 1 S + 0 1 S + +", [0, 1, 0, 0]),
        slow("+0 0 +0 +1", [1]),
    ],
)
def test_sums_that_a_reset_puts_out_of_step_are_marked_at_every_chip(steps, marks):
    """A step is a sum, one chip's part of one, or the reset of a device. Queues stand in for the links."""
    design, m = pod(chips=2, link={"max_payload": 8}, switch={"reduce": True, "queue_depth": 2}), Module()
    chips, switch, resets, found = [ChipNode(design), ChipNode(design)], SwitchNode(design), {}, [[], []]
    m.domains.sync = ClockDomain()
    for name, node in zip("01S", [*chips, switch], strict=True):
        m.domains += (domain := ClockDomain(f"device{name}"))
        m.d.comb += domain.clk.eq(ClockSignal())
        m.submodules[domain.name], resets[name] = DomainRenamer(domain.name)(node), domain.rst
    for port, chip in enumerate(chips):
        for near, far in (
            (chip.to_links[0], switch.from_links[port]),
            (switch.to_links[port], chip.from_links[0]),
        ):
            m.submodules += (wire := Fifo(near.payload.shape(), 4))
            connect_axis(m, near, wire.i)
            connect_axis(m, wire.o, far, user=0)
        m.d.comb += [chip.o.ready.eq(1), chip.i.payload.dest.eq(2), chip.i.payload.last.eq(1)]

    async def bench(ctx):
        await ctx.tick().repeat(20)
        for step in steps.split():
            pins = [resets[step]] if step in resets else [chips[int(n)].i.valid for n in step[1:] or "01"]
            for pin in pins:
                ctx.set(pin, 1)
                await ctx.tick().repeat(2)  # a header and a beat
                ctx.set(pin, 0)
            for _ in range(20):
                for chip, seen in zip(chips, found, strict=True):
                    if ctx.get(chip.o.valid & chip.o.payload.last):
                        seen.append(ctx.get(chip.o.payload.user))
                await ctx.tick()

    simulate(m, bench)
    assert found[0] == marks
    assert found[1] == marks or "+0" in steps, "what chip 0 sent before its reset is a right part for chip 1"


def simulate(block, bench):
    simulator = Simulator(block)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
