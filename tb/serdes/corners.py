"""Directed tests that take the SerDes through each corner of the plan."""

from typing import Any

import cocotb
from cocotb.triggers import RisingEdge

from .. import job
from . import MOST_TRAINING_WORDS
from .loop import Loop, loop_test

PLAN: Any = job.plan()
DESIGN = PLAN.design
_SYMBOL, _WORD, _MOST_SKEW = DESIGN.signalling.symbol_bits, DESIGN.word_width, 32 * DESIGN.max_skew
_OTHERS = DESIGN.lanes - 1
_BEATS = 100


@cocotb.test
@cocotb.parametrize(late=[symbols[-1] for symbols in PLAN.offsets.values()])
async def every_lane_at_each_offset(dut: Any, late: int) -> None:
    """The latest of them is also inverted."""
    is_last = (late + 1) * _SYMBOL == _WORD
    loop = await Loop.start(dut, lags=[late * _SYMBOL] * DESIGN.lanes, inverted=[is_last] * DESIGN.lanes)
    await loop.send(_BEATS)


@cocotb.skipif(not _OTHERS or not _MOST_SKEW, reason="there is no skew to take out")
@cocotb.test
@cocotb.parametrize(bits=sorted({_SYMBOL, min(32, _MOST_SKEW), _MOST_SKEW}))
async def each_amount_of_skew(dut: Any, bits: int) -> None:
    lags = [bits, *[0] * _OTHERS]
    loop = await Loop.start(dut, lags=lags[::-1] if bits == _MOST_SKEW else lags)
    await loop.send(_BEATS)


@cocotb.skipif(not _OTHERS, reason="one lane has no skew")
@loop_test(lags=[DESIGN.lane_bits * (DESIGN.skew_beats + 24), *[0] * _OTHERS], up=False)
async def too_much_skew_is_counted(loop: Loop) -> None:
    await loop.until(lambda: loop.counters["deskew_errors"], "skew past the limit went unnoticed")
    await loop.idle(2)


@loop_test()
async def long_run_with_extreme_beats(loop: Loop) -> None:
    for _ in range(64):
        await loop.step(beat=(1 << 8 * DESIGN.beat_bytes) - 1)
    await loop.send(_BEATS + PLAN.skip_beats)
    loop.counters.check("a clean line", {})


@cocotb.skipif(DESIGN.code != "flit", reason="only flits have FEC")
@loop_test()
async def a_flit_beyond_correction_is_counted(loop: Loop) -> None:
    loop.lossy = True
    loop.flips[0] = loop.rng.getrandbits(32 * 8)
    await loop.until(lambda: loop.counters["flit_errors"], "a ruined flit went unnoticed", 500)
    await loop.idle(2)


@cocotb.skipif(not DESIGN.prbs, reason="no test pattern")
@loop_test(up=False)
async def data_follows_the_test_pattern(loop: Loop) -> None:
    loop.dut.prbs_enable.value = 1
    await loop.until(lambda: loop.dut.prbs_locked.value, "the checker never locked", 100)
    loop.dut.prbs_enable.value = 0
    await loop.bring_up()
    await loop.send(_BEATS)


@cocotb.skipif(not DESIGN.elastic_buffer, reason="there is one clock")
@loop_test(up=False)
async def a_far_faster_partner_overflows_the_elastic_buffer(loop: Loop) -> None:
    """The line is recorded, and played back on a receive clock that brings beats faster than they leave."""
    # The lock may take longer the second time, so the recording starts with training for the worst case.
    loop.dead = {0: lambda: 0}
    await loop.idle(MOST_TRAINING_WORDS[DESIGN.code] // 4)
    loop.dead = {}
    await loop.bring_up()
    await loop.send(3 * _BEATS)
    assert not loop.counters["elastic_overflows"], "the buffer overflowed between equal clocks"
    # At a whole multiple of the local rate, the clock's watchdog could sample its heartbeat in step.
    period = job.PERIOD_NS * _WORD / DESIGN.lane_bits / 1.9
    await job.start(loop.dut, {clock.name: period for clock in DESIGN.rx_clocks})
    for words in zip(*loop.line, strict=True):
        for lane, word in zip(PLAN.lanes, words, strict=True):
            loop.dut[f"{lane}_rx"].value = word
        await RisingEdge(loop.dut[DESIGN.rx_clock.name])
    assert loop.counters["elastic_overflows"], "beats were lost, and that was not counted"


@cocotb.test
async def reset_during_training(dut: Any) -> None:
    before = await Loop.start(dut, up=False)
    await before.idle(before.rng.randint(4, 16))
    await job.reset(dut)
    after = Loop(dut, before.rng)
    await after.bring_up()
    await after.send(_BEATS)
