"""Finds packets and DLLPs in the beats that the SerDes delivers, and checks their CRCs."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import encode, lowest, select_one_hot
from . import tokens
from .cursor import Cursor, roles_layout, words_of
from .lcrc import Lcrc
from .settings import LinkSettings


class Parser(wiring.Component):
    """Takes a beat every cycle, and gives it back with its words' roles four cycles later.

    ``intact`` goes with a beat in which a packet ends. A word that is in no packet and is no token is a
    ``framing_error``; the parser passes over it and takes up at the next token.
    """

    i: Signal
    beat: Signal
    roles: Any
    intact: Signal
    dllps: Any
    dllp_error: Signal
    framing_error: Signal

    def __init__(self, design: LinkSettings) -> None:
        self._design = design
        super().__init__(
            {
                "i": In(32 * design.lanes),
                "beat": Out(32 * design.lanes),
                "roles": Out(roles_layout(design.lanes, design.rows)),
                "dllps": Out(data.ArrayLayout(tokens.DLLP, 2 if design.lanes >= 4 else 1)),
                **{name: Out(1) for name in ("intact", "dllp_error", "framing_error")},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, lanes = self._design, self._design.lanes
        shortest = design.header_bytes // 4
        beat = Signal.like(self.i)
        opens = Signal(lanes)
        not_filler = Signal(lanes)
        m.d.sync += beat.eq(self.i)
        for at, word in enumerate(words_of(self.i)):
            length = tokens.stp_length(word)
            in_range = (length >= shortest) & (length <= shortest + design.max_payload // 4)
            m.d.sync += opens[at].eq(tokens.is_stp(word) & in_range)
            m.d.sync += not_filler[at].eq(~word.matches(tokens.IDL, tokens.EDB))

        m.submodules.cursor = cursor = Cursor(lanes, design.rows, design.words_before_payload)
        is_status = self._read_dllps(m, beat, between_packets=cursor.left == 0)
        first = Signal(lanes)
        m.d.comb += [
            first.eq(lowest(opens & Cat(cursor.left <= at for at in range(lanes)))),
            cursor.offset.eq(encode(first)),
            cursor.length.eq(select_one_hot(first, [tokens.stp_length(word) for word in words_of(beat)])),
            cursor.start.eq(first.any() & cursor.fits & ~is_status),
        ]
        unexplained = Signal(lanes)
        m.d.sync += unexplained.eq(not_filler & ~is_status.replicate(lanes))
        m.d.sync += self.framing_error.eq((unexplained & ~cursor.roles.inside).any())

        m.submodules.lcrc = lcrc = Lcrc(self.roles.shape())
        checked = Signal.like(beat)
        checked_roles = Signal.like(self.roles)
        m.d.comb += lcrc.roles.eq(cursor.roles)
        m.d.sync += [lcrc.beat.eq(beat), checked.eq(lcrc.beat), checked_roles.eq(cursor.roles)]
        m.d.sync += [self.beat.eq(checked), self.roles.eq(checked_roles), self.intact.eq(lcrc.remainder == 0)]
        return m

    def _read_dllps(self, m: Module, beat: Value, *, between_packets: Value) -> Value:
        """Drives ``dllps``. Returns whether this beat holds any part of one."""
        count = len(self.dllps)
        found = Signal(count)
        words = Signal(64 * count)
        opens = Cat(beat[64 * at :][:16] == tokens.SDP for at in range(count))
        opens &= between_packets.replicate(count)
        second_word: Value = Const(0)
        if len(beat) == 32:
            second_word = Signal(name="second_word")
            m.d.sync += [second_word.eq(opens & ~second_word), found.eq(second_word)]
            m.d.sync += words.eq(Cat(words[32:], beat))
        else:
            m.d.sync += [found.eq(opens), words.eq(beat)]

        wrong = []
        for at in range(count):
            pair, dllp = words.word_select(at, 64), self.dllps[at]
            kind, number = tokens.dllp_fields(pair)
            right = pair[16:] == tokens.dllp(kind, number)[16:]
            m.d.sync += [dllp.valid.eq(found[at] & right), dllp.kind.eq(kind), dllp.number.eq(number)]
            wrong.append(found[at] & ~right)
        m.d.sync += self.dllp_error.eq(Cat(wrong).any())
        return opens.any() | second_word
