"""Two ends of a link with AXI4 ports, and the wires between them. Each end is the exported Verilog."""

from dataclasses import replace

from amaranth import ClockDomain, ClockSignal, Module, ResetSignal, Signal

from ....rtl.axi.ports import PortMap
from ....rtl.link import LinkDesign
from ....rtl.part import Part
from ....rtl.protocols.axi4 import AXI4
from ....rtl.protocols.axi4_stream import AXI4_STREAM
from ....rtl.protocols.plain import STATUS
from ....rtl.top import Clock, Pin, Port, Top
from ..pair import wire

ENDS = ("near", "far")
WIRES = ("out", "back")


def one_way(design: LinkDesign, start: str) -> PortMap:
    """From the manager at the end ``start`` to the other's subordinate. Each is reset with its own end."""
    (manager,), (subordinate,) = design.port_map().managers, design.port_map().subordinates
    number = ENDS.index(start)
    here, there = (replace(manager.clock, reset=f"{ENDS[at]}_resetn") for at in (number, 1 - number))
    return PortMap(
        (replace(manager, name=start, prefix=f"s0{number}_axi", clock=here),),
        (replace(subordinate, name=ENDS[1 - number], prefix=f"m0{number}_axi", clock=there),),
    )


def both_ways(design: LinkDesign) -> PortMap:
    ways = [one_way(design, start) for start in ENDS]
    subordinates = (replace(way.subordinates[0], readers=(n,), writers=(n,)) for n, way in enumerate(ways))
    return PortMap(tuple(way.managers[0] for way in ways), tuple(subordinates))


def two_tunnels(design: LinkDesign) -> Top:
    """``s00_axi`` at the near end leads to ``m00_axi`` at the far one, and ``s01_axi`` back to ``m01_axi``.

    Each wire has the pins ``flip``, ``slip`` and ``unplugged``. ``near_reset`` resets that end's ports alone,
    as ``near_resetn`` then shows. That is the whole end, unless the ports have a clock of their own; then
    ``near_line_reset`` resets the rest.
    """
    m, clock, ends, ports = Module(), design.stream_clock, [], []
    for name in ENDS:
        pins = [Pin("reset", _reset_alone(m, name, clock.domain), False)]
        if design.user_clock:
            pins.append(Pin("line_reset", _reset_alone(m, f"{name}_line", "sync"), False))
        line = f"{name}_line" if design.user_clock else name
        domains = {each.domain: line for each in design.clocks} | {clock.domain: name}
        m.submodules[name] = end = Part(design, domains)
        resetn = Signal(name=f"{name}_resetn")
        m.d.comb += resetn.eq(~ResetSignal(name))
        pins += [Pin("resetn", resetn, True), Pin("up", end.up, True)]
        counts = (port for port in end.top.ports if (port.prefix, port.protocol) == ("count", STATUS))
        ports += [
            Port.of_pins(name, STATUS, pins, clock.name),
            *(each.renamed(name, clock="aclk") for each in counts),
        ]
        ends.append(end)
    for number, (name, sender, receiver) in enumerate(zip(WIRES, ends, ends[::-1], strict=True)):
        lanes = wire(m, name, design, sender, receiver)
        faults = [Pin(each, getattr(lanes, each), False) for each in ("flip", "slip", "unplugged")]
        ports += [
            Port(f"s0{number}_axi", AXI4, sender.s_axi, clock.name),
            Port(f"m0{number}_axi", AXI4, receiver.m_axi, clock.name),
            Port.of_pins(name, STATUS, faults),
        ]
    return Top(m, ports, list(dict.fromkeys([Clock(), clock])))


def tunnel_and_link(design: LinkDesign) -> Top:
    """One end, and a plain link at the other, with the streams ``say`` and ``hear``, and ``far_reset``."""
    m, clock = Module(), design.stream_clock
    plain = design.replace(
        name="partner", axi=None, user_clock=False, header_bytes=design.header_bytes, credits=design.credits
    )
    reset = Port.of_pins("far", STATUS, [Pin("reset", _reset_alone(m, "far", "sync"), False)])
    m.submodules.near = near = Part(design, {each.domain: "sync" for each in design.clocks if each != clock})
    m.submodules.far = far = Part(plain, {each.domain: "far" for each in plain.clocks})
    wire(m, "out", design, near, far)
    wire(m, "back", design, far, near)
    ports = [
        Port("s00_axi", AXI4, near.s_axi, clock.name),
        Port("m00_axi", AXI4, near.m_axi, clock.name),
        Port.of_pins("", STATUS, [Pin("up", near.up, True)], clock.name),
        Port("say", AXI4_STREAM, far.i),
        Port("hear", AXI4_STREAM, far.o),
    ]
    return Top(m, [*ports, reset], list(dict.fromkeys([Clock(), clock])))


def _reset_alone(m: Module, name: str, parent: str) -> Signal:
    """Adds a domain that is ``parent`` with a further reset, and gives that."""
    reset = Signal(name=f"{name}_reset")
    m.domains += ClockDomain(name)
    m.d.comb += [ClockSignal(name).eq(ClockSignal(parent)), ResetSignal(name).eq(ResetSignal(parent) | reset)]
    return reset
