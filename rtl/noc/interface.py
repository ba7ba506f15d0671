"""Where packets enter a router."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import index_width
from .config import RouterConfig
from .counters import Counters
from .masks import first, gated
from .topology import Side


class Injector(wiring.Component):
    """Puts each packet into a local virtual channel, or drops it if its first beat names no node.

    ``i.ready`` depends on registers alone. ``channel`` and ``header`` follow ``i`` combinationally, and
    ``dropped`` pulses a cycle after a dropped packet's first beat.
    """

    i: Any
    credit: Signal
    channel: Signal
    header: Any
    dropped: Signal

    def __init__(self, config: RouterConfig) -> None:
        self._config = config
        channels = config.input_channels(Side.LOCAL)
        members: dict[str, Any] = {
            "i": In(stream.Signature(config.sent_layout)),
            "credit": In(channels),
            "dropped": Out(1),
        }
        super().__init__(members | {"channel": Out(channels), "header": Out(config.header_layout)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        topology, depth, channels = self._config.topology, self._config.buffer_depth, len(self.channel)
        credits = Counters("credits", depth.bit_length(), [depth] * channels)
        beat, accepted = self.i.payload, self.i.valid & self.i.ready
        mid_packet = Signal()
        held = Signal(channels)

        # An empty channel lets the packet pass those that wait in the others.
        empty = credits.at_initial()
        fresh = first(Mux(empty.any(), empty, credits.not_zero()))
        unknown = beat.dest >= topology.nodes if topology.nodes < 1 << len(beat.dest) else Const(0)
        chosen = Mux(mid_packet, held, Mux(unknown, 0, fresh))  # no channel at all for a dropped packet
        y, x = _divide(beat.dest[: index_width(topology.nodes)], topology.columns, index_width(topology.rows))
        m.d.comb += [
            self.i.ready.eq(Mux(mid_packet, (held & ~credits.not_zero()) == 0, credits.not_zero().any())),
            self.channel.eq(gated(chosen, accepted)),
            self.header.last.eq(beat.last),
            self.header.dest.x.eq(x),
            self.header.dest.y.eq(y),
        ]
        m.d.sync += [
            credits.step(self.credit, self.channel),
            self.dropped.eq(accepted & ~mid_packet & unknown),
        ]
        with m.If(accepted):
            m.d.sync += [mid_packet.eq(~beat.last), held.eq(chosen)]
        return m


def _divide(value: Value, divisor: int, quotient_width: int) -> tuple[Value, Value]:
    """Quotient and remainder by long division, which takes fewer gates than ``//`` is given."""
    if divisor & divisor - 1 == 0:
        return value[index_width(divisor) :], value[: index_width(divisor)]
    quotient: list[Value] = []
    for bit in reversed(range(quotient_width)):
        quotient.insert(0, value >= divisor << bit)
        value = Mux(quotient[0], (value - (divisor << bit))[: len(value)], value)
    return Cat(quotient), value
