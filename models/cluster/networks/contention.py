"""The share of its NIC's rate that each sender keeps, when all of them send at once.

A collective runs at the pace of its slowest flow, so what counts is the worst cable in the whole network.
"""

import math
from functools import cache
from typing import NamedTuple

from .base import Pattern, Stage, Topology


class Contention(NamedTuple):
    share: float
    where: str
    """The cables that set ``share``; empty where nothing contends."""


def contention(topology: Topology, pattern: Pattern, *, adaptive: bool) -> Contention:
    if pattern.members < 2:
        return Contention(1, "")
    peers = pattern.members - 1 if pattern.kind == "alltoall" else 1
    if topology.network.placement == "scattered":
        pattern = Pattern("alltoall", topology.nodes)
    flows = peers * topology.network.flows
    stages = [stage for stage in topology.stages(pattern, adaptive) if stage.traffic > 0]
    loads = [(_worst_load(topology, stage, flows, adaptive), stage.name) for stage in stages]
    load, where = max(loads, default=(0, ""))
    return Contention(1 / load, where) if load > 1 + 1e-9 else Contention(1, "")


def _worst_load(topology: Topology, stage: Stage, flows: int, adaptive: bool) -> float:
    """NIC rates on the busiest cable of ``stage``, over that cable's own speed."""
    network = topology.network

    def in_worst_bundle(faults: int) -> float:
        if not faults:
            return 0
        chance = min(faults / topology.switch_cables, 1)
        return max(expected_most(math.ceil(stage.cables), chance, round(stage.bundles)), 1)

    failed, slow = in_worst_bundle(network.failed_links), in_worst_bundle(network.slow_links)
    # With a whole bundle down, traffic goes round by another, at two cables for one.
    cables = max(stage.cables - failed, 0.5)
    if adaptive:
        return stage.traffic / max(
            cables - slow * (1 - network.slow_link_speed), cables * network.slow_link_speed
        )

    def hashed(among: float) -> float:
        count = math.ceil(stage.traffic * flows)
        return stage.traffic * expected_most(count, min(1 / cables, 1), round(among)) / count / min(cables, 1)

    # A hash takes no notice of a cable's speed.
    on_slow = hashed(network.slow_links) / network.slow_link_speed if slow else 0
    return max(hashed(stage.cables * stage.bundles), on_slow)


@cache
def expected_most(trials: int, chance: float, samples: int) -> float:
    """The mean of the largest of ``samples`` binomial counts: the fullest of many bins."""
    if chance >= 1:
        return trials
    mean = trials * chance
    spread = math.sqrt(mean * (1 - chance))
    if mean > 1000:
        return mean + spread * math.sqrt(2 * math.log(samples))
    first = max(int(mean - 8 * spread), 0)
    most, at_most = float(first), 0.0
    for count in range(first, min(trials, int(mean + 8 * spread) + 20)):
        ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
        at_most += math.exp(ways + count * math.log(chance) + (trials - count) * math.log1p(-chance))
        most += 1 - min(at_most, 1) ** samples
    return most
