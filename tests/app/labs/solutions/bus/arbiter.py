from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Arbiter(wiring.Component):
    def __init__(self, count):
        super().__init__({"request": In(count), "accept": In(1), "grant": Out(count)})

    def elaborate(self, platform):
        m = Module()
        next_in_line = Signal.like(self.request)
        early = self.request & next_in_line
        pool = Mux(early.any(), early, self.request)
        m.d.comb += self.grant.eq(pool & -pool)
        with m.If(self.accept & self.request.any()):
            m.d.sync += next_in_line.eq(-(self.grant << 1))
        return m
