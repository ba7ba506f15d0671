"""Both ways through a tunnel at once, each with the AXI bench's agents and scoreboard."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from cocotb.triggers import ClockCycles, gather

from ....rtl.axi.ports import PortMap
from ....rtl.link import LinkDesign
from ... import job
from ...axi.stimulus import send
from ...axi.system import System
from ...axi.watch import OTHER_PERIODS_NS
from ...protocols.transactions import DECERR, PAGE, SLVERR, Transaction
from ...serdes import shortest_reset
from .pair import ENDS, one_way
from .wires import bring_up

DESIGN: LinkDesign = job.current().design
assert DESIGN.axi
KEYS, FORMAT, TIMEOUT = DESIGN.axi, DESIGN.axi.format(DESIGN), DESIGN.axi.timeout_cycles(DESIGN)
CLOCK = DESIGN.stream_clock.name
LONGEST = min(256, PAGE // KEYS.widths.lanes)
"""Beats in the longest burst of the full width."""
RUN = FORMAT.run_words << FORMAT.slot_bits
A_FEW_RUNS = min(LONGEST, 3 * RUN)
BUFFERED = FORMAT.depth << FORMAT.slot_bits
"""AXI beats in a receive buffer."""


class Way(System):
    """From one manager to one subordinate."""

    def __init__(self, dut: Any, ports: PortMap) -> None:
        super().__init__(dut, ports)
        self.rng.seed(job.rng(2 + ENDS.index(ports.managers[0].name)).random())
        (self.manager,), (self.subordinate,) = self.managers, self.subordinates
        self.clocks = list(dict.fromkeys([self.manager.end.clock, self.subordinate.end.clock]))
        self.clock = dut[CLOCK]
        self.manager.max_open = KEYS.max_open + 2

    def burst(self, write: bool, beats: int, **given: Any) -> Transaction:
        """An INCR burst of the full width, with every strobe high, so that its beats make long runs."""
        offset = self.rng.randrange(PAGE // KEYS.widths.lanes - beats + 1) * KEYS.widths.lanes
        sent = send(self, 0, 0, write, len=beats - 1, size=KEYS.widths.size, offset=offset, **given)
        for beat in sent.data:
            beat["strb"] = (1 << KEYS.widths.lanes) - 1
        return sent

    def mix(self, count: int, longest: int = LONGEST) -> list[Transaction]:
        """Reads and writes of every shape. A quarter are plain bursts, and a few writes vary their WUSER."""
        rng, sent = self.rng, []
        for _ in range(count):
            write, is_plain = rng.random() < 0.5, rng.random() < 0.25
            sent.append(self.burst(write, rng.randint(1, longest)) if is_plain else send(self, 0, 0, write))
            for beat in sent[-1].data if rng.random() < 0.2 else ():
                beat["user"] ^= (rng.random() < 0.3) << rng.randrange(32) % max(KEYS.user_width.w, 1)
                beat["user"] %= 1 << KEYS.user_width.w
        return sent

    def be_rude(self, pause: float) -> None:
        self.pause(self.agents.values(), pause)
        self.answer_rudely()

    def answer_rudely(self) -> None:
        """With errors, and out of order."""
        self.subordinate.reorders = self.subordinate.store.faulty = True
        self.subordinate.store.fault = DECERR if self.manager.end.name == "near" else SLVERR
        self.subordinate.interleaves, self.subordinate.latency = (
            self.rng.random() < 0.5,
            self.rng.choice([1, 9]),
        )


class Ends:
    """``ways`` has the way from the near end, and then the way back. Cycles are those of the ports' clock."""

    def __init__(self, dut: Any) -> None:
        self.dut, self.rng = dut, job.rng()
        self.ways = [Way(dut, one_way(DESIGN, start)) for start in ENDS]
        self.transit = self.ways[0].transit

    @property
    def cycle(self) -> int:
        return self.ways[0].cycle

    async def cycles(self, count: int) -> None:
        await self.ways[0].cycles(count)

    async def until(self, condition: Callable[[], object], cycles: int, problem: str) -> None:
        start = self.cycle
        while not condition():
            assert self.cycle - start < cycles, f"{problem}, after {cycles} cycles"
            await self.cycles(1)

    async def drain(self) -> None:
        await gather(*(way.drain() for way in self.ways))

    def expect_losses(self) -> None:
        for way in self.ways:
            way.expect_losses()

    async def reset(self, end: str, cycles: int) -> None:
        """Of one end. If its ports have a clock of their own, either their side or the line's."""
        is_line = DESIGN.user_clock and self.rng.random() < 0.5
        pin, clock = (
            self.dut[f"{end}_line_reset" if is_line else f"{end}_reset"],
            self.dut["aclk" if is_line else CLOCK],
        )
        await ClockCycles(clock, 1)
        self.expect_losses()
        pin.value = 1
        await ClockCycles(clock, max(cycles, shortest_reset(DESIGN)))
        pin.value = 0

    async def serves_again(self) -> None:
        """From the moment that both ends show ``link_up``, nothing may fail."""
        await bring_up(self.dut)
        for way in self.ways:
            way.mix(4, A_FEW_RUNS)
        await self.drain()


@job.fixture
async def tunnel_test(dut: Any, *, is_up: bool = True) -> AsyncIterator[Ends]:
    ends = Ends(dut)
    await job.start(dut, {CLOCK: ends.rng.choice(OTHER_PERIODS_NS)} if DESIGN.user_clock else {})
    if is_up:
        await bring_up(dut)
    for way in ends.ways:
        way.follow()
    yield ends
    await gather(*(way.finish() for way in ends.ways))
    for way in ends.ways:
        assert not (owed := way.subordinate.checker.unfinished()), f"at {way.subordinate.end.name}, {owed}"
