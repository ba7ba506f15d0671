"""Traffic at a subordinate port, and the scoreboard of what it must read back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..protocols.store import bytes_of
from ..protocols.transactions import EXOKAY, SLVERR, Beat, Transaction, spans
from .rig import Rig
from .sites import Driver, Responder

RESPONSES = ("OKAY", "EXOKAY", "SLVERR", "DECERR")
ERROR_PINS = ("bresp", "rresp", "err", "pslverr", "hresp")
_LOOK_AHEAD = 12
"""Transactions that may overtake one that is held back."""


class Route(NamedTuple):
    """Addresses of a subordinate port that were seen to come out at a manager port."""

    near: str
    far: str
    window: range
    offset: int
    """What is added to an address on its way."""
    keeps_bytes: bool
    """Whether each byte keeps its address and value too. A bridge may change their order."""
    posts_writes: bool
    """Whether it answers a write before the far side has."""


class _Way(NamedTuple):
    route: Route
    far: Responder


class Traffic:
    """Sends transactions, and holds back each one whose result would depend on a race with an earlier one."""

    def __init__(self, rig: Rig, site: Driver, routes: Sequence[Route]) -> None:
        self.site = site
        far = {each.name: each for each in rig.responders}
        self._ways = [_Way(route, far[route.far]) for route in routes if route.near == site.name]
        base = rig.block.settings.base
        self._memory = range(base, base + (rig.block.memory or 0))
        self._bytes: dict[int, int | None] = {}
        """What was last written. None after a write that may or may not have happened."""
        self._writes: Counter[int] = Counter()
        self._held: list[Transaction] = []
        self._words: dict[Transaction, range] = {}
        """Those of each transaction that has not been answered, oldest first."""
        site.finished = self._check

    @property
    def is_done(self) -> bool:
        return not self._words

    def send(self, transactions: Iterable[Transaction]) -> None:
        for transaction in filter(lambda each: self.site.can(each.write), transactions):
            covered, lanes = spans(transaction.burst), self.site.lanes
            first, last = min(span.start for span in covered), max(span.stop for span in covered) - 1
            self._words[transaction] = range(first // lanes, last // lanes + 1)
            self._held.append(transaction)
        self._release()

    def _release(self) -> None:
        while free := [each for each in self._held[:_LOOK_AHEAD] if not self._must_wait(each)]:
            self.site.agent.waiting += free
            self._held = [each for each in self._held if each not in free]

    def _must_wait(self, new: Transaction) -> bool:
        """AXI orders only the writes of one ID. Other buses keep everything in order."""
        if not (self.site.protocol.has_channels and self._is_checked(new)):
            return False
        words = self._words[new]
        for old, theirs in takewhile(lambda pair: pair[0] is not new, self._words.items()):
            if theirs.start < words.stop and words.start < theirs.stop and (old.write or new.write):
                is_ordered = old.write == new.write and old.burst["id"] == new.burst["id"]
                if not is_ordered or old in self._held:
                    return True
        return False

    def _way(self, transaction: Transaction) -> _Way | None:
        return next((way for way in self._ways if transaction.burst["addr"] in way.route.window), None)

    def _is_checked(self, transaction: Transaction) -> bool:
        return transaction.burst["addr"] in self._memory or bool(self._way(transaction))

    def _check(self, transaction: Transaction) -> None:
        del self._words[transaction]
        self._release()
        if not self._is_checked(transaction):
            return
        way, worst = self._way(transaction), max(transaction.responses)
        if way and way.far.ram.faulty:
            self._check_fault(transaction, way)
        elif worst >= SLVERR and not transaction.may_fail:
            self.site.fail(f"{transaction} was answered with an error ({RESPONSES[worst]})")
        for number, span in enumerate(spans(transaction.burst)):
            if transaction.write:
                is_sure = worst == EXOKAY or (worst < SLVERR and not transaction.burst["lock"])
                self._note(span, transaction.data[number], way, is_sure=is_sure)
            elif transaction.answers[number]["resp"] < SLVERR:
                self._compare(transaction, number, span, way)

    def _note(self, span: range, beat: Beat, way: _Way | None, *, is_sure: bool) -> None:
        written = dict(bytes_of(span, self.site.lanes, beat))
        if way and not way.far.port.width(*way.far.port.pinout.strobes):
            # With no strobes on the far side, a write of part of a word may change all of it.
            whole = (
                len(span) if way.far.port.width("hsize") and span.start % len(span) == 0 else way.far.lanes
            )
            if len(written) < max(whole, len(span)) or whole & (whole - 1) or span.start % whole:
                word = max(self.site.lanes, way.far.lanes)
                written, is_sure = (
                    dict.fromkeys(range(span.start & -word, (span.start & -word) + word), 0),
                    False,
                )
        self._bytes |= written if is_sure else dict.fromkeys(written)
        self._writes.update(written.keys())

    def _check_fault(self, transaction: Transaction, way: _Way) -> None:
        """An error of the far side must come back, if both sides have a pin for it."""
        route, far = way
        moved = [range(s.start + route.offset, s.stop + route.offset) for s in spans(transaction.burst)]
        is_told = self.site.port.width(*ERROR_PINS) and far.port.width(*ERROR_PINS)
        is_awaited = is_told and not (transaction.write and route.posts_writes)
        if is_awaited and any(map(far.ram.has_fault, moved)) and max(transaction.responses) < SLVERR:
            self.site.fail(f"{far.name} answered {transaction} with an error, and it came back as OKAY")

    def _compare(self, read: Transaction, beat: int, span: range, way: _Way | None) -> None:
        for address, value in bytes_of(span, self.site.lanes, read.answers[beat]):
            expected, origin = self._bytes.get(address), "was written"
            if address not in self._bytes and way and way.route.keeps_bytes:
                expected, origin = way.far.ram.byte(address + way.route.offset), f"is behind {way.far.name}"
            if expected not in (None, value):
                shown = f"{value:#04x}" + " (or X)" * (self.site.pins.was_unknown and not value)
                where = f"at {address:#x}, where {expected:#04x} {origin}"
                what = f"beat {beat} of {read}" if read.burst["len"] else read
                self.site.fail(f"wrong data: {what} has {shown} {where}")

    def misplaced(self) -> str:
        """What is wrong with the memories behind the manager ports; empty if nothing is."""
        for route, far in self._ways:
            for address, value in self._bytes.items() if route.keeps_bytes else ():
                if address in route.window and value not in (None, far.ram.byte(address + route.offset)):
                    return f"{value:#04x} was written at {address:#x}, and has not come out at {far.name}"
        return ""

    def sent_to(self, far: Responder) -> Counter[int] | None:
        """How often each byte behind a manager port may have been written, if that is known."""
        routes = [way.route for way in self._ways if way.far is far]
        if not all(route.keeps_bytes for route in routes):
            return None
        return Counter({a + r.offset: n for r in routes for a, n in self._writes.items() if a in r.window})
