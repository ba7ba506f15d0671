"""The test plan of a link: two ends, seen at their streams and their counters."""

from collections.abc import Iterable
from itertools import product

from ...rtl.link.tokens import SEQUENCE_BITS
from ..coverage.plan import Bins, Monitor, Read, class_of, classes, point
from ..stream.plan import Inside, StreamMonitor, StreamPlan, Streams

_ENDS = ("near", "far")
_WAYS = Streams(["s00_axis"], ["m00_axis"]), Streams(["back_in"], ["back_out"])
_DAMAGE = ("lcrc_errors", "sequence_errors", "dllp_errors", "framing_errors")
_RECOVERY = ("naks", "replay_timeouts", "retrains", "lock_losses", "partner_resets")
COUNTERS_EVERY = 16
"""Cycles between two readings of the counters, which only rise."""


class LinkPlan(StreamPlan):
    corners = f"{__package__}.corners"

    def __post_init__(self) -> None:
        self.set_up(self.design.rows, _WAYS)
        most = self.design.max_payload
        edges = [(1, 1), (2, most - 1), (most, most), (most + 1, most + 1), (most + 2, 2 * most)]
        self.sizes = classes(*edges, (2 * most + 1, None))
        # Flits lose their lock before a timer's worth of Acks, and an Ack comes before the replay after that.
        has_flits = self.design.code == "flit"
        line = ("fec_corrections", "flit_errors") if has_flits else ("code_errors", "duplicates")
        self.counted = {"damage": (*line, *_DAMAGE), "recovery": _RECOVERY}
        """The counters of each point."""

    @point
    def frame(self) -> Bins:
        """Each way, frames of one byte, of under, exactly and just over a packet, and of two and three."""
        return product(self.inputs, (f"bytes: {name}" for name in self.sizes))

    @point
    def credits(self) -> Bins:
        """Each end runs out of credits."""
        return product(_ENDS)

    @point
    def damage(self) -> Bins:
        """An end counts each kind of damage: to the code or a flit, to an LCRC, a DLLP or a token, a gap in
        the sequence, and without flits a duplicate."""
        return product(self.counted["damage"])

    @point
    def recovery(self) -> Bins:
        """An end replays on a Nak and on a timeout, retrains when that fails, loses its lock, and finds
        that its partner was reset."""
        return product(self.counted["recovery"])

    @point
    def life(self) -> Bins:
        """The link comes up, is offered a frame before it is up, carries frames both ways at once, goes
        down with frames inside and comes up again, outruns its sequence numbers, and ends a frame that a
        reset cut short."""
        events = ["up", "offered early", "both ways", "down under traffic", "up again"]
        return product([*events, "numbers wrap", "frame cut short"])

    def monitors(self, clock: str, read: Read) -> Iterable[Monitor]:
        ways = [StreamMonitor(self, each, read) for each in self.streams]
        bins = {f"{end}_credit_stalls": ("credits", end) for end in _ENDS}
        for name, counters in self.counted.items():
            bins |= {f"{end}_{counter}": (name, counter) for end, counter in product(_ENDS, counters)}
        rises = self.watch_counters(read, bins, COUNTERS_EVERY)
        return [*(way.run() for way in ways), self._watch_life(read, ways), rises, self._watch_numbers(read)]

    def on_end(self, monitor: StreamMonitor, source: int, packet: Inside) -> None:
        port = monitor.inputs[source]
        size = (packet.beats_in - 1) * self.design.beat_bytes + monitor.read(f"{port}_tkeep").bit_count()
        self.hit("frame", port, f"bytes: {class_of(size, self.sizes)}")

    def _watch_life(self, read: Read, ways: list[StreamMonitor]) -> Monitor:
        was_up = has_been_up = False
        while True:
            up, busy = bool(read("up")), [any(way.inside) for way in ways]
            events = {
                "up again" if has_been_up else "up": up and not was_up,
                "offered early": not has_been_up and not up and any(busy),
                "both ways": up and all(busy),
                "down under traffic": was_up and not up and any(busy),
                "frame cut short": read("back_out_tvalid") and read("back_out_tuser"),
            }
            for name in filter(events.get, events):
                self.hit("life", name)
            was_up, has_been_up = up, has_been_up or up
            yield ()

    def _watch_numbers(self, read: Read) -> Monitor:
        while True:
            for end in _ENDS:
                # A replay counts as a packet sent, and uses no new number.
                is_clean = not any(read(f"{end}_{counter}") for counter in _RECOVERY)
                if is_clean and read(f"{end}_packets_sent") >> SEQUENCE_BITS:
                    self.hit("life", "numbers wrap")
            yield from [()] * COUNTERS_EVERY
