"""Tests of a receiver against a partner that bends and breaks each rule of its code."""

from collections.abc import AsyncIterator, Sequence
from itertools import product
from typing import Any, TypeVar

import cocotb

from .. import job
from . import shortest_reset
from .partner import Partner
from .reference_encoder import (
    COM,
    END_OF_DATA,
    FTS,
    SET_HEADER,
    SKP,
    Reference8b10b,
    Reference64b66b,
    flipped,
    reference_encoders,
)

Case = TypeVar("Case")
_DESIGN = job.current().design
_CODE = _DESIGN.code if reference_encoders(_DESIGN) else None
_IS_SLOW = _DESIGN.word_width < 16 or "Icarus" in (cocotb.SIM_NAME or "")
_SOME = range(1, 40)
_SYMBOLS = _DESIGN.lane_bits // 8
_K = Reference8b10b.K
_CONTROLS = [_K | code for code in (*range(0x1C, 0x100, 0x20), 0xF7, 0xFB, 0xFD, 0xFE)]


def _cases(far: Partner, cases: Sequence[Case]) -> list[Case]:
    """All of them, shuffled; only two where the simulation is slow."""
    return far.rng.sample(cases, min(len(cases), 2) if _IS_SLOW else len(cases))


@job.fixture
async def trained_test(dut: Any) -> AsyncIterator[Partner]:
    await job.start(dut)
    rng = job.rng()
    far = Partner(dut, rng, lag_bits=rng.randrange(_DESIGN.geared_bits))
    await far.train()
    await far.settle("training")
    yield far


async def _breaks(far: Partner, what: str, **events: int | range) -> None:
    far.expect_a_break()
    await far.settle(what, lock_losses=1, **events)
    await far.train()
    await far.settle("training again", **{name: range(2) for name in events if name == "deskew_errors"})


@cocotb.skipif(_CODE != "128b130b", reason="another code")
@cocotb.test
async def one_eieos_locks_at_every_offset(dut: Any) -> None:
    await job.start(dut)
    rng = job.rng()
    for lag in _cases(Partner(dut, rng), range(_DESIGN.geared_bits)):
        far = Partner(dut, rng, lag_bits=lag)
        far.shortest_training()
        await far.settle(f"one training at offset {lag}")
        await job.reset(dut, cycles=shortest_reset(_DESIGN))


@cocotb.skipif(_CODE != "128b130b", reason="another code")
@cocotb.test
@cocotb.parametrize(lag=[0, 1])
async def skips_of_every_length_at_every_offset(dut: Any, lag: int) -> None:
    """Each header moves the offset on by two bits, so 16 SKPs, one in three blocks, meet every other one.

    Wide lanes have twice as many offsets, and take only SKPs of the usual length.
    """
    await job.start(dut)
    far = Partner(dut, job.rng(), lag_bits=lag)
    await far.train()
    for beats in _cases(far, [4, 4] if _DESIGN.is_wide else range(2, 7)):
        for _ in range(2 if _IS_SLOW else 16):
            far.data()
            far.end_data()
            far.send(lambda lane, beats=beats: lane.skip(beats, near_miss=sum(range(beats - 2))))
    await far.settle("clean SKPs")


@cocotb.skipif(_CODE != "128b130b", reason="another code")
@trained_test()
async def each_wrong_bit_around_a_skip_is_counted(far: Partner) -> None:
    token = int.from_bytes(END_OF_DATA, "little")
    for bit in (bits := _cases(far, range(32))):
        far.end_data((token ^ 1 << bit).to_bytes(4, "little"))
        far.send(lambda lane: lane.skip())
    await far.settle("wrong bits in the token before a SKP", code_errors=len(bits))
    for bit in (bits := _cases(far, range(106, 130))):
        far.end_data()
        far.send(lambda lane: lane.skip(), lambda lane, bit=bit: flipped(lane.skip(), bit))
    await far.settle("wrong bits at the end of a SKP", code_errors=len(bits))


