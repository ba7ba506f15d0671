"""A delay in place of the cable between two ends of a link, for a top that holds both."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.fifo import next_slot
from ..common.ram import lut_ram
from .settings import LinkSettings


class Cable(wiring.Component):
    """The lanes of one direction, which take ``wire_delay`` cycles, one or more. A reset empties it."""

    i: Any
    o: Any

    def __init__(self, link: LinkSettings) -> None:
        self._delay = link.wire_delay
        super().__init__({"i": In(link.lanes_signature), "o": Out(link.lanes_signature)})

    def elaborate(self, platform: object) -> Module:
        m, delay = Module(), self._delay
        slot = Signal(range(delay))
        filled = Signal()
        m.d.sync += [slot.eq(next_slot(slot, delay)), filled.eq(filled | (slot == delay - 1))]
        oldest = lut_ram(m, "in_flight", Cat(self.i.words), 1, slot, slot, delay)
        m.d.comb += Cat(self.o.words).eq(Mux(filled, oldest, 0))
        return m
