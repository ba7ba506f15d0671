"""Inside the simulator: stepping a plan's monitors through one test, and saving what they saw."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cocotb.simtime import get_sim_time
from cocotb.triggers import RisingEdge, gather

from ...rtl.top import Clock
from .. import gpi
from .plan import Plan, Read
from .tally import HITS_FILE


async def sample(dut: Any, plan: Plan) -> None:
    """Runs until cocotb ends it with the test, and then adds a line to the file of hits."""
    started_ns, read = get_sim_time("ns"), _reader(dut, plan)
    try:
        await gather(*(_follow(dut, plan, clock, read) for clock in plan.verilog.clocks))
    finally:
        with Path(HITS_FILE).open("a") as file:
            print(json.dumps({"started_ns": started_ns, "hits": plan.hits()}), file=file)


async def _follow(dut: Any, plan: Plan, clock: Clock, read: Read) -> None:
    def in_reset(clock: Clock) -> bool:
        return read(clock.reset) != clock.reset_active_low

    edge, monitors = RisingEdge(dut[clock.name]), []
    under_way: list[Iterable[str]] | None = None
    while True:
        await edge
        if not in_reset(clock):
            monitors = monitors or list(plan.monitors(clock.name, read))
            under_way = [next(monitor) for monitor in monitors]
        elif under_way is not None:
            alone = not any(in_reset(other) for other in plan.verilog.clocks if other != clock)
            plan.on_reset(clock.name, alone, [each for states in under_way for each in states])
            monitors, under_way = [], None


def _reader(dut: Any, plan: Plan) -> Read:
    names = [pin.verilog_name for pin in plan.verilog.pins] + [clock.reset for clock in plan.verilog.clocks]
    bits = {name: gpi.reader(dut[name]) for name in names}

    def read(name: str) -> int:
        try:
            return int(bits[name](), 2)
        except (KeyError, ValueError):  # X and Z are for the checkers to refuse
            return 0

    return read