@cocotb.skipif(_CODE != "128b130b", reason="another code")
@trained_test()
async def a_bad_header_or_an_unknown_set_drops_the_lock(far: Partner) -> None:
    for bit in _cases(far, range(2)):
        far.send(lambda lane: lane.data(bytes(16)), lambda lane, bit=bit: flipped(lane.data(bytes(16)), bit))
        await _breaks(far, "a bad header", code_errors=_SOME, deskew_errors=range(2))
    names = [known ^ 1 << bit for known in (0x00, 0x1E, 0xE1, 0xAA) for bit in range(8)]
    for name in _cases(far, names)[:12]:
        unknown = SET_HEADER + f"{name:08b}"[::-1]
        far.send(lambda lane: lane.data(bytes(16)), lambda lane, set=unknown: set + lane.data(bytes(16))[10:])
        await _breaks(far, f"the ordered set {name:#x}", code_errors=_SOME, deskew_errors=range(2))


@cocotb.skipif(_CODE != "64b66b", reason="another code")
@trained_test()
async def each_unknown_control_block_is_counted(far: Partner) -> None:
    code = Reference64b66b
    known = (code.IDLE, code.ORDERED_SET, code.ORDERED_SET | 0xFF00, code.START)
    for block in (blocks := _cases(far, [each ^ 1 << bit for each in known for bit in range(16)])):
        far.send(lambda lane: lane.skip(), lambda lane, block=block: lane.block(SET_HEADER, block))
        far.data()
    await far.settle("unknown control blocks", code_errors=len(blocks))


@cocotb.skipif(_CODE != "64b66b" or _DESIGN.lanes > 1, reason="it aims at one lane of 64b/66b")
@trained_test()
async def sixteen_bad_headers_in_64_drop_the_lock(far: Partner) -> None:
    """The windows of 64 may start anywhere, so the pattern repeats with that period."""
    for bad, windows in ((15, 3), (16, 2)):
        places = far.rng.sample(range(64), bad)
        for at in range(64 * windows):
            if at % 64 in places:
                far.corrupted_data(lambda lane: lane.block(far.rng.choice(["00", "11"]), 0))
            else:
                far.data()
        if bad == 15:
            far.data(64)
            await far.settle("15 bad headers in each 64", code_errors=bad * windows)
    await _breaks(far, "16 bad headers in each 64", code_errors=range(16, 40))


@cocotb.skipif(_CODE != "64b66b" or _IS_SLOW, reason="it takes long, and is for 64b/66b")
@cocotb.test
async def lock_takes_64_good_headers(dut: Any) -> None:
    """At offset 0 the receiver starts on the blocks' edges, and a bad header sends it round again."""
    await job.start(dut)
    far = Partner(dut, job.rng())
    for _ in range(12):
        far.training(31)
        far.send(lambda lane: lane.train(False))
        far.send(lambda lane: lane.block("00", lane.ORDERED_SET))
        await far.flush()
        assert not dut.tx_up.value, "63 good headers gave a lock"


def _with_symbol(far: Partner, place: int, encode: Any) -> None:
    """A beat of data in which one symbol is encoded by ``encode(lane, byte)``, and then enough clean ones."""

    def odd(lane: Any) -> str:
        payload = lane.scrambled(far.rng.randbytes(_SYMBOLS))
        return "".join(
            encode(lane, byte) if at == place else lane.symbols(byte) for at, byte in enumerate(payload)
        )

    far.corrupted_data(odd)
    far.data(5)


@cocotb.skipif(_CODE != "8b10b", reason="another code")
@trained_test()
async def each_bad_symbol_is_counted_once(far: Partner) -> None:
    legal = set()
    for is_positive, symbol in product((False, True), (*range(256), *_CONTROLS)):
        (encoder := Reference8b10b()).is_positive = is_positive
        legal.add(encoder.symbols(symbol))
    illegal = [word for word in map("{:010b}".format, range(1024)) if word not in legal]

    for word in (words := _cases(far, illegal)[:160]):
        _with_symbol(far, far.rng.randrange(_SYMBOLS), lambda lane, byte, word=word: word)
    await far.settle("illegal symbols", code_errors=len(words))

    def other_disparity(lane: Any, byte: int) -> str:
        lane.is_positive ^= True
        return lane.symbols(byte & 0xE0 | far.rng.choice([0, 1, 2, 4, 7, 8, 15, 16, 23, 24, 27, 29, 30, 31]))

    for place in (places := _cases(far, [*range(_SYMBOLS)] * 6)):
        _with_symbol(far, place, other_disparity)
    await far.settle("symbols of the wrong disparity", code_errors=len(places))
    for place, code in (codes := _cases(far, [*product(range(_SYMBOLS), _CONTROLS)])):
        _with_symbol(far, place, lambda lane, byte, code=code: lane.symbols(code))
    await far.settle("control codes among data", code_errors=len(codes))


