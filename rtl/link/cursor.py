"""Where packets lie in a beat. They are packed to the word, so one may start where another has ended.

Both ends keep to one rule: a beat holds at most one packet's start and one packet's end.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import index_width, named
from .tokens import LENGTH_BITS


def roles_layout(lanes: int, rows: int) -> data.StructLayout:
    """A bit for each word of a beat in each role, and the ``row`` of a buffer that a payload word is in.

    ``new`` words belong to a packet that starts in this beat, and ``ending`` words to one that ends in it.
    """
    roles = dict.fromkeys(("inside", "new", "ending", "token", "header", "payload", "lcrc"), lanes)
    return data.StructLayout({**roles, "row": data.ArrayLayout(index_width(rows), lanes)})


class Cursor(wiring.Component):
    """Follows packets from beat to beat, and names each word's role one cycle later.

    ``left`` is the number of words of an unfinished packet from this beat on. A packet of ``length`` words
    may ``start`` at word ``offset`` only if it ``fits``.
    """

    start: Signal
    offset: Signal
    length: Signal
    left: Signal
    fits: Signal
    roles: Any

    def __init__(self, lanes: int, rows: int, words_before_payload: int) -> None:
        self._lanes, self._rows, self._before = lanes, rows, words_before_payload
        inputs = {"start": In(1), "offset": In(range(lanes)), "length": In(LENGTH_BITS)}
        outputs = {"left": Out(LENGTH_BITS), "fits": Out(1), "roles": Out(roles_layout(lanes, rows))}
        super().__init__(inputs | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, left, roles = self._lanes, self.left, self.roles
        payload_index = Signal(signed(LENGTH_BITS + 1))
        end = self.offset + self.length
        # No packet is as short as three words, so on narrow links none ends in the beat where it starts.
        new_ends = end <= lanes if lanes > self._before else Value.cast(0)
        old_ends = left <= lanes
        m.d.comb += self.fits.eq((left == 0) | (left <= self.offset) & ~new_ends)

        for at in range(lanes):
            old = left > at
            new = self.start & (self.offset <= at) & (~new_ends | (end > at))
            lcrc = (left == at + 1) | self.start & new_ends & (end == at + 1)
            index = payload_index + at
            m.d.sync += [
                roles.inside[at].eq(old | new),
                roles.new[at].eq(new),
                roles.ending[at].eq(old & old_ends | new & new_ends),
                roles.token[at].eq(self.start & (self.offset == at)),
                roles.header[at].eq(
                    self.start & (self.offset == at - 1) if at else old & (index == 1 - self._before)
                ),
                roles.payload[at].eq(~lcrc & (old & (index >= 0) | new & (self.offset <= at - self._before))),
                roles.lcrc[at].eq(lcrc),
                roles.row[at].eq(Mux(old, index >> index_width(lanes), 0)),
            ]
        with m.If(self.start & ~new_ends):
            m.d.sync += [left.eq(end - lanes), payload_index.eq(lanes - self._before - self.offset)]
        with m.Else():
            m.d.sync += [left.eq(Mux(old_ends, 0, left - lanes)), payload_index.eq(payload_index + lanes)]
        return m


def words_of(beat: Value) -> list[Value]:
    return [beat.word_select(at, 32) for at in range(len(beat) // 32)]


def masked(beat: Value, keep: Value) -> Value:
    """The beat with zeros in place of the words whose bit of ``keep`` is low."""
    return Cat(Mux(keep[at], word, 0) for at, word in enumerate(words_of(beat)))


def rotated(m: Module, beat: Value, words: Value, *, down: bool = False) -> Value:
    """The beat with each word moved up, or down, by ``words`` places."""
    for bit in range(len(words)):
        beat = named(
            m, f"rotated{bit}", Mux(words[bit], beat.rotate_left((-32 if down else 32) << bit), beat)
        )
    return beat
