"""A chip's router in a ring. Port 0 leads forward, to the next chip, and port 1 backward."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.axis import connect_axis
from ..common.select import named, wires
from .channels import Buffer, ChannelReceiver, ChannelSender
from .greeter import greeted
from .settings import PodSettings

OWN_SEGMENTS = 4
"""What waits for each direction, so that a chip can go on sending in the other."""


class RingRouter(wiring.Component):
    """Sends each packet the shorter way round. For the opposite chip that is forward from an even chip.

    Each queue feeds a single link or ``arrived``, so no packet waits behind one that goes another way.
    ``arrived`` has the packets for this chip: its own, and those from each port.
    """

    i: Any
    arrived: list[Any]
    to_links: list[Any]
    from_links: list[Any]
    chip_id: Signal

    def __init__(self, design: PodSettings) -> None:
        self._design = design
        to_links, from_links = (stream.Signature(design.link_beat(cut=cut)) for cut in (False, True))
        links = {"to_links": Out(to_links).array(2), "from_links": In(from_links).array(2)}
        own = {"i": In(stream.Signature(design.beat(dest=True))), "arrived": Out(design.routed()).array(3)}
        super().__init__(links | own | {"chip_id": In(range(design.chips))})

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self._design
        senders, receivers = zip(*(self._port(m, port) for port in range(2)), strict=True)
        ways = [self.arrived[0]]
        for port, (sender, opposite) in enumerate(zip(senders, reversed(receivers), strict=True)):
            m.submodules[f"own{port}"] = own = Buffer(design, OWN_SEGMENTS * design.segment_beats)
            for queue, beats in zip([own.o, *opposite.outputs[1:]], sender.inputs, strict=True):
                wiring.connect(m, queue, beats)
            wiring.connect(m, receivers[port].outputs[0], wiring.flipped(self.arrived[1 + port]))
            ways.append(own.i)
        chosen = named(m, "chosen", Mux(self.i.valid, self._way(m, self.i.payload.dest), 0))
        for n, way in enumerate(ways):
            connect_axis(m, self.i, way, id=self.chip_id, user=0)
            m.d.comb += way.valid.eq(chosen[n])
        m.d.comb += self.i.ready.eq((chosen & Cat(way.ready for way in ways)).any())
        return m

    def _port(self, m: Module, port: int) -> tuple[ChannelSender, ChannelReceiver]:
        design, chip, last = self._design, self.chip_id, self._design.chips - 1
        greeter = greeted(m, design, port, self.to_links[port], self.from_links[port])
        m.submodules[f"sender{port}"] = sender = ChannelSender(design)
        m.submodules[f"receiver{port}"] = receiver = ChannelReceiver(design)
        wiring.connect(m, sender.o, greeter.i)
        wiring.connect(m, greeter.o, receiver.i)
        m.d.comb += [
            greeter.hold.eq(~greeter.open),
            *(each.open.eq(greeter.open) for each in (sender, receiver)),
            *wires(receiver, sender, "granted", "room"),
            receiver.told.eq(sender.told),
            receiver.chip_id.eq(chip),
            sender.far.eq(Mux(chip == 0, last, chip - 1) if port else Mux(chip == last, 0, chip + 1)),
        ]
        return sender, receiver

    def _way(self, m: Module, dest: Value) -> Value:
        """One-hot: stay, forward or backward."""
        chips, chip = self._design.chips, self.chip_id
        stride = Signal(range(chips))
        m.d.comb += stride.eq(dest - chip + Mux(dest < chip, chips, 0))
        backward = named(m, "backward", 2 * stride + chip[0] > chips)
        return Cat(stride == 0, stride.any() & ~backward, backward)
