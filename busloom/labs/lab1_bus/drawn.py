"""What is each student's own in lab 1."""

from dataclasses import dataclass
from itertools import permutations

from busloom.labs import draw

MANAGERS, MOST_REQUESTERS = 4, 8
_BUSY = (0.2, 0.4, 0.6, 0.8, 0.88, 0.96)


def _orders() -> list[tuple[int, ...]]:
    """All but those in which the bus's managers go by number."""
    every = permutations(range(MOST_REQUESTERS))
    return [each for each in every if not each.index(0) < each.index(1) < each.index(2) < each.index(3)]


@dataclass(frozen=True)
class Drawn:
    is_own: bool = draw(False, [True])
    ready: float = draw(1, [percent / 100 for percent in range(25, 86)])
    """The share of cycles in which the memory takes a transfer."""
    packet: int = draw(4, [6, 7, 8, 9, 10, 11, 12, 14, 16, 18, 20, 22])
    left_for_last: int = draw(10, [*range(2, 9), *range(12, 29)])
    """Hundredths of the bus that managers 0 to 2 leave over."""
    left_for_third: int = draw(10, [*range(2, 9), *range(12, 43)])
    tilt: int = draw(0, range(2, 12))
    """Hundredths by which manager 0 offers more than an even part, and manager 1 less."""
    order: tuple[int, ...] = draw((), _orders())
    """Of the round-robin arbiter's turns. If it is empty, any fair order will do."""
    cpu: int = draw(0, range(MANAGERS))
    cpu_turns: int = draw(3, [2, *range(4, 10)])

    @property
    def loads(self) -> list[float]:
        return [round(busy * self.ready / MANAGERS, 4) for busy in _BUSY]

    @property
    def light(self) -> float:
        return self.loads[0]

    @property
    def heavy(self) -> float:
        """A student's own is further from the limit, where a mean settles well enough to be told apart."""
        return self.loads[3 if self.is_own else 4]

    @property
    def offers_030(self) -> list[float]:
        return [*self._offers(100 - self.left_for_last, 3), 0.3]

    @property
    def offers_045(self) -> list[float]:
        return [*self._offers(100 - self.left_for_third, 2), 0.45, 0.45]

    @property
    def cpu_shares(self) -> list[float]:
        share = self.cpu_turns / (self.cpu_turns + 1)
        return [share if manager == self.cpu else (1 - share) / (MANAGERS - 1) for manager in range(MANAGERS)]

    def seats(self, count: int) -> list[int]:
        """The order of the turns among so many requesters."""
        return [each for each in self.order or range(count) if each < count]

    def _offers(self, total: int, count: int) -> list[float]:
        parts = [(total + manager) // count for manager in range(count)]
        return [part / 100 for part in (parts[0] + self.tilt, parts[1] - self.tilt, *parts[2:])]
