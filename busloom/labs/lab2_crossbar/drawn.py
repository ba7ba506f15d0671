"""What is each student's own in lab 2."""

from dataclasses import dataclass
from itertools import permutations

from busloom.labs import draw

_BY_NUMBER = {(0, 1, 2, 3), (1, 2, 3, 0), (2, 3, 0, 1), (3, 0, 1, 2)}
_ORDERS = [
    order for order in permutations(range(6)) if tuple(port for port in order if port < 4) not in _BY_NUMBER
]
"""Of six ports: all but those in which the first four go round by number."""


@dataclass(frozen=True)
class Drawn:
    is_own: bool = draw(False, [True])
    ready: float = draw(1, [percent / 100 for percent in range(30, 91)])
    """The share of cycles in which the receiver at an output takes a flit."""
    input_order: tuple[int, ...] = draw((), _ORDERS)
    """In which an output serves its inputs. If it is empty, any fair order will do."""
    output_order: tuple[int, ...] = draw((), _ORDERS)

    @property
    def model_error(self) -> float:
        return 0.01 if self.is_own else 0.02
