"""Each port of a user's block, with its protocol checker and the model that is its partner."""

import random
import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from ...eda.verilog import ExportedPort
from ...rtl.protocols import MEMORY_MAPPED
from ...rtl.protocols.axi4 import Addressing, Endpoint, Widths
from ...rtl.top import Clock
from ...rtl.user.ports import FoundPort
from ..pins import Pins
from ..protocols import models_of
from ..protocols.agents import ANSWER_CHANNELS, REQUEST_CHANNELS, Manager, Subordinate
from ..protocols.axi4_stream import held_payload
from ..protocols.ram import Ram
from ..protocols.transactions import Beat, Transaction
from ..protocols.wishbone.bursts import INCREMENTING

STREAM_CHANNEL = "t"


class UserPins(Pins):
    """An absent pin has its protocol's default, or else what the model last gave it.

    Data may be unknown, as that of a memory is before it is written, and then reads as 0.
    """

    def __init__(
        self, dut: Any, exported: ExportedPort, port: FoundPort, fail: Callable[[str], NoReturn]
    ) -> None:
        super().__init__(dut, exported)
        lanes, absent = port.data_width // 8, port.pinout.absent
        self._absent = {pin: value % (1 << lanes) if value < 0 else value for pin, value in absent.items()}
        self.widths = {pin: max(value.bit_length(), 1) for pin, value in self._absent.items()} | self.widths
        self._may_be_unknown = {*port.pinout.data, *(pin for pin in port.pins if pin.endswith("user"))}
        self._port, self._fail = port, fail
        self.was_unknown = False
        self.is_retired = False
        """Whether another rig has taken the port over."""

    def __getitem__(self, pin: str) -> int:
        if pin not in self._handles:
            return self._absent.get(pin, 0)
        if (value := self._bits[pin]()).isdigit():
            return int(value, 2)
        if pin not in self._may_be_unknown:
            self._fail(f"{self._port.pins[pin].verilog_name} is {value}, and must be known")
        self.was_unknown = True
        return int(re.sub("[^1]", "0", value), 2)

    def lanes(self, pin: str, strobes: int) -> int:
        return self[pin] & sum(
            0xFF << 8 * lane for lane in range(strobes.bit_length()) if strobes >> lane & 1
        )

    def scramble(self, pins: Iterable[str], rng: random.Random) -> None:
        """An address mostly stays, or a stray write to a large memory would land where no test reads."""
        kept = self._port.pinout.address if rng.random() < 0.75 else ()
        super().scramble((pin for pin in pins if pin not in kept), rng)

    def __setitem__(self, pin: str, value: int) -> None:
        if pin in self._absent and not pin.endswith("ready"):
            self._absent[pin] = value
        if not self.is_retired:
            super().__setitem__(pin, value)


class Site(ABC):
    """It is sampled, and then stepped, at each edge of its clock."""

    outputs: tuple[str, ...]
    """The channels on which the block offers."""
    pause: Callable[[str], bool]
    """Whether the partner holds a channel back in the coming cycle."""

    def __init__(self, dut: Any, exported: ExportedPort, port: FoundPort, rng: random.Random) -> None:
        self.port, self.name, self.rng = port, port.name, rng
        self.pins = UserPins(dut, exported, port, self.fail)
        self.pause = lambda channel: False
        self.cycle = -1
        """Of its own clock, from the end of the first reset."""
        self.handshakes: Counter[str] = Counter()
        self.offered: Mapping[str, Any] = {}
        self.taken: Mapping[str, Any] = {}

    @abstractmethod
    def sample(self) -> None: ...

    @abstractmethod
    def step(self) -> None: ...

    def reset(self) -> None:
        self.offered = self.taken = {}

    @abstractmethod
    def check_quiet(self) -> None: ...

    def fail(self, problem: str) -> NoReturn:
        raise AssertionError(f"{self.name} ({self.port.protocol}), cycle {self.cycle}: {problem}")

    def stalls(self, channel: str) -> bool:
        return channel in self.offered and channel not in self.taken

    def unfinished(self) -> str:
        """What has begun here and not ended; empty if nothing has."""
        stalled = [channel.upper() for channel in self.offered if self.stalls(channel)]
        return " and ".join(f"{channel} is offered and not taken" for channel in stalled)

    @property
    def transfers(self) -> int:
        """Beats of data."""
        return sum(self.handshakes[channel] for channel in ("w", "r", "answer", STREAM_CHANNEL))


