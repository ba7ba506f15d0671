"""A first-in, first-out queue between two streams."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .ram import lut_ram


def next_slot(pointer: Value, depth: int) -> Value:
    """The slot after ``pointer`` in a ring of ``depth`` slots."""
    if depth == 1 << len(pointer):
        return (pointer + 1)[: len(pointer)]
    return Mux(pointer == depth - 1, 0, (pointer + 1)[: len(pointer)])


class Fifo(wiring.Component):
    """Holds exactly ``depth`` items, in LUT RAM. An item can leave the cycle after it came.

    No path from an input to an output is combinational, so a depth of 1 passes an item every other cycle,
    and any greater depth one a cycle. A ``credited`` one is always ready: its sender keeps the count.
    """

    i: Any
    o: Any

    def __init__(self, shape: Any, depth: int, *, credited: bool = False) -> None:
        if depth < 1:
            raise ValueError(f"a FIFO needs a depth of at least 1, not {depth}")
        self._depth, self._credited = depth, credited
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        empty = Signal(init=1)
        full = Signal()
        after_head, after_tail = next_slot(head, self._depth), next_slot(tail, self._depth)
        push, pop = self.i.valid & ~full, self.o.ready & ~empty

        m.d.comb += [self.i.ready.eq(~full), self.o.valid.eq(~empty)]
        m.d.comb += self.o.payload.eq(lut_ram(m, "slots", self.i.payload, push, tail, head, self._depth))
        with m.If(push):
            m.d.sync += tail.eq(after_tail)
        with m.If(pop):
            m.d.sync += head.eq(after_head)
        with m.If(push != pop):
            if not self._credited:
                m.d.sync += full.eq(push & (after_tail == head))
            m.d.sync += empty.eq(pop & (after_head == tail))
        return m
