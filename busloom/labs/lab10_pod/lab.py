"""Lab 10: all-reduce in a pod, round a ring and in the switch, and then in a training step."""

from busloom.app import train
from busloom.labs import Lab, Number, Question, Task, Work

from . import rtl
from .drawn import PP, TP, Drawn
from .rtl import RING, SWITCH, measured

_SHORT_PART = 8
_MIB = 1 << 20
_BISECTIONS = 9


def _ring_share(chips: int) -> float:
    return 2 * (chips - 1) / chips


def _hop(name: str, title: str, part: int) -> Number:
    def cycles(work: Work[Drawn]) -> float:
        chips = work.drawn.chips
        return measured(work, RING, chips * part) / (2 * (chips - 1))

    return Number(name, 3, f"Step 2: one step of the ring, {title}", cycles, within=2, unit="cycles")


def _large(name: str, title: str, collective: str, flits: int) -> Number:
    title = f"Step 1: an all-reduce of {flits:,} flits {title}"
    return Number(
        name, 3, title, lambda work: measured(work, collective, flits), relative=0.002, unit="cycles"
    )


def _flit_cycles(work: Work[Drawn]) -> float:
    flits = work.drawn.large_flits
    return (measured(work, SWITCH, 2 * flits) - measured(work, SWITCH, flits)) / flits


def _step_s(work: Work[Drawn], *, reduce: bool, bandwidth_gbs: float = 0) -> float:
    bandwidth = f"{bandwidth_gbs or work.drawn.bandwidth_gbs} GB/s"
    changes = {"scale_up.switch.reduce": reduce, "scale_up.bandwidth": bandwidth}
    return train(work.given("cluster.toml"), overrides=changes).step_time_s


def _step(name: str, title: str, *, reduce: bool) -> Number:
    title = f"Step 5: the training step {title}"
    return Number(name, 5, title, lambda work: _step_s(work, reduce=reduce), relative=0.003, unit="s")


def _equal_bandwidth(work: Work[Drawn]) -> float:
    target = _step_s(work, reduce=True)
    low, high = work.drawn.bandwidth_gbs, 2 * work.drawn.bandwidth_gbs
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_slower = _step_s(work, reduce=False, bandwidth_gbs=middle) > target
        low, high = (middle, high) if is_slower else (low, middle)
    return (low + high) / 2


def tasks(drawn: Drawn) -> list[Task | Question]:
    large, within = drawn.large_flits, f"within {rtl.TOLERANCE:.0%} of the RTL"
    activation_bytes = 2 * drawn.seq * drawn.hidden
    all_reduces = 4 * drawn.layers // PP * drawn.micro_batches
    return [
        Number(
            "sent",
            3,
            f"Step 1: what each chip sends in a ring all-reduce of {large:,} flits",
            lambda work: large * _ring_share(drawn.chips),
            relative=0.002,
            unit="flits",
        ),
        _large("ring_large", "round the ring", RING, large),
        _large("switch_large", "in the switch", SWITCH, large),
        Number(
            "flit_cycles", 3, "Step 2: the cycles that each further flit costs", _flit_cycles, within=0.003
        ),
        _hop("short_hop", f"with parts of {_SHORT_PART} flits", _SHORT_PART),
        _hop("full_hop", "with parts of one full packet", drawn.packet_flits),
        Task("switch_cycles", 12, f"Step 3: your model of the sum, {within}", rtl.predicts_the_switch),
        Task("ring_cycles", 20, f"Step 3: your model of the ring, {within}", rtl.predicts_the_ring),
        Task("buffers", 25, "Step 4: one buffer serves small all-reduces and large", rtl.meets_both),
        Number(
            "activations",
            4,
            "Step 5: the size of one all-reduce of tensor parallelism",
            lambda work: activation_bytes / _MIB,
            relative=0.003,
            unit="MiB",
        ),
        Number(
            "ring_bound",
            6,
            "Step 5: the least time that one GPU spends on those in a step, with rings",
            lambda work: all_reduces * activation_bytes * _ring_share(TP) / (drawn.bandwidth_gbs * 1e9),
            relative=0.01,
            unit="s",
        ),
        _step("step_switch", "with a switch that reduces", reduce=True),
        _step("step_ring", "with a switch that does not", reduce=False),
        Number(
            "equal_bandwidth",
            5,
            "Step 5: the bandwidth at which that step is as short as the first",
            _equal_bandwidth,
            relative=0.015,
            unit="GB/s",
        ),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++"])
