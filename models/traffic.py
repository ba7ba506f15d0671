"""Synthetic traffic. The patterns and the definitions of load and latency are BookSim's."""

from collections.abc import Sequence
from math import prod
from typing import Literal, NamedTuple

from pydantic import Field

from ..base.errors import InputError
from ..base.schema import Schema

Pattern = Literal[
    "uniform",
    "transpose",
    "bitcomp",
    "bitrev",
    "shuffle",
    "tornado",
    "neighbor",
    "hotspot",
    "straight",
    "incast",
]

HOTSPOT_SHARE = 0.1


class Packet(NamedTuple):
    source: int
    dest: int
    flits: int
    created: int
    """The cycle in which it joins its source's queue, and may be offered."""


class Trip(NamedTuple):
    """A packet, and the cycles of the handshakes that moved its head in, its head out and its tail out."""

    source: int
    dest: int
    flits: int
    created: int
    injected: int
    first: int
    delivered: int


class Traffic(Schema):
    """What the sources send, and for how long it is watched."""

    pattern: Pattern = "uniform"
    """Where packets go. ``straight`` is from each source to the same number; ``incast``, from all to 0."""
    load: float = Field(gt=0, le=1)
    """Flits that each source offers in a cycle."""
    packet_flits: int = Field(4, ge=1, le=65536)
    process: Literal["bernoulli", "periodic"] = "bernoulli"
    """When packets are created: by one trial in each cycle, or evenly spaced."""
    access: Literal["read", "write"] = "read"
    """What a packet is on a memory-mapped fabric: one burst of this kind."""
    sink_ready: float = Field(1.0, gt=0, le=1)
    """The share of cycles, drawn at random, in which a sink takes a flit."""
    cycles: int = Field(20_000, ge=100, le=10**9)
    """Measured, after the warm-up."""
    warmup: int = Field(2_000, ge=0, le=10**9)
    seed: int = Field(1, ge=0, lt=1 << 63)


def favourites(pattern: Pattern, grid: Sequence[int], destinations: int) -> tuple[list[int], float]:
    """Each source's own destination, and the share of its packets that go there; the rest are uniform.

    Sources are numbered along ``grid``, x first. With fewer destinations than sources, numbers wrap round.
    """
    nodes = range(prod(grid))
    if pattern in ("uniform", "incast"):
        return [0 for _ in nodes], float(pattern == "incast")
    if pattern == "hotspot":
        centre = _number([k // 2 for k in grid], grid) if destinations == len(nodes) else destinations // 2
        return [centre for _ in nodes], HOTSPOT_SHARE
    return [_permute(pattern, node, grid) % destinations for node in nodes], 1.0


def _permute(pattern: Pattern, node: int, grid: Sequence[int]) -> int:
    place = [node // prod(grid[:axis]) % k for axis, k in enumerate(grid)]
    if pattern == "straight":
        return node
    if pattern in ("tornado", "neighbor"):
        steps = [(k + 1) // 2 - 1 if pattern == "tornado" else 1 for k in grid]
        return _number([(x + step) % k for x, step, k in zip(place, steps, grid, strict=True)], grid)
    if pattern == "transpose" and len(grid) == 2 and grid[0] == grid[1]:
        return _number(place[::-1], grid)

    count = prod(grid)
    bits = count.bit_length() - 1
    if count != 1 << bits or (pattern == "transpose" and bits % 2):
        needs = "a square number of sources" if pattern == "transpose" else "a power of two of sources"
        shape = "×".join(map(str, grid))
        raise InputError(
            f"{pattern} needs {needs}, not {shape}; use uniform, tornado or neighbor", key="pattern"
        )
    digits = format(node, f"0{bits}b")
    if pattern == "bitcomp":
        return count - 1 - node
    turn = 1 if pattern == "shuffle" else bits // 2
    return int(digits[::-1] if pattern == "bitrev" else digits[turn:] + digits[:turn], 2)


def _number(place: Sequence[int], grid: Sequence[int]) -> int:
    return sum(x * prod(grid[:axis]) for axis, x in enumerate(place))
