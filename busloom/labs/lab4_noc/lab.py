"""Lab 4: latency against load, virtual channels, and the bounds."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work, number_from
from busloom.labs.networks import CYCLES_SHOWN, mesh, require_latency, watch
from busloom.models.measurement import Measurement
from busloom.models.schedules import Schedule
from busloom.models.traffic import Packet, Traffic
from busloom.rtl.noc import MeshDesign
from busloom.tb.measure import measure_once, trips
from busloom.tb.noc.network import RouterNetwork

BUFFER_FLITS = 12
FREE_KEYS = ("virtual_channels", "buffer_depth", "routing")

Pairs = tuple[tuple[int, int], ...]

_GENTLE_LOAD = 0.04
"""Twenty flows at this load fill no link, so each link's share of cycles counts its flows."""
_APART = 60
"""Cycles between packets that are not to meet."""


def _given(work: Work, **overrides: int) -> MeshDesign:
    return mesh(work.given("mesh.toml"), **overrides)


def _point(work: Work, router: Mapping[str, int] | None = None, **traffic: Any) -> Measurement:
    return measure_once(_given(work, **router or {}), Traffic(seed=work.seed, **traffic))


def _zero_load_latency(work: Work) -> None:
    predict, design = work.function("bounds.py", "zero_load_latency"), _given(work)
    nodes, traffic = range(design.stream_ports), Traffic(load=1, packet_flits=16, warmup=0)
    pairs = [work.rng.sample(nodes, 2) for _ in range(20)]
    packets = [Packet(a, b, work.rng.randint(1, 16), n * _APART) for n, (a, b) in enumerate(pairs)]
    watch(work, design, traffic.replace(cycles=len(packets) * _APART), Schedule("lone packets", packets))
    for trip in trips(design, traffic, packets):
        arguments = (design.columns, trip.source, trip.dest, trip.flits)
        call = f"zero_load_latency{arguments}"
        if (predicted := number_from(predict(*arguments), call)) != trip.delivered - trip.created:
            times = f"was made in cycle {trip.created}, and its tail arrived in cycle {trip.delivered}"
            raise CheckError(f"{call} gives {predicted:g}, but that packet {times}")


def _patterns(work: Work) -> list[Pairs]:
    """A permutation, flows to anywhere, and four whose only meeting place is their destination's port."""
    side, rng = _given(work).columns, work.rng
    nodes = range(side * side)
    centre = rng.randrange(1, side - 1) + side * rng.randrange(1, side - 1)
    return [
        tuple(zip(rng.sample(nodes, 20), rng.sample(nodes, 20), strict=True)),
        tuple(zip(rng.sample(nodes, 20), rng.choices(nodes, k=20), strict=True)),
        tuple((centre + step, centre) for step in rng.sample([1, -1, side, -side], rng.choice([3, 4]))),
        tuple((x, side - 1 + side * (x + 1)) for x in range(rng.randint(2, side - 1))),
    ]


def _counted_flows(work: Work, pairs: Pairs) -> dict[tuple[int, int], int]:
    """The flows on each link, from the flits that the RTL carried."""
    traffic = Traffic(pattern="directed", pairs=pairs, load=_GENTLE_LOAD, process="periodic", cycles=8000)
    watch(work, _given(work), traffic.replace(cycles=CYCLES_SHOWN))
    loads = RouterNetwork(_given(work)).link_loads(measure_once(_given(work), traffic))
    return {(load.source, load.sink): round(load.utilisation / _GENTLE_LOAD) for load in loads}


def _link_flows(work: Work) -> None:
    predict = work.function("bounds.py", "link_flows")
    for pairs in _patterns(work):
        call = f"link_flows({_given(work).columns}, {list(pairs)})"
        predicted, counted = predict(_given(work).columns, list(pairs)), _counted_flows(work, pairs)
        if not isinstance(predicted, Mapping):
            raise CheckError(f"link_flows gives {predicted!r:.60}; return a dict, like {{(0, 1): 2}}")
        for link in [*counted, *predicted]:
            if (theirs := predicted.get(link, 0)) != counted.get(link, 0):
                found = f"the RTL carried {counted[link]} there" if link in counted else "that is no link"
                raise CheckError(f"{call} gives {theirs!r:.20} for {link!r:.20}, but {found}")


