"""What every transaction must do, whatever widths and protocols lie on its way.

A byte that is read is a hash of its address and of its burst's sideband, so a wrong address, a wrong
sideband and a response out of order all show as wrong data. A byte that is written is logged by its
subordinate, and must be there when the response comes. Nothing may be left in a log at the end.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from .protocol import DECERR, SLVERR, Beat, Transaction, spans

WIDEST = 128
"""Bytes in the widest beat. A modifiable read may be widened this far, and meet a fault there."""
FAULT_SPACING = 1531


def signature_of(burst: Mapping[str, int], fields: Collection[str]) -> int:
    """A hash of those of a burst's ``fields`` that are not zero."""
    return sum((burst.get(name, 0) % 1_000_003) * (0x9E3779B1 * ord(name[0]) | 1) for name in fields) + 0x5A


def content(address: int, signature: int) -> int:
    return (address * 0x9E3779B97F4A7C15 + signature * 0xD1B54A32D192ED03) >> 56 & 0xFF


class Store:
    """The bytes behind one subordinate. With ``faulty``, a byte now and then answers with ``fault``."""

    def __init__(self, window: range, name: str) -> None:
        self.window, self.name = window, name
        self.faulty, self.fault = False, SLVERR
        self.written: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        self.bytes_read: list[int] = []

    def has_fault(self, span: range) -> bool:
        return self.faulty and -span.start % FAULT_SPACING < len(span)

    def read(self, span: range, lanes: int, signature: int) -> tuple[int, bool]:
        """The data bus for ``span``, with noise on its other lanes, and whether it fails."""
        self._check(span)
        self.bytes_read += span
        word = range(span.start - span.start % lanes, span.start - span.start % lanes + lanes)
        data = bytes(content(address, signature + (address not in span)) for address in word)
        return int.from_bytes(data, "little"), self.has_fault(span)

    def write(self, span: range, lanes: int, beat: Beat, signature: int) -> bool:
        """Log a beat's bytes. Gives whether it fails."""
        self._check(span)
        written = bytes_of(span, lanes, beat)
        for address, value in written:
            self.written[address].append((value, signature, beat.get("user", 0)))
        return any(self.has_fault(range(address, address + 1)) for address, _ in written)

    def _check(self, span: range) -> None:
        assert span.start in self.window, f"{self.name} was sent {span.start:#x}, which is outside its window"


def bytes_of(span: range, lanes: int, beat: Beat) -> list[tuple[int, int]]:
    """The address and value of each byte of a beat, leaving out any whose strobe is low."""
    data, strobes = beat["data"], beat.get("strb", -1)
    return [
        (address, data >> 8 * (address % lanes) & 0xFF) for address in span if strobes >> address % lanes & 1
    ]


def check_refused(transaction: Transaction, *, can_tell: bool) -> str:
    """What is wrong with the answer to an address that has no subordinate; empty if nothing is."""
    fair = {DECERR, SLVERR} if transaction.may_fail or not can_tell else {DECERR}
    return "" if transaction.responses <= fair else f"was answered with {transaction.responses}, not DECERR"


def check_read(transaction: Transaction, store: Store, lanes: int, signature: int, fault: int) -> str:
    for number, (span, answer) in enumerate(zip(spans(transaction.burst), transaction.answers, strict=True)):
        block = span.start - span.start % WIDEST
        if answer["resp"] == SLVERR and transaction.may_fail:
            continue
        if answer["resp"] == fault and store.has_fault(range(block, block + WIDEST)):
            continue
        if answer["resp"] >= SLVERR or store.has_fault(span):
            return f"has the wrong response, {answer['resp']}, in beat {number}"
        for address, value in bytes_of(span, lanes, answer):
            if value != (expected := content(address, signature)):
                return f"has {value:#04x} for {expected:#04x} at {address:#x}, in beat {number}"
    return ""


def check_write(
    transaction: Transaction, store: Store, lanes: int, signature: int, fault: int, has_user: bool
) -> str:
    """Also takes the write's bytes out of the log."""
    (resp,) = transaction.responses
    if transaction.may_fail and resp == SLVERR:
        return ""
    failed, places = False, defaultdict(int)
    for span, beat in zip(spans(transaction.burst), transaction.data, strict=True):
        for address, value in bytes_of(span, lanes, beat) if transaction.must_write else ():
            log, entry = store.written[address], (value, signature, beat["user"] if has_user else 0)
            if entry not in log[places[address] :]:
                return f"was answered, but {store.name} has not had its {value:#04x} at {address:#x} in order"
            places[address] = log.index(entry, places[address])
            del log[places[address]]
            failed |= store.has_fault(range(address, address + 1))
    right = resp == fault if failed else resp < SLVERR
    return "" if right else f"has the wrong response, {resp}"
