"""The pins of one port, as a cocotb bench reads and drives them."""

import random
from collections.abc import Callable, Collection, Iterable
from typing import Any

import cocotb

from ..eda.verilog import ExportedPort
from . import gpi


class Pins:
    """By their short names. One that the port lacks ignores what it is given."""

    optional: Collection[str] = ()
    """The only ones that may be read where the port lacks them. They read as 0."""

    def __init__(self, dut: Any, port: ExportedPort) -> None:
        self.name = port.prefix
        self.widths = {pin.name: pin.width for pin in port.pins}
        self._handles = {} if dut is None else {pin.name: dut[pin.verilog_name] for pin in port.pins}
        self._bits = {pin: gpi.reader(handle) for pin, handle in self._handles.items()}
        self._write = {pin: gpi.writer(handle) for pin, handle in self._handles.items()}
        self._driven: dict[str, int] = {}

    def __getitem__(self, pin: str) -> int:
        """Its value; X or Z in any bit fails the test."""
        try:
            return int(self._bits[pin](), 2)
        except KeyError:
            if pin in self.optional:
                return 0
            raise
        except ValueError:
            raise AssertionError(f"{self.name}_{pin} is {self._bits[pin]()}, and must be known") from None

    def get(self, pin: str, absent: int) -> int:
        """Its value, or ``absent`` if the port lacks it."""
        return self[pin] if pin in self.widths else absent

    def lanes(self, pin: str, strobes: int) -> int:
        """The bytes of a data pin that ``strobes`` names. The others read as 0, and need not be known."""
        bits = self._bits[pin]()[::-1]
        used = [bits[at : at + 8] if strobes >> at // 8 & 1 else "0" * 8 for at in range(0, len(bits), 8)]
        try:
            return int("".join(used)[::-1], 2)
        except ValueError:
            problem = f"its byte lanes {strobes:#b} must be known"
            raise AssertionError(f"{self.name}_{pin} is {bits[::-1]}, and {problem}") from None

    def on_change(self, pin: str, react: Callable[[int], None]) -> None:
        """Call ``react`` with each known value of a pin, as a wire would, until the test ends."""

        async def follow(handle: Any) -> None:
            while True:
                if handle.value.is_resolvable:
                    react(int(handle.value))
                await handle.value_change

        cocotb.start_soon(follow(self._handles[pin]))

    def __setitem__(self, pin: str, value: int) -> None:
        if self._driven.get(pin) != value and pin in self._handles:
            self._driven[pin] = value
            self._write[pin](value & (1 << self.widths[pin]) - 1)

    def forget(self) -> None:
        """Something else has driven the pins, so what was last written here no longer holds."""
        self._driven.clear()

    def fields(self, channel: str) -> list[str]:
        """The payload pins of an AXI channel."""
        names = [name.removeprefix(channel) for name in self.widths if name.startswith(channel)]
        return [name for name in names if name not in ("valid", "ready")]

    def scramble(self, pins: Iterable[str], rng: random.Random) -> None:
        """Now and then, put noise on pins that mean nothing in this cycle."""
        for pin in pins if rng.random() < 0.2 else ():
            self[pin] = rng.getrandbits(self.widths.get(pin, 0))


class SampledPins(Pins):
    """For a coverage monitor, which only reads. ``read`` gives a pin's value by its whole name."""

    def __init__(self, port: ExportedPort, read: Callable[[str], int]) -> None:
        super().__init__(None, port)
        self._read = read

    def __getitem__(self, pin: str) -> int:
        return self._read(f"{self.name}_{pin}")

    def lanes(self, pin: str, strobes: int) -> int:
        return self[pin]
