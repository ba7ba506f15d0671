"""Each student's pod, budget, model and cluster. Those of the common version lie outside every range."""

from dataclasses import dataclass
from math import ceil

from busloom.labs import draw

FLIT_BYTES = 4
TP, PP = 8, 4

_BEAT_CYCLES = 1.019
"""On a lane, with its line code and its ordered sets."""
_ACK_BEATS = 4
_CREDIT_PIPELINES, _SUM_PIPELINES = 63, 85
"""Cycles that depend on no size: in a credit's loop, and from a chip through the adders to a chip."""


@dataclass(frozen=True)
class Drawn:
    chips: int = draw(4, range(5, 8))
    wire_delay: int = draw(200, range(40, 141))
    max_payload: int = draw(512, range(256, 449, 16))
    header_bytes: int = draw(12, range(48, 129, 4))
    packets: int = draw(10, range(20, 41))
    """In each part of the large all-reduce."""
    slot: int = draw(192, range(128, 449, 16))
    """The ``max_payload`` of a design that meets step 4. Its budget and its targets follow from this."""

    layers: int = draw(96, range(40, 81, PP))
    hidden: int = draw(12_288, range(6144, 8193, 1024))
    seq: int = draw(8192, range(5120, 8193, 64))
    micro_batches: int = draw(128, range(16, 49))
    node: str = draw("dgx-h100", ["dgx-h100", "dgx-h200"])
    nodes: int = draw(32, range(8, 65, PP))
    bandwidth_gbs: int = draw(450, range(100, 251))

    small_flits, bulk_flits = 128, 16_384
    """The two all-reduces of step 4."""

    @property
    def packet_flits(self) -> int:
        return self.max_payload // FLIT_BYTES - 1

    @property
    def large_flits(self) -> int:
        return self.chips * self.packets * self.packet_flits

    @property
    def dp(self) -> int:
        return self.nodes // PP

    @property
    def credits(self) -> int:
        """Of that design. They cover the loop, and the wait for an Ack that follows every second packet."""
        loop = 2 * self.wire_delay + _CREDIT_PIPELINES + self._slot_cycles + self.slot / FLIT_BYTES
        return ceil(loop / self._slot_cycles) + 2

    @property
    def budget_bytes(self) -> int:
        return 64 * ceil(self.credits * self.slot / 64)

    @property
    def small_cycles(self) -> int:
        """The margin is for an Ack or an ordered set that gets in the way, and for slots a little larger."""
        return 10 * ceil(1.05 * self._sum_cycles(self.small_flits) / 10)

    @property
    def bulk_cycles(self) -> int:
        return 50 * ceil(1.015 * self._sum_cycles(self.bulk_flits) / 50)

    @property
    def _slot_cycles(self) -> float:
        return (self.slot + self.header_bytes) / FLIT_BYTES * _BEAT_CYCLES

    def _sum_cycles(self, flits: int) -> float:
        rows = self.slot // FLIT_BYTES
        beats = flits + ceil(flits / (rows * ceil(64 / rows) - 1))
        headers = ceil(beats / rows) * (self.header_bytes / FLIT_BYTES + _ACK_BEATS / 2)
        first = _SUM_PIPELINES + 2 * self.wire_delay + 3 * rows + self._slot_cycles
        return first + (beats + headers) * _BEAT_CYCLES
