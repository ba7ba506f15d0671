"""The rules of AXI4, and a convention that turns them into a check from end to end.

The convention: bit ``TAG`` of a transaction's address comes back in its response, and goes with its write
data. Assumed of managers and subordinates and checked of the design, it shows that each response and each
burst of data belongs to the right transaction, so order within an ID is kept.
"""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Const, Mux, Signal, Value
from amaranth.lib import data

from ...rtl.common.select import lowest, named, select_one_hot, total
from .monitor import Monitor, Rule, implies
from .stream import sender_rules

TAG = 11
LONGEST = 2
"""Beats in a burst."""
SLVERR, DECERR = 2, 3
_REQUESTS, _RESPONSES = ("aw", "w", "ar"), ("b", "r")


class _Table:
    """Entries, oldest first. ``next`` may be driven to change one in place."""

    def __init__(self, monitor: Monitor, name: str, layout: data.StructLayout, capacity: int) -> None:
        self._m, self._name, self._layout = monitor.m, name, layout
        self.used = Signal(capacity, name=f"{name}_used")
        self.entries = [Signal(layout, name=f"{name}{k}") for k in range(capacity)]

    def oldest(self, name: str, identifier: Value) -> tuple[Value, Any]:
        """The place, one-hot, and the contents of the oldest entry with this ID."""
        place = named(
            self._m, f"{name}_place", lowest(self.used & Cat(e.id == identifier for e in self.entries))
        )
        return place, self._layout(named(self._m, name, select_one_hot(place, self.entries)))

    def update(self, *, add: Value, entry: Any, remove: Value, shorten: Any = 0) -> None:
        """``remove`` and ``shorten``, which takes a beat off, name a place each, one-hot."""
        m, count, step = self._m, len(self.entries), 1 << self._layout["len"].offset
        left = named(m, f"{self._name}_left", Mux(remove.any(), self.used[1:], self.used))
        grown = Mux(add, Cat(1, left)[:count], left)
        shorter = [e.as_value() - Mux((shorten >> k) & 1, step, 0) for k, e in enumerate(self.entries)] + [0]
        m.d.sync += self.used.eq(grown)
        for k, slot in enumerate(self.entries):
            kept = Mux(remove[: k + 1].any(), shorter[k + 1], shorter[k])
            m.d.sync += slot.eq(Mux(grown[k] & ~left[k], entry, kept))


