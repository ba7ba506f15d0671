"""A far tunnel in Python, behind a plain link. It checks each message, and sends it back as its own.

Two ends of the same RTL agree with each other even where both are wrong. This one holds the near end to the
format of the messages, and can keep back any kind of them, stop reading, or say any greeting.
"""

import random
from collections import Counter, deque
from typing import Any, NamedTuple

from cocotb.triggers import RisingEdge

from ....rtl.link.axi.messages import EPOCH_BITS, KIND_BITS, Format, Kind

CREDIT_FOR = {Kind.W: Kind.W_CREDIT, Kind.R: Kind.R_CREDIT}
EPOCHS = 1 << EPOCH_BITS


class Greeting(NamedTuple):
    hello: int
    epoch: int
    echo: int
    fingerprint: int

    @classmethod
    def of(cls, header: int) -> "Greeting":
        return cls(header >> 3 & 1, header >> 4 & 0xFF, header >> 12 & 0xFF, header >> 20)

    @property
    def header(self) -> int:
        return self.hello << 3 | self.epoch << 4 | self.echo << 12 | self.fingerprint << 20


class Mirror:
    """So the near end's manager reaches the near end's subordinate.

    ``takes`` is the share of cycles in which it reads the link, and it sends no message of a kind in
    ``holds``. Messages of different kinds go back in any order, with noise in the bits that mean nothing.
    """

    def __init__(self, dut: Any, form: Format, rng: random.Random) -> None:
        self._dut, self._form, self._rng = dut, form, rng
        self.takes = 1.0
        self.holds: set[Kind] = set()
        self.greetings: list[Greeting] = []
        self.heard: list[tuple[int, Kind]] = []
        """The frame and the kind of each message."""
        self._frame, self._beats = 0, []
        self._sending: deque[int | None] = deque()
        """Beats, with None for the end of a frame."""
        self._in_frame = False
        self.close()

    def close(self) -> None:
        """Ends its session, even in the middle of a message."""
        self.is_open = False
        self._queues: dict[Kind, deque[list[int]]] = {kind: deque() for kind in Kind}
        self._sending = deque([None] * self._in_frame)
        self._words: Counter[Kind] = Counter()
        """Those that the near end has sent, and under a kind of credit, that it has granted."""
        self._granted: Counter[Kind] = Counter()

    def say(self, greeting: Greeting) -> None:
        self._sending += self._encoded(greeting.header, Kind.GREETING)

    def credits(self, kind: Kind) -> int:
        """Those that the near end has for runs of this kind, once all that was sent to it has arrived."""
        return self._form.depth + self._granted[CREDIT_FOR[kind]] - self._words[kind]

    def unreturned(self, kind: Kind) -> int:
        """Words of this kind for which the near end has sent no credit."""
        return self._words[kind] - self._words[CREDIT_FOR[kind]]

    async def run(self) -> None:
        dut, rng, edge = self._dut, self._rng, RisingEdge(self._dut.aclk)
        dut.say_tkeep.value = (1 << self._form.beat_bits // 8) - 1
        is_ready = is_offered = False
        while True:
            await edge
            if is_ready and dut.hear_tvalid.value:
                self._hear(None if dut.hear_tlast.value else int(dut.hear_tdata.value))
            dut.hear_tready.value = is_ready = rng.random() < self.takes
            if is_offered and not dut.say_tready.value:
                continue
            self._sending = self._sending or self._next_message()
            dut.say_tvalid.value = is_offered = bool(self._sending)
            if is_offered:
                beat = self._sending.popleft()
                self._in_frame = beat is not None
                dut.say_tdata.value = rng.getrandbits(self._form.beat_bits) if beat is None else beat
                dut.say_tlast.value = beat is None

    def _next_message(self) -> deque[int | None]:
        if not (kinds := [kind for kind, queue in self._queues.items() if queue and kind not in self.holds]):
            return deque([None] * self._in_frame)
        kind = self._rng.choice(kinds)
        self._granted[kind] += self._form.grant_words
        return deque(self._queues[kind].popleft())

    def _encoded(self, header: int, kind: Kind) -> list[int]:
        bits, width = self._form.header_bits(kind), self._form.beat_bits
        header |= self._rng.getrandbits(width) << bits
        return [header >> at & (1 << width) - 1 for at in range(0, bits, width)]

    def _hear(self, beat: int | None) -> None:
        form, beats = self._form, self._beats
        if beat is None:
            assert not (beats and self.is_open), "a frame ended in the middle of a message"
            self._frame, self._beats = self._frame + 1, []
            return
        beats.append(beat)
        kind = Kind(beats[0] % (1 << KIND_BITS))
        header_beats = form.beats_of(form.header_bits(kind))
        words = (beats[0] >> KIND_BITS & 0xFF) // (1 << form.slot_bits) + 1 if kind in CREDIT_FOR else 0
        assert words <= form.run_words, f"a run has {words} words, and the longest has {form.run_words}"
        if len(beats) < header_beats + words * form.beats_of(form.word_bits):
            return
        header = sum(each << at * form.beat_bits for at, each in enumerate(beats[:header_beats]))
        assert not header >> form.header_bits(kind), f"the header {header:#x} is not padded with zeros"
        if kind == Kind.GREETING:
            assert self._frame not in (frame for frame, _ in self.heard[-1:]), "a greeting is within a frame"
            self.greetings.append(Greeting.of(header))
        elif self.is_open:
            self._count(kind, words)
            self._queues[kind].append(self._encoded(header, kind) + beats[header_beats:])
        self.heard.append((self._frame, kind))
        self._beats = []

    def _count(self, kind: Kind, words: int) -> None:
        self._words[kind] += self._form.grant_words if kind in CREDIT_FOR.values() else words
        for data in CREDIT_FOR:
            assert self.credits(data) >= 0, f"a run of {data.name} was sent without credit"
            assert self.unreturned(data) >= 0, f"more words of {data.name} were granted than had been sent"
