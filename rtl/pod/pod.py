"""The whole pod in one clock domain, with a delay in place of each cable."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.axis import axis_ports, connect_axis
from ..common.hierarchy import own_module
from ..common.select import total
from ..link.cable import Cable
from ..part import Part
from ..top import SIGNALS, Pin, Port
from .nodes import ChipNode
from .settings import PodSettings
from .sides import SideDesign


class ChipPorts(wiring.Component):
    """The pins of a crossbar, with a chip behind each port."""

    inputs: list[Any]
    outputs: list[Any]
    dropped: Signal

    def __init__(self, design: PodSettings) -> None:
        self.design = design
        inputs, outputs = (stream.Signature(design.beat(**{key: True})) for key in ("dest", "source"))
        streams = {"inputs": In(inputs).array(design.chips), "outputs": Out(outputs).array(design.chips)}
        super().__init__(streams | {"dropped": Out(16)})

    def ports(self, side: Sequence[Pin]) -> list[Port]:
        """``side`` has the switch's other pins."""
        loose = [Pin("dropped", self.dropped, is_output=True), *side]
        return [*axis_ports(self.inputs, self.outputs), Port.of_pins("", SIGNALS, loose)]

    def join(self, m: Module, chips: Sequence[ChipNode]) -> None:
        for number, chip in enumerate(chips):
            wiring.connect(m, wiring.flipped(self.inputs[number]), chip.i)
            connect_axis(m, chip.o, self.outputs[number])
            m.d.comb += [] if self.design.has_switch else [chip.chip_id.eq(number)]
        m.d.comb += self.dropped.eq(total(chip.dropped for chip in chips))


class Pod(ChipPorts):
    """Sends each packet to the chip that its first beat's ``dest`` names, with its source in ``id``.

    Packets between two chips arrive once and in order, and an output never mixes two packets. They wait while
    the links train after a reset. An output that takes nothing fills the buffers behind it, and in time stops
    the inputs that send to it. It cannot deadlock while receivers take beats and senders finish their
    packets. A packet for a chip that does not exist is swallowed, and counted in ``dropped``, which wraps.
    Only a packet's last beat may be partly kept, from byte 0 up.
    """

    def __init__(self, design: PodSettings, sides: Sequence[SideDesign]) -> None:
        super().__init__(design)
        chip, *switch = sides
        self.sides = [_on_one_clock(side) for side in [chip] * design.chips + switch]

    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self.design
        names = [*(f"chip{number}" for number in range(design.chips)), "switch"]
        for name, side in zip(names, self.sides, strict=False):
            m.submodules[name] = side
        self.join(m, [side.node for side in self.sides[: design.chips]])
        for near, far in design.far_ends().items():
            lanes = self.sides[near.node].links[near.port].tx_lanes
            if design.link.wire_delay:
                cable, name = Cable(design.link), f"{names[near.node]}_cable{near.port}"
                m.submodules[name] = own_module(platform, cable, "cable", key=design.link)
                wiring.connect(m, lanes, cable.i)
                lanes = cable.o
            wiring.connect(m, lanes, self.sides[far.node].links[far.port].rx_lanes)
        return m


def _on_one_clock(side: SideDesign) -> Part:
    return Part(side, {clock.domain: "sync" for clock in side.top().clocks})
