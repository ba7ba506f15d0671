"""Rows of timed collectives: the machine that each describes, and the model's time for it."""

import re
from collections.abc import Sequence

import numpy as np

from ...base.errors import InputError
from ...base.units import parse_size
from . import collectives, validity
from .arrays import Values, stack, take
from .catalogue import GPUS, LIBRARIES, SCALE_OUTS, SCALE_UPS, Gpu, Library, ScaleOut, ScaleUp, squeeze
from .constants import Constants
from .groups import place
from .machine import MAX_GPUS, Machine, assemble, wire
from .tables import Row

_HARDWARE = (
    *("gpu", "nodes", "gpus_per_node", "intra_link", "intra_gbs", "domain_gpus", "inter_link"),
    *("nics_per_node", "nic_gbps", "library", "nvls", "launch", "algorithm"),
)
_MOVES_LIKE = {
    "gather": "all_gather",
    "scatter": "reduce_scatter",
    "hypercube": "all_gather",
    "alltoallv": "alltoall",
}


class CollectiveRows:
    """The rows as arrays. Only columns that describe hardware and workload are read."""

    needs = ("collective", "size_bytes")
    measured_columns = ("time_us",)
    predicted_columns = ("predicted_us",)
    model = "collectives"

    def __init__(self, rows: Sequence[Row]) -> None:
        self.notes: set[str] = set()
        places: dict[tuple[str, ...], int] = {}
        self.machines: list[Machine] = []
        index = []
        for row in rows:
            key = tuple(row.text(column) for column in _HARDWARE)
            if key not in places:
                places[key] = len(places)
                self.machines.append(machine_of(row, self.notes))
            index.append(places[key])
        self.notes.update(note for machine in self.machines for note in validity.of_collectives(machine))
        self.sizes = np.array([_size(row) for row in rows])
        self.operations = np.array([_operation(row, self.notes) for row in rows])
        self._index = np.array(index)
        self._algorithms = np.array([_algorithm(row) for row in rows])

    def predict(self, k: Constants) -> Values:
        """Microseconds, as one column."""
        groups = stack([place(machine, k, machine.gpus) for machine in self.machines])
        times = np.zeros(len(self.sizes))
        for operation in np.unique(self.operations):
            rows = self.operations == operation
            group = take(groups, self._index[rows])
            time = collectives.time_s(str(operation), self.sizes[rows], group, k, self._algorithms[rows])
            # One rank only copies its buffer.
            times[rows] = np.where(
                group.ranks > 1, time, k["launch_us"] * 1e-6 + self.sizes[rows] / group.up_ring * 2
            )
        return times[:, None] * 1e6


def machine_of(row: Row, notes: set[str]) -> Machine:
    """What is empty or unfamiliar takes the nearest thing in the catalogue, and ``notes`` says so."""
    nodes, per_node = row.count("nodes", 1, most=MAX_GPUS), row.count("gpus_per_node", 8, most=1024)
    if not row.text("gpus_per_node"):
        notes.add("gpus_per_node is empty; taken as 8")
    if nodes * per_node > MAX_GPUS:
        raise row.error("nodes", f"more than the limit of {MAX_GPUS:,} GPUs")
    known = GPUS.within(row.text("gpu"))
    scale_up = _scale_up(row, known, notes)
    gpu = known or next(
        (gpu for gpu in GPUS if SCALE_UPS[gpu.scale_up].family == scale_up.family), GPUS["H100"]
    )
    if not known:
        notes.add(f"gpu {row.text('gpu')!r} is not in the catalogue; taken as {gpu.name}")

    full = scale_up.bandwidth or wire(scale_up.link).raw_gbs
    gbs = row.number("intra_gbs", full, most=1e6)
    if scale_up.shape == "mesh" and 1 < per_node < scale_up.gpus:
        # Some tables give only the links between the GPUs in use.
        whole = gbs * (scale_up.gpus - 1) / (per_node - 1)
        gbs = min(gbs, whole, key=lambda each: abs(np.log(each / full)))
    one_domain = SCALE_UPS.find(row.text("inter_link")) is not None
    usual_domain = nodes * per_node if one_domain else scale_up.gpus if scale_up.spans_nodes else per_node
    scale_out = _scale_out(row, gpu, notes)
    nic_gbs = row.number("nic_gbps", scale_out.nic_rate * 8, most=1e6) / 8
    if nic_gbs > wire(gpu.host_link).raw_gbs and not known:
        gpu = gpu.replace(host_link="pcie6-x16")
    launch = row.text("launch").lower()
    return assemble(
        gpu,
        nodes,
        per_node,
        scale_up,
        scale_out,
        scale_up_gbs=gbs,
        domain_gpus=max(row.count("domain_gpus", usual_domain), per_node),
        nics_per_node=row.count("nics_per_node", per_node, most=1024),
        nic_gbs=nic_gbs,
        library=_library(row, gpu),
        launch=launch if launch in ("thread", "single") else "process",
        nvls=row.flag("nvls") is not False or _algorithm(row) == "nvls",
    )


