"""The time of a collective on a pod, from its keys alone: the cluster model's formulas, with nothing fitted.

The link's analytical model gives those formulas their rate and the latency of a hop. Nothing is simulated.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, permutations
from statistics import fmean

from ...models.cluster import ideal
from ...models.links import AnalyticalModel
from ...models.schedules import SUMS
from ...rtl.link.settings import MAX_CREDITS
from ...rtl.pod import PodDesign
from ...rtl.pod.channels import BUFFER_CYCLES
from ...rtl.pod.nodes import ROUTER_CYCLES
from ..link.shape import shape_of

_SWITCH_CYCLES = {"fifo": 2, "voq": 3}
FORMULAS = {
    "ring-allreduce": ("all_reduce", "ring"),
    "all-gather": ("all_gather", "ring"),
    "reduce-scatter": ("reduce_scatter", "ring"),
    "all-to-all": ("alltoall", "direct"),
    **dict.fromkeys(SUMS, ("all_reduce", "switch")),
}


def packet_flits(design: PodDesign) -> int:
    """The usual size of a collective's packets. With its header, one fills whole link packets."""
    return design.segment_beats if design.topology == "ring" else design.frame_beats - design.header_beats


def part_flits(design: PodDesign, name: str, flits: int) -> int:
    """A sum in the switch takes the data whole. The others cut it into a part for each chip."""
    return flits if name in SUMS else -(-flits // design.chips)


def route(design: PodDesign, source: int, dest: int) -> list[int]:
    """The nodes that a packet visits."""
    chips = design.chips
    if design.has_switch:
        return [source, chips, dest]
    if design.topology == "full_mesh":
        return [source, dest]
    stride = (dest - source) % chips
    steps = range(stride + 1) if 2 * stride + source % 2 <= chips else range(0, stride - chips - 1, -1)
    return [(source + step) % chips for step in steps]


def _routes(design: PodDesign, name: str) -> list[list[int]]:
    chips = range(design.chips)
    pairs = permutations(chips, 2) if name == "all-to-all" else pairwise([*chips, 0])
    return [route(design, *pair) for pair in pairs]


def _loads(design: PodDesign, name: str) -> Counter[tuple[int, int]]:
    """How many routes use each direction of each link."""
    return Counter(link for each in _routes(design, name) for link in pairwise(each))


def _busiest(design: PodDesign, name: str) -> float:
    """What the busiest link carries, over what each chip sends."""
    return max(_loads(design, name).values()) * design.chips / len(_routes(design, name))


def _sent(design: PodDesign, name: str, flits: int) -> float:
    """By each chip."""
    operation, algorithm = FORMULAS[name]
    return float(ideal.load(operation, algorithm, _padded(design, name, flits), design.chips))


def payload_rate(design: PodDesign) -> float:
    """The flits a cycle that one link carries, one way and in its largest packets."""
    return _link(design, design.link.rows).beats_per_cycle


def bound_cycles(design: PodDesign, name: str, flits: int) -> float:
    """The time that links need at their payload rate, or a chip's port at a flit a cycle.

    It is that of shortest paths which load their links evenly, so a ring may halve what goes half way round.
    """
    loads = _loads(design, name)
    share = fmean(loads.values()) * design.chips / len(_routes(design, name))
    return _sent(design, name, flits) * max(1, share / payload_rate(design))


def predicted_cycles(design: PodDesign, name: str, flits: int, size: int | None = None) -> float:
    """In packets of ``size`` flits, on wires with no errors, to receivers that are always ready."""
    part, sent, loads = part_flits(design, name, flits), _sent(design, name, flits), _loads(design, name)
    size, header = min(part, size or packet_flits(design)), design.header_beats
    # Packets that fill whole link packets cross a link as one long frame would.
    frame = size if (size + header) % design.link.rows else part
    link = _link(design, frame + header * -(-frame // size))
    is_two_way = any((far, near) in loads for near, far in loads)
    frames = round(sent * _busiest(design, name)) / frame
    rate = sent / max(sent, link.stream_cycles(frames, design.link.beats_between_acks * is_two_way))
    # Routes differ only in a ring's all-to-all, where the longest go first.
    hops = [hop_cycles(design, size, len(each) - 1, is_sum=name in SUMS) for each in _routes(design, name)]
    operation, algorithm = FORMULAS[name]
    hop = fmean(hops) + _stall(design, size, None if algorithm == "ring" else rate)
    time = ideal.time(operation, algorithm, _padded(design, name, flits), design.chips, rate, hop, size)
    return max(float(time), *hops)


def _stall(design: PodDesign, flits: int, rate: float | None) -> float:
    """What waiting for credits adds to the time to send a packet: at ``rate``, or on an idle link."""
    beats = flits + design.header_beats
    ample = AnalyticalModel(replace(shape_of(design.link), credits=MAX_CREDITS), beats * design.beat_bytes)
    return max(0, (flits / rate if rate else _link(design, beats).stream_cycles(1)) - ample.stream_cycles(1))


def hop_cycles(design: PodDesign, flits: int, links: int, *, is_sum: bool = False) -> float:
    """From a packet's creation until its receiver can act on it, in a pod that carries nothing else."""
    beats = flits + design.header_beats
    first = min(beats, design.link.rows)
    # A link passes on the first of a frame's packets as it comes out, with the others close behind.
    whole, head = (_link(design, each).latency + 1 for each in (beats, first))
    crossing = whole + (links - 1) * (head - first)
    if design.has_switch:
        switch = design.switch.sum_latency if is_sum else _SWITCH_CYCLES[design.switch.queues]
        return crossing + switch + design.header_beats
    if design.topology == "ring":
        crossing += (links + 1) * BUFFER_CYCLES + links * design.header_beats - 1
    return crossing + ROUTER_CYCLES


def _padded(design: PodDesign, name: str, flits: int) -> int:
    return part_flits(design, name, flits) * (1 if name in SUMS else design.chips)


def _link(design: PodDesign, beats: int) -> AnalyticalModel:
    return AnalyticalModel(shape_of(design.link), beats * design.beat_bytes)
