"""The student's blocks in simulation: each alone, and then all in a SerDes."""

from collections import deque
from itertools import pairwise
from operator import attrgetter
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from busloom.labs import CheckError, Partial, Probed, Work
from busloom.rtl import load_design
from busloom.rtl.serdes import Serdes
from busloom.rtl.serdes.settings import mapper_plug, scrambler_plug

_CYCLES, _WITHOUT_PAUSES = 200, 50
_GRAY = {0b00: 0, 0b10: 1, 0b11: 2, 0b01: 3}
"""The level of each value of ``bits``, whose bit 0 is the earlier."""
_TRAINING_CYCLES, _BEATS = 3000, 100
_ENDS = ("your", "far")
_PINS = ("tx.data", "tx.ready", "tx.up", "rx.data", "rx.valid", "rx.up")
_FAR_BLOCK = """module {name} (input clk, rst, advance, input [31:0] i, output [31:0] o);
  reg [{last}-1:0] sent;
  assign o = i ^ sent[{tap} +: 32] ^ sent[31:0];
  always @(posedge clk) if (rst) sent <= ~{last}'d0; else if (advance) sent <= {{{line}, sent[{last}-1:32]}};
endmodule
"""


def scrambles(work: Work) -> None:
    _compare(work, "scrambler", [1] * max(work.drawn.taps), unchecked=0)


def descrambles(work: Work) -> None:
    """The far end has been sending for a while, so the first two words cannot be right."""
    _compare(work, "descrambler", [work.rng.getrandbits(1) for _ in range(max(work.drawn.taps))], unchecked=2)


def _compare(work: Work, role: str, line: list[int], *, unchecked: int) -> None:
    """``line`` starts with the bits that came before, and grows by the equation, a bit at a time."""
    block: Any = scrambler_plug(work.plugin(role))
    tap, last = work.drawn.taps

    async def bench(ctx: Any) -> None:
        for cycle in range(1, _CYCLES):
            advance = cycle < _WITHOUT_PAUSES or work.rng.random() < 0.7
            plain, scrambled = work.rng.getrandbits(32) * (cycle % 8 > 1), 0
            for bit in range(32):
                line.append(plain >> bit & 1 ^ line[-tap] ^ line[-last])
                scrambled |= line[-1] << bit
            given, expected = (plain, scrambled) if role == "scrambler" else (scrambled, plain)
            ctx.set(block.i, given)
            ctx.set(block.advance, advance)
            if advance and cycle > unchecked and (got := ctx.get(block.o)) != expected:
                found = (
                    f"cycle {cycle}: with i = {given:#010x}, o is {got:#010x} and should be {expected:#010x}"
                )
                if cycle < _WITHOUT_PAUSES:
                    raise CheckError(found)
                raise Partial(0.5, f"{found}. It was right until advance fell: the state must then hold")
            if not advance:
                del line[-32:]
            await ctx.tick()

    work.simulate_after_reset(block, bench)


def maps(work: Work) -> None:
    block: Any = mapper_plug(work.plugin("mapper"))

    async def bench(ctx: Any) -> None:
        levels = []
        for bits in range(4):
            ctx.set(block.bits, bits)
            levels.append(ctx.get(block.level))
            await ctx.tick()
        by_level = sorted(range(4), key=levels.__getitem__)
        is_gray = len(set(levels)) == 4 and all((a ^ b).bit_count() == 1 for a, b in pairwise(by_level))
        for bits, level in enumerate(levels):
            if level != _GRAY[bits]:
                found = (
                    f"cycle {bits}: a {bits & 1} and then a {bits >> 1} give level {level}, not {_GRAY[bits]}"
                )
                raise Partial(0.5 * is_gray, found + "; yours is a Gray code, but not that one" * is_gray)

    work.simulate(block, bench)


def _lane(yours: Any, ours: Any) -> Probed:
    """The student's end and the grader's own, wired to each other."""
    m, pins = Module(), {}
    m.submodules.your_end = your = Serdes(yours)
    m.submodules.far_end = far = Serdes(ours)
    for name, end, other in (("your", your, far), ("far", far, your)):
        wiring.connect(m, other.tx_lanes, end.rx_lanes)
        pins |= {f"{name}_{pin.replace('.', '_')}": attrgetter(pin)(end) for pin in _PINS}
    return Probed(m, pins, inputs=["your_tx_data", "far_tx_data"])


def _far_end(work: Work) -> dict[str, str]:
    """busloom's own blocks have Ethernet's polynomial. For another, it writes plug-ins."""
    if work.drawn.is_ethernet:
        return {}
    tap, last = work.drawn.taps
    files = {"scrambler": work.scratch / "far_scrambler.v", "descrambler": work.scratch / "far_descrambler.v"}
    for file, line in zip(files.values(), "oi", strict=True):
        file.write_text(_FAR_BLOCK.format(name=file.stem, last=last, tap=last - tap, line=line))
    return {key: str(file) for key, file in files.items()}


def interoperates(work: Work) -> None:
    plugins = {
        key: work.plugin(key.removeprefix("pam4_")) for key in ("scrambler", "descrambler", "pam4_mapper")
    }
    serdes = work.given("serdes.toml")
    lane = _lane(load_design(serdes, plugins), load_design(serdes, _far_end(work)))

    async def bench(ctx: Any) -> None:
        def pin(end: str, name: str) -> int:
            return ctx.get(getattr(lane, f"{end}_{name}"))

        cycle = 1
        while not all(pin(end, "rx_up") and pin(end, "tx_up") for end in _ENDS):
            if (cycle := cycle + 1) == _TRAINING_CYCLES:
                raise CheckError(f"cycle {cycle - 1}: the two ends have still not trained")
            await ctx.tick()

        sent: dict[str, deque[int]] = {end: deque() for end in _ENDS}
        for beat in range(2 * _BEATS):
            for sender, receiver in (("your", "far"), ("far", "your")):
                # Idle beats are zero, so those that count are odd.
                data = (work.rng.getrandbits(32) | 1) * (beat < _BEATS)
                ctx.set(getattr(lane, f"{sender}_tx_data"), data)
                sent[sender].extend([data] * bool(data and pin(sender, "tx_ready")))
                if pin(receiver, "rx_valid") and (got := pin(receiver, "rx_data")):
                    expected = sent[sender].popleft() if sent[sender] else 0
                    if got != expected:
                        found = f"{receiver}_rx_data is {got:#010x}, and should be {expected:#010x}"
                        raise CheckError(f"cycle {cycle + beat}: {found}")
            await ctx.tick()
        if any(sent.values()):
            raise CheckError(f"cycle {cycle + 2 * _BEATS}: beats that were sent have not arrived")

    work.simulate_after_reset(lane, bench)
