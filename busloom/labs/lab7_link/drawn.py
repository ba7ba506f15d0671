"""Each student's link and budget. No student's lane is near the common version's rate, so no goodput is."""

from dataclasses import dataclass
from math import ceil

from busloom.labs import draw

_WORD_BITS = 32
_WORD_CYCLES = 1.02
"""With the line code, the ordered sets and the Acks."""
_PIPELINES = 63
"""The cycles of a credit's loop that depend on no size."""


@dataclass(frozen=True)
class Drawn:
    lane_gbps: float = draw(32, [2.5, 3.125, 4, 5, 6.25, 8, 10, 12.5, 16, 20, 80, 100, 128])
    header_bytes: int = draw(24, range(32, 73, 4))
    wire_delay: int = draw(150, range(170, 251))
    credits: int = draw(4, range(3, 6))
    ber: float = draw(3e-5, [each / 1e6 for each in range(10, 31)])
    small_write: int = draw(64, range(32, 97, 4))
    large_write: int = draw(2560, range(2048, 4097, 256))
    slot: int = draw(144, range(128, 321, 8))
    """A ``max_payload`` that is just large enough for step 4. Its budget and its targets follow from this."""

    @property
    def clock_ghz(self) -> float:
        return self.lane_gbps / _WORD_BITS

    @property
    def targets(self) -> dict[int, float]:
        """The least goodput in GB/s for the student's design, by the size of a write."""
        shares = {self.small_write: 0.982, self.large_write: 0.993}
        return {
            write: float(f"{share * write / self._cycles(write) * self.clock_ghz:.3g}")
            for write, share in shares.items()
        }

    @property
    def buffer_bytes(self) -> int:
        """Enough slots for the small writes, and 15% or more to spare."""
        packet = self._cycles(self.small_write)
        loop = 2 * self.wire_delay + _PIPELINES + packet + self.small_write / 4
        return 256 * ceil(1.15 * ceil(loop / packet) * self.slot / 256)

    def _cycles(self, write: int) -> float:
        return (write + ceil(write / self.slot) * self.header_bytes) / 4 * _WORD_CYCLES
