"""Each topology's exported Verilog: under the bench, against closed forms, and beside the compiled driver."""

import random
from pathlib import Path

import numpy as np
import pytest
from amaranth.sim import Simulator
from busloom.models.traffic import Packet, Traffic
from busloom.rtl import load_design
from busloom.rtl.noc import MeshDesign
from busloom.rtl.noc.arbitration import PATIENCE
from busloom.tb.measure import measure_once
from busloom.tb.regression import replay
from support import assert_clean_verilog, assert_harnesses_agree, failures, slow

MATCHER = next((Path(__file__).parents[2] / "app/labs/solutions").glob("crossbar/match*.py"))
CLASSES = [{"name": "request"}, {"name": "reply", "priority": 1}]
SHAPES = {
    "cube": {"topology": "torus", "columns": 2, "rows": 2, "layers": 2, "ordered": False},
    "concentrated": {"columns": 2, "concentration": 3, "link_delay": 2},
    "butterfly": {"topology": "flattened_butterfly", "columns": 3, "rows": 2, "optimize": "throughput"},
    "tree": {"topology": "fat_tree", "arity": 2, "levels": 3, "ordered": False},
    "failed": {"columns": 3, "rows": 2, "failed_links": [[0, 1]], "virtual_channels": 1},
    "graph": {
        "topology": "graph",
        "links": [[0, 1], [1, 2, 3], [2, 0, 1], [2, 3]],
        "endpoints": [0, 0, 2],
        "classes": CLASSES,
        "ordered": False,
    },
    "allocator": {"columns": 2, "rows": 2, "allocator": str(MATCHER), "classes": CLASSES},
}


def network(**keys):
    return MeshDesign.parse({"name": "net", "data_width": 8} | keys)


def trips(design, packets):
    return sorted(replay(design, Traffic(load=1), packets, simulator="icarus"))


@pytest.mark.parametrize(
    ("shape", "only"), [("graph", "idle=0.3/stall=0.3"), *(slow(shape, "") for shape in SHAPES)]
)
def test_it_is_clean_and_passes_the_bench(shape, only, tmp_path):
    assert_clean_verilog(design := network(**SHAPES[shape]))
    assert failures(design, tmp_path, simulator="icarus", only=only) == []


@pytest.mark.soak
@pytest.mark.parametrize("shape", SHAPES)
def test_the_whole_network_agrees_with_the_compiled_driver(shape):
    design = network(**SHAPES[shape])
    assert_harnesses_agree(design, Traffic(load=0.8, packet_mix="1,4,9", cycles=300, warmup=0))
    if design.classes:
        assert_harnesses_agree(design, Traffic(load=1, outstanding=3, cycles=300, warmup=0))


@pytest.mark.soak
@pytest.mark.parametrize("shape", ["tree", "failed", "concentrated"])
def test_axi_passes_its_bench(shape, tmp_path):
    keys = {"columns": 1, "rows": 1} | SHAPES[shape] | {"ordered": True}
    assert failures(load_design("mesh_axi", keys), tmp_path, simulator="icarus", only="random") == []


def test_a_slow_link_adds_its_delay_and_still_carries_a_flit_a_cycle():
    design = network(
        topology="graph", links=[[0, 1, 9], [1, 2]], endpoints=[0, 2], link_delay=1, virtual_channels=1
    )
    found = trips(design, [Packet(0, 1, 100, 0), Packet(1, 0, 1, 0)])
    assert [trip.delivered - trip.created for trip in found] == [2 * 2 + 11 + flits + 2 for flits in (100, 1)]


def test_a_higher_priority_passes_a_long_packet_and_does_not_starve_it():
    design = network(columns=2, classes=CLASSES, virtual_channels=1)
    high, low, flood = trips(design, [Packet(0, 1, 50, 0), Packet(0, 1, 4, 10, 1), Packet(0, 1, 400, 30, 1)])
    assert high.delivered - high.created == 2 + 4 + 2
    alone = 2 + 400 + 2
    assert alone < flood.delivered - flood.created < alone + 8 and low.delivered > flood.delivered


