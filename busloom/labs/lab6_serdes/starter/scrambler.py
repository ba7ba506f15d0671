"""Step 1, in Amaranth. Work on this file or on scrambler.v, not both."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Scrambler(wiring.Component):
    """32 bits a cycle, bit 0 first. ``o`` follows ``i`` at once; the state moves only with ``advance``."""

    i: Signal
    o: Signal
    advance: Signal

    def __init__(self) -> None:
        super().__init__({"i": In(32), "o": Out(32), "advance": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.o.eq(self.i)
        return m
