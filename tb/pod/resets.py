"""Resets of single devices, two in a row, at any cycles. Whatever comes out unmarked must be right."""

import random
from collections import Counter
from itertools import product
from typing import Any

import cocotb
import numpy as np
from amaranth import Cat, ClockDomain, ClockSignal, Module, ResetSignal, Signal
from cocotb.triggers import RisingEdge

from ...rtl.part import Part
from ...rtl.pod import PodDesign
from ...rtl.pod.pod import Pod
from ...rtl.top import SIGNALS, Pin, Port, Top
from .. import job
from .dut_adapter import quiet_cycles, training_cycles

Words = tuple[int, ...]
_SUM_BEATS = (2, 1, 9, 3, 5)
_LONGEST = 150


def with_own_resets(design: PodDesign) -> Top:
    """The pod, with a bit of ``resets`` for each device, and each chip's ``tuser`` in ``marks``."""
    m, pod = Module(), Pod(design, design.sides())
    resets, marks = Signal(len(pod.sides), name="resets"), Signal(design.chips, name="marks")
    for number, side in enumerate(pod.sides):
        m.domains += ClockDomain(own := f"device{number}")
        m.d.comb += [ClockSignal(own).eq(ClockSignal()), ResetSignal(own).eq(ResetSignal() | resets[number])]
        pod.sides[number] = Part(side.design, {clock.domain: own for clock in side.top.clocks})
    m.submodules.pod = pod
    m.d.comb += marks.eq(Cat(side.node.o.payload.user for side in pod.sides[: design.chips]))
    pins = [Pin("resets", resets, is_output=False), Pin("marks", marks, is_output=True)]
    return Top(m, [*pod.ports([])[:-1], Port.of_pins("", SIGNALS, pins)])


class Chip:
    """A sender and a receiver, which are reset with their chip. They start late, and stall for long."""

    def __init__(self, dut: Any, number: int, chips: list["Chip"], rng: random.Random) -> None:
        self.design: PodDesign = job.current().design
        self.number, self.chips, self.rng, self.marks = number, chips, rng, dut.marks
        self.i = {
            name: dut[f"s{number:02}_axis_t{name}"] for name in ("valid", "ready", "data", "last", "dest")
        }
        self.o = {
            name: dut[f"m{number:02}_axis_t{name}"] for name in ("valid", "ready", "data", "last", "id")
        }
        self.lives: list[list[Words]] = []
        """Its contributions, from each reset to the next."""
        self.due: list[list[Words]] = [[] for _ in range(self.design.chips)]
        """By destination, the ordinary packets that it has begun and that may still arrive."""
        self.seen, self.sends, self.asks = Counter[str](), True, self.design.reduces
        self.reset()

    def reset(self) -> None:
        self.lives.append([])
        self.unsent, self.arrived = list[int](), list[int]()
        self.sums, self.offers, self.takes = 0, False, False
        self.idle, self.stalled = self._pause(0.4), self._pause(0.4)
        self.i["valid"].value = self.o["ready"].value = 0

    def step(self) -> None:
        """After a clock edge."""
        if self.takes and self.o["valid"].value:
            self.arrived.append(int(self.o["data"].value))
            if self.o["last"].value:
                self._judge(tuple(self.arrived), int(self.o["id"].value))
                self.arrived = []
        self.stalled = self.stalled - 1 if self.stalled else self._pause(0.002)
        if self.takes != (not self.stalled):
            self.takes = self.o["ready"].value = not self.stalled
        if self.offers and not self.i["ready"].value:
            return
        self.idle = self.idle - 1 if self.idle else self._pause(0.002)
        if self.sends and not self.idle and not self.unsent:
            self._begin()
        self.offers = self.i["valid"].value = bool(self.unsent) and not self.idle
        if self.offers:
            self.i["data"].value, self.i["last"].value = self.unsent.pop(0), not self.unsent

    def _pause(self, chance: float) -> int:
        return self.rng.randrange(training_cycles(self.design)) if self.rng.random() < chance else 0

    def _begin(self) -> None:
        rng, life = self.rng, self.lives[-1]
        if self.asks and rng.random() < 0.7:
            dest, beats, log = (
                self.design.switch.sum_dest("int32"),
                _SUM_BEATS[len(life) % len(_SUM_BEATS)],
                life,
            )
        else:
            dest, longest = (
                rng.randrange(self.design.chips),
                rng.choice([4, 10 if self.design.reduces else _LONGEST]),
            )
            beats, log = rng.randint(1, longest), self.due[dest]
        self.unsent, self.i["dest"].value = [rng.getrandbits(32) for _ in range(beats)], dest
        log.append(tuple(self.unsent))

    def _judge(self, words: Words, source: int) -> None:
        kind = "sum" if source >= self.design.chips else "packet"
        if int(self.marks.value) >> self.number & 1:
            kind = f"marked {kind}"
        elif kind == "sum":
            assert words in self._right_sums(), f"chip {self.number}: sum {self.sums} is wrong and unmarked"
            self.sums += 1
        else:
            due = self.chips[source].due[self.number]
            assert words in due, f"chip {self.number}: chip {source} has sent no such packet, or not so late"
            del due[: due.index(words) + 1]
        self.seen[kind] += 1

    def _right_sums(self) -> list[Words]:
        """Of this chip's next contribution, and those of the same number that the others ever made."""
        lives = [chip.lives[-1:] if chip is self else chip.lives for chip in self.chips]
        parts = [[life[self.sums] for life in each if self.sums < len(life)] for each in lives]
        return [
            tuple(np.array(each, np.uint32).sum(axis=0, dtype=np.uint32).tolist()) for each in product(*parts)
        ]


