"""Lab 4: latency against load, virtual channels, and the bounds."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from itertools import product
from typing import Any

from busloom.app import measure
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work, number_from
from busloom.labs.networks import CYCLES_SHOWN, mesh, require_latency, watch
from busloom.models import Measurement
from busloom.models.schedules import Schedule
from busloom.models.traffic import Packet, Traffic
from busloom.rtl.noc import MeshDesign
from busloom.tb.measure import measure_once, trips
from busloom.tb.noc.network import RouterNetwork

from .drawn import Drawn

FREE_KEYS = ("virtual_channels", "buffer_depth", "routing")

Pairs = tuple[tuple[int, int], ...]

_GENTLE_LOAD = 0.04
"""Twenty flows at this load fill no link, so each link's share of cycles counts its flows."""
_APART = 60
"""Cycles between packets that are not to meet."""


def _given(work: Work, **overrides: object) -> MeshDesign:
    return mesh(work.given("mesh.toml"), **overrides)


def _point(work: Work[Drawn], router: Mapping[str, int] | None = None, /, **traffic: Any) -> Measurement:
    if not work.drawn.repeats_runs:
        traffic["seed"] = work.seed
    return measure(_given(work, **router or {}), **traffic).points[0]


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


def _patterns(work: Work[Drawn]) -> list[Pairs]:
    """A permutation, flows to anywhere, and four whose only meeting place is their destination's port.

    Then, towards each quadrant, flows that all meet if they go along the row first, and otherwise never.
    """
    side, rng = work.drawn.side, work.rng
    nodes = range(side * side)
    centre = rng.randrange(1, side - 1) + side * rng.randrange(1, side - 1)
    return [
        tuple(zip(rng.sample(nodes, 20), rng.sample(nodes, 20), strict=True)),
        tuple(zip(rng.sample(nodes, 20), rng.choices(nodes, k=20), strict=True)),
        tuple((centre + step, centre) for step in rng.sample([1, -1, side, -side], rng.choice([3, 4]))),
        *(
            tuple((xs[n] + side * ys[0], xs[-1] + side * ys[n + 1]) for n in range(rng.randint(2, side - 1)))
            for xs, ys in product((range(side), range(side)[::-1]), repeat=2)
        ),
    ]


def _counted_flows(work: Work[Drawn], pairs: Pairs) -> dict[tuple[int, int], int]:
    """The flows on each link, from the flits that the RTL carried."""
    traffic = Traffic(pattern="directed", pairs=pairs, load=_GENTLE_LOAD, process="periodic", cycles=8000)
    design = _given(work, routing=work.drawn.routing)
    watch(work, design, traffic.replace(cycles=CYCLES_SHOWN))
    loads = RouterNetwork(design).link_loads(measure_once(design, traffic))
    return {(load.source, load.sink): round(load.utilisation / _GENTLE_LOAD) for load in loads}


def _link_flows(work: Work[Drawn]) -> None:
    predict = work.function("bounds.py", "link_flows")
    for pairs in _patterns(work):
        call = f"link_flows({work.drawn.side}, {list(pairs)})"
        predicted, counted = predict(work.drawn.side, list(pairs)), _counted_flows(work, pairs)
        if not isinstance(predicted, Mapping):
            raise CheckError(f"link_flows gives {predicted!r:.60}; return a dict, like {{(0, 1): 2}}")
        for link in [*counted, *predicted]:
            if (theirs := predicted.get(link, 0)) != counted.get(link, 0):
                found = f"the RTL carried {counted[link]} there" if link in counted else "that is no link"
                raise CheckError(f"{call} gives {theirs!r:.20} for {link!r:.20}, but {found}")


def _highest_load(work: Work[Drawn]) -> None:
    predict, wrong = work.function("bounds.py", "highest_load"), []
    for pairs in (patterns := _patterns(work)):
        call = f"highest_load({work.drawn.side}, {list(pairs)})"
        predicted = number_from(predict(work.drawn.side, list(pairs)), call)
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
def _own(work: Work[Drawn]) -> MeshDesign:
    design, budget = mesh(work.choices("router.toml", FREE_KEYS)), work.drawn.goal.buffer_flits
    if (flits := design.virtual_channels * design.buffer_depth) > budget:
        raise CheckError(f"router.toml has {flits} flits of buffer on each link; the budget is {budget}")
    return design


def _carries(work: Work[Drawn]) -> None:
    goal, pattern = work.drawn.goal, work.task
    target = goal.uniform if pattern == "uniform" else goal.transpose
    require_latency(work, _own(work), target, pattern, pattern=pattern, packet_flits=goal.packet_flits)


def tasks(drawn: Drawn) -> list[Task | Question]:
    def measured(
        name: str,
        title: str,
        figure: Callable[[Work], float],
        unit: str,
        within: float = 0,
        relative: float = 0,
    ) -> Number:
        """The tolerances are for a run with a new seed."""
        tolerances = (0, 0.005) if drawn.repeats_runs else (within, relative)
        return Number(name, 5, title, figure, *tolerances, unit)

    middle, high = ({"load": drawn.load(point), "packet_flits": drawn.long_flits} for point in (3, 4))
    overload = {"load": 0.8, "sink_ready": drawn.sink_ready}
    longer = {} if drawn.repeats_runs else {"cycles": 40_000}
    return [
        measured(
            "latency",
            f"Step 1: the mean latency at a load of {middle['load']}",
            lambda work: _point(work, **middle).latency_mean or 0,
            "cycles",
            relative=0.03,
        ),
        measured(
            "tail",
            f"Step 1: the 99th percentile of the latency at {high['load']}",
            lambda work: _point(work, **high, **longer).latency_p99 or 0,
            "cycles",
            relative=0.1,
        ),
        measured(
            "bursty",
            f"Step 1: the mean latency at {middle['load']} when packets come in bursts of {drawn.burst}",
            lambda work: (
                _point(work, **middle, process="bursty", burst_packets=drawn.burst).latency_mean or 0
            ),
            "cycles",
            relative=0.06,
        ),
        Task(
            "zero_load_latency", 10, "Step 2: the latency of lone packets, to the cycle", _zero_load_latency
        ),
        Task("link_flows", 15, "Step 2: the flows on every link", _link_flows),
        Task("highest_load", 10, "Step 2: the load that fills the busiest link or port", _highest_load),
        measured(
            "hotspot",
            "Step 2: the load that is accepted when 0.6 of hotspot traffic is offered",
            lambda work: _point(work, load=0.6, pattern="hotspot", sink_ready=drawn.sink_ready).accepted,
            "flits/cycle",
            within=0.015,
        ),
        measured(
            "four_channels",
            "Step 3: the load that 4 virtual channels of 4 flits accept, when 0.8 is offered",
            lambda work: _point(work, **overload).accepted,
            "flits/cycle",
            within=0.018,
        ),
        measured(
            "one_channel",
            "Step 3: the same with 1 channel of 16 flits",
            lambda work: _point(work, {"virtual_channels": 1, "buffer_depth": 16}, **overload).accepted,
            "flits/cycle",
            within=0.02,
        ),
        Task("uniform", 15, f"Step 4: your router carries uniform traffic {drawn.goal.uniform}", _carries),
        Task("transpose", 20, f"Step 4: and transpose traffic {drawn.goal.transpose}", _carries),
    ]


LAB = Lab(tasks, Drawn, tools=["c++", "yosys"])
