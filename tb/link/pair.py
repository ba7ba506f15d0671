"""Two ends of a link and the wires between them, as one top for cocotb."""

from typing import Any

from amaranth import Cat, DomainRenamer, Elaboratable, Module, ResetInserter, Signal, Value
from amaranth.lib import memory

from ...eda.verilog import Export, export
from ...rtl.common.axis import axis_ports
from ...rtl.common.fifo import next_slot
from ...rtl.link import LinkDesign
from ...rtl.link.link import Link
from ...rtl.top import Pin, Port, Top
from ..harness import View


class _Pair(Elaboratable):
    def __init__(self, design: LinkDesign) -> None:
        self._design = design
        self.near, self.far = Link(design), Link(design)
        self.flip_out = Signal(design.lanes * design.word_width)
        self.flip_back = Signal.like(self.flip_out)
        self.slip = Signal(range(design.word_width + 1))
        self.reset_far = Signal()
        self.up = Signal()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.near = DomainRenamer({"rx": "sync"})(self.near)
        m.submodules.far = ResetInserter(self.reset_far)(DomainRenamer({"rx": "sync"})(self.far))
        out = self._delayed(m, "out", Value.cast(self.near.phy.tx_words) ^ self.flip_out)
        back = self._delayed(m, "back", Value.cast(self.far.phy.tx_words) ^ self.flip_back)
        width = self._design.word_width
        earlier = Signal(width)
        m.d.sync += earlier.eq(out)
        first_lane = (Cat(earlier, out[:width]) << self.slip)[width : 2 * width]
        m.d.comb += [self.far.phy.rx_words.eq(Cat(first_lane, out[width:])), self.near.phy.rx_words.eq(back)]
        m.d.comb += self.up.eq(self.near.up & self.far.up)
        return m

    def _delayed(self, m: Module, name: str, words: Value) -> Value:
        delay = self._design.wire_delay
        if delay < 3:
            line = Signal(delay * len(words), name=name)
            m.d.sync += line.eq(Cat(words, line))
            return Cat(words, line)[-len(words) :]
        m.submodules[name] = ring = memory.Memory(shape=len(words), depth=delay - 1, init=[])
        write = ring.write_port()
        read = ring.read_port()
        slot = Signal(range(delay - 1))
        m.d.sync += slot.eq(next_slot(slot, delay - 1))
        m.d.comb += [write.addr.eq(slot), write.data.eq(words), write.en.eq(1), read.addr.eq(slot)]
        return read.data


def two_ends(design: LinkDesign) -> Top:
    """``s00_axis`` goes from the near end to ``m00_axis`` at the far one, and ``back_in`` to ``back_out``.

    ``flip_out`` and ``flip_back`` invert bits on the wires, and ``slip`` delays lane 0 by so many bits.
    """
    pair = _Pair(design)
    faults = [
        Pin(name, getattr(pair, name), False) for name in ("flip_out", "flip_back", "slip", "reset_far")
    ]
    ports = [
        *axis_ports([pair.near.i], [pair.far.o]),
        Port("", "status", [*faults, Pin("up", pair.up, True)]),
    ]
    ports += [
        Port.of("back_in", "axis", pair.far.i, lead="t"),
        Port.of("back_out", "axis", pair.near.o, lead="t"),
    ]
    for side, end in (("near", pair.near), ("far", pair.far)):
        counts: list[Any] = [end.counts, end.phy.counts]
        pins = [Pin(name, group[name], True) for group in counts for name, _ in group.shape()]
        ports.append(Port(side, "status", pins))
    return Top(pair, ports)


def verilog(design: LinkDesign, view: View | None) -> Export:
    return export(design, view)
