"""An agent on every port of a bus, and the scoreboard between them."""

import random
from collections.abc import Sequence
from typing import Any

from cocotb.triggers import FallingEdge, RisingEdge

from ...rtl.bus import BusDesign
from ...rtl.common.arbiter import has_qos_pins
from .. import job
from ..pins import Pins
from .agents import Manager, Request, Subordinate, Transfer
from .schedule import Schedule

PATIENCE = 2000
"""Cycles with no transfer taken, beyond the timeout, that make a deadlock."""


class Rig:
    def __init__(self, dut: Any, rng: random.Random) -> None:
        self.design: BusDesign = job.current().design
        ports = [Pins(dut, port) for port in job.current().verilog.ports if port.protocol == "wishbone"]
        self.managers = [Manager(pins, rng) for pins in ports[: self.design.managers]]
        self.subordinates = [Subordinate(pins, rng) for pins in ports[self.design.managers :]]
        self.rng, self.cycle = rng, 0
        self.senders: list[int] = []
        """The manager of each transfer that the bus took, in order."""
        self._qos_pins = [
            dut[f"s{i:02}_qos"] for i in range(len(self.managers)) if has_qos_pins(self.design.arbiter)
        ]
        self.set_qos([0] * len(self.managers))
        self._schedule = Schedule(self.design, self.managers, self.subordinates, self.target)
        self._clock, self._last_progress = dut.clk, 0
        self._lock_holder: Manager | None = None

    def target(self, address: int) -> int | None:
        windows = enumerate(self.design.subordinates)
        return next((j for j, window in windows if window.base <= address < window.end), None)

    def transfer(self, address: int, **options: Any) -> Transfer:
        """A random read or write of the word that holds ``address``."""
        width, bits = self.design.data_width, self.rng.getrandbits
        return Transfer(Request(bits(1), address & -(width // 8), bits(width // 8), bits(width)), **options)

    def address_in(self, subordinate: int) -> int:
        """A random one, with the window's edges favoured."""
        window = self.design.subordinates[subordinate]
        return self.rng.choice(
            [window.base, window.end - 1, *(self.rng.randrange(window.base, window.end),) * 4]
        )

    def set_qos(self, levels: Sequence[int]) -> None:
        """A design whose arbiter heeds none has no pins for it."""
        self.qos = list(levels)
        for pin, level in zip(self._qos_pins, levels, strict=False):
            pin.value = level

    async def run(self, cycles: int) -> None:
        for _ in range(cycles):
            await self._step()

    async def drain(self) -> None:
        self._last_progress = self.cycle
        while any(manager.waiting or manager.open for manager in self.managers):
            await self._step()
            if (waited := self.cycle - self._last_progress) >= PATIENCE + (self.design.timeout or 0):
                i, manager = next(
                    (i, each) for i, each in enumerate(self.managers) if each.waiting or each.open
                )
                wanted = "a reply" if manager.open else "its turn"
                raise AssertionError(
                    f"cycle {self.cycle}: deadlock; manager {i} waited {waited} cycles for {wanted}"
                )

    async def _step(self) -> None:
        for manager in self.managers:
            manager.drive(self.cycle)
        await FallingEdge(self._clock)
        for subordinate in self.subordinates:
            subordinate.drive(self.cycle)
        await RisingEdge(self._clock)
        try:
            self._check()
        except AssertionError as error:
            raise AssertionError(f"cycle {self.cycle}: {error}") from None
        self.cycle += 1

    def _check(self) -> None:
        sent = {i: each for i, manager in enumerate(self.managers) if (each := manager.sent(self.cycle))}
        assert len(sent) <= 1, f"the bus took transfers from managers {list(sent)} at once"
        transfer = next(iter(sent.values()), None)
        target = self.target(transfer.request.adr) if transfer else None
        held = self._schedule.check_requests(sent, self.qos)
        for j, subordinate in enumerate(self.subordinates):
            got = subordinate.sample(self.cycle, transfer, None if held is None else j in held)
            wanted = transfer.request if transfer and j == target and subordinate.style != "deaf" else None
            assert got == wanted, f"{subordinate.pins.name} took {got}, and should have taken {wanted}"
        for manager in self.managers:
            manager.check_reply(self.cycle)
        self._schedule.check_replies(self.cycle, transfer)

        if self._lock_holder and not self._lock_holder.locking:
            self._lock_holder = None
        for i in sent:
            manager = self.managers[i]
            assert self._lock_holder is None or self._lock_holder is manager, (
                f"manager {i} broke into a locked cycle"
            )
            self._lock_holder = manager if manager.locking else None
            if target is not None and self.subordinates[target].style != "deaf":
                assert self.subordinates[target].pins["lock"] == manager.locking, "lock was not passed on"
            self.senders.append(i)
        due = (
            each.open or (each.waiting and each.waiting[0].ready_at <= self.cycle) for each in self.managers
        )
        if sent or not any(due):
            self._last_progress = self.cycle
