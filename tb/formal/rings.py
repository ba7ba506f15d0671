"""What the registers of a ring buffer mean. Proofs by induction check that too."""

from collections.abc import Sequence

from amaranth import Mux, Value

from ...rtl.common.select import index_width, named, select
from .monitor import Monitor


class Ring:
    """``fill`` items lie in ``slots``, from ``head`` on."""

    def __init__(
        self,
        monitor: Monitor,
        name: str,
        slots: Sequence[Value],
        *,
        head: Value,
        tail: Value,
        empty: Value,
        full: Value,
    ) -> None:
        self.slots, self.head, self.tail, depth = slots, head, tail, len(slots)
        apart = Mux(tail < head, tail + depth - head, tail - head)[: depth.bit_length()]
        self.fill = named(monitor.m, f"{name}_fill", Mux(full, depth, apart))
        monitor.check(f"{name}_points_at_slots", (head < depth) & (tail < depth))
        monitor.check(f"{name}_is_empty_or_full_when_its_pointers_meet", empty + full == (head == tail))

    @classmethod
    def of_fifo(cls, monitor: Monitor, lead: str, width: int, depth: int) -> "Ring":
        """Of the ``Fifo`` whose registers' names start with ``lead``."""
        slots = [monitor.inside(f"{lead}slots[{k}]", width) for k in range(depth)]
        pointers = {end: monitor.inside(lead + end, index_width(depth)) for end in ("head", "tail")}
        flags = {flag: monitor.inside(lead + flag) for flag in ("empty", "full")}
        return cls(monitor, lead.replace(".", "_") + "ring", slots, **pointers, **flags)

    def items(self) -> list[tuple[Value, Value]]:
        """Oldest first: whether there is one, and what it is."""
        slots = list(self.slots)
        return [(self.fill > k, select(self.head, slots[k:] + slots[:k])) for k in range(len(slots))]