class Devices:
    def __init__(self, dut: Any, rng: random.Random) -> None:
        self._dut, self.chips, self._held = dut, list[Chip](), 0
        self.chips += [Chip(dut, number, self.chips, rng) for number in range(job.current().design.chips)]

    async def run(self, cycles: int, *, resetting: int = 0) -> None:
        """With a bit of ``resetting`` for each device that is held in reset meanwhile."""
        self._dut.resets.value, edge = resetting, RisingEdge(self._dut.aclk)
        running = [chip for chip in self.chips if not resetting >> chip.number & 1]
        for chip in (chip for chip in self.chips if chip not in running):
            chip.reset()
        for _ in range(cycles):
            await edge
            for chip in running:
                chip.step()

    def let_send(self, sends: bool) -> None:
        for chip in self.chips:
            chip.sends = sends

    async def until(self, done: Any, failure: str) -> None:
        for _ in range(quiet_cycles(job.current().design)):
            if all(map(done, self.chips)):
                return
            await self.run(20)
        raise AssertionError(failure)


@cocotb.test
async def two_resets_in_a_row(dut: Any) -> None:
    """Each is of any devices. In the end the pod works as new, after the recovery that sums need."""
    await job.start(dut)
    design, rng = job.current().design, job.rng()
    devices, count, training = Devices(dut, rng), len(dut.resets), training_cycles(design)
    for _ in range(job.option("rounds")):
        for _ in range(2):
            await devices.run(rng.randrange(1, rng.choice([training // 4, training, training, 2 * training])))
            some = 1 << rng.randrange(count) if rng.random() < 0.7 else rng.randrange(1, 1 << count)
            await devices.run(rng.choice([1, 4, 50]), resetting=some)
        await devices.run(2 * training)
        if design.reduces:
            await _recover(devices, training)
    if design.reduces:
        await devices.until(lambda chip: chip.sums > 10, "the sums did not start again")
    else:
        await devices.run(training)
        for chip in devices.chips:
            chip.idle = 0
        before = {words for chip in devices.chips for due in chip.due for words in due}
        await devices.run(4 * training)
        devices.let_send(False)
        await devices.until(lambda chip: all(set(due) <= before for due in chip.due), "packets never came")
    seen = sum((chip.seen for chip in devices.chips), Counter[str]())
    cocotb.log.info("judged: %s", dict(seen))
    assert len(seen) == (4 if design.reduces else 2), f"some case never arose: {dict(seen)}"


@cocotb.test
async def resets_before_any_sum(dut: Any) -> None:
    """They come among ordinary packets, often during the greetings, and spoil no later sum."""
    design, rng = job.current().design, job.rng()
    training = training_cycles(design)
    for _ in range(job.option("rounds")):
        await job.start(dut)
        devices = Devices(dut, rng)
        for chip in devices.chips:
            chip.asks = False
        for _ in range(2):
            await devices.run(rng.randrange(1, training))
            await devices.run(1, resetting=1 << rng.randrange(design.chips))
        for chip in devices.chips:
            chip.asks = True
        await devices.until(lambda chip: chip.sums + chip.seen["marked sum"], "no sum came")
        assert not any(chip.seen["marked sum"] for chip in devices.chips)


async def _recover(devices: Devices, training: int) -> None:
    """Every chip and then the switch, before any chip sends again."""
    chips = len(devices.chips)
    devices.let_send(False)
    await devices.run(1, resetting=(1 << chips) - 1)
    await devices.run(devices.chips[0].rng.randrange(training // 2))
    await devices.run(1, resetting=1 << chips)
    await devices.run(training // 2)
    devices.let_send(True)
