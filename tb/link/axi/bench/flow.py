"""Traffic both ways through a tunnel: its rate, its limits, and channels that must not block each other."""

import cocotb

from .....rtl.link.axi.messages import Kind
from ....axi.stimulus import send
from ....protocols.agents import Agent
from ....protocols.transactions import EXOKAY
from ..pair import ENDS
from ..rig import A_FEW_RUNS, BUFFERED, DESIGN, FORMAT, KEYS, LONGEST, RUN, TIMEOUT, Ends, Way, tunnel_test

_WORD_BEATS = FORMAT.beats_of(FORMAT.word_bits)
_SHORT_PACKETS = 8
"""As a stream starts and ends, when the link is not busy."""


@tunnel_test()
async def both_ways_at_once(ends: Ends) -> None:
    for write in (False, True):
        pairs = [
            send(way, 0, 0, write, strobed=True, addr=64, len=0, size=0, id=1, lock=1) for way in ends.ways
        ]
        await ends.drain()
        assert all(each.responses == {EXOKAY} for each in pairs), "an exclusive access failed"
    for pause in (0, 0.4):
        for way in ends.ways:
            way.be_rude(pause)
            way.mix(20, A_FEW_RUNS)
            way.burst(pause == 0, LONGEST)
        await ends.drain()


@tunnel_test(is_up=False)
async def early_transactions_wait_for_the_link(ends: Ends) -> None:
    for way in ends.ways:
        way.mix(4, A_FEW_RUNS)


_IS_LIMITED_BY_THE_LINK = (
    FORMAT.slot_bits < 2
    and KEYS.max_open > 1
    and not DESIGN.user_clock
    and (not KEYS.buffer_depth or FORMAT.depth * _WORD_BEATS >= 2 * DESIGN.credits * DESIGN.rows)
)


