"""What it costs to refuse input past each limit, and how time and memory grow below the limits.

python -m bench.limits [--only refusals|growth|largest]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path

from .memory import peak_mb

PAGE = Path(__file__).parent.parent / "docs" / "limits.md"

_RUN = "all_reduce,{size},H100,{nodes},8,nvlink4_switch,450,ib_ndr,8,400,a note such as tables often carry"
_RUN_HEADING = "collective,size_bytes,gpu,nodes,gpus_per_node,intra_link,intra_gbs,inter_link,nics_per_node"
_RUN_HEADING += ",nic_gbps,note"


def _saved(name: str, lines: Iterable[str]) -> str:
    with Path(name).open("w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return name


def _repeated(name: str, heading: str, row: str, count: int) -> str:
    with Path(name).open("w") as file:
        file.write(f"{heading}\n")
        file.writelines(f"{row}\n" * min(1000, count - done) for done in range(0, count, 1000))
    return name


def _sized(name: str, size: int) -> str:
    with Path(name).open("wb") as file:
        file.truncate(size)
    return name


def _set(design: str, key: str) -> Callable[[int], str]:
    return lambda n: f"gen {design} -o out --set {key}={n}"


def _subordinates(kind: str, count: int) -> str:
    tables = (f'[[subordinates]]\nname = "ram{n}"\nbase = {n << 12}\nsize = 4096' for n in range(count))
    return _saved("many.toml", [f'kind = "{kind}"\nname = "many"\nmanagers = 1', *tables])


def _mesh(columns: int, nodes: int) -> str:
    return f"gen mesh_4x4 -o out --set columns={columns} --set rows={-(-nodes // columns)}"


def _axi(crosspoints: int) -> str:
    managers = 4 if crosspoints <= 16 else 16
    return f"gen {_subordinates('axi', crosspoints // managers)} -o axi --set managers={managers}"


COMMANDS: dict[str, Callable[[int], str]] = {
    "Managers of a bus": _set("bus_4x4", "managers"),
    "Subordinates of a bus": lambda n: f"gen {_subordinates('bus', n)} -o out",
    "Managers of an AXI crossbar": _set("axi_4x4", "managers"),
    "Subordinates of an AXI crossbar": lambda n: f"gen {_subordinates('axi', n)} -o out",
    "Open transactions of an AXI port": _set("axi_4x4", "max_open"),
    "Inputs of a switch": _set("crossbar_8x8", "inputs"),
    "Outputs of a switch": _set("crossbar_8x8", "outputs"),
    "Virtual output queues, inputs × outputs": lambda n: (
        f"gen crossbar_8x8_voq -o out --set inputs=64 --set outputs={-(-n // 64)}"
    ),
    "Flits in all the virtual output queues": lambda n: (
        f"gen crossbar_8x8_voq -o out --set inputs=64 --set outputs=64 --set queue_depth={-(-n // 4096)}"
    ),
    "Flits in a switch's queue": _set("crossbar_8x8", "queue_depth"),
    "Bits in a flit": lambda n: f"gen crossbar_8x8 -o out --set data_width={-(-n // 8) * 8}",
    "Columns or rows of a mesh": _set("mesh_4x4", "columns"),
    "Nodes of a mesh": lambda n: _mesh(64, n),
    "Ports of a router": lambda n: f"gen mesh_4x4 -o out --set concentration={n - 4}",
    "Cycles added to a network's link": _set("mesh_4x4", "link_delay"),
    "Routers among which routes are searched": lambda n: f"{_mesh(32, n)} --set failed_links=[[0,1]]",
    "Nodes of a ring": lambda n: f"{_mesh(2, n)} --set topology=ring",
    "Nodes under a routing table": lambda n: (
        f"{_mesh(32, n)} --set routing={_saved('routes.csv', ['node,dest,port'])}"
    ),
    "Nodes under a routing in hardware": lambda n: (
        f"{_mesh(16, n)} --set routing={_saved('route.v', ['module route; endmodule'])}"
    ),
    "Virtual channels": _set("mesh_4x4", "virtual_channels"),
    "Flits in a router's buffer": _set("mesh_4x4", "buffer_depth"),
    "Credits of a link": _set("link_x1", "credits"),
    "Cycles on a link's wire": _set("link_x1", "wire_delay"),
    "Chips of a pod": _set("pod_8", "chips"),
    "Flits at each chip in a pod's collective": lambda n: (
        f"measure pod_8 --collective all-gather --collective-flits {n}"
    ),
    "Cycles measured": lambda n: f"measure bus_4x4 --load 0.1 --cycles {n}",
    "Flits in a packet": lambda n: f"measure crossbar_8x8 --load 0.1 --packet-flits {n}",
    "Cycles of a replay of eight ports": lambda n: f"replay crossbar_8x8 --load 0.1 --cycles {n}",
    "Loads in one `measure`": lambda n: f"measure bus_4x4 --load {','.join(['0.1'] * n)}",
    "Points of a sweep": lambda n: f"sweep bus_4x4 --vary seed=1:{n}",
    "Seeds of `sim`": lambda n: f"sim bus_4x4 --seeds {n}",
    "Seeds of `synth`": lambda n: f"synth bus_4x4 --seeds {n}",
    "Symbols on each lane of `eye`": lambda n: f"eye serdes_x4 --symbols {n}",
    "GPUs": lambda n: f"train dgx-h100 --set cluster.gpus={n}",
    "Plans shown": lambda n: f"plan dgx-h100 --top {n}",
    "Packets of a trace": lambda n: (
        f"measure crossbar_8x8 --trace {_repeated('long.csv', 'cycle,src,dest,flits', '123456789,1,2,16', n)}"
    ),
    "Rows of a table of flows": lambda n: (
        f"measure crossbar_8x8 --flows {_repeated('flows.csv', 'source,destination,rate', '1,2,0.00001', n)}"
    ),
    "Requests that a requester has open": lambda n: f"measure crossbar_8x8 --outstanding {n}",
    "Rows of a table of measurements": lambda n: (
        f"predict {_repeated('long.csv', _RUN_HEADING, _RUN.format(size=1 << 30, nodes=2), n)}"
    ),
    "A TOML file": lambda n: f"gen {_sized('large.toml', n)} -o out",
    "A calibration": lambda n: f"train dgx-h100 --set cluster.calibration={_sized('large.json', n)}",
    "A model's `config.json`": lambda n: f"train dgx-h100 --set model={_sized('large.json', n)}",
    "A trace": lambda n: f"measure crossbar_8x8 --trace {_sized('large.csv', n)}",
    "A routing table": lambda n: f"gen mesh_4x4 -o out --set routing={_sized('large.csv', n)}",
    "A table of measurements": lambda n: f"predict {_sized('large.csv', n)}",
    "A Touchstone file": lambda n: f"eye serdes_x4 --touchstone {_sized('large.s4p', n)}",
    "A log": lambda n: f"check {_sized('large.log', n)}",
}
"""For each row of the page, a command that asks for so many. It writes the files that it needs."""


def documented() -> dict[str, tuple[str, int]]:
    """Each limit as the page writes it, and as a number."""
    sizes = PAGE.read_text().partition("## Sizes")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| ([^|]+) \|[^|]*\| (([\d,]+)( MiB)?) \|$", sizes, re.MULTILINE)
    return {what: (text, int(n.replace(",", "")) << 20 * bool(mib)) for what, text, n, mib in rows}


def _cost(arguments: list[str], status: int, cache: str = "") -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of one run of Python."""
    env = os.environ | ({"BUSLOOM_CACHE": cache} if cache else {})
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path("bytecode").absolute())}
    with tempfile.TemporaryFile() as said:
        child = subprocess.Popen([sys.executable, *arguments], env=env, stdout=said, stderr=said)
        _, ended, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(ended)
        if child.returncode != status:
            said.seek(0)
            raise SystemExit(
                f"{arguments[:6]} ended with {child.returncode}:\n{said.read()[-2000:].decode()}"
            )
    return used.ru_utime + used.ru_stime, peak_mb(used)


