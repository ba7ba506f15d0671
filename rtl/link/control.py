"""The link layer's decisions: bring-up, what to tell the far end, and when to replay or retrain."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.select import select_one_hot
from . import tokens
from .inbox import VERDICT
from .settings import REFRESH_BEATS, LinkSettings

_TIMEOUT_WEIGHT, _PATIENCE = 8, 32
"""Four timeouts in a row retrain the link. Naks show that it still carries something, so it takes 32."""


class Handshake(wiring.Component):
    """Agrees on sequence numbers and credits, by InitFC1 and InitFC2, and reads the far end's DLLPs.

    An InitFC1 means that the far end has been reset: ``renumber`` then starts both directions from 0.
    """

    dllps: Any
    greeted: Signal
    active: Signal
    renumber: Signal
    partner_reset: Signal
    unanswered: Signal
    credit_limit: Signal
    acknowledge: Signal
    nak: Signal
    number: Signal

    def __init__(self, dllps: data.ArrayLayout) -> None:
        flags = ("greeted", "active", "renumber", "partner_reset", "unanswered", "acknowledge", "nak")
        numbers = {name: Out(tokens.SEQUENCE_BITS) for name in ("credit_limit", "number")}
        super().__init__({"dllps": In(dllps), **{name: Out(1) for name in flags}, **numbers})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        dllps = [self.dllps[at] for at in range(len(self.dllps))]
        numbers = [dllp.number for dllp in dllps]

        def heard(*kinds: int) -> Value:
            return Cat(dllp.valid & dllp.kind.matches(*kinds) for dllp in dllps)

        first, second = heard(tokens.INIT_FC1).any(), heard(tokens.INIT_FC2).any()
        limits = heard(tokens.INIT_FC1, tokens.INIT_FC2, tokens.UPDATE_FC)
        with m.If(limits.any()):
            m.d.sync += self.credit_limit.eq(select_one_hot(limits, numbers))
        with m.If(first):
            m.d.sync += [self.greeted.eq(1), self.active.eq(0)]
        with m.Elif(second | self.greeted & limits.any()):
            m.d.sync += [self.greeted.eq(1), self.active.eq(self.greeted)]

        answers = heard(tokens.ACK, tokens.NAK)
        m.d.sync += [
            self.renumber.eq(first),
            self.partner_reset.eq(first & self.active),
            self.unanswered.eq(second),
            self.acknowledge.eq(answers.any() & self.active),
            self.nak.eq(heard(tokens.NAK).any() & self.active),
            self.number.eq(select_one_hot(answers, numbers)),
        ]
        return m


class Reporter(wiring.Component):
    """Words the two DLLPs that tell the far end what has arrived and how much room there is.

    A corrupt packet or a gap earns one Nak, and no more until a packet is accepted, or until the one that
    is due comes again, corrupt again.
    """

    greeted: Signal
    active: Signal
    repeat: Signal
    verdict: Any
    expected: Signal
    credit_limit: Signal
    taken: Signal
    status: Signal
    news: Signal
    nak_due: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                **{name: In(1) for name in ("greeted", "active", "repeat", "taken")},
                **{name: In(tokens.SEQUENCE_BITS) for name in ("expected", "credit_limit")},
                "verdict": In(VERDICT),
                "status": Out(32 * tokens.STATUS_WORDS),
                "news": Out(1),
                "nak_due": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        verdict = self.verdict
        complained = Signal()
        with m.If(self.taken):
            m.d.sync += [self.news.eq(0), self.nak_due.eq(0)]
        with m.If(verdict.accepted | verdict.duplicate | self.repeat | ~self.active):
            m.d.sync += self.news.eq(1)
        with m.If(verdict.accepted | ~self.active):
            m.d.sync += [complained.eq(0), self.nak_due.eq(0)]
        with m.Elif((verdict.corrupt | verdict.gap) & ~complained | verdict.corrupt & verdict.was_expected):
            m.d.sync += [complained.eq(1), self.nak_due.eq(1)]

        greeting = Mux(self.greeted, tokens.INIT_FC2, Const(tokens.INIT_FC1, 8))
        credits = tokens.dllp(Mux(self.active, tokens.UPDATE_FC, greeting), self.credit_limit)
        last_good = (self.expected - 1)[: tokens.SEQUENCE_BITS]
        answer = tokens.dllp(Mux(self.nak_due, tokens.NAK, Const(tokens.ACK, 8)), last_good)
        m.d.comb += self.status.eq(Cat(Mux(self.active, answer, credits), credits))
        return m


class Recovery(wiring.Component):
    """Asks for a replay on a Nak or a timeout, and for new training when replays do not help.

    It also retrains when the receiver claims to be up and nothing intact has come for a long time.
    """

    up: Signal
    rx_up: Signal
    nak: Signal
    progress: Signal
    unacknowledged: Signal
    heard: Signal
    rewind: Signal
    timeout: Signal
    retrain: Signal
    gave_up: Signal

    def __init__(self, design: LinkSettings) -> None:
        self._timeout, self._silence = design.timeout_cycles, design.cycles_for(3 * REFRESH_BEATS)
        inputs = {name: In(1) for name in ("up", "rx_up", "nak", "progress", "unacknowledged", "heard")}
        super().__init__(inputs | {name: Out(1) for name in ("rewind", "timeout", "retrain", "gave_up")})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waited = Signal(range(self._timeout + 1))
        silent = Signal(range(self._silence + 1))
        failures = Signal(range(_PATIENCE + _TIMEOUT_WEIGHT + 1))
        nak = Signal()
        # A Nak also acknowledges, and the replay must start after that has taken effect.
        m.d.sync += [nak.eq(self.nak), self.rewind.eq(nak | self.timeout | ~self.up)]
        m.d.sync += waited.eq(Mux(self.unacknowledged & ~self.progress & ~self.rewind, waited + 1, 0))
        m.d.sync += [
            self.timeout.eq(waited == self._timeout),
            silent.eq(Mux(self.rx_up & ~self.heard, silent + 1, 0)),
        ]
        with m.If(self.progress | ~self.up | ~self.unacknowledged | self.gave_up):
            m.d.sync += failures.eq(0)
        with m.Else():
            m.d.sync += failures.eq(failures + Mux(self.timeout, _TIMEOUT_WEIGHT, nak))
        m.d.comb += self.gave_up.eq((failures >= _PATIENCE) | (silent == self._silence))
        m.d.sync += self.retrain.eq(self.rx_up & (self.retrain | self.gave_up))
        return m
