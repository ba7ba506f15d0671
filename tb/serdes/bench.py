"""The SerDes's test plan."""

import random
from itertools import accumulate
from typing import Any

import cocotb

from ...models import codecs
from .. import job
from .loop import Loop

_DESIGN = job.current().design
_BEATS = 200


async def _up(dut: Any, **wire: Any) -> Loop:
    await job.start(dut)
    loop = Loop(dut, random.Random(cocotb.RANDOM_SEED), **wire)
    await loop.bring_up()
    return loop


def _errors(loop: Loop) -> dict[str, int]:
    names = (pin.name for port in job.current().verilog.ports if port.prefix == "count" for pin in port.pins)
    return {name: count for name in names if (count := loop.count(name))}


@cocotb.test
async def line_matches_the_reference(dut: Any) -> None:
    """A loop cannot show a fault that transmitter and receiver share, so a model also reads the line."""
    loop = await _up(dut)
    await loop.send(_BEATS + 8 * min(_DESIGN.blocks_between_skips, 100), idle=0.2)
    assert not _errors(loop), f"errors on a clean line: {_errors(loop)}"

    step, sent = (
        _DESIGN.signalling.symbol_bits,
        b"".join(b.to_bytes(_DESIGN.beat_bytes, "little") for b in loop.taken),
    )
    lanes = []
    for lane, words in enumerate(loop.line):
        levels = [word >> at & (1 << step) - 1 for word in words for at in range(0, _DESIGN.word_width, step)]
        bits = codecs.demodulate(levels, **vars(_DESIGN.signalling))
        if _DESIGN.code == "8b10b":
            bits = bits[bits.index("0011111") :]
            balance = list(accumulate((2 * int(bit) - 1 for bit in bits), initial=-1))
            assert set(balance[::10]) == {-1, 1} and "000000" not in bits and "111111" not in bits
        elif _DESIGN.code == "64b66b":
            lanes.append(codecs.decode_64b66b(bits.lstrip("0")))
        else:
            in_blocks = _DESIGN.precoding and not _DESIGN.signalling.precoding
            options = {"precoding": in_blocks, "data_headers": _DESIGN.code != "flit"}
            lanes.append(codecs.decode_128b130b(bits.lstrip("0"), lane, **options))
    stream = codecs.unstripe(lanes)
    if _DESIGN.code == "flit":
        flits = [stream[at : at + 256] for at in range(0, len(stream) - 255, 256)]
        assert all(flit == codecs.flit(flit[:236]) for flit in flits), "a flit's CRC or FEC is wrong"
        stream = b"".join(flit[:236] for flit in flits)
    if lanes:
        assert sent.strip(b"\0") in stream, "the line does not hold the bytes that were sent"


@cocotb.test
@cocotb.parametrize(attempt=range(2))
async def skew_and_polarity(dut: Any, attempt: int) -> None:
    loop = await _up(dut, skew_bits=32 * _DESIGN.max_skew, inverts=True)
    await loop.send(_BEATS, idle=0.3 * attempt)


@cocotb.test
async def trains_again_after_a_slip(dut: Any) -> None:
    loop = await _up(dut)
    loop.lossy = True
    loop.slip(loop.rng.randrange(_DESIGN.lanes))
    await loop.until(lambda: not dut.rx_up.value, "the slip went unnoticed", 1000)
    await loop.bring_up()
    await loop.send(_BEATS // 2)
    assert loop.count("lock_losses") >= 1


@cocotb.skipif(_DESIGN.code == "flit", reason="flits correct errors")
@cocotb.test
async def breaches_of_the_code_are_counted(dut: Any) -> None:
    loop = await _up(dut)
    loop.lossy = True
    loop.flips[-1] = loop.rng.getrandbits(32 * 60)
    await loop.idle(100)
    assert loop.count("code_errors") >= 1


@cocotb.skipif(_DESIGN.code != "flit", reason="only flits have FEC")
@cocotb.test
async def bursts_are_corrected(dut: Any) -> None:
    loop = await _up(dut)
    for _ in range(6):
        # Precoding lengthens a burst by a symbol.
        burst = loop.rng.getrandbits(14) | 1
        loop.flips[loop.rng.randrange(_DESIGN.lanes)] = burst << 2 * loop.rng.randrange(1024 // _DESIGN.lanes)
        await loop.send(128 // _DESIGN.lanes)
    await loop.idle(200 // _DESIGN.lanes)
    assert loop.count("fec_corrections") >= 6 and loop.count("flit_errors") == 0, _errors(loop)


@cocotb.skipif(not _DESIGN.prbs, reason="no test pattern")
@cocotb.test
async def prbs_counts_each_wrong_bit(dut: Any) -> None:
    await job.start(dut)
    loop = Loop(dut, random.Random(cocotb.RANDOM_SEED), skew_bits=64)
    loop.lossy, dut.prbs_enable.value = True, 1
    await loop.until(lambda: dut.prbs_locked.value, "the checker never locked", 100)
    await loop.idle(50)
    assert loop.count("prbs_errors") == 0
    loop.flips[0] = sum(1 << 50 * flip for flip in range(5))
    await loop.idle(50)
    expected = 5 * (2 if _DESIGN.signalling.precoding else 1)
    assert loop.count("prbs_errors") == expected, f"{loop.count('prbs_errors')} errors, not {expected}"


@cocotb.test
async def reset_under_traffic(dut: Any) -> None:
    before = await _up(dut)
    for _ in range(before.rng.randint(20, 60)):
        await before.step(carry=True)
    await job.reset(dut)
    after = Loop(dut, before.rng)
    await after.bring_up()
    await after.send(_BEATS // 2)
    assert not _errors(after), f"errors on a clean line: {_errors(after)}"
