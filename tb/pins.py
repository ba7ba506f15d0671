"""The pins of one port, as a cocotb bench reads and drives them."""

import random
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..eda.verilog import ExportedPort


class Pins:
    """A pin that the port lacks reads as 0, and ignores what it is given."""

    def __init__(self, dut: Any, port: ExportedPort) -> None:
        self.name = port.prefix
        self.widths = defaultdict(int, {pin.name: pin.width for pin in port.pins})
        self._handles = {pin.name: dut[pin.verilog_name] for pin in port.pins}
        self._driven: dict[str, int] = {}

    def get(self, pin: str) -> int:
        """Its value; X or Z in any bit fails the test."""
        if pin not in self._handles:
            return 0
        value = self._handles[pin].value
        try:
            return int(value)
        except ValueError:
            raise AssertionError(f"{self.name}_{pin} is {value}") from None

    def set(self, pin: str, value: int) -> None:
        if pin in self._handles and self._driven.get(pin) != value:
            self._handles[pin].value = self._driven[pin] = value

    def scramble(self, pins: Iterable[str], rng: random.Random) -> None:
        """Now and then, put noise on pins that mean nothing in this cycle."""
        for pin in pins if rng.random() < 0.2 else ():
            self.set(pin, rng.getrandbits(self.widths[pin]))
