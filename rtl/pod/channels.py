"""Three virtual channels over each link of a ring, with a buffer and credits for each.

A packet holds a channel from its first beat to its last, but the link only for a *segment*: a header, and up
to ``segment_beats``. A segment that does not end its packet is full, and has a trailer of one more beat. One
starts only when the far buffer has room for it all, so no channel ever waits in another's way.
"""

from typing import Any, cast

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.arbiter import QosArbiter
from ..common.select import any_of, named, select_one_hot
from ..protocols.axi4 import fires
from .headers import CHANNELS, GRANT_BITS, GRANTS, HEADER
from .settings import PodSettings

BUFFER_CYCLES = 2


def channel_into(chip: Value, dest: Value) -> Value:
    """One-hot: for that chip itself, or past it to a lower number, or to a higher.

    Only between the last chip and chip 0, the dateline, does a passing packet change its channel. It can do
    so once, so no circle of channels can wait for each other.
    """
    return Cat(dest == chip, dest < chip, dest > chip)


def grant_beats(design: PodSettings) -> int:
    """The unit of credit, in which one header can grant a whole buffer."""
    return 1 << (design.channel_depth >> GRANT_BITS).bit_length()


class Buffer(wiring.Component):
    """A queue of routed beats in block RAM. A beat takes ``BUFFER_CYCLES``."""

    i: Any
    o: Any
    level: Signal

    def __init__(self, design: PodSettings, depth: int) -> None:
        self._depth, beats = depth, design.routed()
        super().__init__({"i": In(beats), "o": Out(beats), "level": Out(range(depth + 1))})

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        m.submodules.queue = queue = fifo.SyncFIFOBuffered(width=i.payload.shape().size, depth=self._depth)
        m.d.comb += [queue.w_data.eq(i.payload), queue.w_en.eq(i.valid), i.ready.eq(queue.w_rdy)]
        m.d.comb += [o.payload.eq(queue.r_data), o.valid.eq(queue.r_rdy), queue.r_en.eq(o.ready)]
        m.d.comb += self.level.eq(cast(Any, queue).level)
        return m


