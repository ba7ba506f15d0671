"""The formulas that price a real cluster, held to a pod. A cycle is a nanosecond, and a flit is a byte."""

import pytest
from busloom.models.cluster import collectives, ideal
from busloom.models.cluster.constants import unfitted
from busloom.models.cluster.groups import place
from busloom.models.cluster.machine import Efficiency, stock
from busloom.models.schedules import SUMS
from busloom.rtl import load_design
from busloom.tb.pod import timing
from busloom.tb.pod.collectives import measure_collective
from support import slow

POD = load_design("pod_8")
RATE, LARGE = timing.payload_rate(POD), 1 << 15
NO_LIBRARY = {
    **unfitted(),
    **dict.fromkeys(["nvlink4_pace", "chunk_us", "local_copy"], 0),
    **dict.fromkeys(["nvlink4_efficiency", "alltoall_efficiency", "kernel_share"], 1),
    # A GPU sends its share of the sum once more, which a pod's switch multicasts by itself.
    "nvls_efficiency": 1 + 1 / POD.chips,
}


def in_the_rtl(design, name, flits):
    return measure_collective(design, name, flits).cycles


def option_for(name, flits, share):
    """With the share of a link's payload rate that the pod reaches, and its hop, as `run` passes them on."""
    operation, algorithm = timing.FORMULAS[name]
    packet = min(timing.part_flits(POD, name, flits), timing.packet_flits(POD))
    hop = timing.hop_cycles(POD, packet, 2, is_sum=name in SUMS)
    # Only a ring waits for the end of each packet. The others count its beats among those that they send.
    hop -= (algorithm != "ring") * packet / (RATE * share)
    machine = stock(
        "dgx-h100", POD.chips, scale_up_gbs=RATE, up=Efficiency(1, share, share, share, hop * 1e-9)
    )
    options = collectives.options(operation, flits, place(machine, NO_LIBRARY, POD.chips), NO_LIBRARY)
    wanted = algorithm.replace("switch", "nvls"), "Simple"
    return next(each for each in options if (each.algorithm, each.protocol) == wanted)


@pytest.mark.parametrize("cycles_of", [timing.predicted_cycles, slow(in_the_rtl)])
@pytest.mark.parametrize("name", ["ring-allreduce", "all-gather", "all-to-all", "switch-allreduce"])
def test_with_no_library_the_clusters_formulas_give_the_pods_time(name, cycles_of):
    """But for the knee of a ring, which the cluster's formula rounds off. Its two terms hold there too."""
    formula = timing.FORMULAS[name]
    share = ideal.load(*formula, LARGE, POD.chips) / cycles_of(POD, name, LARGE) / RATE
    # A level has one efficiency, that of full packets, so an all-to-all needs one for each peer.
    for flits in (8, 32, 128) * (name != "all-to-all") + (504, 2048, 8192, 2 * LARGE):
        cycles, option = cycles_of(POD, name, flits), option_for(name, flits, share)
        time, latency, sending = (1e9 * each for each in (option.time, option.latency, option.scale_up))
        if option.algorithm == "ring" and 1 / 8 < latency / sending < 8:
            assert 0.95 * cycles < time < 1.6 * cycles
            rate, hop = (
                ideal.load(*formula, flits, POD.chips) / sending,
                latency / ideal.hops(*formula, POD.chips),
            )
            packet = min(flits / POD.chips, timing.packet_flits(POD))
            time = ideal.time(*formula, flits, POD.chips, rate, hop, packet)
        assert time == pytest.approx(cycles, rel=0.05), flits