def refusals() -> None:
    print("| Refusing one more | CPU s | MB |\n|---|---|---|")
    for what, (_, limit) in documented().items():
        arguments = ["-m", "busloom", *COMMANDS[what](limit + 1).split()]
        _cost(arguments, 2)  # compiles the bytecode, as installing does
        seconds, megabytes = _cost(arguments, 2)
        print(f"| {what} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


def _log(tables: int) -> Iterable[str]:
    for _ in range(tables):
        yield "# Collective test starting: all_reduce_perf"
        for rank in range(64):
            yield f"#  Rank {rank:2} Group  0 Pid 7 on gpu{rank // 8} device {rank % 8} [0x1b] NVIDIA H100"
            yield from [f"gpu0:7:7 [0] NCCL INFO Channel 00/0 : {rank}[0] -> 1[1] via P2P/CUMEM/read"] * 40
        for size in (1 << power for power in range(3, 34)):
            us = 40 + size / 180e3
            half = f"{us:.1f} {size / us / 1e3:.2f} {size / us / 1e3 * 126 / 64:.2f} 0"
            yield f"{size} {size // 4} float sum -1 {half} {half}"


def _runs(count: int) -> Iterable[str]:
    yield _RUN_HEADING
    yield from (_RUN.format(size=1024 << n % 20, nodes=1 + n // 20) for n in range(count))


def _trace(packets: int) -> list[str]:
    _saved("trace.csv", (f"{n},{n % 8},{n % 7}" if n else "cycle,src,dest" for n in range(packets + 1)))
    code = "from busloom.models.schedules import *; read_trace(Path('trace.csv'), [8], 8)"
    return ["-c", code]


def _seeds(count: int) -> str:
    first = time.time_ns()  # so that no point is in the cache
    return f"sweep crossbar_8x8 --load 0.3 --vary seed={first}:{first + count - 1}"


GROWTH: dict[str, tuple[int, Callable[[int], str | list[str]]]] = {
    "`gen`: routers of a mesh": (16, lambda n: f"gen mesh_4x4 -o mesh --set rows={n // 4}"),
    "`gen`: crosspoints of a switch": (64, lambda n: f"gen crossbar_8x8 -o switch --set inputs={n // 8}"),
    "`gen`: crosspoints of an AXI crossbar": (16, _axi),
    "`sweep`: points of a switch": (10, _seeds),
    "`sweep`: points of a system": (10, lambda n: f"sweep dgx-h100 --vary scale_out.nics_per_node=1:{n}"),
    "`predict`: rows": (3000, lambda n: f"predict {_saved('runs.csv', _runs(n))} -o predicted.csv"),
    "`check`: tables, each of 0.2 MB": (10, lambda n: f"check {_saved('run.log', _log(n))}"),
    "`plan`: GPUs": (
        16_384,
        lambda n: f"plan llama-405b --set cluster.gpus={n} --set training.global_batch={n // 8}",
    ),
    "Reading a trace: packets": (100_000, _trace),
}


def growth() -> None:
    for first in (_seeds(1), "gen bus_4x4 -o bus", "train dgx-h100"):  # the switch's build, and the bytecode
        _cost(["-m", "busloom", *first.split()], 0)
    print("| Job | Usual size | CPU s | At ten times | MB | At ten times |\n|---|---|---|---|---|---|")
    for what, (usual, make) in GROWTH.items():
        costs = []
        for size in (usual, 10 * usual):
            made = make(size)
            arguments = ["-m", "busloom", *made.split()] if isinstance(made, str) else made
            costs.append(_cost(arguments, 0, cache="cache" if what.startswith("`gen`") else ""))
        (seconds, megabytes), (longer, larger) = costs
        print(
            f"| {what} | {usual:,} | {seconds:.1f} | {longer:.1f} | {megabytes:.0f} | {larger:.0f} |",
            flush=True,
        )


def windows(count: int) -> list[dict[str, object]]:
    return [{"name": f"ram{n}", "base": n << 12, "size": 4096} for n in range(count)]


_WIDEST = {"data_width": 4096, "keep": True, "user_width": 1024}
LARGEST: dict[str, tuple[str, dict[str, object]]] = {
    "Mesh, 64 × 64": ("mesh_8x8", {"columns": 64, "rows": 64}),
    "Mesh, 16 × 16, widest, 8 VCs": (
        "mesh_8x8",
        {"columns": 16, "rows": 16, "virtual_channels": 8, **_WIDEST},
    ),
    "Switch, 128 × 128": ("crossbar_8x8", {"inputs": 128, "outputs": 128}),
    "Switch, 32 × 32, widest": ("crossbar_8x8", {"inputs": 32, "outputs": 32, **_WIDEST}),
    "Switch, 64 × 64, VOQ": ("crossbar_8x8_voq", {"inputs": 64, "outputs": 64}),
    "Switch, 16 × 2, widest, VOQ": ("crossbar_8x8_voq", {"inputs": 16, "outputs": 2, **_WIDEST}),
    "Bus, 64 × 64, 1,024 bits": (
        "bus_4x4",
        {"managers": 64, "subordinates": windows(64), "data_width": 1024},
    ),
    "AXI, 16 × 16, 1,024 bits": (
        "axi_4x4",
        {"managers": 16, "subordinates": windows(16), "data_width": 1024},
    ),
}
"""An example, and the keys that take it to the limits."""


def largest() -> None:
    _cost(["-m", "busloom", "gen", "bus_4x4", "-o", "bus"], 0)  # compiles the bytecode
    print("| Design | CPU s | MB |\n|---|---|---|")
    for number, (what, (example, keys)) in enumerate(LARGEST.items()):
        code = f"from busloom.app import gen; gen({example!r}, 'large{number}', overrides={keys})"
        seconds, megabytes = _cost(["-c", code], 0, cache="cache")
        print(f"| {what} | {seconds:.0f} | {megabytes:,.0f} |", flush=True)


def main() -> None:
    parts = {"refusals": refusals, "growth": growth, "largest": largest}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, part in parts.items():
            if only in (None, name):
                part()


if __name__ == "__main__":
    main()
