"""Directed tests that take a link, in both directions, through each corner of the plan."""

import random
from typing import Any

import cocotb
from cocotb.triggers import gather

from ...rtl.link.tokens import SEQUENCE_BITS
from .. import job
from ..stream.corners import (  # noqa: F401 - cocotb finds its tests among this module's names
    PLAN,
    each_way,
    every_beat_waits,
    every_ending,
    every_length_at_every_port,
    every_queue_fills,
    fill,
    on_each_way,
    packets,
    reset_with_every_port_stuck,
)
from ..stream.endpoints import Endpoints
from ..stream.replay import bring_up
from .plan import COUNTERS_EVERY

_DESIGN = PLAN.design
_ROUTE = [(0, 0)]
_LATENCY_BEATS = 64 + 256 // _DESIGN.beat_words * (_DESIGN.code == "flit") + 16 * _DESIGN.is_wide
_ROUND_TRIP = 2 * _DESIGN.wire_delay + _DESIGN.cycles_for(_LATENCY_BEATS)
"""Cycles, roughly."""
_WRAP_CYCLES = (1 << SEQUENCE_BITS) * _ROUND_TRIP // _DESIGN.credits


def _count(dut: Any, name: str) -> int:
    return sum(int(dut[f"{end}_{name}"].value) for end in ("near", "far"))


async def _up(dut: Any) -> list[Endpoints]:
    await job.start(dut)
    await bring_up(dut)
    return each_way(dut)


async def _flip(way: Endpoints, wire: Any, rng: random.Random, cycles: int, *, noise: bool) -> None:
    """In each cycle one bit is wrong; with ``noise``, each bit may be."""
    for _ in range(cycles):
        wire.value = rng.getrandbits(len(wire)) if noise else 1 << rng.randrange(len(wire))
        await way.run(1)
    wire.value = 0


async def _graze(way: Endpoints, wire: Any, rng: random.Random) -> None:
    """The least damage that gets through: one bit, or under FEC two that lie in one of its three groups."""
    width, lane = _DESIGN.word_width, rng.randrange(_DESIGN.lanes)
    bits = (1 | (_DESIGN.code == "flit") << 3 * _DESIGN.lane_bits) << rng.randrange(width)
    while bits:
        bits, word = divmod(bits, 1 << width)
        wire.value = word << lane * width
        await way.run(1)
    wire.value = 0


@on_each_way
async def every_size_of_frame(way: Endpoints) -> None:
    for sizes in PLAN.sizes.values():
        for size in {sizes.start, min(sizes[-1], 2 * _DESIGN.max_payload + 1)}:
            beats, kept = divmod(size - 1, _DESIGN.beat_bytes)
            way.send(packets(_ROUTE, [beats + 1]), kept=kept + 1)


@cocotb.test
async def both_ends_run_out_of_credits(dut: Any) -> None:
    async def starve(way: Endpoints) -> None:
        await fill(way, _ROUTE, 1, quiet=_DESIGN.timeout_cycles)
        way.stall = lambda dest: False
        await way.drain()

    await gather(*map(starve, await _up(dut)))
    assert dut.near_credit_stalls.value and dut.far_credit_stalls.value, "an end never lacked credits"


@cocotb.skipif(_WRAP_CYCLES > 100_000 or "icarus" in cocotb.SIM_NAME.lower(), reason="it would take minutes")
@cocotb.test
async def sequence_numbers_wrap(dut: Any) -> None:
    way, _ = await _up(dut)
    for _ in range((1 << SEQUENCE_BITS) // 64 + 1):
        way.send(packets(_ROUTE, [1] * 64))
    await way.drain()
    assert not _count(dut, "sequence_errors") and not _count(dut, "duplicates"), "a number was misread"


@cocotb.test
async def every_kind_of_damage(dut: Any) -> None:
    """Bursts of noise on both wires, until each has been counted. Every frame still arrives."""
    (way, _), rng = await _up(dut), job.rng()
    wanted = [name for name in (*PLAN.counted["damage"], "naks") if name != "duplicates"]
    for _ in range(400):
        if all(_count(dut, name) for name in wanted):
            break
        way.send(packets(_ROUTE, [rng.randint(1, 3) for _ in range(6)]))
        await way.run(rng.randint(1, _DESIGN.cycles_for(40)))
        wire = dut.flip_out if rng.random() < 0.6 else dut.flip_back
        await _flip(way, wire, rng, rng.choice([1, 1, 4]), noise=rng.random() < 0.7)
        await way.drain()
    await way.run(COUNTERS_EVERY)


@cocotb.test
async def a_lost_nak_is_left_to_the_timer(dut: Any) -> None:
    """A packet is hit, and then the way back at about the time of its Nak, until a Nak has been lost."""
    (way, _), rng = await _up(dut), job.rng()
    beats = min(_DESIGN.rows, 8)
    for _ in range(100):
        errors = _count(dut, "lcrc_errors")
        way.send(packets(_ROUTE, [beats]))
        await way.run(beats + _DESIGN.cycles_for(rng.randint(10, 14 + beats + _DESIGN.header_bytes // 4)))
        await _graze(way, dut.flip_out, rng)
        for _ in range(_ROUND_TRIP):
            if _count(dut, "lcrc_errors") > errors:
                await way.run(_DESIGN.cycles_for(rng.randint(6, 14)))
                await _graze(way, dut.flip_back, rng)
                break
            await way.run(1)
        await way.drain()
        if _count(dut, "replay_timeouts"):
            break
    await way.run(COUNTERS_EVERY)


@cocotb.test
async def a_packet_whose_ack_is_lost_arrives_once(dut: Any) -> None:
    """The way back is ruined for a round trip from when the packet is offered."""
    (way, _), rng = await _up(dut), job.rng()
    way.send(packets(_ROUTE, [1]))
    await _flip(way, dut.flip_back, rng, _ROUND_TRIP, noise=True)
    way.send(packets(_ROUTE, [1]))
    await way.drain()
    await way.run(COUNTERS_EVERY)


@cocotb.test
async def a_packet_that_never_gets_through_retrains_the_link(dut: Any) -> None:
    """Each copy of it is hit, a fixed time after it is sent. If one gets through, the next is hit later."""
    (way, _), rng = await _up(dut), job.rng()
    width, delay, sent, due = len(dut.flip_out), 0, 0, range(0)
    burst = _DESIGN.cycles_for(2) if _DESIGN.code == "flit" else 1  # more than the FEC can correct
    while not _count(dut, "retrains"):
        assert way.cycle < 8 * way.patience, "replays did not help, and the link never retrained"
        if len(way.trips) == delay:
            delay += 1
            way.send(packets(_ROUTE, [_DESIGN.rows]))
        if sent != (sent := int(dut.near_packets_sent.value)):
            first = way.cycle + _DESIGN.cycles_for(delay % 24)
            due = range(first, first + burst)
        noise = rng.getrandbits(width) if burst > 1 else 1 << rng.randrange(width)
        dut.flip_out.value = noise if way.cycle in due else 0
        await way.run(1)
    dut.flip_out.value = 0
    await way.drain()
    await way.run(COUNTERS_EVERY)
