"""The output of nccl-tests and rccl-tests, as people paste it."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ...base.errors import InputError
from ...base.files import read_text

MAX_BYTES = 256 << 20

_TYPE_BYTES = {"int8": 1, "uint8": 1, "char": 1, "f8e4m3": 1, "f8e5m2": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}
_TYPE_BYTES |= {"half": 2, "bfloat16": 2, "float": 4, "int": 4, "int32": 4, "uint32": 4}
_TYPE_BYTES |= {"double": 8, "int64": 8, "uint64": 8}

# Colours; mpirun's tags, which fall in the middle of lines too; srun's rank labels.
_DECORATION = re.compile(
    r"\x1b\[[\d;]{0,20}[A-Za-z]|\[[\w,.@ -]{1,60}\] ?<std(?:out|err)>:|^ {0,8}\d{1,7}: ", re.MULTILINE
)
_LIBRARY_LINE = re.compile(r"[\w.-]{1,80}:\d+:\d+ \[\d+\] .{0,80}NCCL (?:INFO|WARN)")
_ROW = re.compile(rf"(?<![\w.])(\d{{1,15}})\s+(\d{{1,15}})\s+({'|'.join(_TYPE_BYTES)})\s(.*)", re.IGNORECASE)
_RANK = re.compile(r"\bRank\s+(\d{1,7})\s.{0,60}?\bon\s+(\S+)\s+device\s+(\d{1,4})\s*(?:\[[^\]]*\])?(.*)")
_NAME = re.compile(
    r"(all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|sendrecv|broadcast|reduce|gather|scatter|hypercube)",
    re.IGNORECASE,
)
_PROGRAM = re.compile(rf"(?<![a-z_]){_NAME.pattern}_perf", re.IGNORECASE)
_THREADS = re.compile(r"nThread\s+(\d+)\s+nGpus\s+(\d+)")
_NETWORK = re.compile(r"Using network (\w+)|Selected [Pp]rovider is (\w+)")
_SPELLINGS = {"allreduce": "all_reduce", "allgather": "all_gather", "reducescatter": "reduce_scatter"}


class Point(NamedTuple):
    """One row's out-of-place columns."""

    size_bytes: int
    time_us: float
    algbw_gbs: float
    busbw_gbs: float