@cocotb.skipif(not _IS_LIMITED_BY_THE_LINK, reason="its ports or its buffers may not keep the link busy")
@tunnel_test()
async def a_busy_link_sends_whole_runs_in_full_packets(ends: Ends) -> None:
    """Each end writes and reads at once, and neither stream is served at the other's cost."""
    beats, bursts = min(LONGEST, 4 * RUN), 3
    sent = [[way.burst(write, beats) for _ in range(bursts)] for way in ends.ways for write in (False, True)]
    start, before = ends.cycle, [int(ends.dut[f"{end}_packets_sent"].value) for end in ENDS]
    await ends.drain()
    words = -(-beats >> FORMAT.slot_bits)
    header = {kind: FORMAT.beats_of(FORMAT.header_bits(kind)) for kind in Kind}
    runs, grants = -(-words // FORMAT.run_words), words / FORMAT.grant_words
    overhead = header[Kind.AW] + header[Kind.AR] + header[Kind.B] + runs * (header[Kind.W] + header[Kind.R])
    least = bursts * (2 * words * _WORD_BEATS + 2 * grants + overhead) / DESIGN.rows
    for end, earlier in zip(ENDS, before, strict=True):
        packets = int(ends.dut[f"{end}_packets_sent"].value) - earlier
        assert packets <= 1.05 * least + _SHORT_PACKETS, (
            f"{end} sent {packets} packets, and {least:.0f} would do"
        )
    took = [(stream[-1].done or 0) - start for stream in sent]
    assert min(took) > max(took) / 2, f"four equal streams took {took} cycles"


@tunnel_test()
async def a_stalled_channel_blocks_no_other(ends: Ends) -> None:
    """It is offered more than its buffers hold. The other direction, and the way back, must not notice."""
    for channel in ("aw", "w", "b", "ar", "r"):
        way, other = ends.rng.sample(ends.ways, 2)
        write, has_data = channel in ("aw", "w", "b"), channel in ("w", "r")
        way.pause([way.manager if channel in ("b", "r") else way.subordinate], 1, [channel])
        beats = min(LONGEST, BUFFERED + 5 * RUN + 8) if has_data else 1
        count = -(-(BUFFERED + 5 * RUN + 8) // beats) if has_data else KEYS.max_open + 3
        held = [way.burst(write, beats) for _ in range(count)]
        await way.settle(0)
        others = [
            way.burst(not write, A_FEW_RUNS),
            *(other.burst(each, A_FEW_RUNS) for each in (False, True)),
        ]
        patience = 12 * ends.transit
        await ends.until(
            lambda others=others: all(each.done for each in others), patience, f"{channel} blocks"
        )
        assert not any(each.done for each in held), f"a transaction ended while {channel} was held"
        way.pause(way.agents.values(), 0)
        await ends.drain()


@tunnel_test()
async def the_limits_are_reached(ends: Ends) -> None:
    """``max_open`` transactions arrive, and no more."""
    for way in ends.ways:
        way.pause([way.subordinate], 1, ["b", "r"])
        for write in (False, True) * (KEYS.max_open + 2):
            way.burst(write, 1)
    for way in ends.ways:
        await way.settle(ends.transit)
        arrived = len(way.subordinate.requests)
        assert arrived == 2 * KEYS.max_open, f"{arrived} reads and writes are open, of {KEYS.max_open} each"
        way.pause([way.subordinate], 0)
    await ends.drain()


async def _handshakes(way: Way, port: Agent, channel: str) -> list[int]:
    """The cycles of those on one channel, until the way falls silent."""
    cycles, way.last_handshake = [], way.cycle
    while way.cycle - way.last_handshake < way.transit:
        await way.cycles(1)
        cycles += [way.cycle] * (channel in port.checker.taken)
    return cycles


@tunnel_test()
async def each_channel_moves_in_every_cycle(ends: Ends) -> None:
    """A few transactions are stopped at each port in turn. Each time they go on with no gap."""
    count = min(KEYS.max_open, 3)
    for way, write in zip(ends.ways, (False, True), strict=True):
        address, response = ("aw", "b") if write else ("ar", "r")
        stops = [
            (way.manager, address),
            (way.subordinate, address),
            (way.subordinate, response),
            (way.manager, response),
        ]
        for _ in range(count):
            way.burst(write, 1)
        for at, (port, channel) in enumerate(stops):
            way.pause(way.agents.values(), 0)
            for next_port, next_channel in stops[at + 1 : at + 2]:
                way.pause([next_port], 1, [next_channel])
            cycles = await _handshakes(way, port, channel)
            assert len(cycles) == count and cycles[-1] - cycles[0] < count, (
                f"{channel} moved in the cycles {cycles}"
            )


@tunnel_test()
async def credits_outlast_an_outage(ends: Ends) -> None:
    """A full buffer empties while the link can take no grant. Afterwards as much fits as before."""
    (way, back), beats = ends.ways, min(LONGEST, BUFFERED // 2)
    count = min(KEYS.max_open, BUFFERED // beats + 4)
    for is_cut in (True, False):
        way.pause([way.subordinate], 1, ["w"])
        for _ in range(count):
            way.burst(True, beats)
        taken = len(await _handshakes(way, way.manager, "w"))
        assert taken >= min(beats * count, BUFFERED), f"only {taken} beats left for a stalled subordinate"
        if is_cut:
            back.burst(True, LONGEST)
            await ends.until(lambda: "w" in back.manager.checker.taken, ends.transit, "no data is taken")
            ends.dut.back_unplugged.value = 1
            await ends.cycles(min(TIMEOUT // 8, ends.transit))
        way.pause([way.subordinate], 0)
        await ends.cycles(is_cut * min(TIMEOUT // 8, BUFFERED) + 1)
        ends.dut.back_unplugged.value = 0
        await ends.drain()


@cocotb.skipif(not KEYS.id_width or KEYS.max_open < 2, reason="it cannot have two IDs open")
@tunnel_test()
async def another_id_overtakes(ends: Ends) -> None:
    way, sent = ends.ways[0], []
    way.subordinate.reorders = True
    for tag, latency in enumerate((3 * ends.transit, 1)):
        way.subordinate.latency = latency
        sent += [way.burst(write, 1, id=tag) for write in (False, True)]
        await way.settle(0)
    await ends.drain()
    for slow, quick in zip(sent[:2], sent[2:], strict=True):
        assert (quick.done or 0) < (slow.done or 0), f"{quick} waited for {slow}"
