"""The link's throughput in closed form, for sizes and error rates that simulation cannot reach.

It describes the same hardware as ``rtl/link`` and shares no code with it. Time is in cycles, and a beat
is four bytes on each lane, or eight on a wide one.
"""

from dataclasses import dataclass
from math import ceil, comb, expm1, log1p, prod, sqrt
from typing import NamedTuple


class _Code(NamedTuple):
    efficiency: float
    block_beats: int
    skip_interval: int
    pipeline: float
    """Cycles from the link layer down to the lanes and up again, as read from the RTL."""
    hold_off: int
    """Beats, beyond the wire's round trip, before a receiver that has lost its lock searches again."""
    fatal_dllp_bits: float = 0
    """Roughly how many bits of a DLLP cause a retrain when wrong, because this code spreads the error."""


_CODES = {
    "8b10b": _Code(8 / 10, 1, 340, 14.5, 56, 20),
    "64b66b": _Code(64 / 66, 2, 2048, 12, 96, 16),
    "128b130b": _Code(128 / 130, 4, 372, 20, 56),
    "flit": _Code(236 / 256, 4, 0, 27.5, 56, 32),
}
_STATUS_WORDS, _REFRESH_BEATS = 4, 4096
_DLLP_BITS, _SEQUENCE_BITS = 64, 12
_FRAMING_BITS = 47
"""The bits of a packet's token and header that the parser needs to find the next packet."""
_IDLE_REFRESH_BEATS = 32
_LINK_LAYER_BEATS = 9
"""Framer and parser, one way."""
_WIDE_BEATS, _WIDE_CYCLES = 3, 1.5
"""What the further registers of a wide link add to that."""
_WIDE_PORT_CYCLES, _USER_CLOCK_CYCLES = 3, 9
"""What wide lanes, and a user clock of the same rate, add at the two ports together."""
_GEARBOX_WORDS, _SERIALISER_WORDS = 2.5, 1.5
"""At 40 bits: what 8b/10b saves, whose raw word is a whole beat, and what the other codes add."""
_TRAINING_BEATS, _TRAINING_TRIPS, _WAIT_CUT_SHORT = 64, 3, 0.125
"""Fitted to the RTL: the length of training, its one-way trips, and the share of a wait that it replaces."""
_TURNAROUND = 1.5
"""Cycles at the two ends that do not wait for beats: LCRC check, buffer, credit."""
_NEVER = 1e-100
"""A chance below this is none; its inverse would overflow."""


@dataclass(frozen=True)
class LinkShape:
    """The sizes of a ``link`` design that its throughput depends on."""

    header_bytes: int
    max_payload: int
    credits: int = 1024
    wire_delay: int = 0
    lanes: int = 1
    code: str = "128b130b"
    word_width: int = 32
    skip_interval: int | None = None
    timeout_cycles: int = 0
    elastic_buffer: bool = False
    lane_clocks: bool = False
    user_clock: bool = False

    @property
    def is_wide(self) -> bool:
        return self.word_width > (40 if self.code == "8b10b" else 32)

    @property
    def lane_bits(self) -> int:
        return 64 if self.is_wide else 32

    @property
    def beat_words(self) -> int:
        return self.lanes * self.lane_bits // 32


@dataclass(frozen=True)
class Shares:
    """What each cause leaves of the rate before it. Their product is payload over signalling rate."""

    line_code: float
    ordered_sets: float
    headers: float
    acknowledgements: float
    credit_stalls: float
    replays: float

    @property
    def total(self) -> float:
        return prod(vars(self).values())


