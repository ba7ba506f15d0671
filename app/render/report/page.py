"""The report of a run: one HTML file that needs nothing else."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ....models.cluster.collectives import bus_factor, time_s
from ....models.cluster.constants import Constants
from ....models.cluster.groups import place
from ....models.cluster.jobs import precision_on
from ....models.cluster.machine import Machine
from ....models.cluster.networks import Topology
from ....models.cluster.step import PART_NAMES
from ....models.measurement import Measurement
from ....tb.playback import Player
from ...results.cluster import LEVEL_NAMES, CollectiveTime, LibrarySupport, Plans, Run, Service
from ..templates import fill
from .charts import Chart, Series, data_url
from .topology import drawing

OPERATIONS = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "sendrecv")


class NetworkChoice(NamedTuple):
    topology: Topology
    ring_share: float
    """Of the NICs' rate that contention leaves, as is ``alltoall_share``."""
    alltoall_share: float
    usd: float


class Report(NamedTuple):
    run: Run
    curves: dict[str, list[Measurement]]
    """Latency against load, by the design's key."""
    replays: dict[str, Player]
    collectives: list[CollectiveTime]
    libraries: list[LibrarySupport]
    networks: list[NetworkChoice]
    plans: Plans | str
    """Or why there are none, as for ``service``."""
    service: Service | str


def render(report: Report) -> str:
    workload = report.run.step.workload
    machine, spans = workload.machine, sorted({each.ranks for each in report.collectives})
    return fill(
        "report/report.html.jinja",
        **report._asdict(),
        precision=precision_on(machine.gpu, workload.training),
        level_names=LEVEL_NAMES,
        part_names=PART_NAMES,
        latency_charts=_images(_latency_chart(key, curve) for key, curve in report.curves.items()),
        collective_charts=_images(_collective_chart(machine, workload.k, ranks) for ranks in spans),
        drawings=_images([drawing(machine.topology)] if machine.has_network else []),
    )


def _images(charts: Iterable[Chart]) -> list[tuple[str, str]]:
    return [(chart.title, data_url(chart)) for chart in charts]


def _latency_chart(key: str, curve: list[Measurement]) -> Chart:
    loads, latencies = [each.offered for each in curve], [each.latency_mean or math.nan for each in curve]
    series = [Series("", loads, latencies, "marked")]
    return Chart(key, "load, flits a cycle a port", "mean latency, cycles", series)


def _collective_chart(machine: Machine, k: Constants, ranks: int) -> Chart:
    sizes, group = 2.0 ** np.arange(10, 35), place(machine, k, ranks)
    series = []
    for each in OPERATIONS:
        if each != "reduce_scatter":  # its curve is that of all-gather
            label = "all_gather, reduce_scatter" if each == "all_gather" else each
            gbs = sizes * bus_factor(each, ranks) / time_s(each, sizes, group, k) / 1e9
            series.append(Series(label, sizes.tolist(), gbs.round(2).tolist()))
    return Chart(f"Collectives on {ranks:,} GPUs", "size", "bus bandwidth, GB/s", series, "bytes")