def test_replies_arrive_while_requests_fill_every_buffer():
    block = network(columns=2, classes=CLASSES, virtual_channels=1).top().block
    (request, _, reply, _), arrived = block.inputs, []

    async def stall_the_requests(context):
        context.set(request.valid, 1)
        context.set(request.payload, {"dest": 1})
        await context.tick().repeat(30)
        assert not context.get(request.ready)
        context.set(reply.valid, 1)
        context.set(reply.payload, {"dest": 3, "last": 1})
        context.set(block.outputs[3].ready, 1)
        for _ in range(20):
            arrived.append(context.get(block.outputs[3].valid))
            await context.tick()

    simulator = Simulator(block)
    simulator.add_clock(1e-8)
    simulator.add_testbench(stall_the_requests)
    simulator.run()
    assert arrived == [0] * 5 + [1] * 15


def test_the_users_allocator_decides_who_goes_first(tmp_path):
    (file := tmp_path / "last_wins.v").write_text(
        """module last_wins #(parameter INPUTS = 1, OUTPUTS = 1) (
            input [INPUTS*OUTPUTS-1:0] request, output reg [INPUTS*OUTPUTS-1:0] match);
          integer n;
          always @* begin
            match = 0;
            for (n = 0; n < INPUTS * OUTPUTS; n = n + 1) if (request[n]) match = 1 << n;
          end
        endmodule"""
    )
    packets = [Packet(source, 0, 2, 0) for source in range(3) for _ in range(2)]

    def order(**keys):
        found = trips(network(columns=1, concentration=3, **keys), packets)
        return [trip.source for trip in sorted(found, key=lambda trip: trip.delivered)]

    assert order(allocator=str(file)) == [2, 2, 1, 1, 0, 0]
    assert order() == [0, 1, 2, 0, 1, 2]


@pytest.mark.parametrize(
    ("keys", "senders", "least"),
    [
        ({}, 64, 0.8),
        slow({}, 6, 0.8),
        slow({"virtual_channels": 2, "ordered": True}, 64, 0.8),
        # Buffers this short slow each link, and 48 senders share the last one to node 10.
        slow({"virtual_channels": 1, "buffer_depth": 2, "ordered": True}, 64, 0.4),
        slow({"columns": 4, "rows": 4, "concentration": 4}, 64, 0.8),
        slow({"optimize": "throughput"}, 64, 0.5),
        slow({"topology": "torus"}, 64, 0.25),
        slow({"topology": "torus", "virtual_channels": 2, "ordered": True}, 64, 0.8),
        slow({"routing": "adaptive"}, 64, 0.25),
    ],
)
def test_senders_to_one_node_get_their_shares(keys, senders, least):
    rng = random.Random(1)
    for dest in (0, 10, 36):
        pairs = [(source, dest) for source in rng.sample(range(64), senders)]
        traffic = Traffic(load=1, pattern="directed", pairs=pairs, cycles=8000, warmup=2000)
        shares = np.array(measure_once(load_design("mesh_8x8", keys), traffic).accepted_by_source)
        assert np.sort(shares)[-senders] > least * shares.sum() / senders


@pytest.mark.parametrize(("channels", "dest"), [(2, 1), (3, 3)])
def test_senders_round_a_ring_get_equal_shares(channels, dest):
    design = network(topology="ring", columns=7, virtual_channels=channels)
    packets = [Packet(source, dest, 1, 0) for source in range(7) for _ in range(60)]
    found = sorted(trips(design, packets), key=lambda trip: trip.delivered)
    assert np.bincount([trip.source for trip in found[70:210]]) == pytest.approx([20] * 7, abs=1)


def test_a_flow_in_one_vc_cannot_take_every_turn_from_a_head_in_another():
    """The packets for node 3 flow freely, over the links on which those for node 7 have to queue."""
    flows = [(1, 3), (2, 7), (4, 7), (7, 7)]
    packets = [Packet(source, dest, 1, 0) for source, dest in flows for _ in range(300)]
    found = trips(network(columns=4, rows=2), [*packets, Packet(0, 7, 1, 40)])
    (trip,) = (trip for trip in found if trip.source == 0)
    assert trip.delivered - trip.created < 2 * PATIENCE
