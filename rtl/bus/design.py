"""The parameters of a shared bus."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from ..common.address_map import Window, check_windows
from ..common.arbiter import Policy, arbiter_plugs, check_weights, has_qos_pins
from ..common.wishbone import WishboneSignature
from ..design import Design, Region
from ..plugin import Plug
from ..top import Clock, Pin, Port, Top, pins_of

MAX_PORTS = 64


class BusDesign(Design):
    """A design of kind ``bus``."""

    kind: str = "bus"
    managers: int = Field(ge=1, le=MAX_PORTS)
    """Ports ``s00_wb`` and up."""
    subordinates: tuple[Window, ...] = Field(min_length=1, max_length=MAX_PORTS)
    """Ports ``m00_wb`` and up, each with its window of addresses."""
    addr_width: int = Field(default=32, ge=1, le=64)
    """Bits of ``adr``, which is a byte address and passes unchanged."""
    data_width: Literal[8, 16, 32, 64, 128, 256, 512, 1024] = 32
    """Bits of ``dat_w`` and ``dat_r``."""
    arbiter: Policy = "round_robin"
    """How the next owner is chosen: a policy, or your own ``.py`` or ``.v`` file."""
    weights: tuple[int, ...] = ()
    """Each manager's share of turns, with the ``weighted`` arbiter."""
    max_burst: int = Field(default=16, ge=1, le=65536)
    """Transfers in one turn, after which the bus is offered to the others unless ``lock`` is high."""
    max_open: int = Field(default=8, ge=1, le=256)
    """Transfers that may await a reply. One a cycle takes 2 more than the subordinate's latency."""
    timeout: int | None = Field(default=None, ge=2, le=1 << 32)
    """Cycles that a subordinate may go without taking or answering a transfer, before ``err`` is given."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_windows(self.subordinates, addr_width=self.addr_width, granule=self.data_width // 8)
        check_weights(self.arbiter, self.managers, self.weights)
        return self

    def signature(self) -> WishboneSignature:
        return WishboneSignature(self.addr_width, self.data_width, lock=True)

    def regions(self) -> Sequence[Region]:
        everyone = [f"s{i:02}_wb" for i in range(self.managers)]
        return [
            Region(window.name, window.base, window.size, f"m{j:02}_wb", everyone, everyone)
            for j, window in enumerate(self.subordinates)
        ]

    def plugs(self) -> Sequence[Plug]:
        return arbiter_plugs(self.arbiter, self.managers)

    def top(self) -> Top:
        from .bus import Bus

        bus = Bus(self)
        ports = [
            Port(f"{side}{index:02}_wb", "wishbone", list(pins_of(interface)), "clk")
            for side, interfaces in (("s", bus.managers), ("m", bus.subordinates))
            for index, interface in enumerate(interfaces)
        ]
        if has_qos_pins(self.arbiter):
            pins = [Pin(f"s{i:02}_qos", bus.qos[i], is_output=False) for i in range(self.managers)]
            ports.append(Port("", "signals", pins, "clk"))
        return Top(bus, ports, [Clock("clk", "rst", reset_active_low=False)])
