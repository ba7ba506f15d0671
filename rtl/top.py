"""A block as its Verilog's user sees it: clocks, and flat pins grouped into named ports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from amaranth import Const, Value
from amaranth.lib import data, wiring


class Pin(NamedTuple):
    name: str
    value: Value
    is_output: bool


@dataclass(frozen=True)
class Clock:
    """The pins that drive one clock domain. Reset is synchronous."""

    name: str = "aclk"
    reset: str = "aresetn"
    reset_active_low: bool = True
    domain: str = "sync"


@dataclass(frozen=True)
class Port:
    """Pins that belong together. In Verilog each is ``<prefix>_<name>``, or ``<name>`` with no prefix."""

    prefix: str
    protocol: str
    pins: Sequence[Pin]
    clock: str = "aclk"

    @classmethod
    def of(cls, prefix: str, protocol: str, interface: Any, *, lead: str = "", clock: str = "aclk") -> "Port":
        """The port of one of a block's interfaces, in AMBA's spelling.

        ``aw.payload.addr`` becomes ``awaddr``; with ``lead="t"``, ``valid`` becomes ``tvalid``.
        """
        pins = [pin._replace(name=lead + pin.name) for pin in pins_of(interface, joiner="")]
        return cls(prefix, protocol, pins, clock)

    def verilog_name(self, pin: Pin) -> str:
        return f"{self.prefix}_{pin.name}" if self.prefix else pin.name


@dataclass(frozen=True)
class Top:
    """A top module."""

    block: Any
    """An Amaranth elaboratable."""
    ports: Sequence[Port]
    clocks: Sequence[Clock] = (Clock(),)


def pins_of(interface: Any, *, joiner: str = "_") -> Iterator[Pin]:
    """One pin for each field of each member of an interface or component. Empty fields have none."""
    for path, member, value in interface.signature.flatten(interface):
        for field_path, field in fields_of(value):
            steps = [str(step) for step in (*path, *field_path)]
            if len(field) and not isinstance(field, Const):
                named = [step for step in steps if step != "payload"] if field_path else steps
                yield Pin(joiner.join(named), field, member.flow == wiring.Out)


def fields_of(value: Any) -> Iterator[tuple[tuple[str | int, ...], Value]]:
    """The leaves of a structure or array, each with its path. A plain value is its own only leaf."""
    if isinstance(value, data.View) and isinstance(value.shape(), data.StructLayout | data.ArrayLayout):
        for key, _ in value.shape():
            for path, leaf in fields_of(value[key]):
                yield (key, *path), leaf
    else:
        yield (), Value.cast(value)
