"""A design with an agent and a checker on each port, and the scoreboard between them."""

import random
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from ...rtl.axi.ports import PortMap, SubordinateEndpoint
from ...rtl.top import Clock
from .. import job
from ..pins import Pins
from . import scoreboard
from .checker import Checker, checker_for
from .managers import Agent, AxiManager, Manager, WishboneManager
from .protocol import SIDEBAND, SLVERR, Transaction, spans
from .scoreboard import Store
from .subordinates import AxiSubordinate, Subordinate, WishboneSubordinate

PATIENCE = 2000
"""Cycles with no handshake at any port that make a deadlock."""
QUIET_CYCLES = 20
"""Watched at the end of a test, for beats that nobody asked for."""
OTHER_PERIODS_NS = (3.7, 6.1, 9.9, 13.3, 23.0)


def port_map() -> PortMap:
    return job.current().design.port_map()


def option(name: str, default: Any = None) -> Any:
    return job.current().options.get(name, default)


class Watch:
    """Runs the clocks, and a checker on every port."""

    def __init__(self, dut: Any) -> None:
        self.dut, self.ports, self.rng = dut, port_map(), random.Random(cocotb.RANDOM_SEED)
        exported = {port.prefix: port for port in job.current().verilog.ports}
        ends = (*self.ports.managers, *self.ports.subordinates)
        self.checkers: list[Checker] = [checker_for(Pins(dut, exported[end.prefix]), end) for end in ends]
        self.agents: dict[Checker, Agent] = {}
        self.clocks: Sequence[Clock] = job.current().verilog.clocks
        self.clock = dut[self.clocks[0].name]
        self.periods: dict[str, float] = {clock.name: job.PERIOD_NS for clock in self.clocks}
        self.cycle = self.last_handshake = self.last_at_a_manager = 0

    async def start(self, *, one_period: bool = False) -> Self:
        if not one_period:
            self.periods |= {clock.name: self.rng.choice(OTHER_PERIODS_NS) for clock in self.clocks[1:]}
        await job.start(self.dut, self.periods)
        for agent in self.agents.values():
            agent.step()
        for clock in self.clocks:
            cocotb.start_soon(self._follow(clock))
        return self

    async def _follow(self, clock: Clock) -> None:
        checkers = [checker for checker in self.checkers if checker.end.clock.name == clock.name]
        agents = [self.agents[checker] for checker in checkers if checker in self.agents]
        edge, reset, is_main = (
            RisingEdge(self.dut[clock.name]),
            self.dut[clock.reset],
            clock == self.clocks[0],
        )
        at_managers, cycles_in_reset = self.checkers[: len(self.ports.managers)], 0
        while True:
            await edge
            self.cycle += is_main
            cycles_in_reset = cycles_in_reset + 1 if int(reset.value) != clock.reset_active_low else 0
            if cycles_in_reset:
                for checker in checkers if cycles_in_reset > 2 else ():
                    checker.check_quiet()
                for each in (*checkers, *agents):
                    each.reset()
                continue
            for checker in checkers:
                checker.sample()
                if checker.taken:
                    self.last_handshake = self.cycle
                    if checker in at_managers:
                        self.last_at_a_manager = self.cycle
            for agent in agents:
                agent.step()

    async def cycles(self, count: int) -> None:
        await ClockCycles(self.clock, count)


