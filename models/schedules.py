"""Traffic that ends: a trace from a file, or the packets of one collective."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

from ..base.errors import InputError, suggest
from ..base.files import read_text
from ..base.rows import rows
from ..base.units import parse_integer
from .patterns import check_pair, destinations_of, pattern_named
from .traffic import MAX_CYCLES, MAX_FLITS, Packet

MAX_PACKETS = 2_000_000
MAX_TRACE_BYTES = 40 << 20
COLLECTIVES = ("ring-allreduce", "all-to-all")

_COLUMNS = {
    "cycle": ("cycle", "created", "time"),
    "source": ("source", "src", "from"),
    "destination": ("destination", "dest", "dst", "to"),
}
_FLITS = {"flits": ("flits", "packet_flits", "beats", "size", "length")}


@dataclass(frozen=True)
class Schedule:
    name: str
    packets: Sequence[Packet]
    """Each source sends its own in this order."""
    needs: Sequence[int] = ()
    """For each, how many packets must have reached its source before it is created."""


def read_trace(path: Path, grid: Sequence[int], destinations: int, flits: int = 4) -> Schedule:
    """A CSV table of ``cycle``, ``source``, ``destination`` and, unless all have ``flits``, ``flits``."""
    text, packets = read_text(path, max_bytes=MAX_TRACE_BYTES), []
    for line, row in rows(text, _COLUMNS, _FLITS, file=path, most=MAX_PACKETS):
        try:
            cycle, source, dest = (_whole(row[column], column) for column in _COLUMNS)
            packet = Packet(source, dest, _whole(row["flits"], "flits") if row["flits"] else flits, cycle)
            check_pair(source, dest, prod(grid), destinations, key="")
            if not 0 <= cycle <= MAX_CYCLES:
                raise InputError(f"the cycle must be from 0 to {MAX_CYCLES:,}, not {cycle}")
            if not 1 <= packet.flits <= MAX_FLITS:
                raise InputError(f"a packet has 1 to {MAX_FLITS:,} flits, not {packet.flits}")
        except InputError as error:
            raise InputError(error.problem, key=f"line {line}", file=path) from None
        packets.append(packet)
    if not packets:
        raise InputError("it has no packets; add a row such as 0,1,2", file=path)
    return Schedule(path.name, sorted(packets, key=lambda packet: packet.created))


def collective(
    name: str, flits: int, grid: Sequence[int], destinations: int, packet_flits: int = 4
) -> Schedule:
    """One collective among all nodes of ``grid``, on ``flits`` of data at each, which is cut into N parts.

    In ``ring-allreduce`` a part goes round the ring twice, less two links, and a node passes each packet on
    only when it has arrived. In ``all-to-all`` each node sends a part to each other node, a packet at a time.
    """
    try:
        kind = pattern_named(name)
    except InputError:
        kind = name
    if kind not in COLLECTIVES:
        raise InputError(f"{name!r} is not a collective; {suggest(name, COLLECTIVES)}", key="collective")
    nodes = prod(grid)
    if nodes < 2 or destinations != nodes:
        problem = (
            f"it takes two or more nodes that send and receive, not {nodes} sources and {destinations} sinks"
        )
        raise InputError(f"{problem}; use it as a pattern, with a load", key="collective")
    if flits < 1:
        raise InputError(f"must be 1 or more, not {flits}", key="collective_flits")
    part = -(-flits // nodes)
    steps = (nodes - 1) * (2 if kind == "ring-allreduce" else 1)
    if nodes * steps * -(-part // packet_flits) > MAX_PACKETS:
        problem = f"that is more than the limit of {MAX_PACKETS:,} packets; use fewer"
        raise InputError(problem, key="collective_flits")
    sizes = [min(packet_flits, part - sent) for sent in range(0, part, packet_flits)]

    if kind == "all-to-all":
        turns = [(size, shift) for size in sizes for shift in range(1, nodes)]
        return Schedule(
            kind, [Packet(n, (n + shift) % nodes, size, 0) for n in range(nodes) for size, shift in turns]
        )
    following = destinations_of("ring-allreduce", grid, nodes).favourites
    packets = [Packet(node, following[node], size, 0) for node in range(nodes) for size in sizes * steps]
    return Schedule(
        kind, packets, [max(0, sent + 1 - len(sizes)) for sent in range(steps * len(sizes))] * nodes
    )


def _whole(text: str, column: str) -> int:
    if text.isascii() and text.isdigit() and len(text) < 20:
        return int(text)
    whole, mark, fraction = text.replace(",", ".").partition(".")
    if mark and len(fraction) == 3 and fraction.isdigit():
        raise InputError(f"the {column} {text!r} could be thousands or a fraction; write it in plain digits")
    try:
        return parse_integer(whole + mark + fraction)
    except InputError as error:
        raise InputError(f"the {column} {error.problem}") from None
