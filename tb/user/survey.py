"""What a block does by itself, and what it passes on. That decides what the tests may ask of its data."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...rtl.protocols.axi4 import Addressing
from ...rtl.user.block import Block
from ..protocols.transactions import Beat
from .memory import Route
from .passages import find_output, find_passage
from .rig import Rig
from .routes import Trial, find_addressing, find_routes, likely_addressing, open_addressing
from .sites import Site, Source
from .streams import SHORT_PACKET, SIDEBAND, Item, Packets, Passage

WATCHED_CYCLES = 300


@dataclass
class Survey:
    addressing: dict[str, Addressing]
    active: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The channels on which each manager port offers, with no access to any subordinate port."""
    routes: Sequence[Route] = ()
    passage: Passage | None = None
    output: Mapping[str, Sequence[Item]] | None = None
    """Of a block that changes its stream, for a fixed input."""
    notes: list[str] = field(default_factory=list)


def keep_streams_flowing(rig: Rig) -> None:
    """With packets that nothing checks. They are short, since it may not yet be known what fits."""
    for source in rig.sources:
        source.refill = partial(_any_packet, Packets(rig), source)
    for sink in rig.sinks:
        sink.on_beat = lambda beat: None


def _any_packet(packets: Packets, source: Source) -> list[Beat]:
    return packets.make(source, source.rng, source.rng.randint(1, SHORT_PACKET), 0)


async def survey(dut: Any, block: Block, rigs: list[Rig]) -> Survey:
    """It is the same for every seed. Each rig that it makes is added to ``rigs``."""
    given: dict[str, Addressing] = {port.name: port.addressing for port in block.ports if port.addressing}
    doubtful = open_addressing(block)
    likely: dict[str, Addressing] = {port.name: likely_addressing(port, block) for port in doubtful}
    found = Survey(given | likely)

    async def start(addressing: Mapping[str, Addressing], unsure: Collection[str] = ()) -> Rig:
        for rig in rigs:
            rig.stop()
        rigs.append(Rig(dut, block, random.Random(0), addressing))
        for site in rigs[-1].responders:
            if site.name in unsure:
                site.ignore_bursts()
        keep_streams_flowing(rigs[-1])
        return await rigs[-1].start()

    rig = await start(found.addressing, likely)
    outputs: list[Site] = [*rig.responders, *rig.sinks]
    if outputs:
        if len(outputs) == len(rig.sites):
            await rig.within(lambda: any(site.handshakes for site in outputs), rig.patience)
        await rig.cycles(WATCHED_CYCLES if rig.sources or not rig.drivers else WATCHED_CYCLES // 4)
    found.active = {site.name: site.handshakes.keys() & site.outputs for site in outputs if site.handshakes}

    tried = {
        far.name: Trial("word" if 1 in far.burst_strides else "byte")
        for far in rig.responders
        if far.name in likely and far.burst_strides & {1, far.lanes}
    }
    if doubtful and rig.drivers:
        as_words: dict[str, Addressing] = dict.fromkeys(likely, "word")
        rig = await start(given | as_words, likely)
        tried |= await find_addressing(rig, [far for far in rig.responders if far.name not in found.active])
    if doubtful:
        found.addressing |= {name: trial.addressing for name, trial in tried.items()}
        rig = await start(found.addressing)
    for port in doubtful:
        counts = found.addressing[port.name]
        how = "was found" if port.name in tried and tried[port.name].is_sure else "is taken"
        other = "byte" if counts == "word" else "word"
        fix = f"if not, say --set ports.{port.name}.addressing={other}"
        found.notes.append(f"The address of {port.name} {how} to count {counts}s; {fix}")

    if block.settings.data != "any":
        await _follow_accesses(rig, found)
        await _follow_streams(rig, found)
    return found


async def _follow_accesses(rig: Rig, found: Survey) -> None:
    fars = [far for far in rig.responders if far.name not in found.active]
    found.routes = [route for site in rig.drivers if fars for route in await find_routes(rig, site, fars)]
    for route in found.routes:
        window = f"{route.window.start:#x} to {route.window.stop - 1:#x}"
        how = (
            "from end to end" if route.keeps_bytes else "only by reading it back, since it changes on the way"
        )
        found.notes.append(f"{route.near} passes {window} on to {route.far}. That data is checked {how}")
    for site in rig.drivers:
        if any(route.near == site.name for route in found.routes):
            continue
        if rig.responders and rig.block.settings.data == "unchanged":
            site.fail("its accesses do not come out at a manager port, each at its own address")
        if not rig.block.memory:
            found.notes.append(
                f"The data of {site.name} is not checked. If it is a memory, give --memory SIZE"
            )


async def _follow_streams(rig: Rig, found: Survey) -> None:
    if not (rig.sources and rig.sinks):
        return
    for source in rig.sources:
        source.refill = list
    inputs, outputs = (", ".join(site.name for site in sites) for sites in (rig.sources, rig.sinks))
    if passage := await find_passage(rig):
        found.passage = passage
        if passage.habits.holds_packets:
            found.notes.append(f"The block stores whole packets, so none has more than {SHORT_PACKET} words")
        if passage.habits.drops_marked:
            found.notes.append("Packets came through only with a TUSER of 0, so no other is sent")
        inputs = ", ".join(dict.fromkeys(name for name, _ in passage.outputs))
        pins = ["data", *(name for name in ("last", *SIDEBAND) if name in passage.carried)]
        lost = [name for name in ("last", *SIDEBAND) if name in rig.sources[0].fields and name not in pins]
        note = f"What enters {inputs} must leave {outputs} with the same {_listed(pins)}"
        note += f", because {passage.reason}"
        found.notes.append(
            note + (f". {_listed(lost)} did not come through, so that is not checked" if lost else "")
        )
    elif rig.block.settings.data == "unchanged":
        rig.sinks[0].fail("the packets that were sent do not come out as they went in")
    elif output := await find_output(rig, Packets(rig)):
        found.output = output
        found.notes.append(
            f"The block changes its stream, so {outputs} is only held to give the same under any stalls"
        )
    else:
        found.notes.append(f"What leaves {outputs} is not what entered {inputs}, so its data is not checked")


def _listed(fields: Sequence[str]) -> str:
    return ", ".join(f"T{name.upper()}" for name in fields)
