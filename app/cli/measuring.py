"""The command that measures a design."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import DesignArgument, Json, Set, print_json, print_table

if TYPE_CHECKING:
    from ..measuring import Curve

_COLUMNS = {
    "offered": "Offered",
    "accepted": "Accepted",
    "latency_mean": "Mean latency",
    "latency_ci": "± 95%",
    "latency_p50": "Median",
    "latency_p99": "p99",
    "network_latency_mean": "In the network",
    "saturated": "Saturated",
}

Pattern = Annotated[
    str | None,
    typer.Option(
        metavar="P",
        help="uniform (the default), transpose, bitcomp, bitrev, shuffle, tornado, neighbor, hotspot, "
        "straight, incast, ring-allreduce or all-to-all.",
    ),
]
Pairs = Annotated[
    str | None, typer.Option(metavar="S:D[,S:D...]", help="Only these sources send, each to its destination.")
]
PacketFlits = Annotated[
    str | None,
    typer.Option(metavar="N", help="Flits (beats) in a packet, 4 by default; or a mix, like 1:0.7,8:0.3."),
]
Process = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="When packets are made: bernoulli (the default), periodic or bursty."),
]
Burst = Annotated[
    float | None, typer.Option(metavar="N", help="Bursty injection, with N packets in a mean burst.")
]
Access = Annotated[str | None, typer.Option(metavar="read|write", help="On a bus or an AXI interconnect.")]
SinkReady = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Of cycles in which a sink takes a flit.")
]
Cycles = Annotated[
    int | None, typer.Option(metavar="N", help="Measured, after the warm-up; 20,000 by default.")
]
Warmup = Annotated[
    int | None, typer.Option(metavar="N", help="Cycles before measuring starts; 2,000 by default.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Of the traffic; 1 by default.")]
Trace = Annotated[
    str | None, typer.Option(metavar="FILE.csv", help="Send its rows: cycle, source, destination, flits.")
]
Collective = Annotated[str | None, typer.Option(metavar="NAME", help="Run one ring-allreduce or all-to-all.")]
CollectiveFlits = Annotated[int, typer.Option(metavar="N", help="The collective's data at each source.")]
LatencyLimit = Annotated[
    float | None,
    typer.Option(
        metavar="CYCLES", help="The mean latency at saturation; by default 3 times that at zero load."
    ),
]


def traffic_keys(**options: Any) -> dict[str, Any]:
    """The keys of ``Traffic`` for the options that were given."""
    keys = {name: value for name, value in options.items() if value is not None}
    if set(keys.get("packet_flits", "")) & set(",:"):
        keys["packet_mix"] = keys.pop("packet_flits")
    if "burst" in keys:
        keys = {"process": "bursty", "burst_packets": keys.pop("burst"), **keys}
    return {"pattern": "directed", **keys} if "pairs" in keys else keys


def measure(
    design: DesignArgument,
    load: Annotated[
        str | None,
        typer.Option(
            metavar="L[,L...]", help="Flits a cycle that each source offers; or a range, like 0.1:0.5:0.05."
        ),
    ] = None,
    pattern: Pattern = None,
    pairs: Pairs = None,
    packet_flits: PacketFlits = None,
    process: Process = None,
    burst: Burst = None,
    access: Access = None,
    sink_ready: SinkReady = None,
    cycles: Cycles = None,
    warmup: Warmup = None,
    seed: Seed = None,
    saturation: Annotated[
        bool, typer.Option("--saturation", help="Search for it; the default with no --load.")
    ] = False,
    latency_limit: LatencyLimit = None,
    trace: Trace = None,
    collective: Collective = None,
    collective_flits: CollectiveFlits = 1024,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="Write tables and pictures there.")
    ] = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Measure throughput and latency on the exported Verilog."""
    from ..measuring import measure

    curve = measure(
        design,
        load,
        overrides=overrides or (),
        saturation=saturation,
        latency_limit=latency_limit,
        trace=trace,
        collective=collective,
        collective_flits=collective_flits,
        output=output,
        **traffic_keys(pattern=pattern, pairs=pairs, packet_flits=packet_flits, process=process, burst=burst),
        **traffic_keys(access=access, sink_ready=sink_ready, cycles=cycles, warmup=warmup, seed=seed),
    )
    if as_json:
        print_json(curve.to_json())
    else:
        _print(curve)


def _print(curve: "Curve") -> None:
    print_table(list(_COLUMNS.values()), [[getattr(p, name) for name in _COLUMNS] for p in curve.points])
    print("\nLoads are flits a cycle for each source. Latencies are cycles to the tail's arrival, from the")
    print("packet's creation or, in the network, from its head's entry.")
    if not all(point.drained for point in curve.points):
        print("Past saturation the source queues grow without end, and so does the latency with --cycles.")
    if curve.completion_cycles:
        print(f"All {curve.points[0].packets:,} packets arrived in {curve.completion_cycles:,} cycles.")
    if found := curve.saturation:
        print(f"Saturation: {found.load:g}, for a mean latency under {found.latency_limit:.1f} cycles.")
    if bounds := curve.bounds:
        print(
            f"Bounds: {bounds.zero_load_latency:.4g} cycles when idle; a load of {bounds.channel_load:.3g}."
        )
    print(f"{curve.cycles_per_cpu_s:,.0f} cycles a CPU second.")
    for file in curve.files:
        print(f"Wrote {file}")


COMMANDS = [measure]
