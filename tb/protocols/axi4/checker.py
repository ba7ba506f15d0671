"""The protocol checker of AXI4 and AXI4-Lite."""

from collections import defaultdict, deque
from collections.abc import Mapping

from ....rtl.protocols.axi4 import Endpoint
from ...pins import Pins
from ..agents import Checker
from ..transactions import EXOKAY, FIXED, INCR, PAGE, SIDEBAND, WRAP, Beat, spans, strobes

CHANNELS = ("aw", "w", "ar", "b", "r")
_HANDSHAKES = [(channel, f"{channel}valid", f"{channel}ready") for channel in CHANNELS]
_IN_HEX = ("addr", "data", "strb", "user")


def burst_fault(burst: Mapping[str, int], lanes: int) -> str:
    """Why a burst is illegal on a bus of ``lanes`` bytes; empty if it is legal."""
    step, count, address, kind = 1 << burst["size"], burst["len"] + 1, burst["addr"], burst["burst"]
    total = step * count
    rules = {
        "its beats are wider than the bus": step > lanes,
        "its type is reserved": kind > WRAP,
        "it crosses a 4 KiB boundary": kind == INCR and (address - address % step) % PAGE + total > PAGE,
        "a FIXED burst has 16 beats at most": kind == FIXED and count > 16,
        "a WRAP burst is aligned, with 2, 4, 8 or 16 beats": kind == WRAP
        and (count not in (2, 4, 8, 16) or address % step),
        "an exclusive burst is an aligned power of two, of 16 beats and 128 bytes at most": burst["lock"]
        and (count > 16 or total > 128 or total & (total - 1) or address % total),
    }
    return next((rule for rule, broken in rules.items() if broken), "")


def _shown(beat: Mapping[str, int]) -> str:
    fields = (f"{name} {value:{'#x' if name in _IN_HEX else 'd'}}" for name, value in beat.items())
    return f"({', '.join(fields)})"


class AxiChecker(Checker):
    """Payloads are known and stable, bursts and strobes are legal, and each response is owed."""

    low_in_reset = ("awvalid", "wvalid", "arvalid", "bvalid", "rvalid")

    def __init__(self, pins: Pins, end: Endpoint) -> None:
        address = {"id": 0, "len": 0, "size": end.widths.size, "burst": INCR, "lock": 0}
        self._absent = {
            "aw": address,
            "ar": address,
            "w": {"last": 1},
            "b": {"id": 0},
            "r": {"id": 0, "last": 1},
        }
        self._payload = {each: [(name, each + name) for name in pins.fields(each)] for each in CHANNELS}
        super().__init__(pins, end)

    def reset(self) -> None:
        super().reset()
        self._reads: defaultdict[int, deque[Beat]] = defaultdict(deque)
        self._writes: defaultdict[int, deque[Beat]] = defaultdict(deque)
        self._data_owed: deque[tuple[Beat, range, bool]] = deque()
        self._data: deque[Beat] = deque()

    def sideband(self, write: bool) -> dict[str, int]:
        channel = "aw" if write else "ar"
        return {name: (1 << self.pins.widths.get(channel + name, 0)) - 1 for name in SIDEBAND}

    def observe(self) -> None:
        pins, offered, taken = self.pins, {}, {}
        for channel, valid, ready in _HANDSHAKES:
            if pins[valid]:
                beat = {name: pins[pin] for name, pin in self._payload[channel]}
                offered[channel] = self._absent[channel] | beat
                if pins[ready]:
                    taken[channel] = offered[channel]
        self.offered, self.taken = offered, taken

    def check(self, stalled: Mapping[str, Beat]) -> None:
        offered = self.offered
        for channel, beat in stalled.items():
            if offered.get(channel) != beat:
                now = offered.get(channel)
                change = f"its payload changed from {_shown(beat)} to {_shown(now)}" if now else "it fell"
                self.fail(f"{channel.upper()}VALID was waiting for READY, and {change}")
        if not offered:
            return
        # Responses come first, because none may be offered in the cycle of its own request.
        steps = (self._check_responses, self._check_requests)
        for step in steps if self.is_strict else reversed(steps):
            step()

    def unfinished(self) -> str:
        if self._data_owed:
            return f"the data of the write at {self._data_owed[0][0]['addr']:#x} has not all come"
        return "write data has come, and its address has not" if self._data else ""

    def _check_responses(self) -> None:
        if "r" in self.offered:
            self._read_beat(self.offered["r"], "r" in self.taken)
        if "b" in self.offered:
            self._write_response(self.offered["b"], "b" in self.taken)

    def _check_requests(self) -> None:
        offered, taken = self.offered, self.taken
        for channel in ("aw", "ar"):
            if channel in offered and (fault := burst_fault(offered[channel], self.end.widths.lanes)):
                self.fail(f"{channel.upper()} {_shown(offered[channel])} is illegal: {fault}")
            if channel in offered and offered[channel]["len"] >= self.end.max_burst:
                self.fail(
                    f"{channel.upper()} {_shown(offered[channel])} has more than {self.end.max_burst} beats"
                )
        if "ar" in taken:
            self._reads[taken["ar"]["id"]].append(dict(taken["ar"]))
        if self._write_begins():
            burst = offered["aw"]
            self._data_owed += [(burst, span, i == burst["len"]) for i, span in enumerate(spans(burst))]
        if "w" in taken:
            self._data.append(taken["w"])
        while self._data and self._data_owed:
            self._write_beat(self._data.popleft(), *self._data_owed.popleft())

    def _write_begins(self) -> bool:
        """Whether from this cycle on, the write that is offered needs only its data to be answered."""
        return "aw" in self.taken

    def _read_beat(self, beat: Beat, taken: bool) -> None:
        if not (reads := self._reads[beat["id"]]):
            self.fail(f"read data has ID {beat['id']}, and no read with that ID is open{self._early('ar')}")
        if beat["last"] != (reads[0]["len"] == 0):
            self.fail(
                f"RLAST is {beat['last']} with {reads[0]['len']} more beats to come for ID {beat['id']}"
            )
        if beat["resp"] == EXOKAY and not reads[0]["lock"]:
            self.fail("EXOKAY answers a read that is not exclusive")
        if taken:
            reads[0]["len"] -= 1
            if beat["last"]:
                reads.popleft()

    def _early(self, *requests: str) -> str:
        is_now = self.is_strict and any(channel in self.taken for channel in requests)
        return ". A response may not be offered in the cycle of its own request's handshake" if is_now else ""

    def _write_beat(self, beat: Beat, burst: Beat, span: range, last: bool) -> None:
        if beat["last"] != last:
            self.fail(f"WLAST is {beat['last']} on the beat at {span.start:#x} of {_shown(burst)}")
        if beat["strb"] & ~strobes(span, self.end.widths.lanes):
            self.fail(f"WSTRB is {beat['strb']:#x}, outside the beat at {span.start:#x} of {_shown(burst)}")
        if last:
            self._writes[burst["id"]].append(burst)

    def _write_response(self, beat: Beat, taken: bool) -> None:
        if not (writes := self._writes[beat["id"]]):
            problem = f"a write response has ID {beat['id']}, and no write with that ID has all its data"
            self.fail(problem + self._early("aw", "w"))
        if beat["resp"] == EXOKAY and not writes[0]["lock"]:
            self.fail("EXOKAY answers a write that is not exclusive")
        if taken:
            writes.popleft()
