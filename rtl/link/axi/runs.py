"""Write data and read data, as runs. Strobes, IDs and responses cross once for a run, not for each beat."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.fifo import Fifo
from ...common.ram import stores
from ...common.select import index_width, named, select, step
from ...protocols.axi4 import copy_fields, fires
from .messages import GRANTS, Format, Kind

_QUEUED_RUNS = 4
"""Enough to fill a packet in one go when the link has room again."""


class _WordQueue(wiring.Component):
    """A queue in block RAM, which its user never gives more than ``depth`` words: a power of two.

    A word can leave two cycles after it came. One is then in the output register, so the RAM never fills.
    """

    i: Any
    o: Any

    def __init__(self, shape: Any, depth: int) -> None:
        self._depth = depth
        given = stream.Signature(shape, always_ready=True)
        super().__init__({"i": In(given), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: object) -> Module:
        m, word = Module(), Value.cast(self.i.payload)
        m.submodules.ram = ram = memory.Memory(shape=len(word), depth=self._depth, init=[])
        write, read = ram.write_port(), ram.read_port()
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        m.d.comb += [
            *stores(write, tail, word, self.i.valid),
            read.addr.eq(head),
            read.en.eq((head != tail) & (~self.o.valid | self.o.ready)),
            self.o.payload.eq(read.data),
        ]
        m.d.sync += [head.eq(head + read.en), tail.eq(tail + self.i.valid)]
        m.d.sync += self.o.valid.eq(read.en | self.o.valid & ~self.o.ready)
        return m


class RunSender(wiring.Component):
    """Gathers the beats of channel ``"w"`` or ``"r"`` into runs, and offers each as its header and words.

    A run ends with its burst, at its greatest length, or before a beat that differs in more than its data.
    It also ends when the beats pause and no other run waits, so runs are short only while that costs nothing.
    It is offered once the far buffer has room for the longest, so it never stops half way. ``granted`` says
    that room has been freed. A beat can come in every cycle, and ``i.ready`` follows from registers alone.
    """

    i: Any
    o: Any
    granted: Signal

    def __init__(self, form: Format, channel: str) -> None:
        self._form, self._channel = form, channel
        beats = stream.Signature(form.widths.layout(channel))
        super().__init__({"i": In(beats), "o": Out(form.chunks), "granted": In(1)})

    def elaborate(self, platform: object) -> Module:
        m, form = Module(), self._form
        count_bits = index_width(form.run_words) + form.slot_bits
        run = data.StructLayout({"count": count_bits, "last": 1, "shared": form.shared(self._channel)})
        word = data.ArrayLayout(form.widths.data, 1 << form.slot_bits)
        m.submodules.runs = runs = Fifo(run, _QUEUED_RUNS)
        m.submodules.words = words = _WordQueue(word, _QUEUED_RUNS * form.run_words)
        self._gather(m, runs, words.i)
        self._send(m, runs.o, words.o)
        return m

    def _gather(self, m: Module, runs: Fifo, words: Any) -> None:
        """The latest word waits in a register, so a run can end in the cycle in which the next begins."""
        beat, slot_bits = self.i.payload, self._form.slot_bits
        run: Any = Signal(runs.i.payload.shape(), name="run", reset_less=True)
        word: Any = Signal(words.payload.shape(), name="word", reset_less=True)
        gathering = Signal()
        shared = Signal.like(run.shared)
        breaks = Mux(self.i.valid, shared != run.shared, ~runs.o.valid)
        ends = named(m, "run_ends", run.last | run.count.all() | breaks)
        moves = gathering & self.i.ready
        m.d.comb += [
            *copy_fields(shared, beat),
            self.i.ready.eq(runs.i.ready),
            runs.i.payload.eq(run),
            runs.i.valid.eq(moves & ends),
            words.payload.eq(word),
            words.valid.eq(moves & (ends | self.i.valid & run.count[:slot_bits].all())),
        ]
        count = named(m, "next_count", Mux(gathering & ~ends, run.count + 1, 0)[: len(run.count)])
        with m.If(fires(self.i)):
            m.d.sync += [gathering.eq(1), run.count.eq(count), run.last.eq(beat.last), run.shared.eq(shared)]
            for slot in range(1 << slot_bits):
                with m.If(count[:slot_bits] == slot):
                    m.d.sync += word[slot].eq(beat.data)
        with m.Elif(runs.i.valid):
            m.d.sync += gathering.eq(0)

    def _send(self, m: Module, runs: Any, words: Any) -> None:
        """A run's words were queued no later than the run, so each is there by its turn."""
        form, chunk = self._form, self.o.payload
        header = Signal(form.run_header(self._channel))
        credits = Signal(range(form.depth + 1), init=form.depth)
        sending = Signal()
        words_left = Signal(range(form.run_words), reset_less=True)
        has_room = credits[len(words_left) :].any()
        m.d.comb += [
            *copy_fields(header, runs.payload, kind=Kind[self._channel.upper()]),
            self.o.valid.eq(sending | runs.valid & has_room),
            chunk.bits.eq(Mux(sending, words.payload, header)),
            chunk.is_word.eq(sending),
            chunk.last.eq(sending & (words_left == 0)),
            words.ready.eq(sending & self.o.ready),
            runs.ready.eq(fires(self.o) & chunk.last),
        ]
        m.d.sync += credits.eq(credits + Mux(self.granted, form.grant_words, 0) - words.ready)
        with m.If(fires(self.o)):
            m.d.sync += sending.eq(~chunk.last)
            m.d.sync += words_left.eq(Mux(sending, words_left - 1, runs.payload.count[form.slot_bits :]))