class System(Watch):
    """Every transaction that is sent is checked when it ends."""

    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        self.stores = [
            Store(range(end.base, end.base + end.size), end.name) for end in self.ports.subordinates
        ]
        self.managers: list[Manager] = []
        self.subordinates: list[Subordinate] = []
        self._sent: list[tuple[int, Transaction]] = []
        for i, checker in enumerate(self.checkers[: len(self.ports.managers)]):
            kind = WishboneManager if checker.end.protocol == "wishbone" else AxiManager
            self.managers.append(kind(checker, partial(self._check, i)))
        for checker, store in zip(self.checkers[len(self.managers) :], self.stores, strict=True):
            model = WishboneSubordinate if checker.end.protocol == "wishbone" else AxiSubordinate
            self.subordinates.append(model(checker, store, self.rng))
        self.agents = {agent.checker: agent for agent in (*self.managers, *self.subordinates)}
        for agent in self.agents.values():
            agent.noise = self.rng

    def pause(self, agents: Iterable[Agent], share: float, channels: Sequence[str] = ()) -> None:
        """Have ``agents`` hold back, on ``channels`` or on all, in a random ``share`` of the cycles."""
        for agent in agents:
            agent.pause = lambda channel: (not channels or channel in channels) and self.rng.random() < share

    def target(self, manager: int, transaction: Transaction) -> int | None:
        """The subordinate that must get a transaction, or None for DECERR."""
        for j, (end, store) in enumerate(zip(self.ports.subordinates, self.stores, strict=True)):
            if transaction.burst["addr"] in store.window:
                return j if manager in (end.writers if transaction.write else end.readers) else None
        return None

    def send(self, manager: int, transaction: Transaction) -> Transaction:
        target = self.target(manager, transaction)
        exposed = self.ports.subordinates if target is None else [self.ports.subordinates[target]]
        transaction.may_fail |= any(map(may_time_out, exposed))
        self.managers[manager].waiting.append(transaction)
        self._sent.append((manager, transaction))
        return transaction

    async def until(self, condition: Callable[[], object], patience: int = PATIENCE) -> None:
        """Wait for ``condition``; a deadlock or a livelock fails the test."""
        self.last_handshake = self.last_at_a_manager = self.cycle
        while not condition():
            await self.cycles(1)
            unserved = self.cycle - self.last_at_a_manager
            assert unserved < 3 * PATIENCE + patience, (
                f"livelock: no manager was served for {unserved} cycles"
            )
            if self.cycle - self.last_handshake > patience:
                stuck = [
                    f"\n  {manager.end.name}: {each}"
                    for manager in self.managers
                    for each in manager.open[:3]
                ]
                raise AssertionError(
                    f"deadlock: no handshake for {patience} cycles. The oldest open:{''.join(stuck)}"
                )

    async def drain(self, patience: int = PATIENCE) -> None:
        await self.until(
            lambda: not any(manager.open or manager.waiting for manager in self.managers), patience
        )

    async def finish(self) -> None:
        """Drain, and see that the subordinates got nothing that nobody sent."""
        await self.drain()
        self.pause(self.agents.values(), 0)
        await self.cycles(QUIET_CYCLES)
        cut_short: set[int] = set()
        may_be_read: set[int] = set()
        for manager, transaction in self._sent:
            if (target := self.target(manager, transaction)) is None:
                continue
            end = self.ports.subordinates[target]
            for span in spans(transaction.burst):
                if transaction.write and (transaction.done is None or SLVERR in transaction.responses):
                    cut_short.update(span if transaction.may_fail else ())
                elif not transaction.write:
                    block = scoreboard.WIDEST if transaction.burst["cache"] & 2 else 1
                    block = max(block, end.widths.lanes if end.protocol == "axi4-lite" else 1)
                    may_be_read.update(range(span.start - span.start % block, span.stop + -span.stop % block))
        for store in self.stores:
            stray = [address for address, log in store.written.items() if log and address not in cut_short]
            assert not stray, f"{store.name} was written at {stray[0]:#x} with a byte that nobody sent"
            stray = [address for address in store.bytes_read if address not in may_be_read]
            assert not stray, f"{store.name} was read at {stray[0]:#x}, which nobody asked for"

    def expect_losses(self) -> None:
        """Excuse all that is open or waiting: a reset or a timeout is about to strike."""
        for manager in self.managers:
            for transaction in (*manager.open, *manager.waiting):
                transaction.may_fail = True

    def _check(self, manager: int, transaction: Transaction) -> None:
        near = self.managers[manager]
        if (target := self.target(manager, transaction)) is None:
            problem = scoreboard.check_refused(transaction, can_tell=near.end.protocol != "wishbone")
        else:
            far, store, lanes = self.subordinates[target], self.stores[target], near.end.widths.lanes
            address, response = ("aw", "b") if transaction.write else ("ar", "r")
            signature = scoreboard.signature_of(
                transaction.burst, set(SIDEBAND) & set(far.pins.fields(address))
            )
            fault = SLVERR if "wishbone" in (near.end.protocol, far.end.protocol) else store.fault
            if transaction.write:
                problem = scoreboard.check_write(
                    transaction, store, lanes, signature, fault, "wuser" in far.pins.widths
                )
            else:
                problem = scoreboard.check_read(transaction, store, lanes, signature, fault)
            user = signature % (1 << far.pins.widths.get(response + "user", 0))
            if any(each.get("user", user) != user and each["resp"] < SLVERR for each in transaction.answers):
                problem = problem or f"came back without its {response.upper()}USER of {user:#x}"
        if problem:
            near.checker.fail(f"{transaction} {problem}")


def may_time_out(end: SubordinateEndpoint) -> bool:
    """Whether a timeout is so short that the bench's own stalls could set it off."""
    return end.timeout is not None and end.timeout < 400 * max(option("data_width", 0) // end.narrowest, 1)
