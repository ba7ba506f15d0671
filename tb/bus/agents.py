"""Wishbone B4 pipelined managers and subordinates for cocotb, each checking the protocol at its own port."""

import random
from collections import deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..pins import Pins

Style = Literal["pipelined", "classic", "instant", "deaf", "mute"]
"""``classic`` stalls until the cycle of its reply, and ``instant`` replies in the cycle of the request.
``deaf`` always stalls, and ``mute`` never replies."""


class Request(NamedTuple):
    we: int
    adr: int
    sel: int
    dat_w: int


@dataclass(eq=False)
class Transfer:
    request: Request
    ready_at: int = 0
    """The first cycle in which it may be offered."""
    lock: bool = False
    ends_cycle: bool = False
    """The manager waits for its replies after this one, and drops ``cyc``."""
    sent_at: int = -1
    replied_at: int | None = None
    """The cycle of its subordinate's reply."""
    answered_at: int = -1
    expected: int | None = None
    """The data that its subordinate gave; ``None`` while there is none, which calls for ``err``."""


@dataclass
class Manager:
    pins: Pins
    rng: random.Random
    idle: float = 0.0
    """The chance in each cycle of a gap before the next transfer."""
    abort: float = 0.0
    """The chance in each cycle of dropping ``cyc`` with transfers under way."""
    waiting: deque[Transfer] = field(default_factory=deque)
    open: deque[Transfer] = field(default_factory=deque)
    offering: bool = False
    locking: bool = False
    _ending: bool = False

    def drive(self, cycle: int) -> None:
        aborts = self.rng.random() < self.abort
        if aborts or (self._ending and not self.open):
            self.open.clear()
            self.offering = self.locking = self._ending = False
        elif not self.offering and not self._ending and self.waiting and self.waiting[0].ready_at <= cycle:
            self.offering = self.rng.random() >= self.idle
            if self.offering:
                self.locking = self.waiting[0].lock
                for pin, value in self.waiting[0].request._asdict().items():
                    self.pins[pin] = value
        in_cycle = self.offering or self.locking or bool(self.open)
        if not self.offering:
            self.pins.scramble(Request._fields, self.rng)
        self.pins["cyc"] = int(in_cycle)
        self.pins["stb"] = int(self.offering)
        self.pins["lock"] = int(self.locking if in_cycle else self.rng.random() < 0.2)

    def sent(self, cycle: int) -> Transfer | None:
        """The transfer that the bus takes at this edge."""
        if not self.offering or self.pins["stall"]:
            return None
        transfer = self.waiting.popleft()
        transfer.sent_at, self.offering, self._ending = cycle, False, transfer.ends_cycle
        self.open.append(transfer)
        return transfer

    def check_reply(self, cycle: int) -> None:
        ack, err = self.pins["ack"], self.pins["err"]
        if not ack and not err:
            return
        assert self.open, f"{self.pins.name} got a reply that it did not ask for"
        transfer = self.open.popleft()
        transfer.answered_at = cycle
        about = f"{self.pins.name}, address {transfer.request.adr:#x}"
        assert (ack, err) == ((0, 1) if transfer.expected is None else (1, 0)), f"{about}: {ack=}, {err=}"
        if ack and not transfer.request.we:
            data = self.pins["dat_r"]
            assert data == transfer.expected, f"{about}: read {data:#x}, and expected {transfer.expected:#x}"


@dataclass
class _Owed:
    due: int
    transfer: Transfer | None


@dataclass
class Subordinate:
    """Answers with random data, so that a reply that goes astray cannot pass for the right one."""

    pins: Pins
    rng: random.Random
    style: Style = "pipelined"
    stall: float = 0.0
    fastest: int = 1
    slowest: int = 1
    """The least and the most cycles from a request to its reply."""
    errors: float = 0.0
    may_be_dropped: bool = False
    """Whether the bus has a reason to give up on it: a manager that aborts, or a timeout."""
    _owed: deque[_Owed] = field(default_factory=deque)
    _stalled: Request | None = None
    _stalls: bool = False
    _reply: tuple[int | None] | None = None

    def drive(self, cycle: int) -> None:
        """In the middle of the cycle, when the request has settled."""
        asked = bool(self.pins["cyc"] and self.pins["stb"])
        if self.style in ("classic", "instant"):
            replies = (
                asked
                and (self.style == "instant" or self._stalled is not None)
                and self.rng.random() >= self.stall
            )
            self._stalls = not replies
        else:
            replies = self.style == "pipelined" and bool(self._owed) and self._owed[0].due <= cycle
            self._stalls = self.style == "deaf" or self.rng.random() < self.stall
        data, fails = self.rng.getrandbits(self.pins.widths["dat_r"]), self.rng.random() < self.errors
        self._reply = (None if fails else data,) if replies else None
        levels = {
            "stall": self._stalls,
            "ack": replies and not fails,
            "err": replies and fails,
            "dat_r": data,
        }
        for pin, level in levels.items():
            self.pins[pin] = int(level)

    def sample(self, cycle: int, transfer: Transfer | None, held: bool | None) -> Request | None:
        """The request that it takes at this edge, which should be that of ``transfer``.

        ``held`` says whether a locked cycle should keep its ``cyc`` high, if that is known.
        """
        cyc, stb, name = self.pins["cyc"], self.pins["stb"], self.pins.name
        request = Request(*(self.pins[pin] for pin in Request._fields)) if stb else None
        assert cyc or not stb, f"{name} has stb without cyc"
        assert self._stalled in (None, request) or (self.may_be_dropped and not stb), (
            f"{name}: a stalled request changed"
        )
        if not cyc:
            assert not self._owed or self.style == "mute", f"{name}: cyc fell before the reply"
            self._owed.clear()
        if self.style not in ("deaf", "mute"):
            expected = bool(stb or self._owed or held)
            assert cyc == expected or (cyc and held is None), f"{name} has cyc={cyc}"
        self._stalled = request if self._stalls else None
        if request and not self._stalls:
            self._owed.append(_Owed(cycle + self.rng.randint(self.fastest, self.slowest), transfer))
        if self._reply and self._owed and (answered := self._owed.popleft().transfer):
            (answered.expected,), answered.replied_at = self._reply, cycle
        return None if self._stalls else request
