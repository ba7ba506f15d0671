"""Bridges between AXI4 and AXI4-Lite."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring

from ..common.fifo import Fifo
from .bursts import Beats, burst_layout, fork, merge_responses
from .signature import (
    CHANNELS,
    REQUESTS,
    Adapter,
    AxiLiteSignature,
    AxiSignature,
    Burst,
    Resp,
    Widths,
    fires,
    forward,
)
from .slices import staged


class LiteToAxi(Adapter):
    """An AXI4-Lite manager as an AXI4 one: single, full-width, non-modifiable beats with ID 0. Wires only."""

    def __init__(self, down: Widths) -> None:
        self._size = down.size
        super().__init__(AxiLiteSignature(down), AxiSignature(down))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for name in CHANNELS:
            source, sink = (self.up, self.down) if name in REQUESTS else (self.down, self.up)
            m.d.comb += forward(
                getattr(source, name), getattr(sink, name), size=self._size, burst=Burst.INCR, last=1
            )
        return m


class BurstsToBeats(Adapter):
    """The AXI4 side of a bridge to a bus of single transfers that are answered in order."""

    def __init__(self, up: Widths, down: wiring.Signature, slots: int) -> None:
        self._widths, self._slots = up, slots
        super().__init__(AxiSignature(up), down)

    def _beats(self, m: Module, channel: str) -> tuple[Beats, Fifo]:
        """The beats of an address channel, and a queue for the ID and ``last`` of those that are open."""
        widths = self._widths
        m.submodules[f"{channel}_beats"] = beats = Beats(
            burst_layout(widths.addr, id=widths.id, prot=3), depth=2
        )
        m.submodules[f"{channel}_open"] = opened = Fifo(
            data.StructLayout({"id": widths.id, "last": 1}), self._slots
        )
        m.d.comb += forward(getattr(self.up, channel), beats.i)
        return beats, opened

    def _answer_reads(self, m: Module, opened: Fifo, answers: Any) -> None:
        beat = opened.o.payload
        m.d.comb += [
            *forward(answers, self.up.r, id=beat.id, last=beat.last),
            opened.o.ready.eq(fires(answers)),
        ]

    def _answer_writes(self, m: Module, opened: Fifo, answers: Any) -> None:
        """One response for a burst: an error if any beat met one."""
        beat = opened.o.payload
        so_far = Signal(2, name="write_resp")
        resp = merge_responses(so_far, answers.payload.resp)
        m.d.comb += [
            self.up.b.payload.id.eq(beat.id),
            self.up.b.payload.resp.eq(resp),
            self.up.b.valid.eq(answers.valid & beat.last),
            answers.ready.eq(self.up.b.ready | ~beat.last),
            opened.o.ready.eq(fires(answers)),
        ]
        with m.If(fires(answers)):
            m.d.sync += so_far.eq(Mux(beat.last, Resp.OKAY, resp))


class AxiToLite(BurstsToBeats):
    """Makes a transfer of each beat, one a cycle, with up to ``slots`` open each way.

    Addresses gain two cycles. As on any subordinate without a monitor, an exclusive access is carried out
    and answered with OKAY. User signals are dropped, and come back as zero.
    """

    def __init__(self, up: Widths, *, slots: int = 8) -> None:
        super().__init__(up, AxiLiteSignature(up), slots)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for channel, answer, answers in (
            ("aw", self._answer_writes, self.down.b),
            ("ar", self._answer_reads, self.down.r),
        ):
            beats, opened = self._beats(m, channel)
            fork(m, beats.o, staged(m, channel, getattr(self.down, channel)), opened.i, last=beats.last)
            answer(m, opened, answers)
        m.d.comb += forward(self.up.w, self.down.w)
        return m
