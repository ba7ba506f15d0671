"""Transactions, in AXI4's terms for every protocol. They follow the specification, and not the RTL."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

FIXED, INCR, WRAP = range(3)
OKAY, EXOKAY, SLVERR, DECERR = range(4)
PAGE = 4096
SIDEBAND = ("cache", "prot", "qos", "user")

Beat = dict[str, int]
"""The payload of one handshake, by AMBA's names without the channel's: ``addr``, ``len``, ``data``..."""


def spans(burst: Mapping[str, int]) -> list[range]:
    """The byte addresses that each beat of a burst carries."""
    step, count, address = 1 << burst["size"], burst["len"] + 1, burst["addr"]
    lowest = address - address % (step * count)
    found = []
    for _ in range(count):
        end = address - address % step + step
        found.append(range(address, end))
        if burst["burst"] != FIXED:
            address = lowest if burst["burst"] == WRAP and end == lowest + step * count else end
    return found


def strobes(span: range, lanes: int) -> int:
    """The byte lanes that carry ``span``."""
    return (1 << len(span)) - 1 << span.start % lanes


class Request(NamedTuple):
    """One transfer on a bus without bursts. ``addr`` counts bytes, and ``strb`` names bytes of a read too."""

    write: int
    addr: int
    strb: int
    data: int
    prot: int = 0
    cache: int = 0
    """This and ``prot`` have the meaning of AXI's, and only the bits that the bus carries."""


@dataclass(eq=False, kw_only=True)
class Access(ABC):
    """What a manager is given to do, and what has become of it."""

    answers: list[Beat] = field(default_factory=list)
    not_before: int = 0
    """This, and the next three, are cycles of the manager's clock."""
    accepted: int | None = None
    first: int | None = None
    done: int | None = None
    may_fail: bool = False
    """Whether SLVERR is fair, because a reset or a timeout may cut it short."""

    @property
    def responses(self) -> set[int]:
        return {answer["resp"] for answer in self.answers}

    @abstractmethod
    def as_request(self, lanes: int) -> Request: ...


@dataclass(eq=False)
class Transaction(Access):
    """A burst."""

    write: bool
    burst: Beat
    data: list[Beat] = field(default_factory=list)
    """What a write sends."""
    must_write: bool = True
    """False for an exclusive write that is to fail."""
    select: int = -1
    """The byte lanes that a read names, within those of its ``burst``, where reads have strobes."""

    def as_request(self, lanes: int) -> Request:
        (span,) = spans(self.burst)
        beat = self.data[0] if self.write else {"strb": strobes(span, lanes) & self.select, "data": 0}
        sideband = self.burst.get("prot", 0), self.burst.get("cache", 0)
        return Request(self.write, span.start - span.start % lanes, beat["strb"], beat["data"], *sideband)

    def __str__(self) -> str:
        burst, access = self.burst, "write" if self.write else "read"
        if not burst["len"] and not burst["id"]:  # as every access is on a protocol with no bursts or IDs
            return f"the {access} of {1 << burst['size']} bytes at {burst['addr']:#x}"
        kind = f"{('FIXED', 'INCR', 'WRAP')[burst['burst']]} {access}"
        shape = f"{burst['len'] + 1} × {1 << burst['size']} bytes"
        return f"the {kind} of {shape} at {burst['addr']:#x}, ID {burst['id']}"
