"""Each student's placement of ranks, sizes, training job and budget."""

from dataclasses import dataclass
from typing import NamedTuple

from busloom.labs import draw

MESH_SIDE = 4


class Job(NamedTuple):
    layers: int
    nodes: int
    global_batch: int


_COMMON_JOB = Job(80, 24, 384)
_JOBS = [
    (48, 12, 240), (48, 20, 160), (48, 20, 400), (48, 20, 480), (48, 28, 224), (48, 28, 336), (48, 28, 560),
    (48, 32, 384), (48, 32, 640), (48, 40, 640), (48, 40, 960), (48, 44, 1056), (48, 48, 960), (52, 12, 96),
    (52, 12, 288), (52, 16, 256), (52, 20, 160), (52, 28, 560), (52, 32, 256), (52, 32, 640), (52, 32, 768),
    (52, 36, 288), (52, 44, 880), (56, 20, 240), (56, 28, 560), (56, 32, 384), (56, 36, 720), (56, 40, 320),
    (56, 48, 768), (56, 48, 960), (56, 48, 1152), (60, 12, 144), (60, 12, 240), (60, 16, 256), (60, 16, 320),
    (60, 20, 160), (60, 20, 480), (60, 28, 224), (60, 28, 672), (60, 32, 640), (60, 36, 288), (60, 36, 720),
    (60, 40, 640), (60, 40, 960), (60, 44, 704), (60, 44, 880), (60, 48, 1152), (64, 16, 256), (64, 40, 320),
    (64, 44, 352), (68, 20, 160), (68, 28, 560), (68, 32, 384), (68, 32, 512), (68, 36, 720), (68, 40, 800),
    (68, 48, 384), (68, 48, 576), (72, 12, 288), (72, 16, 128), (72, 16, 256), (72, 20, 320), (72, 28, 336),
    (72, 32, 384), (72, 32, 512), (72, 32, 640), (72, 40, 320), (72, 40, 960), (72, 44, 704), (72, 44, 880),
    (72, 48, 384), (88, 16, 128), (88, 20, 320), (96, 32, 256), (96, 36, 288), (96, 44, 352), (104, 16, 384),
]  # fmt: skip
"""In step 4 of each, the best layout for the fast network is 30% or more too slow, and one of the eight that
``plan`` lists for the thin one is near enough."""

_PLACEMENTS = [
    tuple(pow(3, stride * rank + shift, 17) - 1 for rank in range(16))
    for stride in range(1, 16, 2)
    for shift in range(16)
]
"""The powers of 3 modulo 17 take each value once, and ranks that differ in one bit end up far apart."""


@dataclass(frozen=True)
class Drawn:
    placement: tuple[int, ...] = draw(tuple(range(16)), _PLACEMENTS)
    """Each rank's node of the mesh."""
    mesh_flits: int = draw(64, range(192, 1025, 16))
    small_mib: int = draw(1, [*range(2, 14), *range(20, 33)])
    """On 20 nodes, a size in the gap would have the common version's answer."""
    large_mib: int = draw(256, range(24, 161, 4))
    job: Job = draw(_COMMON_JOB, map(Job._make, _JOBS))
    budget_usd: int = draw(3_500_000, range(2_500_000, 4_500_001, 50_000))
    usd_per_kw: int = draw(29_000, range(25_000, 33_001, 1000))
    """About what the supplier's nodes have, so that either limit may be the one that binds."""

    @property
    def power_kw(self) -> int:
        return self.budget_usd // self.usd_per_kw

    @property
    def model(self) -> str:
        """As a system file gives it."""
        layers = self.job.layers
        return '"llama3-70b"' if layers == _COMMON_JOB.layers else f'{{ preset = "llama3-70b", {layers = } }}'

    @property
    def rank_rows(self) -> list[list[int]]:
        """The rank at each node, row by row."""
        ranks = sorted(range(len(self.placement)), key=self.placement.__getitem__)
        return [ranks[start : start + MESH_SIDE] for start in range(0, len(ranks), MESH_SIDE)]
