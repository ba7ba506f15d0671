"""A pod in the compiled driver. One link end is compiled once, however many the pod has."""

from dataclasses import replace
from math import ceil
from pathlib import Path

from amaranth import Module

from ...models.traffic import Traffic
from ...rtl.common.hierarchy import own_module
from ...rtl.pod import PodDesign
from ...rtl.pod.greeter import HANDSHAKE_TRIPS
from ...rtl.pod.nodes import ChipNode, SwitchNode
from ...rtl.pod.pod import ChipPorts
from ...rtl.protocols.axi4_stream import AXI4_STREAM
from ...rtl.top import Port, Top
from ..harness import Layout
from ..link import clean_patience, patience
from ..native.recording import Place, RecordedDutAdapter
from ..serdes import MOST_TRAINING_WORDS
from ..serdes.faults import Faults
from ..stream import ENDPOINTS_HEADER, stream_bench
from .timing import hop_cycles

_HERE = Path(__file__).parent
_SOURCES = [*map(_HERE.joinpath, ("dut_adapter.cpp", "chips.h", "follower.h", "links.h")), ENDPOINTS_HEADER]
_REPLAY_CYCLES = 2000


class _Nodes(ChipPorts):
    """A pod less its links."""

    def __init__(self, design: PodDesign) -> None:
        super().__init__(design)
        self.chips = [ChipNode(design) for _ in range(design.chips)]
        self.switches = [SwitchNode(design) for _ in range(design.has_switch)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for number, chip in enumerate(self.chips):
            m.submodules[f"chip{number}"] = own_module(platform, chip, "chip", key=None)
        for switch in self.switches:
            m.submodules.switch = switch
        self.join(m, self.chips)
        return m


def _without_links(design: PodDesign) -> Top:
    """The streams of each link's end are pins: ``to_link0`` and ``from_link0``, and so on."""
    block = _Nodes(design)
    nodes = [*block.chips, *block.switches]
    ports = block.ports([pin for switch in block.switches for pin in switch.side])
    for number, (node, port) in enumerate(design.far_ends()):
        ports.append(Port(f"to_link{number}", AXI4_STREAM, nodes[node].to_links[port]))
        ports.append(Port(f"from_link{number}", AXI4_STREAM, nodes[node].from_links[port]))
    return Top(block, ports)


def training_cycles(design: PodDesign) -> int:
    """After so many from a reset, every link of a pod with no bit errors is up. Measurements start then."""
    link = design.link
    trained = link.cycles_for(MOST_TRAINING_WORDS[link.code]) + link.hold_off_cycles + 8 * link.wire_delay
    return trained + design.has_sessions * HANDSHAKE_TRIPS * ceil(hop_cycles(design, 1, 1))


def quiet_cycles(design: PodDesign) -> int:
    """The most that may pass with no beat in or out, if no wire has a fault."""
    return training_cycles(design) + design.chips * clean_patience(design.link)


def pod_dut_adapter(design: PodDesign, traffic: Traffic) -> RecordedDutAdapter:
    far_ends, link = design.far_ends(), design.link
    ends, training = list(far_ends), training_cycles(design)
    replay = stream_bench(patience=quiet_cycles(design))
    return RecordedDutAdapter(
        sources=[*_SOURCES, _HERE.parent / "serdes" / "wire.h"],
        grid=[design.chips],
        destinations=design.chips,
        replay=replace(replay, module=f"{__package__}.replay"),
        view=_without_links,
        second=link,
        quiet_cycles=training + design.chips * patience(link),
        is_random=design.bit_error_rate > 0,
        settings={
            "ordered": True,
            "far_ends": [ends.index(far) for far in far_ends.values()],
            "end_nodes": [end.node for end in ends],
            "header_beats": design.header_beats,
            "trailer_at": (design.segment_beats + 1) * (design.topology == "ring"),
            "training": training,
            "wire_delay": link.wire_delay,
            **Faults(bit_error_rate=design.bit_error_rate).settings(link),
        },
        places=lambda: [
            *(Place(role, chip) for role in ("port", "output") for chip in range(design.chips)),
            *(
                Place("queue", near.node, near.port, far.node, link_capacity(design))
                for near, far in far_ends.items()
            ),
        ],
    )


def link_capacity(design: PodDesign) -> int:
    """The beats in a replay buffer and in the far end's receive buffer."""
    return (2 * design.link.credits + 1) * design.link.rows + 1


def pod_layout(design: PodDesign) -> Layout:
    shape = {"switch": "on a switch", "ring": "in a ring", "full_mesh": "in a full mesh"}[design.topology]
    description = (
        f"{design.chips} chips {shape}. Each bar is one direction of a link, with all the flits between its "
        "two stream ports: in the replay buffer, on the lanes, and in the receive buffer."
    )
    return Layout(design.chips, lambda: {"chips": design.chips}, description, usual_cycles=_REPLAY_CYCLES)
