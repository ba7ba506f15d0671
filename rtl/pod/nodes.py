"""What stands between the links of a chip and its own ports, and between those of the switch."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.axis import connect_axis
from ..common.select import decode, named
from ..crossbar import Crossbar, CrossbarDesign
from ..crossbar.ingress import Ingress
from ..part import Part
from ..top import SIGNALS, Pin
from .greeter import Greeter, greeted
from .headers import packed, unpacked
from .ring import RingRouter
from .settings import PodSettings

ROUTER_CYCLES = 2
"""Through the crossbar that merges what arrives at a chip."""


class Node(wiring.Component):
    """A chip or the switch, less its links."""

    to_links: list[Any]
    from_links: list[Any]

    def __init__(self, design: PodSettings, links: int, members: dict[str, wiring.Member]) -> None:
        self.design = design
        to_links, from_links = (stream.Signature(design.link_beat(cut=cut)) for cut in (False, True))
        super().__init__(
            members | {"to_links": Out(to_links).array(links), "from_links": In(from_links).array(links)}
        )

    def _routed(self, m: Module, port: int) -> tuple[Any, Any, Greeter | None]:
        """A link of a star, as two streams with ``dest`` and ``id``. It has a greeter if there are sums."""
        design, to_link, from_link, greeter = self.design, self.to_links[port], self.from_links[port], None
        ends = wiring.flipped(to_link), wiring.flipped(from_link)
        if design.has_sessions:
            greeter = greeted(m, design, port, to_link, from_link)
            ends = greeter.i, greeter.o
        return packed(m, design, port, ends[0]), unpacked(m, design, port, ends[1]), greeter


class SwitchNode(Node):
    """The switch, with a chip on each port. ``side`` has its pins that are no stream's."""

    def __init__(self, design: PodSettings) -> None:
        super().__init__(design, design.chips, {})
        self._switch = Part(design.crossbar(user_width=1))
        loose = (pin for port in self._switch.top.ports if port.protocol == SIGNALS for pin in port.pins)
        self.side: list[Pin] = [pin for pin in loose if pin.name != "dropped"]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.switch = switch = self._switch
        for port, output in enumerate(switch.outputs):
            sent, received, greeter = self._routed(m, port)
            unpaired, is_stale = 0, 0
            if greeter:
                unpaired, out_of_step = self._pairing(m, port, received, greeter)
                is_stale = out_of_step & (output.payload.id >= self.design.chips) & output.payload.last
            connect_axis(m, received, switch.inputs[port], user=received.payload.user | unpaired)
            connect_axis(m, output, sent, dest=port, user=output.payload.user | is_stale)
        return m

    def _pairing(self, m: Module, port: int, beats: Any, greeter: Greeter) -> tuple[Value, Value]:
        """The mark of a contribution, and whether its chip and the switch disagree on which was the first.

        Sums pair packets by their order alone. Only a reset loses any, and it makes one end count anew.
        """
        beat = beats.payload
        contributed = Signal(name=f"chip{port}_contributed")
        out_of_step = Signal(name=f"chip{port}_out_of_step")
        ends_sum = named(m, f"chip{port}_ends_sum", (beat.dest >= self.design.chips) & beat.last)
        is_wrong = out_of_step | (beat.id[0] != contributed)
        with m.If(beats.valid & beats.ready & ends_sum):
            m.d.sync += [contributed.eq(1), out_of_step.eq(is_wrong)]
        with m.If(contributed & greeter.renewing):
            m.d.sync += out_of_step.eq(1)
        return ends_sum & is_wrong, out_of_step


