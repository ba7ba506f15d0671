"""Where one subordinate joins the bus."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import named
from .design import BusDesign


class Tap(wiring.Component):
    """Drives a subordinate's ``cyc`` and ``stb``, counts what it owes, and holds its reply in a register.

    Wishbone cannot stall a reply, so the bus must take each ``reply`` before the next comes. After a timeout
    ``cyc`` falls, which tells the subordinate to forget its transfers, and each of them gets ``err``.
    """

    offer: Signal
    hold: Signal
    taken: Signal
    owes: Signal
    reply: Any
    cyc: Signal
    stb: Signal
    stall: Signal
    ack: Signal
    err: Signal
    dat_r: Signal

    def __init__(self, design: BusDesign) -> None:
        self._design = design
        reply = data.StructLayout({"err": 1, "data": design.data_width})
        inner = {
            "offer": In(1),
            "hold": In(1),
            "taken": Out(1),
            "owes": Out(1),
            "reply": Out(stream.Signature(reply)),
        }
        outer = {"cyc": Out(1), "stb": Out(1), "stall": In(1), "ack": In(1), "err": In(1)}
        super().__init__({**inner, **outer, "dat_r": In(design.data_width)})

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        owed = Signal(range(design.max_open + 1))
        given_up = Signal()
        m.d.comb += [
            self.owes.eq(owed != 0),
            self.stb.eq(self.offer & ~given_up),
            self.cyc.eq((self.offer | self.owes | self.hold) & ~given_up),
            self.taken.eq(self.offer & ((~self.stall & ~given_up) | (given_up & ~self.owes))),
        ]
        answered = named(m, "answered", (self.owes | self.taken) & (self.ack | self.err | given_up))
        m.d.sync += owed.eq(owed + self.taken - answered)

        last_data = Signal(design.data_width, reset_less=True)
        m.d.comb += self.reply.payload.data.eq(last_data)
        with m.If(~self.reply.valid | self.reply.ready):
            m.d.sync += [self.reply.valid.eq(answered), last_data.eq(self.dat_r)]
            m.d.sync += self.reply.payload.err.eq(self.err | given_up)

        if design.timeout:
            waited = Signal(range(design.timeout))
            is_stuck = (self.owes | self.offer) & ~self.taken & ~answered
            m.d.sync += [waited.eq(0), given_up.eq(given_up & (owed > 1))]
            with m.If(is_stuck & (waited == design.timeout - 1)):
                m.d.sync += given_up.eq(1)
            with m.Elif(is_stuck):
                m.d.sync += waited.eq(waited + 1)
        return m
