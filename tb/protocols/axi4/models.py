"""A manager and a subordinate for AXI4 and AXI4-Lite."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ..agents import Agent, Manager, Subordinate
from ..store import signature_of
from ..transactions import EXOKAY, OKAY, SIDEBAND, Beat, Transaction, spans

_SIGNED = (*SIDEBAND, "region")


def _offer(agent: Agent, channel: str, choose: Callable[[], Beat | None]) -> None:
    """Keep offering a beat until it is taken, then the next that ``choose`` gives. Gaps may hold noise."""
    pins, checker = agent.pins, agent.checker
    if channel in checker.offered and channel not in checker.taken:
        return
    beat = None if agent.pause(channel) else choose()
    pins[channel + "valid"] = beat is not None
    if beat is None and agent.rng.random() < 0.05:
        beat = {name: agent.rng.getrandbits(pins.widths[channel + name]) for name in pins.fields(channel)}
    if beat:
        for name, value in beat.items():
            pins[channel + name] = value


class AxiManager(Manager):
    """Its channels run apart: write data is offered from the cycle in which its address is first due."""

    def reset(self) -> None:
        super().reset()
        self._next: dict[str, Transaction | None] = {"aw": None, "ar": None}
        self._data: deque[Beat] = deque()
        self._by_id: defaultdict[tuple[bool, int], deque[Transaction]] = defaultdict(deque)
        for channel in ("aw", "w", "ar"):
            self.pins[channel + "valid"] = 0

    def step(self) -> None:
        taken = self.checker.taken
        for channel, write in (("b", True), ("r", False)):
            if beat := taken.get(channel):
                queue = self._by_id[write, beat["id"]]
                self._answer(queue.popleft() if beat.get("last", 1) else queue[0], beat)
            self.pins[channel + "ready"] = not self.pause(channel)
        for channel in ("aw", "ar"):
            if channel in taken and (accepted := self._next[channel]):
                accepted.accepted, self._next[channel] = self.checker.cycle, None
            transaction = self._next[channel] = self._next[channel] or self._start(channel == "aw")
            _offer(self, channel, lambda transaction=transaction: transaction and transaction.burst)
        _offer(self, "w", lambda: self._data.popleft() if self._data else None)

    def _start(self, write: bool) -> Transaction | None:
        transaction = next((each for each in self.waiting if each.write == write), None)
        if not transaction or transaction.not_before > self.checker.cycle + 1:
            return None
        if sum(each.write == write for each in self.open) >= self.max_open:
            return None
        self.waiting.remove(transaction)
        self.open.append(transaction)
        self._by_id[write, transaction.burst["id"]].append(transaction)
        self._data += (beat | {"id": transaction.burst["id"]} for beat in transaction.data)  # AXI3's WID
        return transaction


@dataclass(eq=False)
class _Owed:
    id: int
    due: int
    beats: deque[Beat] = field(default_factory=deque)


class AxiSubordinate(Subordinate):
    """With an exclusive monitor for each ID."""

    def reset(self) -> None:
        self._addresses: deque[Beat] = deque()
        self._data: list[Beat] = []
        self._owed: dict[str, list[_Owed]] = {"b": [], "r": []}
        self._current: _Owed | None = None
        self._reserved: dict[int, range] = {}
        self.pins["bvalid"] = self.pins["rvalid"] = 0

    def step(self) -> None:
        pins, offered, taken = self.pins, self.checker.offered, self.checker.taken
        if "ar" in taken:
            self._read(taken["ar"] | {"addr": self._origin + taken["ar"]["addr"]})
        if "aw" in taken:
            self._addresses.append(taken["aw"] | {"addr": self._origin + taken["aw"]["addr"]})
        if taken:
            self.requests += [taken[channel] for channel in ("aw", "ar") if channel in taken]
        if "w" in taken:
            self._data.append(taken["w"])
        while self._addresses and len(self._data) > (last := self._addresses[0]["len"]):
            self._write(self._addresses.popleft(), self._data[: last + 1])
            del self._data[: last + 1]

        ready = {channel: not self.pause(channel) for channel in ("aw", "w", "ar")}
        if self.joins:
            both = {"aw", "w"} <= offered.keys() - taken.keys() and not self._addresses
            ready |= {"aw": both, "w": both or (bool(self._addresses) and ready["w"])}
        for channel, level in ready.items():
            pins[channel + "ready"] = level
        _offer(self, "b", lambda: self._next_answer("b"))
        _offer(self, "r", lambda: self._next_answer("r"))

    def _read(self, burst: Beat) -> None:
        lanes, signature = self.end.widths.lanes, signature_of(burst, _SIGNED)
        owed, covered = _Owed(burst["id"], self.checker.cycle + self.latency), spans(burst)
        if burst["lock"]:
            self._reserved[burst["id"]] = range(covered[0].start, covered[-1].stop)
        for number, span in enumerate(covered):
            data, failed = self.store.read(span, lanes, signature)
            resp = self.store.fault if failed else EXOKAY if burst["lock"] else OKAY
            owed.beats.append(
                {"id": owed.id, "data": data, "resp": resp, "last": number == burst["len"], "user": signature}
            )
        self._owed["r"].append(owed)

    def _write(self, burst: Beat, data: list[Beat]) -> None:
        signature, covered = signature_of(burst, _SIGNED), spans(burst)
        reserved = self._reserved.pop(burst["id"], None) if burst["lock"] else None
        resp = EXOKAY if reserved == range(covered[0].start, covered[-1].stop) else OKAY
        if resp == EXOKAY or not burst["lock"]:
            for span, beat in zip(covered, data, strict=True):
                if self._log_write(span, beat, signature):
                    resp = self.store.fault
                for key, held in list(self._reserved.items()):
                    if beat["strb"] and span.start < held.stop and held.start < span.stop:
                        del self._reserved[key]
        answer = {"id": burst["id"], "resp": resp, "user": signature}
        self._owed["b"].append(_Owed(burst["id"], self.checker.cycle + self.latency, deque([answer])))

    def _next_answer(self, channel: str) -> Beat | None:
        if not (owed := self._owed[channel]):
            return None
        if channel == "r" and self._current and not self.interleaves:
            chosen = self._current
        else:
            oldest = list({each.id: each for each in reversed(owed)}.values()) if self.reorders else owed[:1]
            if not (due := [each for each in oldest if each.due <= self.checker.cycle + 1]):
                return None
            chosen = self.rng.choice(due)
        beat = chosen.beats.popleft()
        if not chosen.beats:
            owed.remove(chosen)
        if channel == "r":
            self._current = chosen if chosen.beats else None
        return beat
