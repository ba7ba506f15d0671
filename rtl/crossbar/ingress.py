"""The door of each input."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import named


class Ingress(wiring.Component):
    """Gives every beat the ``dest`` of its packet's first, and swallows packets for no output.

    It is combinational. ``dropped`` is high with the last beat of a swallowed packet.
    """

    i: Any
    o: Any
    dropped: Signal

    def __init__(self, beat: data.StructLayout, outputs: int) -> None:
        self._outputs = outputs
        super().__init__(
            {"i": In(stream.Signature(beat)), "o": Out(stream.Signature(beat)), "dropped": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mid_packet = Signal()
        packet_dest = Signal(len(self.i.payload.dest))
        dest = named(m, "dest", Mux(mid_packet, packet_dest, self.i.payload.dest))
        exists = named(m, "exists", dest < self._outputs)
        m.d.comb += [
            self.o.payload.eq(self.i.payload),
            self.o.payload.dest.eq(dest),
            self.o.valid.eq(self.i.valid & exists),
            self.i.ready.eq(self.o.ready | (self.i.valid & ~exists)),
            self.dropped.eq(self.i.valid & ~exists & self.i.payload.last),
        ]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [mid_packet.eq(~self.i.payload.last), packet_dest.eq(dest)]
        return m
