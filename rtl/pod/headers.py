"""A link carries no ``dest`` or ``id``, so they cross it in one beat at the head of each frame."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.axis import connect_axis
from ..common.fifo import next_slot
from .settings import PodSettings

CHANNELS = 3
GRANT_BITS = 6
GRANTS = data.ArrayLayout(GRANT_BITS, CHANNELS)
HEADER = data.StructLayout({"is_greeting": 1, "dest": 5, "id": 5, "continues": 1, "grants": GRANTS})
"""The low bits of the header beat. The rest are zero, and so are the last two fields but in a ring."""


class Packer(wiring.Component):
    """Sends a header before each packet, which takes one cycle. It is combinational.

    A link has no input for the mark of a packet that was cut short, but it does deliver a link packet of no
    bytes. So a marked beat is repeated to the end of a link packet, and then followed by an empty one.
    """

    i: Any
    o: Any

    def __init__(self, design: PodSettings) -> None:
        self._rows = design.link.rows
        super().__init__({"i": In(design.routed()), "o": Out(stream.Signature(design.link_beat()))})

    def elaborate(self, platform: object) -> Module:
        m, beat, sent = Module(), self.i.payload, self.o.payload
        in_frame = Signal()
        header = Signal(HEADER)
        row = Signal(range(self._rows))
        m.d.comb += [header.dest.eq(beat.dest), header.id.eq(beat.id), self.o.valid.eq(self.i.valid)]
        m.d.comb += [sent.data.eq(Mux(in_frame, beat.data, header.as_value())), sent.keep.eq(-1)]
        with m.If(in_frame & beat.user & beat.last):
            with m.If(row == 0):
                m.d.comb += [sent.keep.eq(0), sent.last.eq(1), self.i.ready.eq(self.o.ready)]
        with m.Elif(in_frame):
            m.d.comb += [sent.last.eq(beat.last), self.i.ready.eq(self.o.ready)]
            m.d.comb += [sent.keep.eq(beat.keep)] if len(beat.keep) else []
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [in_frame.eq(~sent.last), row.eq(Mux(sent.last, 0, next_slot(row, self._rows)))]
        return m


class Unpacker(wiring.Component):
    """Takes the header off each frame, and shows it beside each of the other beats. It is combinational."""

    i: Any
    o: Any

    def __init__(self, design: PodSettings) -> None:
        super().__init__({"i": In(stream.Signature(design.link_beat(cut=True))), "o": Out(design.routed())})

    def elaborate(self, platform: object) -> Module:
        m, beat = Module(), self.i.payload
        header = HEADER(beat.data[: HEADER.size])
        in_frame = Signal()
        dest = Signal(len(self.o.payload.dest))
        source = Signal(len(self.o.payload.id))
        connect_axis(m, self.i, self.o, dest=dest, id=source, user=beat.last & ~beat.keep[0])
        with m.If(~in_frame):
            m.d.comb += [self.o.valid.eq(0), self.i.ready.eq(1)]
            m.d.sync += [dest.eq(header.dest), source.eq(header.id)]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += in_frame.eq(~beat.last)
        return m


def packed(m: Module, design: PodSettings, port: int, to_link: Any) -> Any:
    """A stream with ``dest`` and ``id`` to drive in place of ``to_link``."""
    m.submodules[f"packer{port}"] = packer = Packer(design)
    wiring.connect(m, packer.o, to_link)
    return packer.i


def unpacked(m: Module, design: PodSettings, port: int, from_link: Any) -> Any:
    """A stream with ``dest`` and ``id`` to take in place of ``from_link``."""
    m.submodules[f"unpacker{port}"] = unpacker = Unpacker(design)
    wiring.connect(m, from_link, unpacker.i)
    return unpacker.o