class BusSite(Site):
    agent: Any

    def __init__(
        self, dut: Any, exported: ExportedPort, port: FoundPort, rng: random.Random, addressing: Addressing
    ) -> None:
        super().__init__(dut, exported, port, rng)
        self.protocol, self.lanes = MEMORY_MAPPED[port.protocol], port.data_width // 8
        widths = Widths(64, port.data_width)
        pipelined = self.protocol.split_transactions
        self.end = Endpoint(
            port.protocol,
            port.name,
            self.protocol,
            widths,
            Clock(port.clock),
            addressing=addressing,
            pipelined=pipelined,
            max_burst=self.protocol.max_burst,
        )
        self.space = max(1 << port.addr_width + self.end.address_shift, self.lanes)
        """The bytes that its address pins can name."""
        self.checker = models_of(self.protocol).checker(self.pins, self.end)

    def sample(self) -> None:
        self.cycle += 1
        self.checker.sample()
        self.offered, self.taken = self.checker.offered, self.checker.taken

    def step(self) -> None:
        self.agent.pause = self.pause
        self.agent.step()

    def reset(self) -> None:
        super().reset()
        self.checker.reset()
        self.agent.reset()

    def check_quiet(self) -> None:
        self.checker.check_quiet()

    def unfinished(self) -> str:
        return "; ".join(filter(None, [super().unfinished(), self.checker.unfinished()]))

    def can(self, write: bool) -> bool:
        """A port may have only the pins of one direction."""
        return self.port.pinout.data[not write] in self.port.pins


class Driver(BusSite):
    """A subordinate port, with a manager model."""

    outputs = ANSWER_CHANNELS
    agent: Manager

    def __init__(self, *arguments: Any, max_burst: int) -> None:
        super().__init__(*arguments)
        self.max_burst = max_burst
        self.may_hold_bus = self.protocol.has_bus_lock
        """Whether it may keep the bus between its transfers."""
        self.finished: Callable[[Transaction], None] = lambda transaction: None
        self.agent = models_of(self.protocol).manager(
            self.checker, self.rng, lambda each: self.finished(each)
        )

    @property
    def is_busy(self) -> bool:
        return bool(self.agent.open or self.agent.waiting)

    def unfinished(self) -> str:
        owed = f"{self.agent.open[0]} has not been answered" if self.agent.open else ""
        return "; ".join(filter(None, [owed, Site.unfinished(self)]))


class Responder(BusSite):
    """A manager port, with a memory behind it."""

    outputs = REQUEST_CHANNELS
    agent: Subordinate

    def __init__(self, *arguments: Any, fill: int | None) -> None:
        super().__init__(*arguments)
        self.ram = Ram(self.name, fill)
        self.agent = models_of(self.protocol).subordinate(self.checker, self.rng, self.ram)
        self.agent.forgets_after = 0
        self.burst_strides: set[int] = set()
        """What the address pins rose by within incrementing Wishbone bursts."""
        self._in_burst_at: int | None = None

    def ignore_bursts(self) -> None:
        """Take each Wishbone transfer by itself. A burst's addresses depend on what the pins count."""
        self.pins.widths.pop("cti", None)

    def sample(self) -> None:
        super().sample()
        if "request" in self.taken and "cti" in self.port.pins:
            if self._in_burst_at is not None:
                self.burst_strides.add(self.pins["adr"] - self._in_burst_at)
            self._in_burst_at = self.pins["adr"] if self.pins["cti"] == INCREMENTING else None


class StreamSite(Site):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields = self.pins.fields(STREAM_CHANNEL)
        self.on_beat: Callable[[Beat], None] = lambda beat: None

    def sample(self) -> None:
        self.cycle += 1
        stalled = self.offered[STREAM_CHANNEL] if self.stalls(STREAM_CHANNEL) else None
        beat = held_payload(self.pins, self.fields, stalled, self.cycle)
        self.offered = {STREAM_CHANNEL: beat} if beat else {}
        self.taken = self.offered if beat and self.pins["tready"] else {}
        if beat and self.taken:
            self.on_beat(beat)

    def check_quiet(self) -> None:
        if self.pins["tvalid"]:
            self.fail("TVALID is high in reset")

    def unfinished(self) -> str:
        return "TVALID is high, and TREADY does not come" if self.stalls(STREAM_CHANNEL) else ""


class Source(StreamSite):
    """A stream into the block. Between beats, its payload may hold noise."""

    outputs = ()

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.waiting: deque[Beat] = deque()
        self.refill: Callable[[], list[Beat]] = list

    def step(self) -> None:
        if self.stalls(STREAM_CHANNEL):
            return
        if self.taken:
            self.waiting.popleft()
        if not self.waiting:
            self.waiting += self.refill()
        self.pins["tvalid"] = offers = bool(self.waiting) and not self.pause(STREAM_CHANNEL)
        if offers:
            for name in self.fields:
                self.pins[STREAM_CHANNEL + name] = self.waiting[0][name]
        else:
            self.pins.scramble((STREAM_CHANNEL + name for name in self.fields), self.rng)

    def reset(self) -> None:
        super().reset()
        self.waiting.clear()
        self.pins["tvalid"] = 0


class Sink(StreamSite):
    """A stream out of the block."""

    outputs = (STREAM_CHANNEL,)

    def step(self) -> None:
        self.pins["tready"] = not self.pause(STREAM_CHANNEL)
