"""The Wishbone models, with the behaviours and the checks that only the shared bus's bench needs."""

import math
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from ...rtl.bus import BusDesign
from ...rtl.bus.settings import BusManager, BusSubordinate
from ...rtl.protocols.axi4 import Endpoint, Widths
from ...rtl.top import Clock
from ..protocols.store import Store
from ..protocols.transactions import OKAY, SLVERR, Access, Beat, Request
from ..protocols.wishbone.models import WishboneChecker, WishboneManager, WishboneSubordinate
from .pieces import bytes_given, check_read, pieces_of

Style = Literal["pipelined", "classic", "instant", "latching", "stalling", "silent"]
"""``classic`` stalls until the cycle of its reply, and ``instant`` replies in the cycle of the request.
``latching`` is classic, but acts on a request at first sight and replies whatever becomes of ``cyc``.
``stalling`` never takes a request, and ``silent`` never replies."""

_WITHOUT_STALL: dict[Style, Style] = {"pipelined": "classic", "silent": "stalling"}


def endpoints(design: BusDesign) -> tuple[list[Endpoint], list[Endpoint]]:
    """The managers' ports and the subordinates'. The models do not look at the width of an address."""

    def end(prefix: str, keys: BusManager | BusSubordinate) -> Endpoint:
        pipelined = isinstance(keys, BusManager) and design.is_pipelined(keys)
        pins = keys.prefix or f"{prefix}_wb"
        where = keys.name or prefix, pins, keys.speaks, Widths(data=design.width_of(keys)), Clock("clk")
        return Endpoint(*where, addressing=keys.addressing, pipelined=pipelined)

    managers = [end(f"s{i:02}", keys) for i, keys in enumerate(design.manager_ports)]
    return managers, [end(f"m{j:02}", keys) for j, keys in enumerate(design.subordinates)]


@dataclass(eq=False)
class Transfer(Access):
    request: Request
    target: int | None
    """The subordinate whose window holds its address."""
    lock: bool = False
    ends_cycle: bool = False
    """The manager waits for its replies after this one, and drops ``cyc``."""
    passed_at: int | None = None
    """The cycle in which it left the bus, where that can be told."""
    origin: int = 0
    """What its address loses on the way."""
    their_lanes: int = 0
    """The bytes in a word of its subordinate."""
    pieces: list[Request] = field(default_factory=list)
    """What that is to be asked."""
    reached: int = 0
    """How many of those it has acted on."""
    replies: list[Beat] = field(default_factory=list)
    replied_at: int | None = None
    """The cycle of its last reply."""

    @property
    def acknowledged(self) -> bool:
        return self.responses == {OKAY}

    @property
    def shifted(self) -> Request:
        """At the address that its subordinate sees."""
        return self.request._replace(addr=self.request.addr - self.origin)

    def as_request(self, lanes: int) -> Request:
        return self.request


class Manager(WishboneManager):
    """It also locks and aborts. Its request differs from the ``others`` on offer, which tells whose it is."""

    idle = 0.0
    """The chance in each cycle of a gap before the next transfer."""
    abort = 0.0
    """The chance in each cycle of leaving its transfers: by dropping ``cyc``, or if classic also ``stb``."""
    lock = in_cycle = False
    """Its pins ``lock`` and ``cyc``."""
    _locking = _ending = makes_bursts = False

    def __init__(
        self, checker: WishboneChecker, rng: Random, others: Callable[[], Collection[Request]]
    ) -> None:
        super().__init__(checker, rng, self._check_reply)
        self.pipelined, self._others = self.end.pipelined, others
        self.max_open, checker.allows_withdrawal = 1 << 32, not self.pipelined
        self.pause = lambda channel: self._ending or rng.random() < self.idle

    @property
    def holds(self) -> bool:
        """Whether it keeps the bus once it has it."""
        return self.lock if self.pipelined else self.in_cycle

    def drive(self) -> None:
        self.holds_cycle = self._locking
        if self.rng.random() < self.abort or (self._ending and not self.open):
            may_keep_cyc = bool(self.offer) and not self.pipelined and self.abort < 1
            self.gives_up, self.holds_cycle = True, may_keep_cyc and self.rng.random() < 0.3
            self._locking = self._ending = self.lock = False
            if self.offer and not self.offer.reached:
                self.waiting.appendleft(self.offer)
        super().drive()
        self.in_cycle = bool(self.open) or self.holds_cycle
        self.pins["lock"] = int(self.lock if self.in_cycle else self.rng.random() < 0.2)

    def _start(self) -> None:
        transfer, lanes, others = self.waiting[0], self.end.widths.lanes, self._others()
        while any(each in others for each in pieces_of(transfer.shifted, lanes, transfer.their_lanes)):
            transfer.request = transfer.request._replace(data=self.rng.getrandbits(8 * lanes))
        transfer.pieces = pieces_of(transfer.shifted, lanes, transfer.their_lanes)
        self._locking, self._ending = transfer.lock, transfer.ends_cycle
        self.lock = transfer.lock and (self.pipelined or self.rng.random() < 0.3)
        super()._start()

    def _check_reply(self, transfer: Transfer) -> None:
        (answer,), replies = transfer.answers, transfer.replies
        about = f"{self.pins.name}, address {transfer.request.addr:#x}"
        if answer["resp"] == SLVERR and transfer.may_fail:
            return
        is_whole = transfer.target is not None and len(replies) == len(transfer.pieces)
        expected = OKAY if is_whole and all(each["resp"] == OKAY for each in replies) else SLVERR
        assert answer["resp"] == expected, f"{about}: got {'ack' if transfer.acknowledged else 'err'}"
        has_failed = any(each["resp"] == SLVERR for each in replies)
        assert is_whole or has_failed or not transfer.reached, (
            f"{about}: err came before the subordinate's reply"
        )
        if transfer.acknowledged and not transfer.request.write:
            given = bytes_given(transfer.pieces, [each["data"] for each in replies], transfer.their_lanes)
            problem = check_read(transfer.shifted, self.end.widths.lanes, answer["data"], given)
            assert not problem, f"{about}: {problem}"