@dataclass
class Sweep:
    """One table of a log."""

    collective: str = ""
    ranks: int = 0
    gpus_per_node: int = 0
    gpu: str = ""
    launch: str = "process"
    points: list[Point] = field(default_factory=list)
    wrong: bool = False
    """Whether the test found wrong values."""
    guessed: bool = False
    """Whether another collective would print the same table."""

    @property
    def nodes(self) -> int:
        return -(-self.ranks // self.gpus_per_node)

    @property
    def peak_busbw_gbs(self) -> float:
        return max((point.busbw_gbs for point in self.points), default=0)


@dataclass(frozen=True)
class Log:
    sweeps: list[Sweep]
    is_rccl: bool
    networks: set[str]
    """Those that the library says it uses, in lower case: ``socket``, ``ib``, ``efa``."""


@dataclass
class _Draft:
    """A table being read, with the clues to what it timed."""

    sweep: Sweep = field(default_factory=Sweep)
    devices: dict[int, tuple[str, int]] = field(default_factory=dict)
    has_heading: bool = False
    reduces: bool = False
    has_root: bool = False
    checks: tuple[str, str] = ("", "")
    shares: float = 1
    """The size over one rank's count of bytes."""


def read_log(path: Path) -> Log:
    text = read_text(path, max_bytes=MAX_BYTES)
    drafts = [_Draft()]
    for line in _own_lines(text):
        _read_line(line, drafts)
    if not any(draft.sweep.points for draft in drafts):
        problem = (
            "holds no rows of nccl-tests or rccl-tests; "
            "give the whole output of a test such as all_reduce_perf"
        )
        raise InputError(problem, file=path)
    sweeps, devices = [], {}
    for draft in drafts:
        devices = draft.devices or devices
        if draft.sweep.points or (draft.has_heading and draft.sweep.collective):
            sweeps.append(_finish(draft, devices, path))
    networks = {(named or provider).lower() for named, provider in _NETWORK.findall(text)}
    return Log(sweeps, bool(re.search("rccl|AMD Instinct", text, re.IGNORECASE)), networks)


def _own_lines(text: str) -> list[str]:
    """The test's lines. One that the library's chatter cut in two is joined again."""
    lines, start = [], ""
    for line in _DECORATION.sub("", text).replace("\N{NO-BREAK SPACE}", " ").split("\n"):
        if "NCCL " in line and (chatter := _LIBRARY_LINE.search(line[:1000])):
            start += line[: chatter.start()] if _ROW.search(start + line[: chatter.start()] + " ") else ""
        else:
            lines.append(f"{start} {line}"[:1000].replace("|", " "))
            start = ""
    return lines


def _read_line(line: str, drafts: list[_Draft]) -> None:
    def fresh(*, when: bool) -> _Draft:
        if when:
            drafts.append(_Draft())
        return drafts[-1]

    draft = drafts[-1]
    begun = bool(draft.sweep.points) or draft.has_heading
    if row := _ROW.search(line):
        _read_row(row, draft)
    elif (program := _PROGRAM.search(line)) and "concluded" not in line:
        fresh(when=begun).sweep.collective = _spelled(program[1])
    elif threads := _THREADS.search(line):
        launch = "single" if threads[2] != "1" else "thread" if threads[1] != "1" else "process"
        fresh(when=begun).sweep.launch = launch
    elif rank := _RANK.search(line):
        draft = fresh(when=begun)
        draft.devices[int(rank[1])] = rank[2], int(rank[3])
        draft.sweep.gpu = rank[4].strip()
    elif re.search(r"\bsize\s+count\s+type\b", line):
        fresh(when=begun).has_heading = True
    elif bounds := re.search(r"Out of bounds values\s*:\s*(\d+)", line):
        draft.sweep.wrong |= int(bounds[1][:9]) > 0
        drafts.append(_Draft())


def _read_row(row: re.Match[str], draft: _Draft) -> None:
    size, count, cells = int(row[1]), int(row[2]), row[4].split()
    for place in range(min(len(cells) - 2, 3)):
        time, algbw, busbw = (_number(cell) for cell in cells[place : place + 3])
        # The columns before the time differ between releases; the time is the one that gives the bandwidth.
        if time > 0 and 0 <= busbw < math.inf and abs(size / time / 1e3 - algbw) <= 0.011 + 0.03 * algbw:
            break
    else:
        return
    if len(cells) == place + 3 and not re.fullmatch(r"\d+[.,]\d\d+", cells[-1]):
        return
    draft.sweep.points.append(Point(size, time, algbw, busbw))
    draft.reduces = any(cell.isalpha() and cell.lower() != "none" for cell in cells[:place])
    draft.has_root = any(cell.isdecimal() for cell in cells[:place])
    draft.shares = size / (count * _TYPE_BYTES[row[3].lower()]) if count else draft.shares
    if len(after := cells[place + 3 :]) >= 5:
        draft.checks = after[0].upper(), after[4].upper()
        draft.sweep.wrong |= any(re.fullmatch(r"[1-9]\d*\*?", cell) for cell in draft.checks)


def _finish(draft: _Draft, devices: dict[int, tuple[str, int]], path: Path) -> Sweep:
    sweep = draft.sweep
    fast = sorted((point for point in sweep.points if point.algbw_gbs), key=lambda point: -point.algbw_gbs)[
        :5
    ]
    ratio = median(point.busbw_gbs / point.algbw_gbs for point in fast) if fast else 1
    implied = round(draft.shares) if draft.shares > 1 else round(2 / (2 - ratio)) if 1.1 < ratio < 2 else 0
    listed = max(devices, default=-1) + 1
    # A paste may have lost the last ranks' lines, but a ratio of rounded figures is only near.
    sweep.ranks = implied if implied > (listed if draft.shares > 1 else 1.5 * listed) else listed or 2
    hosts = [host for host, _ in devices.values()]
    seen = max([hosts.count(host) for host in set(hosts[:1024])] + [0])
    if len(devices) < sweep.ranks:
        seen = max(seen, *(device + 1 for _, device in devices.values())) if devices else 8
    sweep.gpus_per_node = min(seen, sweep.ranks)
    if not sweep.collective:
        alike = _could_be(draft, ratio)
        hinted = [name for name in map(_spelled, _NAME.findall(path.name)) if name in alike]
        sweep.collective, sweep.guessed = (hinted or alike)[0], len(alike) > 1 and not hinted
    return sweep


def _could_be(draft: _Draft, ratio: float) -> list[str]:
    """The collectives that print such a table, the likeliest first."""
    # All-to-all and send/receive have no in-place form, so that half of a row is never checked.
    unchecked = draft.checks[0] in ("N/A", "")
    exchange = draft.checks[1] == "N/A" and not unchecked
    if draft.has_root:
        return ["gather", "scatter"] if draft.shares > 1 else ["reduce" if draft.reduces else "broadcast"]
    if ratio > 1.1:
        return ["all_reduce"]
    if draft.shares > 1 or ratio < 0.98:
        if draft.reduces:
            return ["reduce_scatter"]
        return ["alltoall"] if exchange else ["all_gather", *["alltoall"] * unchecked]
    if exchange or draft.sweep.ranks > 2 or not draft.reduces:
        return ["sendrecv"]
    return ["all_reduce", *["sendrecv"] * unchecked]


def _spelled(name: str) -> str:
    plain = name.lower().replace("_", "")
    return _SPELLINGS.get(plain, plain)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