class ChipNode(Node):
    """One chip's routing. Every chip has the same, and with no switch ``chip_id`` tells it which it is."""

    i: Any
    o: Any
    chip_id: Signal
    dropped: Signal

    def __init__(self, design: PodSettings) -> None:
        members = {
            "i": In(stream.Signature(design.beat(dest=True))),
            "o": Out(stream.Signature(design.beat(source=True, cut=True))),
            "dropped": Out(16),
        }
        identity = {} if design.has_switch else {"chip_id": In(range(design.chips))}
        super().__init__(design, design.links_per_chip, members | identity)

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self.design
        m.submodules.ingress = ingress = Ingress(design.beat(dest=True), design.crossbar().dest_count)
        wiring.connect(m, wiring.flipped(self.i), ingress.i)
        m.d.sync += self.dropped.eq(self.dropped + ingress.dropped)
        {"switch": self._star, "ring": self._ring, "full_mesh": self._mesh}[design.topology](m, ingress.o)
        return m

    def _star(self, m: Module, own: Any) -> None:
        """The switch knows the source by its port, so ``id`` says whether this chip has asked for a sum.

        A result that comes before then answers what the chip sent before a reset, and is marked. A
        contribution waits for a confirmed session, in which the switch marks such results itself.
        """
        contributed = Signal()
        sent, received, greeter = self._routed(m, 0)
        is_stale = 0
        if greeter:
            asks = named(m, "asks", own.valid & (own.payload.dest >= self.design.chips))
            m.d.comb += greeter.hold.eq(asks & ~greeter.confirmed)
            with m.If(asks & own.ready & own.payload.last):
                m.d.sync += contributed.eq(1)
            is_stale = (received.payload.id >= self.design.chips) & received.payload.last & ~contributed
        connect_axis(m, own, sent, id=contributed, user=0)
        connect_axis(m, received, self.o, user=received.payload.user | is_stale)

    def _ring(self, m: Module, own: Any) -> None:
        m.submodules.router = router = RingRouter(self.design)
        m.submodules.merge = merge = self._merge(len(router.arrived), 1 + len(self.chip_id))
        m.d.comb += router.chip_id.eq(self.chip_id)
        wiring.connect(m, own, router.i)
        for port in range(2):
            wiring.connect(m, router.to_links[port], wiring.flipped(self.to_links[port]))
            wiring.connect(m, wiring.flipped(self.from_links[port]), router.from_links[port])
        for beats, arriving in zip(router.arrived, merge.inputs, strict=True):
            connect_axis(m, beats, arriving, dest=0, user=Cat(beats.payload.user, beats.payload.id))
        user = merge.outputs[0].payload.user
        connect_axis(m, merge.outputs[0], self.o, user=user[0], id=user[1:])

    def _mesh(self, m: Module, own: Any) -> None:
        chips, chip, beat = self.design.chips, self.chip_id, own.payload
        m.submodules.merge = merge = self._merge(chips, 1)
        stride = Signal(range(chips))
        m.d.comb += stride.eq(beat.dest - chip + Mux(beat.dest < chip, chips, 0))
        chosen = named(m, "chosen", Mux(own.valid, decode(stride, chips), 0))
        connect_axis(m, own, merge.inputs[0], dest=0, user=0)
        for to_link, from_link, arriving in zip(
            self.to_links, self.from_links, merge.inputs[1:], strict=True
        ):
            connect_axis(m, own, to_link, keep=beat.keep if len(beat.keep) else -1)
            connect_axis(m, from_link, arriving, dest=0)
        ways = [merge.inputs[0], *self.to_links]
        m.d.comb += [way.valid.eq(chosen[port]) for port, way in enumerate(ways)]
        m.d.comb += own.ready.eq((chosen & Cat(way.ready for way in ways)).any())
        source = named(m, "source", chip + merge.outputs[0].payload.id)
        connect_axis(m, merge.outputs[0], self.o, id=Mux(source >= chips, source - chips, source))

    def _merge(self, inputs: int, user_width: int) -> Crossbar:
        """With the shortest queues that pass a beat a cycle, since the links have deep ones."""
        keys = {"name": "router", "inputs": inputs, "outputs": 1, "queue_depth": 2}
        beat = {"data_width": 8 * self.design.beat_bytes, "keep": self.design.switch.keep}
        return Crossbar(CrossbarDesign.parse(keys | beat | {"user_width": user_width}))
