"""Lab 7: credits, replay and the bandwidth-delay product."""

from functools import cache
from pathlib import Path
from typing import Any, cast

from busloom.app import price_link
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work, number_from
from busloom.rtl import load_design
from busloom.rtl.link import LinkDesign

from .cable import goodput_gbs, watch
from .drawn import Drawn

AMPLE_CREDITS = 32


def _link(path: Path, **overrides: int) -> LinkDesign:
    return cast(LinkDesign, load_design(path, overrides))


@cache
def _given(work: Work[Drawn], *, ample: bool = False) -> LinkDesign:
    return _link(work.given("link.toml"), **{"credits": AMPLE_CREDITS} if ample else {})


def _priced(work: Work[Drawn], payload: int = 256, *, ample: bool = False, ber: float = 0) -> float:
    """The goodput that the handout's command gives."""
    design, cable = _given(work, ample=ample), [work.given("cable.toml")]
    return price_link(
        "cable", payload, design=design, bit_error_rate=ber, catalogues=cable
    ).budget.effective_gbs


def _goodput(name: str, title: str, relative: float, **link: Any) -> Number:
    return Number(name, 5, title, lambda work: _priced(work, **link), relative=relative, unit="GB/s")


def _compare(work: Work[Drawn], name: str, cases: list[dict[str, Any]], tolerance: float) -> None:
    """The student's function ``name``, called with each case, against the RTL."""
    predict, wrong = work.function("model.py", name), []
    for case in cases:
        call = f"{name}({', '.join(f'{key}={value:g}' for key, value in case.items())})"
        predicted = number_from(predict(*case.values()), call)
        design = _given(work, ample=case.get("credits", AMPLE_CREDITS) == AMPLE_CREDITS)
        measured = goodput_gbs(work, design, case["payload"], case["wire_delay"], case.get("ber", 0))
        if not abs(predicted / measured - 1) <= tolerance:
            wrong.append(f"{call} gives {predicted:.4g}, and the RTL carried {measured:.4g} GB/s")
    if wrong:
        share = 1 - len(wrong) / len(cases)
        raise Partial(share * (share >= 0.5), f"{len(wrong)} of {len(cases)} cases are off: {wrong[0]}")


def _predicts_credits(work: Work[Drawn]) -> None:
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


def _predicts_replays(work: Work[Drawn]) -> None:
    cases = [
        {"payload": 4 * work.rng.randint(48, 64), "wire_delay": work.rng.randint(*wire), "ber": ber}
        for wire, ber in (((20, 60), 5e-5), ((100, 200), 1e-5), ((100, 200), 3e-5), ((250, 350), 2e-5))
    ]
    for case in cases:
        case["ber"] = float(f"{case['ber'] * work.rng.uniform(0.7, 1):.2g}")
    _compare(work, "noisy_goodput", cases, 0.15)


def _meets_both(work: Work[Drawn]) -> None:
    drawn, design = work.drawn, _link(work.choices("buffers.toml", ["credits", "max_payload"]))
    if (size := design.credits * design.max_payload) > drawn.buffer_bytes:
        raise CheckError(f"buffers.toml takes {size:,} bytes of buffer; the budget is {drawn.buffer_bytes:,}")
    stall = watch(work, design, drawn.small_write)
    short = [
        f"writes of {payload} bytes get {rate:.4g} GB/s, not {least}"
        + f" (the sender first lacks a credit in cycle {stall})"
        * bool(stall and payload == drawn.small_write)
        for payload, least in drawn.targets.items()
        if (rate := goodput_gbs(work, design, payload)) < least
    ]
    if short:
        raise Partial(0.25 * (len(short) == 1), "; ".join(short))


def tasks(drawn: Drawn) -> list[Task | Question]:
    return [
        _goodput("starved", f"Step 1: the goodput with {drawn.credits} credits", relative=0.01),
        _goodput("ample", "Step 1: the goodput with 32 credits", relative=0.005, ample=True),
        Number(
            "loop",
            5,
            f"Step 2: the credit loop of a packet of {drawn.small_write} bytes",
            lambda work: (
                drawn.credits * drawn.small_write / _priced(work, drawn.small_write) * drawn.clock_ghz
            ),
            relative=0.003,
            unit="cycles",
        ),
        Task("goodput", 25, "Step 2: your model of credits, within 3% of the RTL", _predicts_credits),
        _goodput(
            "noisy",
            f"Step 3: the goodput with 32 credits, at a bit error rate of {drawn.ber:g}",
            relative=0.04,  # any change in the link's timing lets the errors strike other packets
            ample=True,
            ber=drawn.ber,
        ),
        Task("noisy_goodput", 25, "Step 3: your model of replay, within 15% of the RTL", _predicts_replays),
        Task("buffers", 30, "Step 4: one buffer serves small writes and large", _meets_both),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++"])
