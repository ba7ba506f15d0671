"""One end of a tunnel against the ``Mirror``: its messages, its credits and its greetings."""

from collections.abc import AsyncIterator, Callable
from itertools import pairwise, product
from typing import Any

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from ....rtl.link.axi.framing import LINGER
from ....rtl.link.axi.messages import EPOCH_BITS, FINGERPRINT_BITS, Kind
from ....rtl.protocols.axi4 import CHANNELS
from ... import job
from ...axi.watch import OTHER_PERIODS_NS
from ...serdes import shortest_reset
from . import up_within
from .mirror import CREDIT_FOR, EPOCHS, Greeting, Mirror
from .rig import A_FEW_RUNS, BUFFERED, CLOCK, DESIGN, FORMAT, KEYS, LONGEST, RUN, Way

TURNS = [Kind.AW, Kind.W, Kind.W_CREDIT, Kind.B, Kind.AR, Kind.R, Kind.R_CREDIT]
"""The order in which waiting messages are sent, round and round."""


class Loop(Way):
    """From an end's manager to its own subordinate. ``pauses`` has a share for an agent and a channel."""

    def __init__(self, dut: Any) -> None:
        super().__init__(dut, DESIGN.port_map())
        self.mirror, self.epoch = Mirror(dut, FORMAT, job.rng(1)), 0
        self.pauses: dict[tuple[object, str], float] = {}
        for agent in (self.manager, self.subordinate):
            agent.pause = lambda channel, agent=agent: (
                self.rng.random() < self.pauses.get((agent, channel), 0)
            )

    def say(self, epoch: int, echo: int = 0, *, hello: int = 0, wrong_bits: int = 0) -> None:
        self.mirror.say(Greeting(hello, epoch, echo % EPOCHS, FORMAT.fingerprint ^ wrong_bits))

    async def waits_for(self, condition: Callable[[], object], problem: str) -> None:
        for _ in range(0, up_within(DESIGN), 4):
            if condition():
                return
            await ClockCycles(self.dut.aclk, 4)
        raise AssertionError(f"{problem}; its last greetings were {self.mirror.greetings[-2:]}")

    async def new_session(self) -> None:
        mirror, self.epoch = self.mirror, (self.epoch + self.rng.randrange(1, EPOCHS)) % EPOCHS
        mirror.close()
        mirror.greetings.clear()
        self.say(self.epoch, hello=1)
        await self.waits_for(lambda: mirror.greetings and not self.dut.up.value, "a hello has no answer")
        self.say(self.epoch, mirror.greetings[-1].epoch)
        mirror.is_open = True
        await self.waits_for(lambda: self.dut.up.value, "its own epoch does not open it")

    def fill(self, write: bool, beats: int) -> None:
        for first in range(0, beats, LONGEST):
            self.burst(write, min(LONGEST, beats - first))

    async def lets_go(self) -> None:
        """Everything ends, and every whole share of a buffer that was used is granted again."""
        self.pauses, self.mirror.holds, self.mirror.takes = {}, set(), 1
        await self.drain()
        await self.waits_for(
            lambda: all(self.mirror.unreturned(kind) < FORMAT.grant_words for kind in CREDIT_FOR),
            "a credit is lost",
        )


@job.fixture
async def mirror_test(dut: Any, *, is_open: bool = True) -> AsyncIterator[Loop]:
    loop = Loop(dut)
    await job.start(dut, {CLOCK: loop.rng.choice(OTHER_PERIODS_NS)} if DESIGN.user_clock else {})
    cocotb.start_soon(loop.mirror.run())
    await loop.waits_for(lambda: loop.mirror.greetings, "it says no hello")
    assert loop.mirror.greetings == [Greeting(1, 0, 0, FORMAT.fingerprint)]
    if is_open:
        await loop.new_session()
    yield loop.follow()
    await loop.finish()


@mirror_test()
async def anything_may_stall(loop: Loop) -> None:
    """Each channel at each port, each kind of message, and the link itself, in changing combinations."""
    rng = loop.rng
    loop.answer_rudely()
    for _ in range(40):
        loop.mix(max(0, 2 * KEYS.max_open - len(loop.manager.waiting)), A_FEW_RUNS)
        places = product((loop.manager, loop.subordinate), CHANNELS)
        loop.pauses = {place: rng.choice([0, 0, 0, 0.3, 0.6, 1]) for place in places}
        loop.mirror.holds = {kind for kind in Kind if rng.random() < 0.15}
        loop.mirror.takes = rng.choice([1, 1, 0.2, 0])
        await loop.cycles(rng.randint(1, loop.transit))
    await loop.lets_go()