class ChannelSender(wiring.Component):
    """Sends the packets of ``inputs`` to the chip ``far``, a segment at a time. It is combinational.

    Input 0 is the chip's own. It yields to the others, which carry several chips' packets, but has one
    turn in ``chips / 2``. Every header carries the ``room`` at this end, and one goes alone if that is much.
    A beat that marks a cut packet is repeated until the trailer, which has the mark.
    """

    inputs: list[Any]
    o: Any
    far: Signal
    open: Signal
    granted: Any
    room: Any
    told: Signal

    def __init__(self, design: PodSettings) -> None:
        self._design = design
        streams = {"inputs": In(design.routed()).array(3), "o": Out(stream.Signature(design.link_beat()))}
        credit = {"open": In(1), "granted": In(GRANTS), "room": In(GRANTS), "told": Out(1)}
        super().__init__(streams | credit | {"far": In(range(design.chips))})

    def elaborate(self, platform: object) -> Module:
        m, design, sent = Module(), self._design, self.o.payload
        m.submodules.arbiter = arbiter = QosArbiter(len(self.inputs), patience=max(1, design.chips // 2 - 1))
        place = Signal(range(design.segment_beats + 2))
        chosen = Signal(len(self.inputs))
        held = [Signal(CHANNELS, name=f"held{n}") for n in range(len(self.inputs))]
        wanted = [
            named(m, f"wanted{n}", channel_into(self.far, each.payload.dest))
            for n, each in enumerate(self.inputs)
        ]
        source = named(m, "source", Mux(place == 0, arbiter.grant, chosen))
        beat: Any = Signal(self.inputs[0].payload.shape(), name="beat")
        has_beat = named(m, "has_beat", (source & Cat(each.valid for each in self.inputs)).any())
        channel = named(m, "channel", select_one_hot(source, held))
        takes = Signal()
        stored = Signal()
        has_credit = self._credits(m, Mux(stored & fires(self.o), channel, 0))
        free = named(m, "free", ~any_of(held))
        m.d.comb += [
            beat.eq(select_one_hot(source, [each.payload for each in self.inputs])),
            sent.keep.eq(-1),
        ]
        for n, each in enumerate(self.inputs):
            m.d.comb += [
                arbiter.request[n].eq(each.valid & (wanted[n] & has_credit & (held[n] | free)).any()),
                arbiter.qos[n].eq(n > 0),
                each.ready.eq(source[n] & takes & self.o.ready),
            ]
            with m.If(self.told & source[n]):
                m.d.sync += held[n].eq(wanted[n])
            with m.Elif(fires(each) & each.payload.last):
                m.d.sync += held[n].eq(0)

        header = Signal(HEADER)
        m.d.comb += [header.dest.eq(beat.dest), header.id.eq(beat.id), header.grants.eq(self.room)]
        m.d.comb += [header.continues.eq(channel.any()), arbiter.accept.eq(self.told)]
        with m.If(place == 0):
            much = -(-design.grant_threshold // grant_beats(design))
            m.d.comb += self.o.valid.eq(has_beat | Cat(room >= much for room in self.room).any())
            m.d.comb += [sent.data.eq(header), sent.last.eq(~has_beat), self.told.eq(fires(self.o))]
            m.d.sync += chosen.eq(arbiter.grant)
        with m.Elif(place <= design.segment_beats):
            m.d.comb += [self.o.valid.eq(has_beat), takes.eq(~beat.user), stored.eq(1)]
            m.d.comb += [sent.data.eq(beat.data), sent.last.eq(beat.last & ~beat.user)]
            # A link drops a last beat that has no byte, and its credit would never come back.
            m.d.comb += [sent.keep.eq(beat.keep | 1)] if len(beat.keep) else []
        with m.Else():
            m.d.comb += [self.o.valid.eq(1), takes.eq(has_beat & beat.user), stored.eq(takes)]
            m.d.comb += [sent.data.eq(takes), sent.last.eq(1)]
        with m.If(fires(self.o)):
            m.d.sync += place.eq(Mux(sent.last, 0, place + 1))
        return m

    def _credits(self, m: Module, spending: Value) -> Value:
        """Counts the far buffers' room. Returns which of them can take a whole segment, and a mark."""
        design = self._design
        credits = [Signal(range(design.channel_depth), name=f"credits{n}") for n in range(CHANNELS)]
        for n, (credit, granted) in enumerate(zip(credits, self.granted, strict=True)):
            # The rest of a segment from the session before has no credit to spend.
            left = credit + granted * grant_beats(design) - (spending[n] & credit.any())
            m.d.sync += credit.eq(Mux(self.open, left, 0))
        return named(m, "has_credit", Cat(credit > design.segment_beats for credit in credits))


class ChannelReceiver(wiring.Component):
    """Takes a beat in every cycle, and joins each channel's segments into packets on its own output.

    ``room`` is what the far end has not been ``told`` of, and ``granted`` is what it has just told this end.
    Outside a session all that comes is dropped, and so is a packet that has lost its head. The end of a
    session ends each unfinished packet with a marked beat.
    """

    i: Any
    outputs: list[Any]
    chip_id: Signal
    open: Signal
    granted: Any
    room: Any
    told: Signal

    def __init__(self, design: PodSettings) -> None:
        self._design, link = design, stream.Signature(design.link_beat(cut=True))
        streams = {"i": In(link), "outputs": Out(design.routed()).array(CHANNELS)}
        credit = {"open": In(1), "granted": Out(GRANTS), "room": Out(GRANTS), "told": In(1)}
        super().__init__(streams | credit | {"chip_id": In(range(design.chips))})

    def elaborate(self, platform: object) -> Module:
        m, design, beat = Module(), self._design, self.i.payload
        header = HEADER(beat.data[: HEADER.size])
        place = Signal(range(design.segment_beats + 2))
        channel = Signal(CHANNELS)
        continues = Signal()
        is_header = named(m, "is_header", self.i.valid & (place == 0))
        is_trailer = named(m, "is_trailer", place > design.segment_beats)
        # The link's own mark is passed over: a greeting follows it, which ends the session.
        arrives = named(m, "arrives", self.i.valid & ~is_header & ~beat.user & (~is_trailer | beat.data[0]))
        opens = named(m, "opens", Mux(is_header & ~beat.last, channel_into(self.chip_id, header.dest), 0))
        m.d.comb += self.i.ready.eq(1)
        m.d.sync += self.granted.eq(Mux(is_header & self.open, header.grants, 0))
        with m.If(self.i.valid):
            m.d.sync += place.eq(Mux(beat.last, 0, place + 1))
        with m.If(is_header):
            m.d.sync += [channel.eq(Mux(self.open, opens, 0)), continues.eq(header.continues)]

        ends = data.StructLayout({"dest": len(self.chip_id), "id": len(self.chip_id)})
        for n, output in enumerate(self.outputs):
            m.submodules[f"buffer{n}"] = buffer = Buffer(design, design.channel_depth)
            wiring.connect(m, buffer.o, wiring.flipped(output))
            stored, route = buffer.i.payload, Signal(ends, name=f"route{n}")
            in_packet = Signal(name=f"in_packet{n}")
            is_cut = is_trailer | ~self.open
            m.d.comb += [
                buffer.i.valid.eq(Mux(self.open, arrives & channel[n] & (in_packet | ~continues), in_packet)),
                *(stored.data.eq(beat.data), stored.dest.eq(route.dest), stored.id.eq(route.id)),
                *(stored.keep.eq(Mux(is_cut, 0, beat.keep)), stored.user.eq(is_cut)),
                stored.last.eq(is_cut | beat.last),
            ]
            with m.If(opens[n] & ~in_packet):
                m.d.sync += [route.dest.eq(header.dest), route.id.eq(header.id)]
            with m.If(buffer.i.valid):
                m.d.sync += in_packet.eq(~stored.last)
            self._promise(m, n, buffer.level, arrives & channel[n])
        return m

    def _promise(self, m: Module, n: int, level: Value, kept: Value) -> None:
        """A buffer's last place is never promised, since it may have to take a mark."""
        depth, unit = self._design.channel_depth, grant_beats(self._design)
        promised = Signal(range(depth), name=f"promised{n}")
        spare = named(m, f"spare{n}", depth - 1 - level - promised)
        m.d.comb += self.room[n].eq(Mux(spare < 0, 0, spare >> unit.bit_length() - 1))
        m.d.sync += promised.eq(Mux(self.open, promised + Mux(self.told, self.room[n], 0) * unit - kept, 0))
