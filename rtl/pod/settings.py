"""The keys of a pod, and the cabling that follows from them."""

from collections.abc import Mapping
from math import ceil
from typing import Any, Literal, NamedTuple, Self

from amaranth.lib import data, stream
from pydantic import Field, ValidationInfo, field_validator, model_validator

from ...base.errors import InputError
from ...base.schema import normal_keys
from ..common.axis import axis_layout
from ..crossbar import CrossbarDesign
from ..design import Design
from ..link import LinkDesign

MAX_CHIPS = 16
_LEAST_ACK_INTERVAL, _STATUS_BYTES = 8, 16
_PIPELINE_BEATS = 64
"""About what the two ends of a link add to a round trip."""
_LEAST_FRAME = 64
"""Beats, of which the header then takes under 2%."""
_LONGEST_NAME = 64 - len("_switch")


class End(NamedTuple):
    """One end of a link. The switch is the node after the last chip."""

    node: int
    port: int


def _wire_beats(link: LinkDesign) -> float:
    return link.wire_delay * link.word_width * link.lanes / (8 * link.beat_bytes)


class PodSettings(Design):
    """Chips, their links, and perhaps a switch."""

    kind: Literal["pod"] = "pod"  # pyright: ignore[reportIncompatibleVariableOverride]
    """Chips joined by links."""
    chips: int = Field(ge=2, le=MAX_CHIPS)
    """Each has one input and one output, ``s00_axis`` and ``m00_axis`` and up."""
    topology: Literal["switch", "ring", "full_mesh"] = "switch"
    """A link from each chip to one switch, to its two neighbours, or to every other chip."""
    link: LinkDesign = Field(default={"name": "link"}, validate_default=True)  # pyright: ignore[reportAssignmentType]
    """The keys of every link. With few credits, ``ack_interval`` has a shorter default."""
    switch: CrossbarDesign = Field(default={}, validate_default=True)  # pyright: ignore[reportAssignmentType]
    """The keys of the switch, which has a port for each chip. With no switch, only ``keep`` counts."""
    bit_error_rate: float = Field(default=0.0, ge=0, le=1e-3)
    """The chance that a measurement flips each bit on each lane. It changes no hardware."""

    @field_validator("link")
    @classmethod
    def _acks_often(cls, link: LinkDesign) -> LinkDesign:
        """A pod loads its links both ways, and a busy end returns credits only with its Acks.

        So Acks may wait no longer than the credits that a round trip leaves spare, or a quarter of them all.
        """
        packet = (link.max_payload + link.header_bytes) / link.beat_bytes
        spare = link.credits - ceil((2 * _wire_beats(link) + _PIPELINE_BEATS + link.rows) / packet)
        # One more is a margin, but not where the Acks would then take over 5% of the link.
        spare -= (spare - 1) * packet * link.beat_bytes > 20 * _STATUS_BYTES
        interval = max(_LEAST_ACK_INTERVAL, int(packet * max(spare, link.credits // 4)))
        if link.ack_interval or interval >= link.beats_between_acks:
            return link
        link = link.replace(ack_interval=interval)
        link.model_fields_set.remove("ack_interval")  # so that it follows a change of the others
        return link

    @field_validator("switch", mode="before")
    @classmethod
    def _sized(cls, table: Any, info: ValidationInfo) -> Any:
        table = table.to_table() if isinstance(table, Design) else table
        if not isinstance(table, Mapping) or not {"chips", "link"} <= info.data.keys():
            return table
        given, chips = normal_keys(table), info.data["chips"]
        sizes = {"inputs": chips, "outputs": chips, "data_width": 8 * info.data["link"].beat_bytes}
        for key in ("inputs", "outputs"):
            if str(given.get(key, chips)) != str(chips):
                raise InputError(f"it has a port for each of the {chips} chips; leave this key out", key=key)
        switch = CrossbarDesign.parse({"name": "switch"} | sizes | given)
        if switch.data_width != sizes["data_width"]:
            problem = f"the links carry {sizes['data_width']} bits a beat; leave this key out"
            raise InputError(f"{problem}, and set the width with link.lanes", key="data_width")
        if switch.user_width:
            raise InputError("a link carries no tuser; leave this key out", key="user_width")
        switch.model_fields_set.difference_update(sizes)  # so that they follow a change of chips or lanes
        return switch

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        for key in ("axi", "user_clock"):
            if getattr(self.link, key):
                problem = "a pod's links carry streams, on the clock of their chip; leave this key out"
                raise InputError(problem, key=f"link.{key}")
        for port in self.link.port_names():
            if port.keys.prefix:
                problem = "a pod names the pins of its links itself; leave this key out"
                raise InputError(problem, key=f"link.{port.key}.prefix")
        if len(self.name) > _LONGEST_NAME:
            raise InputError(f"its sides' names add to it; use {_LONGEST_NAME} letters or fewer", key="name")
        return self

    @property
    def beat_bytes(self) -> int:
        return self.link.beat_bytes

    @property
    def has_switch(self) -> bool:
        return self.topology == "switch"

    @property
    def reduces(self) -> bool:
        return self.has_switch and self.switch.reduce

    @property
    def header_beats(self) -> int:
        """What a packet gains on each link. In a full mesh, the link itself tells source and destination."""
        return int(self.topology != "full_mesh")

    @property
    def has_sessions(self) -> bool:
        """Whether the ends of a link keep a count in common, of credits or of sums, which a reset upsets."""
        return self.topology == "ring" or self.reduces

    @property
    def frame_beats(self) -> int:
        """The fewest whole link packets on which a header costs little."""
        return -(-_LEAST_FRAME // self.link.rows) * self.link.rows

    @property
    def segment_beats(self) -> int:
        """The most of one packet that a ring sends in a row. A header and a trailer fill the frame."""
        return self.frame_beats - 2

    @property
    def grant_threshold(self) -> int:
        """The room in a ring's channel at which credit goes back with no packet to carry it."""
        return 2 * self.frame_beats

    @property
    def channel_depth(self) -> int:
        """The beats that keep a ring's link busy while their credit waits behind a full replay buffer."""
        link = self.link
        replayed = (link.credits + 1) * link.rows
        crossing = min(replayed, ceil(_wire_beats(link)) + _PIPELINE_BEATS) + 2 * link.rows
        return (replayed + crossing + self.grant_threshold + 2 * self.frame_beats) * 33 // 32

    def crossbar(self, **changes: Any) -> CrossbarDesign:
        """The one whose pins the pod has, with ``changes``."""
        sizes = {"inputs": self.chips, "outputs": self.chips, "data_width": 8 * self.beat_bytes}
        return self.switch.replace(**sizes | {"reduce": self.reduces} | changes)

    def beat(self, *, dest: bool = False, source: bool = False, cut: bool = False) -> data.StructLayout:
        """What a stream carries. With ``cut``, ``user`` marks the end of a packet that a reset cut short."""
        return self.crossbar(user_width=int(cut)).beat(dest=dest, source=source)

    def routed(self) -> stream.Signature:
        """Beats that have all three."""
        return stream.Signature(self.beat(dest=True, source=True, cut=True))

    def link_beat(self, *, cut: bool = False) -> data.StructLayout:
        """What goes into a link, or with ``cut`` what comes out of one."""
        return axis_layout(8 * self.beat_bytes, keep=True, user_width=int(cut))

    @property
    def strides(self) -> list[int]:
        """With no switch, a chip's link of each number leads to the chip that is this many further on."""
        return [1, self.chips - 1] if self.topology == "ring" else list(range(1, self.chips))

    @property
    def links_per_chip(self) -> int:
        return 1 if self.has_switch else len(self.strides)

    def far_ends(self) -> dict[End, End]:
        """Every end of a link, by node and then by port, with the end that it is wired to."""
        chips, last = range(self.chips), self.links_per_chip - 1
        if self.has_switch:
            up = {End(chip, 0): End(self.chips, chip) for chip in chips}
            return up | {far: near for near, far in up.items()}
        return {
            End(chip, port): End((chip + stride) % self.chips, last - port)
            for chip in chips
            for port, stride in enumerate(self.strides)
        }
