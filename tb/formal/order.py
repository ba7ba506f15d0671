"""Order and integrity through a queue, shown by following one item that the prover picks."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Mux, Signal, Value

from ...rtl.common.select import lowest, named
from .monitor import Monitor, implies


class Follower:
    """Follows one item through a first-in, first-out passage that holds at most ``capacity``.

    An item may leave in the cycle in which it comes. ``leaves`` is high when the followed one does, ``waits``
    from the cycle after it came until then, and ``held`` tallies the items inside.
    """

    def __init__(
        self, monitor: Monitor, name: str, capacity: int, *, push: Any, pop: Any, pick: Any, clear: Any = 0
    ) -> None:
        m = monitor.m
        self.held = monitor.tally(f"{name}_held", capacity, up=push, down=pop, clear=clear)
        self.place = place = Signal(capacity, name=f"{name}_place")  # one-hot; the head is bit 0
        joins_at = Cat(1, self.held) & ~Cat(self.held, 0)
        before_pop = named(m, f"{name}_place_now", place | Mux(pick, joins_at, 0))
        self.waits = named(m, f"{name}_waits", place.any())
        self.leaves = named(m, f"{name}_leaves", pop & before_pop[0])
        m.d.sync += place.eq(Mux(clear, 0, Mux(pop, before_pop[1:], before_pop)))


class Order:
    """What is popped is what was pushed, once each and in order. ``held`` tallies the items inside."""

    def __init__(
        self, monitor: Monitor, name: str, capacity: int, *, push: Any, sent: Any, pop: Any, got: Any
    ) -> None:
        self._monitor, self._name = monitor, name
        m, pick = monitor.m, Signal(name=f"{name}_pick")
        self._follower = follower = Follower(monitor, name, capacity, push=push, pop=pop, pick=pick)
        self._followed = followed = Signal(len(sent), name=f"{name}_followed")
        self.held = follower.held
        m.d.comb += pick.eq(monitor.free(f"{name}_choose") & push & ~follower.waits)
        with m.If(pick):
            m.d.sync += followed.eq(sent)
        monitor.check(
            f"{name}_intact_and_in_order", implies(follower.leaves & follower.waits, got == followed)
        )
        monitor.check(f"{name}_intact_at_once", implies(follower.leaves & ~follower.waits, got == sent))
        monitor.cover(f"{name}_delivers", follower.leaves)

    def check_against(self, items: Sequence[tuple[Value, Value]]) -> None:
        """For an induction: for each place on the way, last first, whether an item is there, and which."""
        monitor, place, stored = self._monitor, self._follower.place, []
        next_place: Value = Const(1, len(place) + 1)
        for k, (there, item) in enumerate(items):
            stored.append(implies(there & (place & next_place).any(), item == self._followed))
            moved = Mux(there, next_place << 1, next_place)[: len(next_place)]
            next_place = named(monitor.m, f"{self._name}_place_after{k}", moved)
        monitor.check(f"{self._name}_counts_what_waits", (next_place - 1) == self.held)
        monitor.check(f"{self._name}_waits_intact", Cat(stored).all())
        monitor.check(
            f"{self._name}_waits_in_one_place", (place == lowest(place)) & ((place & ~self.held) == 0)
        )


class Delivery:
    """The same in any order. Bit 0 of an item is taken as a mark, which the prover puts on only one."""

    def __init__(
        self, monitor: Monitor, name: str, capacity: int, *, push: Any, sent: Any, pop: Any, got: Any
    ) -> None:
        m, self.held = monitor.m, monitor.tally(f"{name}_held", capacity, up=push, down=pop)
        marked, inside = Signal(len(sent), name=f"{name}_marked"), Signal(name=f"{name}_inside")
        monitor.assume(f"{name}_has_one_mark", ~(push & sent[0] & marked[0]))
        with m.If(push & sent[0]):
            m.d.sync += [marked.eq(sent), inside.eq(1)]
        with m.If(pop & got[0]):
            m.d.sync += inside.eq(0)
        monitor.check(f"{name}_intact_and_once", implies(pop & got[0], inside & (got == marked)))
        monitor.check(f"{name}_is_not_lost", implies(inside, self.held[0]))
        monitor.cover(f"{name}_delivers", pop & got[0])


def check_soon(monitor: Monitor, name: str, *, waiting: Any, cycles: int) -> None:
    """``waiting`` is never high for more than ``cycles`` in a row."""
    monitor.tally(name, cycles, up=waiting, clear=~waiting)