class RunReceiver(wiring.Component):
    """Turns runs into beats again, one a cycle. It takes a ``chunk`` whenever one ``arrives``.

    For each share of its buffer that has been emptied, it offers a message on ``grants``.
    """

    chunk: Any
    arrives: Signal
    o: Any
    grants: Any

    def __init__(self, form: Format, channel: str) -> None:
        self._form, self._channel = form, channel
        given = {"chunk": In(form.chunks.members["payload"].shape), "arrives": In(1)}
        beats = stream.Signature(form.widths.layout(channel))
        super().__init__({**given, "o": Out(beats), "grants": Out(form.chunks)})

    def elaborate(self, platform: object) -> Module:
        m, form, chunk = Module(), self._form, self.chunk
        word = data.ArrayLayout(form.widths.data, 1 << form.slot_bits)
        entry = {"word": word, "final_slot": form.slot_bits, "last": 1, "shared": form.shared(self._channel)}
        m.submodules.buffer = buffer = _WordQueue(data.StructLayout(entry), form.depth)
        i, o = buffer.i, buffer.o
        header: Any = Signal(form.run_header(self._channel), name="header", reset_less=True)
        with m.If(self.arrives & ~chunk.is_word):
            m.d.sync += header.eq(chunk.bits)
        m.d.comb += [
            i.valid.eq(self.arrives & chunk.is_word),
            i.payload.word.eq(chunk.bits),
            i.payload.final_slot.eq(Mux(chunk.last, header.count, -1)),
            i.payload.last.eq(chunk.last & header.last),
            i.payload.shared.eq(header.shared),
        ]

        slot = Signal(form.slot_bits)
        is_final = slot == o.payload.final_slot
        own = {"data": select(slot, list(o.payload.word)), "last": o.payload.last & is_final}
        m.d.comb += copy_fields(self.o.payload, o.payload.shared, **own)
        m.d.comb += [self.o.valid.eq(o.valid), o.ready.eq(self.o.ready & is_final)]
        with m.If(fires(self.o)):
            m.d.sync += slot.eq(Mux(is_final, 0, slot + 1))

        freed = Signal(range(form.grant_words))
        grants_due = Signal(range(GRANTS + 1))
        m.d.sync += freed.eq(freed + fires(o))
        m.d.sync += grants_due.eq(step(grants_due, fires(o) & freed.all(), fires(self.grants)))
        m.d.comb += [self.grants.valid.eq(grants_due.any()), self.grants.payload.last.eq(1)]
        m.d.comb += self.grants.payload.bits.eq(Kind[f"{self._channel.upper()}_CREDIT"])
        return m
