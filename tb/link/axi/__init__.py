"""A link with ``[axi]`` under test: two ends, which to the AXI bench are an interconnect with one route."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from ....models.traffic import Traffic
from ....rtl.link import LinkDesign
from ...axi.dut_adapter import axi_dut_adapter
from ...axi.promises import Promises, axi_bench
from ...harness import Bench, Fabric
from ...serdes import MOST_TRAINING_WORDS
from .pair import both_ways, tunnel_and_link, two_tunnels

_SLOWEST_CLOCK = 3
"""No bench gives the ports a clock more than so many times as slow, or as fast, as the link's."""


def transit(design: LinkDesign) -> int:
    """Cycles within which a message crosses a clean link, behind a run and a packet."""
    assert design.axi
    form = design.axi.format(design)
    run = form.run_words * max(form.beats_of(form.word_bits), 1 << form.slot_bits)
    flits = 2 * 256 // design.beat_bytes * (design.code == "flit")
    cycles = design.wire_delay + design.cycles_for(run + 2 * design.rows + flits + 64)
    return cycles * (_SLOWEST_CLOCK if design.user_clock else 1)


def up_within(design: LinkDesign) -> int:
    """Cycles within which both ends are up after a reset or an outage."""
    training = design.cycles_for(MOST_TRAINING_WORDS[design.code]) + 4 * design.hold_off_cycles
    return training + 2 * design.timeout_cycles + 8 * transit(design)


def _promises(design: LinkDesign, prepare: str) -> Promises:
    return Promises(transit=transit(design), prepare=f"{__name__}.wires:{prepare}")


def tunnel_benches(design: LinkDesign) -> list[Bench]:
    """Two ends, one end against a model of the other, and the AXI bench through bit errors and slips."""
    return [
        Bench(f"{__name__}.bench", _promises(design, "bring_up"), two_tunnels, "tunnel"),
        Bench(f"{__name__}.protocol", Promises(transit=transit(design)), tunnel_and_link, "protocol"),
        replace(axi_bench(_promises(design, "bring_up_and_disturb")), view=two_tunnels, name="axi"),
    ]


def tunnel_dut_adapter(design: LinkDesign, traffic: Traffic, *, duplex: bool = False) -> Fabric:
    """The near end's manager and the far end's memory; with ``duplex``, the reverse too, as source 1."""
    ports = both_ways(design) if duplex else design.port_map()
    plain = axi_dut_adapter(SimpleNamespace(port_map=lambda: ports), traffic)
    headers = [source for source in plain.sources if source.suffix == ".h"]
    options = {**plain.replay.options, **_promises(design, "bring_up")}
    return replace(
        plain,
        sources=[Path(__file__).with_name("dut_adapter.cpp"), *headers],
        settings={**plain.settings, "up_within": up_within(design)},
        replay=replace(plain.replay, options=options, view=two_tunnels),
        view=two_tunnels,
        quiet_cycles=4 * transit(design),
    )
