"""What every protocol's checker, manager and subordinate have in common. All are stepped once a cycle."""

import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn

from ...rtl.protocols.axi4 import Endpoint
from ..pins import Pins
from .store import Store
from .transactions import Access, Beat

MAX_OPEN = 32
REQUEST_CHANNELS = ("aw", "w", "ar", "request")
ANSWER_CHANNELS = ("b", "r", "answer")
"""A port has either AXI's five channels, or ``request`` and ``answer``."""


class Checker(ABC):
    """Watches the pins of one port, whoever drives them, at every rising edge."""

    low_in_reset: ClassVar[Sequence[str]]
    is_strict = True
    """If not, it overlooks the breaches that the models can live with, so that the rest can be tested."""

    def __init__(self, pins: Pins, end: Endpoint) -> None:
        self.pins, self.end = pins, end
        self.cycle = -1
        """The one that was last sampled."""
        self.offered: dict[str, Any] = {}
        """What was offered in that cycle, on each channel."""
        self.taken: dict[str, Any] = {}
        """The part of it that had its handshake."""
        self.in_cycle = True
        """False if the manager had left the bus, and so abandoned all that was open."""
        self.reset()

    def reset(self) -> None:
        self.offered, self.taken = {}, {}

    def sample(self) -> None:
        offered, taken = self.offered, self.taken
        stalled = offered and {channel: beat for channel, beat in offered.items() if channel not in taken}
        self.cycle += 1
        self.observe()
        self.check(stalled)

    @abstractmethod
    def observe(self) -> None:
        """Read the pins into ``offered`` and ``taken``, and judge nothing. Coverage calls only this."""

    @abstractmethod
    def check(self, stalled: Mapping[str, Any]) -> None:
        """Fail on a broken rule. ``stalled`` is what was offered and not taken in the cycle before."""

    def sideband(self, write: bool) -> dict[str, int]:
        """Which bits of each of AXI's ``SIDEBAND`` fields a request carries here."""
        return {}

    def unfinished(self) -> str:
        """What the manager still owes of a transaction that it has begun; empty if nothing."""
        return ""

    def check_quiet(self) -> None:
        """For a port that has been in reset for some cycles."""
        for name in self.low_in_reset:
            if self.pins[name]:
                self.fail(f"{name.upper()} is high in reset")

    def fail(self, problem: str) -> NoReturn:
        raise AssertionError(f"{self.pins.name} ({self.end.name}), cycle {self.cycle}: {problem}")


class Agent(ABC):
    """Drives one side of a port. ``pause(channel)`` says whether to hold that channel back in a cycle."""

    def __init__(self, checker: Checker, rng: random.Random) -> None:
        self.checker, self.pins, self.end, self.rng = checker, checker.pins, checker.end, rng
        self.pause: Callable[[str], bool] = lambda channel: False
        self.reset()

    @abstractmethod
    def reset(self) -> None:
        """Forget all that is open."""

    @abstractmethod
    def step(self) -> None:
        """Note the handshakes of the cycle that has ended, and drive the next."""


class Manager(Agent):
    """Carries out each ``Access`` in ``waiting``, and hands it to ``finished`` with its answers."""

    def __init__(self, checker: Checker, rng: random.Random, finished: Callable[[Any], None]) -> None:
        self._finished = finished
        self.max_open = MAX_OPEN
        self.gives_up = False
        """With a bus lock: set this to have it leave the bus for a cycle, and forget what is open."""
        self.holds_cycle = False
        """With a bus lock: whether it keeps the bus between its transfers."""
        self.varies = True
        """Whether it picks at random among the legal ways of doing an access, or takes the quickest."""
        super().__init__(checker, rng)

    def reset(self) -> None:
        self.waiting: deque[Any] = deque()
        self.open: list[Any] = []

    def _answer(self, access: Access, beat: Beat) -> None:
        access.answers.append(beat)
        if access.first is None:
            access.first = self.checker.cycle
        if beat.get("last", 1):
            access.done = self.checker.cycle
            self.open.remove(access)
            self._finished(access)


class Subordinate(Agent):
    """Logs each access in its ``store``, as a side effect."""

    forgets_after: float = 32
    """With a bus lock: the cycles for which it may still answer after its manager has left the bus."""

    def __init__(self, checker: Checker, rng: random.Random, store: Store) -> None:
        self.store = store
        self.latency = 1
        """Cycles from a request's handshake to its first answer."""
        self.reorders = False
        self.interleaves = False
        self.joins = False
        """Whether it takes a write's address only together with the first beat; or, on a bus of single
        transfers, takes a request only as it answers."""
        self.requests: list[Any] = []
        """Every request that it has taken."""
        self._origin: int = getattr(checker.end, "origin", 0)
        super().__init__(checker, rng)

    def _log_write(self, span: range, beat: Beat, signature: int) -> bool:
        if not beat["strb"] and not self.end.protocol.has_bursts and self.store.minds_empty_writes:
            self.checker.fail(f"a write to {span.start:#x} has no strobes, which a peripheral may ignore")
        return self.store.write(span, self.end.widths.lanes, beat, signature)
