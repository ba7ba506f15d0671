"""Step 2, in Amaranth. Work on this file or on mapper.v, not both."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Mapper(wiring.Component):
    """``bits[0]`` is the earlier bit, and level 0 the lowest voltage. It has no registers."""

    bits: Signal
    level: Signal

    def __init__(self) -> None:
        super().__init__({"bits": In(2), "level": Out(2)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.level.eq(self.bits)
        return m