def _scale_up(row: Row, gpu: Gpu | None, notes: set[str]) -> ScaleUp:
    name = row.text("intra_link")
    if found := SCALE_UPS.find(name):
        return found
    generation = re.match(r"[a-z]*\d?", squeeze(name).replace("gen", ""))
    kin = [
        kind
        for kind in SCALE_UPS
        if generation and generation[0] and squeeze(kind.name).startswith(generation[0])
    ]
    usual = SCALE_UPS[gpu.scale_up] if gpu else SCALE_UPS["nvlink4_switch"]
    found = usual if usual in kin or not kin else min(kin, key=lambda kind: kind.shape not in name.lower())
    if mesh := re.search(r"(?<!cube)mesh_?([2-9]|[1-9]\d)", name.lower()):
        found = found.replace(shape="mesh", gpus=int(mesh[1]), reduces=False, spans_nodes=False)
    if name and name.lower() != "none":
        notes.add(f"intra_link {name!r} is not in the catalogue; taken as a {found.shape} like {found.name}")
    return found


def _scale_out(row: Row, gpu: Gpu, notes: set[str]) -> ScaleOut:
    name = row.text("inter_link")
    found = SCALE_OUTS.within(name) or SCALE_OUTS.within(re.sub(r"\d+", " ", name))
    if not found:
        found = SCALE_OUTS["ib_hdr" if wire(gpu.host_link).raw_gbs < 50 else "ib_ndr"]
    if name.lower() not in ("", "none") and not (SCALE_OUTS.find(name) or SCALE_UPS.find(name)):
        notes.add(f"inter_link {name!r} is not in the catalogue; taken as {found.name}")
    sharp = "sharp" in name.lower() or _algorithm(row) == "sharp"
    return found.replace(reduces=True) if sharp else found


def _library(row: Row, gpu: Gpu) -> Library:
    """The row ran, so its library drove its links, whatever the table of libraries says."""
    library = LIBRARIES.within(row.text("library")) or LIBRARIES["RCCL" if gpu.vendor == "amd" else "NCCL"]
    links = {kind.medium for kind in (*SCALE_UPS, *SCALE_OUTS)}
    return library.replace(links=tuple(sorted(links))) if library.fitted else library


def _algorithm(row: Row) -> str:
    name = squeeze(row.text("algorithm")).replace("collnet", "sharp")
    in_switch_first = sorted(collectives.ALGORITHMS, key=lambda each: each not in ("sharp", "nvls"))
    return next((algorithm for algorithm in in_switch_first if squeeze(algorithm) in name), "auto")


def _operation(row: Row, notes: set[str]) -> str:
    if like := _MOVES_LIKE.get(squeeze(row.text("collective"))):
        notes.add(f"collective {row.text('collective')!r} is not modelled; taken as {like}")
        return like
    try:
        return collectives.operation_named(row.text("collective"))
    except InputError as error:
        raise row.error("collective", error.problem) from None


def _size(row: Row) -> float:
    try:
        return row.number("size_bytes", 0, whole=True)
    except InputError as error:
        try:
            return Row({"size": str(parse_size(row.text("size_bytes")))}).number("size", 0)
        except InputError:
            raise error from None
