"""The latest 58 bits of the line are kept, the oldest at bit 0."""

from amaranth import Cat, Module, Signal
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
        line = Signal(58, init=2**58 - 1)
        m.d.comb += self.o.eq(self.i ^ line[19:51] ^ line[:32])
        with m.If(self.advance):
            m.d.sync += line.eq(Cat(line[32:], self.o))
        return m
