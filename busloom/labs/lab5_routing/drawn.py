"""Each student's mesh, traffic, missing turns and broken links."""

import random
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from busloom.labs import draw
from busloom.labs.networks import Target

Turn = tuple[str, str]
"""The way that a packet travels before it, and after."""

_OPPOSITE = {"east": "west", "west": "east", "north": "south", "south": "north"}
TURNS = [(a, b) for a, b in product(_OPPOSITE, repeat=2) if b not in (a, _OPPOSITE[a])]


class Damage(NamedTuple):
    """A mesh of this side, two broken links, and the uniform load to carry round them."""

    side: int
    links: tuple[tuple[int, int], ...]
    load: float


# fmt: off
_MEASURED = {
    5: [
        (1, 6, 7, 12, 0.25), (1, 6, 13, 14, 0.27), (2, 7, 6, 11, 0.26), (3, 8, 10, 11, 0.26),
        (3, 8, 13, 14, 0.27), (5, 6, 16, 17, 0.27), (6, 7, 11, 16, 0.23), (6, 11, 11, 12, 0.25),
        (7, 8, 10, 11, 0.27), (7, 8, 11, 12, 0.25), (7, 8, 12, 17, 0.24), (7, 12, 11, 12, 0.21),
        (8, 13, 18, 19, 0.27), (10, 11, 13, 18, 0.26), (10, 11, 17, 18, 0.27), (11, 12, 18, 19, 0.25),
        (12, 17, 18, 19, 0.24), (13, 14, 13, 18, 0.26), (17, 18, 17, 22, 0.26), (17, 18, 18, 19, 0.28),
    ],
    6: [
        (1, 7, 15, 21, 0.21), (1, 7, 19, 25, 0.25), (2, 8, 16, 22, 0.23), (2, 8, 22, 28, 0.23),
        (6, 7, 26, 32, 0.23), (7, 8, 9, 15, 0.21), (8, 9, 15, 16, 0.23), (8, 14, 28, 29, 0.23),
        (9, 10, 10, 16, 0.25), (9, 15, 22, 23, 0.22), (9, 15, 25, 26, 0.23), (10, 11, 10, 16, 0.25),
        (10, 16, 19, 25, 0.21), (10, 16, 28, 34, 0.25), (13, 19, 15, 21, 0.19), (13, 19, 21, 27, 0.22),
        (15, 16, 25, 26, 0.22), (21, 22, 28, 34, 0.23), (21, 27, 27, 28, 0.23), (26, 27, 27, 33, 0.24),
    ],
}
"""The ends of two links, and a load at which up*/down* from its best root is 10% within the limit."""
# fmt: on
DAMAGES = [
    Damage(side, ((a, b), (c, d)), load) for side, rows in _MEASURED.items() for a, b, c, d, load in rows
]


class Ring(NamedTuple):
    """A rectangle of links."""

    corners: tuple[int, ...]
    """Anticlockwise."""
    links: int


@dataclass(frozen=True)
class Drawn:
    damage: Damage = draw(Damage(4, ((5, 6), (6, 10)), 0.3), DAMAGES)
    rush_number: int = draw(0, range(1, 100_000))
    ring_number: int = draw(0, range(1, 100_000))
    forbidden: Turn | None = draw(None, TURNS)
    """In every router of step 3."""
    fault_number: int = draw(0, range(144))
    packet_flits: int = draw(4, (1, 2, 3, *range(5, 17)))
    """Of the search for saturation."""

    @property
    def is_own(self) -> bool:
        return self.forbidden is not None

    @property
    def side(self) -> int:
        return self.damage.side

    @property
    def _rings(self) -> list[Ring]:
        rings = [
            Ring(tuple(x + self.side * y for x, y in ((w, s), (e, s), (e, n), (w, n))), 2 * (e - w + n - s))
            for (w, e), (s, n) in product(combinations(range(self.side), 2), repeat=2)
        ]
        return [ring for ring in rings if ring.links >= 8]

    @property
    def _rush_ring(self) -> Ring:
        return self._rings[self.rush_number % len(self._rings)]

    @property
    def ring(self) -> Ring:
        """Where the student's own deadlock is to lie."""
        others = self._rings
        others.remove(self._rush_ring)
        return others[self.ring_number % len(others)]

    @property
    def rush(self) -> list[tuple[int, ...]]:
        """The rows of a trace that must deadlock a routing that turns only left.

        Every node sends in cycle 1, so each corner of a ring takes its own side before another packet can.
        It sends to the opposite corner, and its packet is longer than all the buffers of a side.
        """
        rng, nodes, corners = random.Random(self.rush_number), self.side**2, self._rush_ring.corners
        across = dict(zip(corners, corners[2:] + corners[:2], strict=True))

        def below(count: int) -> int:
            return int(count * rng.random())  # the one method that every Python repeats

        def packet(cycle: int, source: int) -> tuple[int, ...]:
            dest, flits = (source + 1 + below(nodes - 1)) % nodes, (1, 2, 2, 4, 4, 28)[below(6)]
            return (
                (cycle, source, across.pop(source), 28) if source in across else (cycle, source, dest, flits)
            )

        first = [packet(1, source) for source in range(nodes)]
        return first + sorted(packet(10 + below(50), below(nodes)) for _ in range(nodes))

    @property
    def fault(self) -> tuple[int, Turn] | None:
        """A node off the edge, and a turn which the traffic of step 3 wants and that node cannot make."""
        if not self.forbidden:
            return None
        before, after = self.forbidden
        wanted = [(_OPPOSITE[before], after), (before, _OPPOSITE[after])]
        inner = range(1, self.side - 1)
        faults = list(
            product((x + self.side * y for x in inner for y in inner), wanted + [(b, a) for a, b in wanted])
        )
        return faults[self.fault_number % len(faults)]

    @property
    def is_mirrored(self) -> bool:
        """Whether step 3 transposes about the other diagonal, so as not to need the forbidden turn."""
        return set(self.forbidden or ()) in ({"north", "west"}, {"south", "east"})

    @property
    def transposed(self) -> list[int]:
        """The destination of each node."""
        dests = [y + self.side * x for y, x in product(range(self.side), repeat=2)]
        return dests[::-1] if self.is_mirrored else dests

    @property
    def transpose_target(self) -> Target:
        return {4: Target(0.5, 20), 5: Target(0.31, 18), 6: Target(0.26, 19)}[self.side]

    @property
    def detour_target(self) -> Target:
        return Target(self.damage.load, {4: 24, 5: 22, 6: 25}[self.side])

    @property
    def half_marks_load(self) -> float:
        return round(self.damage.load * 2 / 3, 2)
