"""The bridge with two injected faults: what its waveforms show, and whether a student has fixed it."""

import shutil
from functools import cache
from itertools import pairwise
from typing import Any

from amaranth.lib.wiring import In, Out
from busloom.eda.verilog import Export, export, save
from busloom.labs import CheckError, Work
from busloom.rtl import Design, load_design
from busloom.rtl.plugin import Plug
from busloom.rtl.protocols.axi4 import CHANNELS, REQUESTS
from busloom.rtl.top import Pin, Port, Top
from busloom.tb.kinds import harness_of
from busloom.tb.regression import run_bench
from busloom.tb.waves import save_views

from .samples import Sample, handshakes, samples

READS, WRITES = "interleaved_read_data", "subordinate_waits_for_address_and_data/late=w"
R_PAYLOAD = ("rid", "rdata", "rresp", "rlast")
OFFERS = ("awvalid", "wvalid", "arvalid")


def watch(work: Work, design: Design, test: str) -> list[Sample]:
    """The waveform of the handout's command, which has the default seed."""
    (bench,) = harness_of(design).benches(design)
    (outcome,) = run_bench(design, bench, work.scratch, simulator="icarus", only=test, waves=True)
    assert outcome.waves
    return samples(outcome.waves)


def changed_while_stalled(work: Work) -> str:
    return next(
        name
        for before, now in pairwise(_faulty(work, READS))
        if before["s00_axi_rvalid"] == 1 and before["s00_axi_rready"] == 0
        for name in R_PAYLOAD
        if before[f"s00_axi_{name}"] != now[f"s00_axi_{name}"]
    )


def beats_held(work: Work, channel: str = "w") -> int:
    """In the deadlock: taken from the manager, and not given to the subordinate."""
    cycles = _faulty(work, WRITES)
    return len(handshakes(cycles, f"s00_axi_{channel}")) - len(handshakes(cycles, f"m00_axi_{channel}"))


def withheld(work: Work) -> str:
    last = _faulty(work, WRITES)[-1]
    return next(
        name
        for name in OFFERS
        if beats_held(work, name.removesuffix("valid")) and not last[f"m00_axi_{name}"]
    )


def passes(work: Work, tests: str) -> None:
    """It is read as a plug-in is, so nothing in it can hang or end the simulator."""
    design = load_design(work.given("bridge.toml"))
    pins = export(design)
    _require_registers(work, _plug(work, pins))
    plug = _plug(work, pins)
    ports = [
        Port.of_pins(
            port.prefix,
            port.protocol,
            [Pin(pin.name, getattr(plug, pin.verilog_name), pin.is_output) for pin in port.pins],
        )
        for port in pins.ports
    ]
    theirs = save(Top(plug, ports), design.name, work.scratch)
    (bench,) = harness_of(design).benches(design)
    options: dict[str, Any] = {"simulator": "icarus", "seed": work.seed, "waves": True, "first_failure": True}
    outcomes = run_bench(design, bench, work.scratch, only=tests, alter=lambda _: theirs, **options)
    if not outcomes:
        raise LookupError(f"{design.name} has no test with {tests!r} in its name")
    if outcomes[0].waves:
        shutil.move(outcomes[0].waves, work.waves)
        save_views(work.waves, export(design, bench.view))
    if failed := next((outcome for outcome in outcomes if outcome.failure), None):
        raise CheckError(f"the test {failed.test} failed: {failed.failure}")


@cache
def _faulty(work: Work, test: str) -> list[Sample]:
    return watch(work, load_design(work.given("bridge.toml")), test)


def _plug(work: Work, like: Export) -> Plug:
    members = {pin.verilog_name: (Out if pin.is_output else In)(pin.width) for pin in like.pins}
    return Plug(f"{work.file('bridge.v')}:bridge", members, {})


def _require_registers(work: Work, plug: Plug) -> None:
    """Plain wires would pass every test of the protocol."""

    async def bench(ctx: Any) -> None:
        await ctx.tick()
        for channel in CHANNELS:
            near, far = ("s00", "m00") if channel in REQUESTS else ("m00", "s00")
            ctx.set(getattr(plug, f"{near}_axi_{channel}valid"), 1)
            if ctx.get(getattr(plug, f"{far}_axi_{channel}valid")):
                raise CheckError(
                    f"in cycle 1: {channel.upper()}VALID passes straight through; keep its register"
                )

    work.simulate(plug, bench)