@mirror_test()
async def every_credit_is_spent(loop: Loop) -> None:
    """With no more coming, it stops only when it lacks those of the longest run."""
    for beats in (1, RUN + 1, 3):
        loop.mirror.holds = set(CREDIT_FOR.values())
        for write in (False, True):
            loop.burst(write, min(beats, LONGEST))
            loop.fill(write, BUFFERED + 5 * RUN)
        await loop.settle(2 * loop.transit)
        left = {kind.name: loop.mirror.credits(kind) for kind in CREDIT_FOR}
        assert max(left.values()) < FORMAT.run_words, f"it has stopped with the credits {left}"
        await loop.lets_go()


@mirror_test()
async def messages_wait_for_a_full_link(loop: Loop) -> None:
    """Data of one direction fills it. Meanwhile the other's buffer is emptied, and addresses queue up."""
    for write, quarters in product((True, False), (4, 3, 0)):
        port = loop.subordinate if write else loop.manager
        sink, source = ((port, channel) for channel in ("wr" if write else "rw"))
        loop.pauses = {sink: 1, source: 1}
        loop.fill(write, BUFFERED * quarters // 4)
        loop.fill(not write, 2 * BUFFERED)
        await loop.settle(loop.transit)
        loop.mirror.takes, loop.pauses[source] = 0, 0.7
        await loop.settle(0)
        loop.pauses = {(loop.subordinate, "aw"): 1, (loop.subordinate, "ar"): 1}
        for beats in (1 if quarters else LONGEST, *[1] * (KEYS.max_open - 1)):
            loop.burst(write, beats)
        await loop.settle(0)
        loop.mirror.takes = 1
        await loop.settle(0)
        await loop.lets_go()


@cocotb.skipif(KEYS.max_open < 2 or LONGEST < 2 * BUFFERED, reason="one burst cannot keep the others waiting")
@mirror_test()
async def waiting_messages_take_turns(loop: Loop) -> None:
    """Short runs fill the link, and messages of other kinds queue up behind. None is passed over."""
    rng, mirror = loop.rng, loop.mirror
    for write in (True, False) * 6:
        source, filler = ((loop.manager, "w"), Kind.W) if write else ((loop.subordinate, "r"), Kind.R)
        answers = [(loop.subordinate, channel) for channel in ("b", "r")]
        loop.pauses = dict.fromkeys([source, *answers], 1)
        answered = rng.randrange(KEYS.max_open)
        for _ in range(answered):
            loop.burst(not write, rng.randint(1, min(LONGEST, 2 * RUN)))
        loop.burst(write, LONGEST)
        await loop.settle(loop.transit)
        mirror.takes, mirror.holds, loop.pauses[source] = 0, set(CREDIT_FOR.values()), 0.8
        await loop.settle(0)
        loop.pauses = {}
        for each, is_open in ((write, 1), (not write, answered)):
            for _ in range(rng.randint(0, min(2, KEYS.max_open - is_open))):
                loop.burst(each, 1)
        await loop.settle(0)
        first, mirror.takes, mirror.holds = len(mirror.heard), 0.5, set(Kind)
        await loop.settle(loop.transit)
        _check_turns([kind for _, kind in mirror.heard[first:]], filler)
        await loop.lets_go()


def _check_turns(heard: list[Kind], filler: Kind) -> None:
    """Only the filler was sent before the link was full. If none of it follows the rest, it never was."""
    start = next((at for at, kind in enumerate(heard) if kind != filler), 0)
    if not start or filler not in heard[start:]:
        return
    for at, (last, kind) in enumerate(pairwise(heard[start - 1 :]), start):
        order = TURNS[TURNS.index(last) + 1 :] + TURNS
        passed = {Kind.AW, Kind.B, Kind.AR} & {*order[: order.index(kind)]} & {*heard[at:]}
        assert not passed, f"{passed.pop().name} is passed over: {[each.name for each in heard[start - 1 :]]}"


@cocotb.skipif(DESIGN.user_clock or KEYS.max_open < 2, reason="it cannot time two messages to the cycle")
@mirror_test()
async def a_frame_ends_after_a_short_silence(loop: Loop) -> None:
    beats = FORMAT.beats_of(FORMAT.header_bits(Kind.AR))
    for silence in range(LINGER + 2):
        await loop.cycles(loop.transit)
        first, second = loop.burst(False, 1), loop.burst(False, 1)
        first.not_before = loop.manager.checker.cycle + 4
        second.not_before = first.not_before + beats + silence
        await loop.drain()
        frames = [frame for frame, kind in loop.mirror.heard if kind == Kind.AR][-2:]
        assert frames[1] - frames[0] == (silence > LINGER), f"{silence} cycles apart, in the frames {frames}"


@mirror_test()
async def a_session_ends_in_any_state(loop: Loop) -> None:
    """Transactions of few IDs end out of order, and some are answered only in the next session."""
    rng = loop.rng
    for _ in range(16):
        loop.answer_rudely()
        loop.subordinate.latency = rng.choice([1, 30, 30, 2 * loop.transit])
        loop.pauses = {place: rng.choice([0, 0, 0.8]) for place in product(loop.agents.values(), CHANNELS)}
        ids = [rng.getrandbits(KEYS.id_width) for _ in range(2)]
        for write in (False, True) * max(0, 2 * KEYS.max_open + 2 - len(loop.manager.waiting) // 2):
            loop.burst(write, rng.choice([1, 1, 2, 3, rng.randint(1, A_FEW_RUNS)]), id=rng.choice(ids))
        await loop.cycles(rng.randint(1, 5 * loop.transit))
        loop.expect_losses()
        await loop.new_session()
    await loop.lets_go()


@mirror_test(is_open=False)
async def only_its_own_epoch_opens_it(loop: Loop) -> None:
    """It goes through every epoch, and is offered echoes and fingerprints that are wrong in one bit."""
    mirror, rng, own, rises = loop.mirror, loop.rng, 0, []

    async def count_rises() -> None:
        while True:
            await RisingEdge(loop.dut.up)
            rises.append(own)

    async def answers(*expected: tuple[int, int, int]) -> None:
        """It may leave out any but the last, as that one overtakes them."""
        wanted = [Greeting(*each, FORMAT.fingerprint) for each in expected]
        await loop.waits_for(lambda: mirror.greetings[-1:] == wanted[-1:], f"it does not say {wanted[-1]}")
        assert set(mirror.greetings) <= set(wanted), f"it says {mirror.greetings}, and not {wanted}"
        assert not rises and not loop.dut.up.value, "it is open, and has not heard its epoch"
        mirror.greetings.clear()

    cocotb.start_soon(count_rises())
    mirror.greetings.clear()
    for turn in range(2 * EPOCH_BITS):
        epochs = [rng.randrange(EPOCHS) for _ in range(rng.randint(1, 8) + EPOCHS // (2 * EPOCH_BITS))]
        for epoch in epochs:
            loop.say(epoch, own, hello=1)
        await answers(*((0, (own + 1 + at) % EPOCHS, epoch) for at, epoch in enumerate(epochs)))
        own, epoch = (own + len(epochs)) % EPOCHS, epochs[-1]
        for bit in range(FINGERPRINT_BITS):
            loop.say(epoch, own, hello=turn % 2, wrong_bits=1 << bit)
        for bit in range(EPOCH_BITS):
            loop.say(epoch, own ^ 1 << bit)
        await ClockCycles(loop.dut.aclk, loop.transit)
        assert not mirror.greetings, f"it says {mirror.greetings}, and has heard nothing new"
        epoch ^= 1 << turn % EPOCH_BITS
        loop.say(epoch, own + 1)
        await answers((0, own, epoch))
        loop.say(epoch, own)
        await loop.waits_for(lambda: rises, "its own epoch does not open it")
        rises.clear()
        if turn % 8 == 7:
            loop.dut.far_reset.value = 1
            await ClockCycles(loop.dut.aclk, shortest_reset(DESIGN))
            loop.dut.far_reset.value, own = 0, (own + 1) % EPOCHS
            await loop.waits_for(lambda: mirror.greetings, "it says no hello after the far end's reset")
            await answers((1, own, epoch))
            loop.say(epoch, own + 1)
            await answers((0, own, epoch))
