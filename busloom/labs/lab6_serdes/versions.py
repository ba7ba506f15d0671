"""What differs from student to student: the scrambler's polynomial, and every line."""

from dataclasses import dataclass
from typing import NamedTuple

from busloom.labs import draw
from busloom.models.channel import Channel, design_path
from busloom.models.channel.pulse import PRECURSORS, cursors

ETHERNET = (39, 58)
_TRINOMIALS = {
    35: [33],
    39: [35],
    41: [38],
    47: [33, 42],
    49: [34, 37, 40],
    52: [33, 49],
    57: [35, 50],
    60: [49, 59],
    63: [32, 58, 62],
}
"""The other primitive ones for which no bit depends on its own word, and two words fill the state."""

_BEST_EYES = {
    0: [0.225, 0.204, 0.181, 0.159, 0.139, 0.121, 0.096],
    3: [0.192, 0.171, 0.150, 0.133, 0.117, 0.101, 0.087],
    6: [0.175, 0.165, 0.153, 0.137, 0.120, 0.106, 0.092],
}
"""The eye that the handout's method opens, for each CTLE, at 9 dB of loss and at each 0.75 dB more."""


class Line(NamedTuple):
    loss_db: float
    ctle_db: float
    height: float
    """The eye for full marks."""
    half_height: float = 0
    """Any eye above this earns half."""


_LINES = [
    Line(9 + 0.75 * step, ctle_db, round(0.9 * best, 3), round(0.6 * best, 3))
    for ctle_db, eyes in _BEST_EYES.items()
    for step, best in enumerate(eyes)
]


@dataclass(frozen=True)
class Drawn:
    taps: tuple[int, int] = draw(
        ETHERNET, [(tap, last) for last, taps in _TRINOMIALS.items() for tap in taps]
    )
    mild_db: float = draw(6, [step / 20 for step in range(124, 133)])
    peaked: tuple[float, int] = draw(
        (10, 10), [(step / 4, ctle) for step in range(24, 37) for ctle in (6, 7)]
    )
    """A loss, and the CTLE to try on it."""
    dfe_db: float = draw(12, [step / 2 for step in range(8, 37) if abs(step - 24) > 2])
    line: Line = draw(Line(16, 0, 0.04), _LINES)

    @property
    def is_ethernet(self) -> bool:
        return self.taps == ETHERNET

    @property
    def pulse(self) -> str:
        channel = Channel(loss_db=self.line.loss_db, ffe=(1,), ctle_db=self.line.ctle_db, dfe_taps=0)
        samples = cursors(design_path(channel, 2).equalised)[PRECURSORS - 1 :][:14]
        return ", ".join(f"{each:.3f}" for each in samples)
