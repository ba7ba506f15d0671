"""Each student's mesh, traffic, paths and budget."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from busloom.labs import draw
from busloom.labs.networks import Target


class Goal(NamedTuple):
    """What step 4 asks of a router in a mesh of this side."""

    side: int
    buffer_flits: int
    packet_flits: int
    uniform: Target
    transpose: Target


_MEASURED = {
    # Side, depth and packet: the load and the limit under uniform traffic, and under transpose.
    (7, 3, 2): (0.37, 21, 0.33, 18),
    (7, 3, 3): (0.38, 24, 0.36, 20),
    (7, 4, 2): (0.39, 21, 0.34, 19),
    (7, 4, 3): (0.37, 23, 0.36, 20),
    (7, 4, 4): (0.37, 26, 0.37, 22),
    (8, 3, 2): (0.33, 24, 0.29, 20),
    (8, 3, 3): (0.34, 26, 0.33, 23),
    (8, 4, 2): (0.35, 24, 0.3, 22),
    (8, 4, 3): (0.33, 25, 0.32, 22),
    (8, 4, 4): (0.34, 30, 0.33, 25),
    (9, 3, 2): (0.29, 25, 0.26, 23),
    (9, 3, 3): (0.3, 27, 0.29, 24),
    (9, 4, 2): (0.31, 26, 0.26, 22),
    (9, 4, 3): (0.3, 28, 0.29, 25),
    (9, 4, 4): (0.3, 31, 0.29, 27),
}
"""Each limit is at least 7% above what a router with VCs of that depth was measured to reach."""
_BUDGETS = {3: (9, 10, 11), 4: (13, 14, 15)}
GOALS = [
    Goal(side, budget, flits, Target(*targets[:2]), Target(*targets[2:]))
    for (side, depth, flits), targets in _MEASURED.items()
    for budget in _BUDGETS[depth]
]

_QUADRANTS = ("north-east", "north-west", "south-west", "south-east")
MIXED_ORDERS = [
    chosen
    for count in (1, 2, 3)
    for chosen in combinations(_QUADRANTS, count)
    if chosen not in (_QUADRANTS[::2], _QUADRANTS[1::2])  # these turn only one way, and can deadlock
]


@dataclass(frozen=True)
class Drawn:
    goal: Goal = draw(Goal(6, 12, 4, Target(0.45, 29), Target(0.4, 22)), GOALS)
    width: int = draw(8, range(16, 129, 8))
    """Of the router of step 4."""
    long_flits: int = draw(4, range(10, 27))
    burst: int = draw(8, range(3, 8))
    y_first: tuple[str, ...] = draw((), MIXED_ORDERS)
    sink_ready: float = draw(1, [percent / 100 for percent in range(35, 86)])
    repeats_runs: bool = draw(False, [True])
    """Whether the grader uses the handout's seed. Its tolerances can then tell one student from the next."""

    @property
    def side(self) -> int:
        return self.goal.side

    @property
    def load_step(self) -> float:
        return {6: 0.1, 7: 0.062, 8: 0.056, 9: 0.05}[self.side]

    def load(self, point: int) -> float:
        """One of those on the curve of step 1."""
        return round((point + 0.5) * self.load_step, 3)

    @property
    def routing(self) -> str:
        return "paths.py" if self.y_first else "xy"

    @property
    def hot_node(self) -> int:
        return self.side // 2 * (self.side + 1)

    @property
    def sample_pairs(self) -> str:
        return ",".join(f"{x}:{(x + 3) * self.side - 1}" for x in range(3))
