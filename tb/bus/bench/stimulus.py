"""The random transfers that the tests send."""

from collections.abc import Callable, Sequence

from ....rtl.bus import BusDesign
from ... import job
from ..rig import Rig

DESIGN: BusDesign = job.current().design
TRANSFERS = 400
"""In one test, over all of the managers."""


def send(
    rig: Rig,
    address: Callable[[], int] | None = None,
    *,
    count: int = TRANSFERS,
    locks: float = 0.0,
    bursts: Sequence[int] = (1, 1, 2, 4, 20),
) -> None:
    """Bursts from every manager. Each stays with one subordinate, unless ``address`` is given."""
    for i, manager in enumerate(rig.managers):
        while len(manager.waiting) < count / len(rig.managers):
            target, lock = rig.rng.randrange(len(rig.subordinates)), rig.rng.random() < locks
            for _ in range(rig.rng.choice(bursts)):
                rig.send(i, address() if address else rig.address_in(target), lock=lock)
            manager.waiting[-1].ends_cycle = lock or rig.rng.random() < 0.5


def anywhere(rig: Rig) -> int:
    """In a window, just outside one, a bit away from one, or any address at all."""
    window, rng = rig.rng.choice(rig.regions), rig.rng
    inside = rng.randint(window.base, window.last)
    flipped = inside ^ 1 << rng.randrange(DESIGN.addr_width)
    choices = [inside, inside, window.base - 1, window.last + 1, flipped, rng.getrandbits(DESIGN.addr_width)]
    return rng.choice(choices) % (1 << DESIGN.addr_width)