class AnalyticalModel:
    """A one-way stream of frames of ``payload`` bytes, to a sink that never stalls."""

    def __init__(self, shape: LinkShape, payload: int | None = None) -> None:
        self._shape, self._code = shape, _CODES[shape.code]
        self._payload = payload or shape.max_payload
        whole, rest = divmod(self._payload, shape.max_payload)
        sizes = [shape.max_payload] * whole + [rest] * (rest > 0)
        self._packets = len(sizes)
        self._wire_bytes = sum(shape.header_bytes + 4 * ceil(size / 4) for size in sizes) / len(sizes)
        self._rows = ceil(self._payload / (4 * shape.beat_words)) / len(sizes)

        interval = self._code.skip_interval if shape.skip_interval is None else shape.skip_interval
        block_beats = max(1, self._code.block_beats * 32 // shape.lane_bits)
        data_beats = interval * block_beats
        end_token = shape.code == "128b130b"
        self._sets = (data_beats - end_token) / (data_beats + block_beats) if interval else 1.0
        self._beat = shape.lane_bits / shape.word_width / self._code.efficiency / self._sets
        self._status_beats = max(1, _STATUS_WORDS // shape.beat_words)
        self._packet = max(self._packed_beats() * self._beat, self._rows, 2 * shape.is_wide)

    @property
    def credit_loop(self) -> float:
        """Cycles from a packet's start until its credit, which follows its Ack, is back."""
        return self._ack_loop + max(self._rows, self._status_beats * self._beat - 1)

    @property
    def credits_needed(self) -> int:
        """The bandwidth-delay product, in packets: the fewest credits with which the sender never waits."""
        return ceil(self.credit_loop / self._packet)

    @property
    def latency(self) -> float:
        """Cycles for a lone frame, from its first beat in to its last out. Both ends store each packet."""
        shape, beat_bytes = self._shape, 4 * self._shape.beat_words
        beats, rows = ceil(self._payload / beat_bytes), shape.max_payload // beat_bytes
        first, last = min(beats, rows), (beats - 1) % rows + 1
        on_the_wire = ceil(self._packets * self._wire_bytes / beat_bytes) * self._beat
        last_on_the_wire = (last + shape.header_bytes / beat_bytes) * self._beat
        behind = max(0.0, rows - last_on_the_wire) * (self._packets > 1)
        ports = _WIDE_PORT_CYCLES * shape.is_wide + _USER_CLOCK_CYCLES * shape.user_clock
        return first + on_the_wire + self._one_way + _TURNAROUND + behind + last + ports

    @property
    def beats_per_cycle(self) -> float:
        """At the stream ports, with no errors."""
        return self.shares().total * self._shape.word_width / self._shape.lane_bits

    def stream_cycles(self, frames: float, ack_interval: int = 0) -> float:
        """To send so many frames, from a start with every credit, and with no errors.

        With an ``ack_interval``, as much flows the other way. Statuses then take time from packets, and a
        packet that has just got its credit may wait for two. While an end is busy they go only at that
        interval, which holds credits back. Ends that are short of credit fall into step, so that a status
        waits for no packet unless the interval holds several.
        """
        shape, packet, loop, held = self._shape, self._packet, self.credit_loop, 0.0
        if ack_interval:
            # A status waits for the end of a packet, and most of a long frame's packets are full.
            full = AnalyticalModel(shape, min(self._payload, shape.max_payload))._packet
            between = full * ceil((ack_interval - self._status_beats) * self._beat / full)
            period = between + (self._status_beats + (shape.beat_words > 1)) * self._beat
            packet *= period / between
            # With one credit, a packet and its statuses take turns and never meet.
            loop += 2 * self._status_beats * self._beat * (shape.credits > 1)
            held = min(between, shape.credits * full) - full
        # A window of credits lasts for the loop, and for `held` times the share of it that is busy.
        busy, packets = shape.credits * packet, frames * self._packets
        window = loop / 2 + sqrt(loop**2 / 4 + held * busy)
        return packets * packet + (ceil(packets) - 1) // shape.credits * max(0.0, window - busy)

    def shares(self, bit_error_rate: float = 0.0) -> Shares:
        """With independent errors at this rate on every lane, both ways."""
        shape = self._shape
        acknowledgements = 1 - (self._status_beats + (shape.beat_words > 1)) / _REFRESH_BEATS
        packet = self._packet / acknowledgements
        idle = max(0.0, self.credit_loop - shape.credits * packet)
        clean = packet + idle / shape.credits
        useful = self._payload / self._packets / (4 * shape.beat_words) * self._beat
        replays = (
            clean / self._cycles_for_each_packet(bit_error_rate, packet, idle) if bit_error_rate else 1.0
        )
        headers = useful / self._packet
        return Shares(self._code.efficiency, self._sets, headers, acknowledgements, packet / clean, replays)

    def _packed_beats(self) -> float:
        """Packets are packed to the word, but a beat holds only one start and one end."""
        lanes, words = self._shape.beat_words, self._wire_bytes / 4
        if words >= lanes:
            return words / lanes
        length, beats, shared = ceil(words), 0, False
        for number in range(lanes):
            end = number * length % lanes + length
            beats += 1 + (shared and end <= lanes)
            shared = end > lanes
        return beats / lanes

    @property
    def _one_way(self) -> float:
        shape = self._shape
        words = (
            self._code.pipeline + 2 * (shape.lanes > 1) + (64 + 4) / shape.beat_words * (shape.code == "flit")
        )
        if shape.code == "8b10b" and shape.word_width == 40:
            words -= _GEARBOX_WORDS
        elif shape.word_width == 40:
            words += _SERIALISER_WORDS
        crossings = 6 * shape.elastic_buffer + 5 * (shape.lane_clocks and shape.lanes > 1)
        link_layer = (
            _LINK_LAYER_BEATS + _WIDE_BEATS * shape.is_wide
        ) * self._beat + _WIDE_CYCLES * shape.is_wide
        return shape.wire_delay + words * max(1, shape.lane_bits / shape.word_width) + link_layer + crossings

    @property
    def _ack_loop(self) -> float:
        """Cycles from a packet's start until its sender has heard about it."""
        beats = self._wire_bytes / (4 * self._shape.beat_words) + self._status_beats
        return beats * self._beat + 2 * self._one_way + _TURNAROUND

    def _cycles_for_each_packet(self, rate: float, packet: float, idle: float) -> float:
        """Go-back-N as a renewal process: a replay, a run of good packets in windows of credits, an error."""
        shape = self._shape
        lost = self._chance_of_error(rate, 8 * self._wire_bytes - _FRAMING_BITS)
        if lost < _NEVER:
            return packet + idle / shape.credits
        if lost == 1:
            return float("inf")
        window_lost = -expm1(shape.credits * log1p(-lost))
        good_run = (1 - lost) / lost * packet + (1 - window_lost) / window_lost * idle

        # The replay waits for the end of the packet that is being sent.
        replay = max(self._ack_loop, min(ceil(self._ack_loop / packet), shape.credits) * packet)
        busy = min(replay, shape.credits * packet)
        # After a wrong LCRC the receiver refuses every packet for a payload's time, perhaps the replay too.
        quarantine = (shape.header_bytes - 12 + shape.max_payload) / (4 * shape.beat_words) * self._beat
        exposed = max(0.0, quarantine - packet - (replay - busy)) / packet
        errors = lost / (1 - lost) / max(_NEVER, (1 - lost) ** exposed)
        # The timer must act if the Nak is lost, or if the packet was already a replay and its number is hit.
        no_nak = sum(self._chance_of_error(rate, bits) for bits in (_DLLP_BITS, _SEQUENCE_BITS))

        # New training also ends a wait for the timer.
        useful = good_run * lost / (1 - lost)
        out, back = self._retrains(rate, (useful + errors * replay) / (1 + errors * busy / packet))
        retrains = out + back
        wait = -expm1(-retrains * shape.timeout_cycles) / retrains if retrains else shape.timeout_cycles
        replay += no_nak * max(0.0, wait - replay)
        cycles = useful + errors * replay
        cut_short = _WAIT_CUT_SHORT * (1 - packet / cycles) * self._ack_loop
        # An error on the way out stops deliveries at once, and one on the way back a trip later.
        return cycles * (1 + retrains * (self._training - cut_short) + (out - back) * self._one_way / 2)

    def _retrains(self, rate: float, cycles_apart: float) -> tuple[float, float]:
        """Retrains a cycle, on the way out and back: from wrong bits in sync headers, framing and DLLPs."""
        shape = self._shape
        headers = shape.lanes * 2 * rate / (130 / shape.word_width) * (shape.code == "128b130b")
        framing = self._chance_of_error(rate, _FRAMING_BITS) / cycles_apart
        statuses = max(2 / cycles_apart, 1 / (_IDLE_REFRESH_BEATS * self._beat))
        return headers + framing, headers + statuses * self._chance_of_error(
            rate, 2 * self._code.fatal_dllp_bits
        )

    @property
    def _training(self) -> float:
        """Cycles from an error until packets flow again: the hold-off, then the start of data each way."""
        shape = self._shape
        beats = self._code.hold_off + 16 * (shape.lanes > 1) + 384 / shape.beat_words * (shape.code == "flit")
        hold_off = 2 * shape.wire_delay + beats * 1.25 * shape.lane_bits / shape.word_width
        return hold_off + _TRAINING_TRIPS * self._one_way + _TRAINING_BEATS * self._beat

    def _chance_of_error(self, rate: float, bits: float) -> float:
        if self._shape.code == "64b66b":  # its descrambler repeats each error 39 and 58 bits later
            bits = min(3 * bits, bits + 58)
        if self._shape.code != "flit":
            return -expm1(log1p(-rate) * bits * (10 / 8 if self._shape.code == "8b10b" else 1))
        # A group of 85 bytes fails with two bad bytes, and a third of the time the FEC corrupts one more.
        byte = -expm1(8 * log1p(-rate))
        group = sum(comb(85, bad) * byte**bad * (1 - byte) ** (85 - bad) for bad in range(2, 86))
        flits = bits / 8 / 236
        return -expm1(-3 * group * min(7 / 3 * flits, flits + 0.4))
