"""The lab's link in simulation."""

from typing import Any

from amaranth import Module
from busloom.labs import CheckError, Probed, Work
from busloom.rtl.link import Link, LinkDesign
from busloom.tb.link import link_dut_adapter, patience
from busloom.tb.link.goodput import saturating
from busloom.tb.link.pair import wire
from busloom.tb.measure import measure_once
from busloom.tb.serdes.faults import Faults

from .drawn import Drawn

_CLEAN_CYCLES, _NOISY_CYCLES = 200_000, 1_000_000
_CYCLES_SHOWN = 600


def goodput_gbs(
    work: Work[Drawn], design: LinkDesign, payload: int, wire_delay: int = 0, ber: float = 0
) -> float:
    """The lab fixes the replay timer, so another ``wire_delay`` needs no other hardware."""
    cycles = _NOISY_CYCLES if ber else _CLEAN_CYCLES
    traffic = saturating(payload // design.beat_bytes, cycles=cycles, warmup=5000, seed=work.seed)
    wired = design.replace(wire_delay=wire_delay or design.wire_delay)
    point = measure_once(design, traffic, link_dut_adapter(wired, traffic, Faults(bit_error_rate=ber)))
    return point.counters["beats_received"][1] * design.beat_bytes / cycles * work.drawn.clock_ghz


def _one_way(design: LinkDesign) -> Any:
    """Both ends, with the pins that tell the story of a credit."""
    m = Module()
    m.submodules.near = near = Link(design)
    m.submodules.far = far = Link(design)
    wire(m, "out", design, near, far)
    wire(m, "back", design, far, near)
    m.d.comb += [near.i.payload.keep.eq(-1), far.o.ready.eq(1)]
    pins = {
        "link_up": near.up & far.up,
        "s_tvalid": near.i.valid,
        "s_tready": near.i.ready,
        "s_tlast": near.i.payload.last,
        "packets_sent": near.counts.packets_sent,
        "credit_stalls": near.counts.credit_stalls,
        "m_tvalid": far.o.valid,
        "m_tlast": far.o.payload.last,
    }
    return Probed(m, pins, inputs=["s_tvalid", "s_tlast"])


def watch(work: Work, design: LinkDesign, payload: int) -> int | None:
    """Leaves a waveform of the first writes. Gives the first cycle in which one waited for a credit."""
    block, beats, stalls = _one_way(design), payload // design.beat_bytes, []

    async def bench(ctx: Any) -> None:
        start = sent = 0
        while not ctx.get(block.link_up):
            if (start := start + 1) > patience(design):
                raise CheckError(f"cycle {start}: the link has not come up")
            await ctx.tick()
        ctx.set(block.s_tvalid, 1)
        for cycle in range(start, start + _CYCLES_SHOWN):
            ctx.set(block.s_tlast, sent % beats == beats - 1)
            sent += ctx.get(block.s_tready)
            stalls.extend([cycle] * bool(ctx.get(block.credit_stalls)))
            await ctx.tick()

    work.simulate(block, bench)
    return min(stalls, default=None)
