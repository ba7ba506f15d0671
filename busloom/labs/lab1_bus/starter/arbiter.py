"""Step 4: a round-robin arbiter. For Verilog, leave this file as it is and edit arbiter.v."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Arbiter(wiring.Component):
    request: Signal
    accept: Signal
    grant: Signal

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__({"request": In(count), "accept": In(1), "grant": Out(count)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your logic goes here. `m.d.comb += x.eq(y)` is a wire, and `m.d.sync += x.eq(y)` a register.
        m.d.comb += self.grant.eq(0)
        return m
