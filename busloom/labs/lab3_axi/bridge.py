"""The bridge with two planted faults: what its waveforms show, and whether a student has fixed it."""

import shutil
from typing import Any

from amaranth.lib.wiring import In, Out
from busloom.app import sim
from busloom.eda.verilog import Export, export, save
from busloom.labs import CheckError, Work
from busloom.rtl import load_design
from busloom.rtl.plugin import Plug
from busloom.rtl.protocols.axi4 import CHANNELS, REQUESTS
from busloom.rtl.top import Pin, Port, Top
from busloom.tb.kinds import harness_of
from busloom.tb.regression import run_bench
from busloom.tb.waves import save_views

from .drawn import Drawn
from .samples import Sample, handshakes, samples


def watch(work: Work[Drawn], design: str, test: str, **keys: Any) -> list[Sample]:
    """The waveform of the handout's command, which has the default seed."""
    options: dict[str, Any] = {"simulator": "icarus", "test": test, "waves": True, "output": work.scratch}
    (ran,) = sim(work.given(design), overrides=keys, **options).tests
    assert ran.outcome.waves
    return samples(ran.outcome.waves)


def beats_held(work: Work[Drawn]) -> int:
    """In the deadlock: taken from the manager, and not given to the subordinate."""
    cycles = watch(work, "bridge.toml", work.drawn.write_fault.test)
    return len(handshakes(cycles, "s00_axi_w")) - len(handshakes(cycles, "m00_axi_w"))


def passes(work: Work[Drawn], tests: str) -> None:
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


def _plug(work: Work[Drawn], like: Export) -> Plug:
    members = {pin.verilog_name: (Out if pin.is_output else In)(pin.width) for pin in like.pins}
    return Plug(f"{work.file('bridge.v')}:bridge", members, {})


def _require_registers(work: Work[Drawn], plug: Plug) -> None:
    """Plain wires would pass every test of the protocol."""
    pins = {name: getattr(plug, name) for name in plug.signature.members}

    async def bench(ctx: Any) -> None:
        await ctx.tick()
        for channel in CHANNELS:
            near, far = ("s00", "m00") if channel in REQUESTS else ("m00", "s00")
            ctx.set(pins[f"{near}_axi_{channel}valid"], 1)
            if ctx.get(pins[f"{far}_axi_{channel}valid"]):
                raise CheckError(
                    f"in cycle 1: {channel.upper()}VALID passes straight through; keep its register"
                )
        for cycle in range(2, work.drawn.w_stages + 1):
            await ctx.tick()
            if ctx.get(pins["m00_axi_wvalid"]):
                stages = work.drawn.w_stages
                raise CheckError(f"in cycle {cycle}: WVALID is through already; keep its {stages} registers")

    work.simulate(plug, bench)
