"""Lab 7: credits, replay and the bandwidth-delay product."""

from functools import cache
from typing import Any

from busloom.app.links.price import price_link
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work, number_from
from busloom.rtl.kinds import load_as
from busloom.rtl.link import LinkDesign

from .cable import goodput_gbs, watch

AMPLE_CREDITS = 32
BUFFER_BYTES = 3072
TARGETS = {64: 2.8, 2560: 3.33}
"""The least goodput in GB/s for the student's design, by the size of a write."""

_ERRORS = 3e-5


def _link(source: Any, **overrides: int) -> LinkDesign:
    return load_as(LinkDesign, source, overrides, otherwise="has no credits")


@cache
def _given(work: Work, *, ample: bool = False) -> LinkDesign:
    return _link(work.given("link.toml"), **{"credits": AMPLE_CREDITS} if ample else {})


def _priced(work: Work, payload: int = 256, *, ample: bool = False, ber: float = 0) -> float:
    """The goodput that the handout's command gives."""
    design, cable = _given(work, ample=ample), [work.given("cable.toml")]
    return price_link(
        "cable", payload, design=design, bit_error_rate=ber, catalogues=cable
    ).budget.effective_gbs


def _goodput(name: str, title: str, relative: float, **link: Any) -> Number:
    return Number(name, 5, title, lambda work: _priced(work, **link), relative=relative, unit="GB/s")


def _compare(work: Work, name: str, cases: list[dict[str, Any]], tolerance: float) -> None:
    """The student's function ``name``, called with each case, against the RTL."""
    predict, wrong = work.function("model.py", name), []
    for case in cases:
        call = f"{name}({', '.join(f'{key}={value:g}' for key, value in case.items())})"
        predicted = number_from(predict(*case.values()), call)
        design = _given(work, ample=case.get("credits", AMPLE_CREDITS) == AMPLE_CREDITS)
        measured = goodput_gbs(design, case["payload"], work.seed, case["wire_delay"], case.get("ber", 0))
        if not abs(predicted / measured - 1) <= tolerance:
            wrong.append(f"{call} gives {predicted:.4g}, and the RTL carried {measured:.4g} GB/s")
    if wrong:
        share = 1 - len(wrong) / len(cases)
        raise Partial(share * (share >= 0.5), f"{len(wrong)} of {len(cases)} cases are off: {wrong[0]}")


def _predicts_credits(work: Work) -> None:
    """Short wires and long ones, with small packets and large: both sides of the knee."""
    cases = [
        {
            "credits": design.credits,
            "payload": 4 * work.rng.randint(*words),
            "wire_delay": work.rng.randint(*wire),
        }
        for design in (_given(work), _given(work, ample=True))
        for words, wire in (((8, 20), (5, 40)), ((8, 24), (200, 500)), ((40, 64), (200, 500)))
    ]
    _compare(work, "goodput", cases, 0.03)


def _predicts_replays(work: Work) -> None:
    cases = [
        {"payload": 4 * work.rng.randint(48, 64), "wire_delay": work.rng.randint(*wire), "ber": ber}
        for wire, ber in (((20, 60), 5e-5), ((100, 200), 1e-5), ((100, 200), 5e-5), ((250, 350), 2e-5))
    ]
    for case in cases:
        case["ber"] = float(f"{case['ber'] * work.rng.uniform(0.7, 1):.2g}")
    _compare(work, "noisy_goodput", cases, 0.15)


def _meets_both(work: Work) -> None:
    design = _link(work.choices("buffers.toml", ["credits", "max_payload"]))
    if (size := design.credits * design.max_payload) > BUFFER_BYTES:
        raise CheckError(f"buffers.toml takes {size:,} bytes of buffer; the budget is {BUFFER_BYTES:,}")
    stall = watch(work, design, min(TARGETS))
    short = [
        f"writes of {payload} bytes get {rate:.3f} GB/s, not {least}"
        + f" (the sender first lacks a credit in cycle {stall})" * bool(stall and payload == min(TARGETS))
        for payload, least in TARGETS.items()
        if (rate := goodput_gbs(design, payload, work.seed)) < least
    ]
    if short:
        raise Partial(0.25 * (len(short) == 1), "; ".join(short))


def tasks(drawn: object) -> list[Task | Question]:
    return [
        _goodput("starved", "Step 1: the goodput with 4 credits", relative=0.01),
        _goodput("ample", "Step 1: the goodput with 32 credits", relative=0.005, ample=True),
        Number(
            "loop",
            5,
            "Step 2: the credit loop of a 64-byte packet",
            lambda work: _given(work).credits * 64 / _priced(work, 64),
            relative=0.003,
            unit="cycles",
        ),
        Task("goodput", 25, "Step 2: your model of credits, within 3% of the RTL", _predicts_credits),
        _goodput(
            "noisy",
            f"Step 3: the goodput with 32 credits, at a bit error rate of {_ERRORS:g}",
            relative=0.01,
            ample=True,
            ber=_ERRORS,
        ),
        Task("noisy_goodput", 25, "Step 3: your model of replay, within 15% of the RTL", _predicts_replays),
        Task("buffers", 30, "Step 4: one buffer serves small writes and large", _meets_both),
    ]


LAB = Lab(tasks, tools=["verilator", "c++"])