class Subordinate(WishboneSubordinate):
    """Answers with random data, so that a misrouted reply cannot pass for the right one.

    It is driven in the middle of each cycle. Each request that it acts on goes to ``log``.
    """

    checker: WishboneChecker
    style: Style = "pipelined"
    stall = errors = 0.0
    fastest = slowest = 1
    """The least and the most cycles from a request to its reply."""
    may_be_dropped = False
    """Whether the bus has a reason to give up on it: a manager that aborts, or a timeout."""
    ignores_cyc = False
    """It replies to what it took even after ``cyc`` has fallen, perhaps later than the timeout."""
    _stalled: Request | None = None

    def __init__(
        self, checker: WishboneChecker, rng: Random, store: Store, log: Callable[[Request], Transfer]
    ) -> None:
        self.delays: deque[int] = deque()
        """In place of ``fastest`` and ``slowest``, for its next transfers."""
        self._log, self._transfers = log, deque[Transfer]()
        super().__init__(checker, rng, store)
        self.pause, self.has_stall = self._holds_back, self.end.protocol.split_transactions
        checker.allows_withdrawal = checker.allows_late_answers = True

    @property
    def acts_as(self) -> Style:
        """The nearest style that its pins allow."""
        if self.has_stall:
            return self.style
        return "latching" if self.ignores_cyc else _WITHOUT_STALL.get(self.style, self.style)

    @property
    def may_time_out(self) -> bool:
        return self.ignores_cyc or self.acts_as in ("latching", "stalling", "silent")

    @property
    def is_split(self) -> bool:
        return self.acts_as in ("pipelined", "silent")

    def _holds_back(self, channel: str) -> bool:
        if channel == "answer":
            return self.acts_as in ("stalling", "silent")
        return self.rng.random() < self.stall if self.is_split else self.acts_as != "latching"

    def drive(self) -> None:
        is_ready = self.acts_as == "instant" or (self.acts_as == "classic" and self._stalled)
        if is_ready and (request := self.checker.request()) and self.rng.random() >= self.stall:
            self.owed.append((0, self.access(request)))
        super().drive()

    def access(self, request: Request) -> Beat:
        self._transfers.append(self._log(request._replace(data=self.pins["dat_w"])))
        self.latency = self.delays.popleft() if self.delays else self.rng.randint(self.fastest, self.slowest)
        resp = SLVERR if self.rng.random() < self.errors else OKAY
        return {"resp": resp, "data": self.rng.getrandbits(self.end.widths.data)}

    def reply_at_last(self) -> None:
        """To all that it has begun, one in each cycle."""
        self.owed = deque((0, answer) for _, answer in self.owed)

    def put(self, answer: Beat | None, *, ready: bool) -> None:
        super().put(answer, ready=ready)
        self._reply = answer

    def sample(self, held: bool | None) -> Transfer | None:
        """The transfer whose last piece it takes at this edge.

        ``held`` says whether a locked cycle should keep its ``cyc`` high, if that is known.
        """
        checker, name = self.checker, self.pins.name
        checker.sample()
        if request := checker.offered.get("request"):
            request = request._replace(data=self.pins["dat_w"])  # which tells even a read from the others
        assert self._stalled in (None, request) or (self.may_be_dropped and not request), (
            f"{name}: a stalled request changed"
        )
        if not self.may_time_out:
            cyc, expected = checker.in_cycle, bool(request or self._transfers or held)
            assert cyc == expected or (cyc and held is None), f"{name} has cyc={cyc:d}"
        self.forgets_after = 0 if self.acts_as == "silent" else math.inf
        self.note()
        taken = self._transfers[-1] if "request" in checker.taken else None
        assert not taken or taken.pieces[taken.reached - 1] == request, (
            f"{name}: a late reply met another request"
        )
        self._stalled = None if taken else request
        if self._reply:
            answered = self._transfers.popleft()
            answered.replies.append(self._reply)
            answered.replied_at = checker.cycle
        if not self.owed:
            self._transfers.clear()
        return taken if taken and taken.reached == len(taken.pieces) else None
