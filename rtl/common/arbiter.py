"""Arbiters. All have one interface, so that any block can take any policy."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .select import above_lowest, lowest


class Arbiter(wiring.Component):
    """Grants one of ``count`` requesters.

    ``grant`` is one-hot, or 0 with no request, and follows ``request`` combinationally. ``accept`` says
    that this cycle's grant was used; only then does the policy's state move on.
    """

    request: Signal
    grant: Signal
    accept: Signal

    def __init__(self, count: int) -> None:
        if count < 1:
            raise ValueError(f"an arbiter needs at least one requester, not {count}")
        super().__init__({"request": In(count), "grant": Out(count), "accept": In(1)})


class FixedPriorityArbiter(Arbiter):
    """The lowest number always wins, so the others can starve."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.grant.eq(lowest(self.request))
        return m


class RoundRobinArbiter(Arbiter):
    """Turns go upwards from the last one served: a steady requester waits at most ``count - 1`` turns."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        above_last_served = Signal(len(self.request))
        ahead = self.request & above_last_served
        contenders = Mux(ahead.any(), ahead, self.request)
        above_winner = above_lowest(contenders)

        m.d.comb += self.grant.eq(contenders & ~above_winner)
        with m.If(self.accept & self.request.any()):
            m.d.sync += above_last_served.eq(above_winner)
        return m