@cocotb.skipif(_CODE != "8b10b", reason="another code")
@trained_test()
async def one_wrong_symbol_neither_hides_a_set_nor_makes_one(far: Partner) -> None:
    errors, patterns, half = 0, [*product((False, True), repeat=_SYMBOLS)][1:], _SYMBOLS // 2
    # Of a wide beat's many, only those with at most two wrong symbols.
    patterns = [each for each in patterns if each.count(False) <= 2 or half == 2]
    for filler, right, mistake in _cases(far, [*product((SKP, FTS), patterns, range(3))]):
        codes = [_K | COM, *[_K | filler] * (_SYMBOLS - 1)]
        symbols = [
            code if ok else (code - _K, 0, _K | 0x7C)[mistake] for code, ok in zip(codes, right, strict=True)
        ]
        is_set = all(right[:half]) or all(right[half:])

        def encode(
            lane: Any, symbols: Sequence[int] = symbols, filler: int | None = filler if is_set else None
        ) -> str:
            _ = lane.ordered_set(filler) if filler else lane.scrambled(bytes(_SYMBOLS))
            return lane.symbols(*symbols)

        if is_set:
            far.send(lambda lane, filler=filler: lane.symbols(*lane.ordered_set(filler)), encode)
        else:
            far.corrupted_data(encode)
            errors += 1
        far.data(5)
    identifier = b"\x4a" * (_SYMBOLS - 2)
    far.corrupted_data(lambda lane: (lane.scrambled(bytes(_SYMBOLS)), lane.symbols(COM, 0, *identifier))[1])
    for bit in (bits := _cases(far, range(8 * _SYMBOLS - 8))):
        nearly = bytearray([far.rng.choice([0, 0xFF]), *identifier])
        nearly[bit // 8] ^= 1 << bit % 8
        far.corrupted_data(
            lambda lane, rest=nearly: (lane.scrambled(bytes(_SYMBOLS)), lane.symbols(_K | COM, *rest))[1]
        )
        far.data(5)
    await far.settle("sets with wrong symbols", code_errors=errors + len(bits))


@cocotb.skipif(_CODE != "8b10b" or _DESIGN.lanes > 1, reason="it aims at one lane of 8b/10b")
@trained_test()
async def four_bad_beats_in_a_row_drop_the_lock(far: Partner) -> None:

    def bad_beats(count: int) -> None:
        for _ in range(count):
            far.corrupted_data(lambda lane: lane.symbols(*lane.scrambled(bytes(_SYMBOLS))[:-1]) + "1" * 10)

    for _ in range(2):
        bad_beats(3)
        await far.settle("three bad beats", code_errors=3)
    bad_beats(4)
    await _breaks(far, "four bad beats", code_errors=4)


@cocotb.skipif(not _CODE, reason="there is no reference partner")
@trained_test()
async def training_interrupts_data(far: Partner) -> None:
    """And data that no start announced is not taken."""
    far.expect_a_break()
    far.training(2, asks=True)
    await far.settle("data with no start", lock_losses=1)
    assert not far.dut.tx_up.value, "it sends data while its own receiver is untrained"
    await far.train()
    await far.settle("training again")


@cocotb.skipif(_CODE not in ("8b10b", "64b66b"), reason="a corrupted block drops the lock of this code")
@trained_test()
async def training_outlasts_a_corrupted_block(far: Partner) -> None:
    far.expect_a_break()
    far.training(2 + _DESIGN.hold_off_cycles // 2)  # a shorter one would pass for data with wrong headers
    far.send(lambda lane: lane.train(False), lambda lane: flipped(lane.train(False), 0))
    far.send(lambda lane: lane.start())
    far.data(40)
    await far.flush()
    assert far.dut.rx_up.value, "one wrong bit before the start undid the training"


@cocotb.skipif(not _CODE or _DESIGN.lanes == 1, reason="it needs the reference partner, and several lanes")
@trained_test()
async def a_skip_on_one_lane_is_a_deskew_error(far: Partner) -> None:
    for _ in range(1 if _IS_SLOW else 3):
        far.end_data()
        far.send(lambda lane: lane.data(bytes(lane.BLOCK_BYTES)), lambda lane: lane.skip())
        await _breaks(far, "a SKP on one lane", deskew_errors=range(1, 3), code_errors=range(3))