def _highest_load(work: Work) -> None:
    predict, wrong = work.function("bounds.py", "highest_load"), []
    for pairs in (patterns := _patterns(work)):
        call = f"highest_load({_given(work).columns}, {list(pairs)})"
        predicted = number_from(predict(_given(work).columns, list(pairs)), call)
        on_link = max(_counted_flows(work, pairs).values())
        at_port = max(Counter(dest for _, dest in pairs).values())
        if not abs(predicted * max(on_link, at_port) - 1) < 0.01:
            place = "link between routers" if on_link >= at_port else "port to a receiver"
            wrong.append(
                f"{call} gives {predicted:.3g}, which is not the load that fills the busiest {place}"
            )
    if wrong:
        raise Partial(0.5 * (len(wrong) <= len(patterns) / 2 and "port" in wrong[-1]), wrong[-1])


@cache
def _own(work: Work) -> MeshDesign:
    design = mesh(work.choices("router.toml", FREE_KEYS))
    if (flits := design.virtual_channels * design.buffer_depth) > BUFFER_FLITS:
        raise CheckError(
            f"router.toml has {flits} flits of buffer on each link; the budget is {BUFFER_FLITS}"
        )
    return design


def tasks(drawn: object) -> list[Task | Question]:
    return [
        Number(
            "latency",
            5,
            "Step 1: the mean latency at a load of 0.35",
            lambda work: _point(work, load=0.35).latency_mean or 0,
            relative=0.03,
            unit="cycles",
        ),
        Number(
            "tail",
            5,
            "Step 1: the 99th percentile of the latency at 0.45",
            lambda work: _point(work, load=0.45, cycles=40_000).latency_p99 or 0,
            relative=0.1,
            unit="cycles",
        ),
        Number(
            "bursty",
            5,
            "Step 1: the mean latency at 0.35 when packets come in bursts of 8",
            lambda work: _point(work, load=0.35, process="bursty").latency_mean or 0,
            relative=0.06,
            unit="cycles",
        ),
        Task(
            "zero_load_latency", 10, "Step 2: the latency of lone packets, to the cycle", _zero_load_latency
        ),
        Task("link_flows", 15, "Step 2: the flows on every link", _link_flows),
        Task("highest_load", 10, "Step 2: the load that fills the busiest link or port", _highest_load),
        Number(
            "hotspot",
            5,
            "Step 2: the load that is accepted when 0.6 of hotspot traffic is offered",
            lambda work: _point(work, load=0.6, pattern="hotspot").accepted,
            within=0.015,
            unit="flits/cycle",
        ),
        Number(
            "four_channels",
            5,
            "Step 3: the load that 4 virtual channels of 4 flits accept, when 0.8 is offered",
            lambda work: _point(work, load=0.8).accepted,
            within=0.018,
            unit="flits/cycle",
        ),
        Number(
            "one_channel",
            5,
            "Step 3: the same with 1 channel of 16 flits",
            lambda work: _point(work, {"virtual_channels": 1, "buffer_depth": 16}, load=0.8).accepted,
            within=0.02,
            unit="flits/cycle",
        ),
        Task(
            "uniform",
            15,
            "Step 4: your router carries uniform traffic at 0.45 in 29 cycles",
            lambda work: require_latency(work, _own(work), "uniform", 0.45, 29),
        ),
        Task(
            "transpose",
            20,
            "Step 4: and transpose traffic at 0.4 in 22 cycles",
            lambda work: require_latency(work, _own(work), "transpose", 0.4, 22),
        ),
    ]


LAB = Lab(tasks, tools=["c++", "yosys"])
