"""Bridges between AXI4 and Wishbone B4 in its pipelined mode."""

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data

from ..common.fifo import Fifo
from ..common.wishbone import WishboneSignature
from .bursts import ones
from .lite import BurstsToBeats
from .order import step
from .signature import Adapter, AxiSignature, Burst, Resp, Widths, copy_fields, fires
from .slices import staged, waiting_data


class AxiToWishbone(BurstsToBeats):
    """Makes a transfer of each beat, one a cycle, with up to ``slots`` open each way.

    A read selects only the bytes that it names. Reads and writes take turns burst by burst, and either
    gives way whenever it cannot go on, so neither waits for the other's manager. ERR becomes SLVERR. An
    exclusive access is carried out and answered with OKAY. A classic subordinate works with STALL tied to
    the inverse of its ACK and ERR.
    """

    def __init__(self, up: Widths, *, slots: int = 8) -> None:
        super().__init__(up, WishboneSignature(up.addr, up.data), slots)

    def elaborate(self, platform: object) -> Module:
        m, bus, size = Module(), self.down, self._widths.size
        w = waiting_data(m, self.up.w)
        (writes, open_writes), (reads, open_reads) = self._beats(m, "aw"), self._beats(m, "ar")
        unanswered = Signal(range(self._slots + 1))
        had_turn = Signal()
        issues = Signal()

        can_write = writes.o.valid & w.valid & open_writes.i.ready
        can_read = reads.o.valid & open_reads.i.ready
        can_go, other_can = Mux(bus.we, can_write, can_read), Mux(bus.we, can_read, can_write)
        gives_way = other_can & (had_turn | ~can_go)
        m.d.comb += [issues.eq(can_go & ~gives_way & (~bus.stb | ~bus.stall)), bus.cyc.eq(unanswered != 0)]
        for beats, opened, chosen in ((writes, open_writes, bus.we), (reads, open_reads, ~bus.we)):
            m.d.comb += [beats.o.ready.eq(issues & chosen), opened.i.valid.eq(issues & chosen)]
            m.d.comb += copy_fields(opened.i.payload, beats.o.payload, last=beats.last)
        m.d.comb += w.ready.eq(issues & bus.we)

        answered = bus.cyc & (bus.ack | bus.err)
        m.d.sync += [
            unanswered.eq(step(unanswered, issues, answered)),
            bus.stb.eq(issues | bus.stb & bus.stall),
        ]
        with m.If(issues):
            address = Mux(bus.we, writes.o.payload.addr, reads.o.payload.addr)
            m.d.sync += [
                bus.adr.eq(address[size:].shift_left(size)),
                bus.sel.eq(Mux(bus.we, w.payload.strb, self._lanes_read(reads.o.payload))),
                had_turn.eq(Mux(bus.we, writes.last, reads.last)),
            ]
            with m.If(bus.we):
                m.d.sync += bus.dat_w.eq(w.payload.data)
        with m.If(gives_way & ~bus.cyc):
            m.d.sync += [bus.we.eq(~bus.we), had_turn.eq(0)]

        # Wishbone's answers cannot be held back, so there is room for one for each open transfer.
        m.submodules.write_answers = written = Fifo(data.StructLayout({"resp": 2}), self._slots)
        m.submodules.read_answers = read = Fifo(
            data.StructLayout({"resp": 2, "data": len(bus.dat_r)}), self._slots
        )
        for answers, chosen in ((written, bus.we), (read, ~bus.we)):
            m.d.comb += [
                answers.i.valid.eq(answered & chosen),
                answers.i.payload.resp.eq(Mux(bus.err, Resp.SLVERR, 0)),
            ]
        m.d.comb += read.i.payload.data.eq(Mux(bus.err, 0, bus.dat_r))
        self._answer_writes(m, open_writes, written.o)
        self._answer_reads(m, open_reads, read.o)
        return m

    def _lanes_read(self, beat: Any) -> Value:
        lanes, lowest = self._widths.lanes, beat.addr[: self._widths.size]
        highest = lowest | ones(beat.size, len(lowest))
        return (ones(highest, lanes) << 1 | 1)[:lanes] & ~ones(lowest, lanes)


class WishboneToAxi(Adapter):
    """A Wishbone manager as an AXI4 one: single, non-modifiable beats with ID 0, one a cycle.

    Up to ``slots`` are open, all reads or all writes, so they take effect in order. A read whose SEL is an
    aligned group of bytes asks for only those. SLVERR and DECERR become ERR. Transfers that are open when
    CYC falls still take place, and their answers are dropped.
    """

    def __init__(self, down: Widths, *, slots: int = 8) -> None:
        self._widths, self._slots = down, slots
        super().__init__(WishboneSignature(down.addr, down.data), AxiSignature(down))

    def elaborate(self, platform: object) -> Module:
        m, bus, down, size = Module(), self.up, self.down, self._widths.size
        aw, w, ar = (staged(m, name, getattr(down, name)) for name in ("aw", "w", "ar"))
        unanswered = Signal(range(self._slots + 1))
        writing = Signal()
        abandoned = Signal()
        taken = Signal()

        in_order = (unanswered == 0) | (bus.we == writing) & ~abandoned & (unanswered != self._slots)
        m.d.comb += [
            bus.stall.eq(~(in_order & aw.ready & w.ready & ar.ready)),
            taken.eq(bus.cyc & bus.stb & ~bus.stall),
            aw.valid.eq(taken & bus.we),
            w.valid.eq(taken & bus.we),
            ar.valid.eq(taken & ~bus.we),
            w.payload.data.eq(bus.dat_w),
            w.payload.strb.eq(bus.sel),
            w.payload.last.eq(1),
            down.b.ready.eq(1),
            down.r.ready.eq(1),
        ]
        for sink in (aw, ar):
            burst = sink.payload
            m.d.comb += [
                burst.addr[size:].eq(bus.adr[size:]),
                burst.size.eq(size),
                burst.burst.eq(Burst.INCR),
            ]
        for narrow in range(size):
            for first in range(0, self._widths.lanes, 1 << narrow):
                with m.If(bus.sel == Const((1 << (1 << narrow)) - 1) << first):
                    m.d.comb += [ar.payload.addr[:size].eq(first), ar.payload.size.eq(narrow)]

        answered = fires(down.b) | fires(down.r)
        wanted = answered & bus.cyc & ~abandoned
        failed = Mux(writing, down.b.payload.resp[1], down.r.payload.resp[1])
        answer = Signal(data.StructLayout({"ack": 1, "err": 1}))
        m.d.sync += [
            unanswered.eq(step(unanswered, taken, answered)),
            abandoned.eq((unanswered != 0) & (abandoned | ~bus.cyc)),
            answer.ack.eq(wanted & ~failed),
            answer.err.eq(wanted & failed),
        ]
        m.d.comb += [bus.ack.eq(answer.ack & bus.cyc), bus.err.eq(answer.err & bus.cyc)]
        with m.If(taken):
            m.d.sync += writing.eq(bus.we)
        with m.If(down.r.valid):
            m.d.sync += bus.dat_r.eq(down.r.payload.data)
        return m
