"""What a pod adds to the tests of streams: buffers that fill from end to end, resets, and sums over links."""

from collections.abc import AsyncIterator
from typing import Any

import cocotb

from ...models.traffic import Packet
from ...rtl.crossbar.settings import SUM_TYPES
from ...rtl.pod import PodDesign
from ...rtl.pod.ring import OWN_SEGMENTS
from .. import job
from ..crossbar.sums.chips import Chips
from ..stream.endpoints import Endpoints
from .dut_adapter import link_capacity, training_cycles
from .timing import hop_cycles, route

DESIGN: PodDesign = job.current().design
CHIPS = range(DESIGN.chips)
_ROWS = DESIGN.link.rows
_IN_A_NODE = {
    "switch": 2 * DESIGN.switch.queue_depth + DESIGN.switch.sum_latency,
    "ring": DESIGN.channel_depth + OWN_SEGMENTS * DESIGN.segment_beats,
    "full_mesh": 8,
}[DESIGN.topology]
_HOP = round(hop_cycles(DESIGN, _ROWS, 2))


def capacity(source: int, dest: int) -> int:
    """No fewer beats than the way between two chips holds."""
    return (len(route(DESIGN, source, dest)) - 1) * (link_capacity(DESIGN) + _IN_A_NODE)


def endpoints(dut: Any, number: int = 0) -> Endpoints:
    chips = Endpoints(dut, job.rng(number))
    chips.noisy = True
    return chips


@job.fixture
async def pod_test(dut: Any) -> AsyncIterator[Endpoints]:
    await job.start(dut)
    yield (chips := endpoints(dut))
    await chips.drain()


@job.fixture
async def sum_test(dut: Any, **pauses: Any) -> AsyncIterator[Chips]:
    await job.start(dut)
    yield (chips := Chips(dut, behind=DESIGN.crossbar(), **pauses))
    await chips.finish()


async def until_stopped(chips: Endpoints) -> None:
    """Lets the links train, and then runs until no input has taken a beat for a long time."""
    await chips.run(training_cycles(DESIGN))
    taken: list[int] = []
    chips.watch = lambda sent, shown, ready: taken.extend(sent)
    while True:
        await chips.run(2 * _HOP)
        if not taken:
            return
        taken.clear()


@pod_test()
async def a_stalled_receiver_stops_its_sender(chips: Endpoints) -> None:
    """Once the links between them are full, and no sooner. Then nothing is found missing."""
    source, dest = 1, 0 if DESIGN.chips == 2 else DESIGN.chips - 1
    chips.stall, most = lambda dest: True, capacity(source, dest)
    chips.send([Packet(source, dest, most + 10, 0)])
    await until_stopped(chips)
    flight, least = chips.offered(source), DESIGN.link.credits * _ROWS
    assert flight, f"the input took all {most + 10} beats, which is more than the buffers hold"
    assert least <= flight.sent <= most, f"the input took {flight.sent} beats, not {least} to {most}"
    chips.stall = lambda dest: False


@pod_test()
async def every_chip_sends_past_its_neighbour(chips: Endpoints) -> None:
    """All at once, in packets longer than a link holds. A ring with one channel would deadlock here."""
    for stride in sorted({2, DESIGN.chips - 2, DESIGN.chips // 2} - {0, DESIGN.chips}):
        length = link_capacity(DESIGN) + _IN_A_NODE + 16
        chips.send([Packet(chip, (chip + stride) % DESIGN.chips, length, 0) for chip in CHIPS])
        await chips.drain()


@pod_test()
async def packets_end_anywhere_in_a_link_packet(chips: Endpoints) -> None:
    """In a ring, also anywhere near the end of a segment."""
    lengths = [n * _ROWS + more for n in (1, 2) for more in (-2, -1, 0, 1) if n * _ROWS + more > 0]
    lengths += [DESIGN.segment_beats + more for more in (-1, 0, 1, 2) if DESIGN.topology == "ring"]
    chips.stall = lambda dest: chips.rng.random() < 0.2
    chips.send([Packet(chip, chips.rng.choice(CHIPS), n, 0) for n in lengths for chip in CHIPS], ragged=True)


@cocotb.test
async def reset_with_packets_on_the_links(dut: Any) -> None:
    """Nothing from before a reset comes out after it."""
    await job.start(dut)
    for number in range(3):
        before = endpoints(dut, number)
        rng, start = before.rng, training_cycles(DESIGN)
        before.send(
            [Packet(chip, rng.choice(CHIPS), rng.randint(1, 2 * _ROWS), start) for chip in [*CHIPS] * 9]
        )
        await before.run(start + rng.randint(_HOP // 2, 2 * _HOP))
        before.release()
        await job.reset(dut)
    after = endpoints(dut)
    after.send([Packet(source, dest, 2, 0) for source in CHIPS for dest in CHIPS])
    await after.drain()
    await after.run(2 * _HOP)


@cocotb.skipif(not DESIGN.reduces, reason="no switch reduces")
@sum_test(idle=0.1, stall=0.2)
async def sums_among_ordinary_packets(chips: Chips) -> None:
    """Some have unequal lengths or mixed types."""
    rng = chips.rng
    for _ in range(24):
        kinds = [rng.choice(SUM_TYPES) for _ in CHIPS] if rng.random() < 0.15 else rng.choice(SUM_TYPES)
        lengths = [rng.randint(1, 6) for _ in CHIPS] if rng.random() < 0.2 else rng.randint(1, _ROWS + 2)
        chips.ask(kinds, lengths)
        chips.send_ordinary(rng.randrange(DESIGN.chips + 1), longest=6)


@cocotb.skipif(not DESIGN.reduces, reason="no switch reduces")
@sum_test()
async def a_stalled_receiver_stops_a_sum(chips: Chips) -> None:
    """Every chip's input waits for the one output. Then nothing is found missing."""
    slow = chips.rng.choice(CHIPS)
    chips.stall = lambda dest: dest == slow
    chips.ask("bf16", capacity(0, slow) + 10)
    await until_stopped(chips)
    assert all(map(chips.offered, CHIPS)), "an input took more than the buffers hold"
    chips.stall = lambda dest: False
