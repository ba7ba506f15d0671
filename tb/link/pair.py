"""Two ends of a link and the wires between them, as one top for cocotb. Each end is the exported Verilog."""

from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...rtl.common.axis import axis_ports
from ...rtl.link import LinkDesign
from ...rtl.link.cable import Cable
from ...rtl.part import Part
from ...rtl.protocols.axi4_stream import AXI4_STREAM
from ...rtl.protocols.plain import LANES, STATUS
from ...rtl.top import Pin, Port, Top


class Wire(wiring.Component):
    """The lanes of one direction, which take ``wire_delay`` cycles.

    ``flip`` inverts bits as they enter, and ``slip`` delays lane 0 by so many bits. While ``unplugged``, the
    output is ``flip`` alone. A reset empties the wire: a receiver would rightly lock on training left in
    flight, and then lose that lock.
    """

    i: Any
    o: Any
    flip: Signal
    slip: Signal
    unplugged: Signal

    def __init__(self, design: LinkDesign) -> None:
        self._design, width = design, design.word_width
        faults = {"flip": In(design.lanes * width), "slip": In(range(width + 1)), "unplugged": In(1)}
        super().__init__({"i": In(design.lanes_signature), "o": Out(design.lanes_signature), **faults})

    def elaborate(self, platform: object) -> Module:
        m, width = Module(), self._design.word_width
        words = self._delayed(m, Cat(self.i.words) ^ self.flip)
        earlier = Signal(width)
        m.d.sync += earlier.eq(words)
        first_lane = (Cat(earlier, words[:width]) << self.slip)[width : 2 * width]
        m.d.comb += Cat(self.o.words).eq(Mux(self.unplugged, self.flip, Cat(first_lane, words[width:])))
        return m

    def _delayed(self, m: Module, words: Value) -> Value:
        if not self._design.wire_delay:
            return words
        m.submodules.cable = cable = Cable(self._design)
        m.d.comb += Cat(cable.i.words).eq(words)
        return Cat(cable.o.words)


def wire(m: Module, name: str, design: LinkDesign, sender: Any, receiver: Any) -> Wire:
    """Adds a wire from one end's lanes to another's."""
    m.submodules[name] = added = Wire(design)
    wiring.connect(m, sender.tx_lanes, added.i)
    wiring.connect(m, added.o, receiver.rx_lanes)
    return added


def two_ends(design: LinkDesign) -> Top:
    """``s00_axis`` goes from the near end to ``m00_axis`` at the far one, and ``back_in`` to ``back_out``.

    ``flip_out`` and ``flip_back`` invert bits on the wires, and ``slip`` delays lane 0 by so many bits.
    While ``unplugged``, the far end receives ``flip_out`` alone. ``near_words`` and ``far_words`` are what
    each end sends. There is one clock, and ``reset_far`` resets the far end alone.
    """
    m, reset_far, up = Module(), Signal(name="reset_far"), Signal(name="up")
    m.domains.far = ClockDomain()
    m.d.comb += [ClockSignal("far").eq(ClockSignal()), ResetSignal("far").eq(ResetSignal() | reset_far)]
    domains = [clock.domain for clock in design.clocks]
    m.submodules.near = near = Part(design, dict.fromkeys(domains, "sync"))
    m.submodules.far = far = Part(design, dict.fromkeys(domains, "far"))
    out, back = wire(m, "out", design, near, far), wire(m, "back", design, far, near)
    m.d.comb += up.eq(near.up & far.up)

    faults = {"flip_out": out.flip, "flip_back": back.flip, "slip": out.slip, "unplugged": out.unplugged}
    inputs = [Pin(name, value, False) for name, value in (faults | {"reset_far": reset_far}).items()]
    ports = [*axis_ports([near.i], [far.o]), Port.of_pins("", STATUS, [*inputs, Pin("up", up, True)])]
    ports += [Port("back_in", AXI4_STREAM, far.i), Port("back_out", AXI4_STREAM, near.o)]
    for name, end in (("near", near), ("far", far)):
        counts = (port for port in end.top.ports if (port.prefix, port.protocol) == ("count", STATUS))
        ports += [port.renamed(name, clock="aclk") for port in counts]
        line = [Pin("words", Cat(end.tx_lanes.words), True), Pin("up", end.up, True)]
        ports.append(Port.of_pins(name, LANES, line))
    return Top(m, ports)