class AxiRules:
    """Gives each side of one port its rules. ``capacity`` bounds the open reads, and the open writes.

    ``mapped`` says of an address whether it has a subordinate; if not, the response must be DECERR.
    """

    def __init__(
        self,
        monitor: Monitor,
        port: Any,
        *,
        manager: Rule,
        subordinate: Rule,
        capacity: int,
        mapped: Callable[[Value], Any],
    ) -> None:
        self._monitor, self._port, self._capacity, self._mapped = monitor, port, capacity, mapped
        self._manager = lambda name, holds: manager(f"{port.prefix}_{name}", holds)
        self._subordinate = lambda name, holds: subordinate(f"{port.prefix}_{name}", holds)
        fields = {"len": range(LONGEST), "id": len(self._pin("arid")), "tag": 1, "mapped": 1}
        self._layout = data.StructLayout(fields)
        for rule, channels in ((manager, _REQUESTS), (subordinate, _RESPONSES)):
            for channel in channels:
                pins = {name: pin for name, pin in vars(port).items() if name.startswith(channel)}
                valid, ready = pins.pop(f"{channel}valid"), pins.pop(f"{channel}ready")
                sender_rules(monitor, rule, f"{port.prefix}_{channel}", valid, ready, Cat(pins.values()))

        self.moves = Cat(map(self.fires, (*_REQUESTS, *_RESPONSES))).any()
        self.owes_read = self._reads()
        self.owes_write, self.lacks_address, self.lacks_data = self._writes()

    def fires(self, channel: str) -> Value:
        return self._pin(f"{channel}valid") & self._pin(f"{channel}ready")

    def _pin(self, name: str) -> Value:
        return getattr(self._port, name, Const(0, 0))

    def _table(self, name: str) -> _Table:
        return _Table(self._monitor, f"{self._port.prefix}_{name}", self._layout, self._capacity)

    def _entry(self, name: str, **fields: Any) -> Any:
        entry = Signal(self._layout, name=f"{self._port.prefix}_{name}")
        self._monitor.m.d.comb += [entry[field].eq(value) for field, value in fields.items()]
        return entry

    def _request(self, channel: str, has_room: Value) -> Any:
        address, length = self._pin(f"{channel}addr"), self._pin(f"{channel}len")
        self._manager(
            f"{channel}_within_limits", implies(self._pin(f"{channel}valid"), has_room & (length < LONGEST))
        )
        fields = {"id": self._pin(f"{channel}id"), "tag": address[TAG], "mapped": self._mapped(address)}
        return self._entry(channel, len=length, **fields)

    def _response(self, channel: str, table: _Table) -> tuple[Value, Any]:
        place, entry = table.oldest(f"{self._port.prefix}_{channel}_answers", self._pin(f"{channel}id"))
        valid, response = self._pin(f"{channel}valid"), self._pin(f"{channel}resp")
        self._subordinate(f"{channel}_was_asked_for", implies(valid, place.any()))
        expected = Mux(entry.mapped, Mux(entry.tag, SLVERR, 0), DECERR)
        self._subordinate(f"{channel}_is_the_right_response", implies(valid, response == expected))
        return place, entry

    def _reads(self) -> Value:
        port, reads = self._port, self._table("reads")
        request = self._request("ar", ~reads.used[-1])
        place, read = self._response("r", reads)
        self._subordinate("r_has_the_right_length", implies(port.rvalid, port.rlast == (read.len == 0)))
        self._subordinate(
            "r_has_the_right_data", implies(port.rvalid & read.mapped, port.rdata[0] == read.tag)
        )
        beat = Mux(self.fires("r"), place, 0)
        reads.update(
            add=self.fires("ar"),
            entry=request,
            remove=Mux(port.rlast, beat, 0),
            shorten=Mux(port.rlast, 0, beat),
        )
        return reads.used[0]

    def _writes(self) -> tuple[Value, Value, Value]:
        """An address and a burst of data come in either order; once both are there, a response is owed."""
        m, port = self._monitor.m, self._port
        addresses, bursts, writes = map(self._table, ("addresses", "bursts", "writes"))
        request = self._request("aw", total([*addresses.used, *writes.used]) < self._capacity)

        beats = Signal(range(LONGEST), name=f"{port.prefix}_beats")
        tag = Signal(name=f"{port.prefix}_burst_tag")
        with m.If(self.fires("w")):
            m.d.sync += [beats.eq(Mux(port.wlast, 0, beats + 1)), tag.eq(port.wdata[0] & ~port.wlast)]
        fits = ~bursts.used[-1] & implies(beats == LONGEST - 1, port.wlast)
        self._manager("w_within_limits", implies(port.wvalid, fits))
        self._manager("w_is_one_burst", implies(port.wvalid & (beats != 0), port.wdata[0] == tag))

        burst, ends = self._entry("w", len=beats, tag=port.wdata[0]), self.fires("w") & port.wlast
        address = self._layout(Mux(addresses.used[0], addresses.entries[0], request))
        its_data = self._layout(Mux(bursts.used[0], bursts.entries[0], burst))
        paired = named(
            m, f"{port.prefix}_paired", (addresses.used[0] | self.fires("aw")) & (bursts.used[0] | ends)
        )
        belongs = (address.len == its_data.len) & (address.tag == its_data.tag)
        self._manager("w_follows_its_address", implies(paired, belongs))
        for table, comes, entry in ((addresses, self.fires("aw"), request), (bursts, ends, burst)):
            table.update(add=comes & (table.used[0] | ~paired), entry=entry, remove=paired & table.used[0])

        place, _ = self._response("b", writes)
        writes.update(add=paired, entry=address, remove=Mux(self.fires("b"), place, 0))
        mid_burst = beats != 0
        return (
            writes.used[0],
            bursts.used[0] | (mid_burst & ~addresses.used[0]),
            addresses.used[0] | mid_burst,
        )
