"""The system file: RTL designs for each level, beside the cluster that they stand for and its workload."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..base.errors import InputError
from ..base.files import user_path
from ..base.schema import Bytes, GBPerSecond, Hertz, Schema, normal_key
from ..base.sources import Overrides, Source, locate, override, read_table
from ..models.cluster import catalogue
from ..models.cluster.catalogue import Gpu
from ..models.cluster.constants import Constants, calibrated
from ..models.cluster.jobs import Training, framework_of
from ..models.cluster.machine import (
    FABRIC_OVER_MEMORY,
    MAX_GPUS,
    Launch,
    Machine,
    assemble,
    require_library,
    wire,
)
from ..models.cluster.money import Prices
from ..models.cluster.networks import Network
from ..models.cluster.serving import Serving
from ..models.cluster.transformer import MODELS, Transformer, read_config
from ..rtl.design import Design
from ..rtl.kinds import AnyDesign, parse_design

_MEMORIES = [{"name": f"slice{index}", "base": index << 24, "size": 1 << 24} for index in range(4)]
FABRICS: dict[str, dict[str, Any]] = {
    "crossbar": {"inputs": 8, "outputs": 8, "queues": "fifo"},
    "mesh": {"columns": 4, "rows": 4},
    "bus": {"managers": 4, "subordinates": _MEMORIES},
    "axi": {"managers": 4, "subordinates": _MEMORIES},
}
"""For each kind of fabric, the keys that a system file may leave out. The first kind is the default."""
LINKS: dict[str, dict[str, Any]] = {"link": {}}
"""A link whose credits are not set has enough for its round trip."""
SWITCHES = {"crossbar": {"inputs": 8, "outputs": 8, "queues": "voq"}}


def design_for(role: str, kinds: Mapping[str, Mapping[str, Any]], given: Any = None) -> Design:
    """The design in the table ``given``, or in the file that it names, with defaults for the rest."""
    if isinstance(given, Design):
        given = given.model_dump(mode="json", exclude_unset=True) | {"kind": given.kind}
    table = read_table(given) if isinstance(given, str) else {} if given is None else given
    if not isinstance(table, Mapping):
        raise InputError(
            f"must be a table that describes a design, or the name of a design file, not {given!r}"
        )
    table = {normal_key(key): value for key, value in table.items()}
    kind = normal_key(table.get("kind", next(iter(kinds))))
    if kind not in kinds:
        raise InputError(f"a {role} cannot be of kind {kind!r}; use {' or '.join(kinds)}", key="kind")
    return parse_design({"kind": kind, "name": f"system_{role}", **kinds[kind], **table})


class Cluster(Schema):
    node: str = "dgx-h100"
    """A server from the catalogue. The other tables change parts of it."""
    nodes: int | None = Field(default=None, ge=1, le=MAX_GPUS)
    gpus: int | None = Field(default=None, ge=1, le=MAX_GPUS)
    """In all. It wins over ``nodes``."""
    gpus_per_node: int | None = Field(default=None, ge=1, le=1024)
    gpu: Gpu | None = None
    """A name from the catalogue, or a table of figures."""
    library: str | None = None
    os: Literal["linux", "windows", "macos"] = "linux"
    launch: Launch = "process"
    calibration: str | None = None
    """A file from ``busloom fit`` or ``busloom check --save``."""

    @field_validator("gpu", mode="before")
    @classmethod
    def _gpu(cls, given: Any) -> Any:
        return _from_catalogue(catalogue.GPUS, given)


class Chip(Schema):
    fabric: AnyDesign = Field(default_factory=lambda: design_for("fabric", FABRICS))
    ports: int | None = Field(default=None, ge=1, le=1 << 20)
    """Of the real fabric. With ``width`` and ``clock`` they give its peak."""
    width: Bytes | None = Field(default=None, ge=1, le=1 << 20)
    clock: Hertz | None = Field(default=None, ge=1e3, le=1e12)

    @field_validator("fabric", mode="before")
    @classmethod
    def _fabric(cls, given: Any) -> Design:
        return design_for("fabric", FABRICS, given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        missing = [key for key in ("ports", "width", "clock") if getattr(self, key) is None]
        if 0 < len(missing) < 3:
            raise InputError("missing; give ports, width and clock together, or none of them", key=missing[0])
        return self

    def peak_gbs(self, gpu: Gpu) -> float:
        if self.ports and self.width and self.clock:
            return self.ports * self.width * self.clock / 1e9
        return FABRIC_OVER_MEMORY * gpu.memory_bandwidth


class Level(Schema):
    kind: str | None = None
    """An interconnect from the catalogue; by default the node's."""
    link: AnyDesign | None = None
    switch: AnyDesign | None = None
    in_switch_reduction: bool | None = None
    """NVLS or SHARP; by default as the interconnect has it."""

    @field_validator("link", mode="before")
    @classmethod
    def _link(cls, given: Any) -> Design:
        return design_for("link", LINKS, given)

    @field_validator("switch", mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Design:
        return design_for("switch", SWITCHES, given)


class ScaleUp(Level):
    bandwidth: GBPerSecond | None = Field(default=None, ge=0.001, le=1e7)
    """Of one GPU's links together."""
    domain_gpus: int | None = Field(default=None, ge=1, le=MAX_GPUS)
    peer_to_peer: bool = True


class ScaleOut(Level):
    nics_per_node: int | None = Field(default=None, ge=1, le=256)
    nic_rate: GBPerSecond | None = Field(default=None, ge=0.001, le=1e6)


class System(Schema):
    """A system file. Every table may be left out."""

    name: str = Field(default="system", max_length=200)
    cluster: Cluster = Field(default_factory=Cluster)
    chip: Chip = Field(default_factory=Chip)
    scale_up: ScaleUp = Field(default_factory=ScaleUp)
    scale_out: ScaleOut = Field(default_factory=ScaleOut)
    network: Network = Field(default_factory=Network)
    model: Transformer = Field(default_factory=lambda: MODELS["llama3-8b"])
    """A preset's name, the path of a Hugging Face ``config.json``, or a table of sizes."""
    training: Training = Field(default_factory=Training)
    serving: Serving = Field(default_factory=Serving)
    prices: Prices = Field(default_factory=Prices)

    @field_validator("model", mode="before")
    @classmethod
    def _model(cls, given: Any) -> Any:
        return _from_catalogue(MODELS, given)

    @model_validator(mode="after")
    def _check(self) -> Self:
        machine = self.machine()
        if self.cluster.library:
            require_library(machine, self.cluster.os)
        framework_of(self.training)
        for key, link in {
            "cluster.gpu.host_link": machine.gpu.host_link,
            "serving.cxl_link": self.serving.cxl_link,
        }.items():
            with blaming(key=key):
                wire(link)
        if machine.has_network:
            _ = machine.topology
        self.constants()
        return self

    def switch_of(self, level: str) -> tuple[str, Design]:
        """A level's switch, and its key. One crossbar stands in for all, unless scale-out has its own."""
        if level == "scale_out" and self.scale_out.switch:
            return "scale_out.switch", self.scale_out.switch
        return "scale_up.switch", self.scale_up.switch or design_for("switch", SWITCHES)

    def constants(self) -> Constants:
        return calibrated(self.cluster.calibration)

    def machine(self) -> Machine:
        """The hardware, with the default designs' efficiencies."""
        cluster, up, out = self.cluster, self.scale_up, self.scale_out
        node = catalogue.NODES.named(cluster.node, key="cluster.node")
        gpu = cluster.gpu or catalogue.GPUS[node.gpu]
        scale_up = catalogue.SCALE_UPS.named(up.kind or node.scale_up, key="scale_up.kind")
        scale_out = catalogue.SCALE_OUTS.named(out.kind or node.scale_out, key="scale_out.kind")
        per_node = min(cluster.gpus_per_node or node.gpus, cluster.gpus or MAX_GPUS)
        gpus = cluster.gpus or (cluster.nodes or 1) * per_node
        if gpus % per_node or gpus > MAX_GPUS:
            problem = f"{gpus:,} GPUs must be whole nodes of {per_node}, and at most {MAX_GPUS:,}"
            nearest = min(-(-gpus // per_node), MAX_GPUS // per_node)
            key, mend = ("gpus", nearest * per_node) if cluster.gpus else ("nodes", nearest)
            raise InputError(f"{problem}; use {mend}", key=f"cluster.{key}")
        if per_node > scale_up.gpus:
            problem = (
                f"{scale_up.name} joins at most {scale_up.gpus} GPUs; use that many, or another scale_up.kind"
            )
            raise InputError(problem, key="cluster.gpus_per_node")
        if up.domain_gpus and (
            up.domain_gpus % per_node or (up.domain_gpus > per_node and scale_up.shape != "switch")
        ):
            problem = (
                f"must be whole nodes of {per_node} GPUs, and one node unless the interconnect is switched"
            )
            raise InputError(problem, key="scale_up.domain_gpus")
        if out.in_switch_reduction is not None:
            scale_out = scale_out.replace(reduces=out.in_switch_reduction)
        if up.in_switch_reduction and scale_up.shape != "switch":
            raise InputError(
                f"{scale_up.name} has no switch that could reduce; use false",
                key="scale_up.in_switch_reduction",
            )
        return assemble(
            gpu,
            gpus // per_node,
            per_node,
            scale_up.replace(reduces=True) if up.in_switch_reduction else scale_up,
            scale_out,
            domain_gpus=up.domain_gpus,
            scale_up_gbs=up.bandwidth,
            nics_per_node=out.nics_per_node or node.nics,
            nic_gbs=out.nic_rate,
            library=catalogue.LIBRARIES.named(cluster.library, key="cluster.library")
            if cluster.library
            else None,
            network=self.network,
            launch=cluster.launch,
            nvls=up.in_switch_reduction,
            peer_to_peer=up.peer_to_peer,
        )


SystemSource = Source | System | Mapping[str, Any]


def is_system(table: Mapping[str, Any]) -> bool:
    """Whether a file's table is a system's: a design's has a ``kind``."""
    return "kind" not in map(normal_key, table)


def load_system(source: SystemSource, overrides: Overrides = ()) -> System:
    """The system in a TOML file, a named example or a table, with ``overrides`` applied as ``--set`` does."""
    if isinstance(source, System) and not overrides:
        return source
    if isinstance(source, System | Mapping):
        table = source.model_dump(mode="json", exclude_unset=True) if isinstance(source, System) else source
        table, file = copy.deepcopy(dict(table)), ""
    else:
        path = locate(source)
        table, file = read_table(path), source
        if not table and not overrides:
            raise InputError("it holds no keys; start from `busloom examples dgx-h100`", file=file)
        if "name" not in map(normal_key, table):
            table["name"] = path.stem
        _anchor_paths(table, path.parent)
    if not is_system(table):
        problem = (
            "this is a design, not a system; name a system such as dgx-h100, or put it under [chip.fabric]"
        )
        raise InputError(problem, key="kind", file=file)
    with blaming(file):
        for change in (
            [{key: value} for key, value in overrides.items()]
            if isinstance(overrides, Mapping)
            else [[each] for each in overrides]
        ):
            _make_room(table, override({}, change))
            override(table, change)
    return System.parse(table, file=file)


@contextmanager
def blaming(source: object = "", *, key: str = "") -> Iterator[None]:
    """Names the system's file, or this key, in an error that came from the models."""
    try:
        yield
    except InputError as error:
        file = source if isinstance(source, str | Path) else ""
        raise InputError(error.problem, key=key or error.key, file=error.file or file) from None


def _from_catalogue(entries: catalogue.Catalogue[Any], given: Any) -> Any:
    """An entry's name, or a table that may start from one (``preset``) and change it."""
    if not isinstance(given, str | Mapping):
        return given
    table = (
        {"preset": given}
        if isinstance(given, str)
        else {normal_key(key): value for key, value in given.items()}
    )
    if "preset" not in table:
        return table
    name = str(table.pop("preset"))
    entry = entries.find(name) or (
        read_config(user_path(name)) if entries is MODELS and _is_path(name) else entries[name]
    )
    return entry.model_dump(exclude_unset=True) | table


def _is_path(name: str) -> bool:
    return name.lower().endswith((".json", ".toml")) or "/" in name or "\\" in name


def _slot(table: Any, *keys: str) -> tuple[dict[str, Any], str] | None:
    """The table that holds this dotted key, and the key as it is spelled there."""
    found = (
        next((key for key in table if normal_key(key) == keys[0]), None) if isinstance(table, dict) else None
    )
    if found is None:
        return None
    return _slot(table[found], *keys[1:]) if keys[1:] else (table, found)


_DESIGN_KEYS = ("chip.fabric", "scale_up.link", "scale_up.switch", "scale_out.link", "scale_out.switch")


def _anchor_paths(table: dict[str, Any], folder: Path) -> None:
    """A path in a system file starts from that file's folder."""
    for dotted in ("cluster.calibration", "model", "model.preset", *_DESIGN_KEYS):
        parent, key = _slot(table, *dotted.split(".")) or ({}, "")
        name = parent.get(key)
        if isinstance(name, str) and (dotted == "cluster.calibration" or _is_path(name)):
            parent[key] = str(folder.absolute() / user_path(name))


def _make_room(table: dict[str, Any], change: dict[str, Any]) -> None:
    """Readies ``table`` for a change inside a value that is only a name, or that replaces a design's kind."""
    for dotted in ("model", "cluster.gpu", *_DESIGN_KEYS):
        held, changed = (_slot(each, *dotted.split(".")) for each in (table, change))
        if not held or not changed or not isinstance(changed[0][changed[1]], dict):
            continue
        parent, key = held
        if isinstance(parent[key], str):
            parent[key] = read_table(parent[key]) if dotted in _DESIGN_KEYS else {"preset": parent[key]}
        before, after = _slot(parent[key], "kind"), _slot(changed[0][changed[1]], "kind")
        if after and (not before or normal_key(before[0][before[1]]) != normal_key(after[0][after[1]])):
            parent[key] = {}
    if _slot(change, "cluster", "nodes") and (gpus := _slot(table, "cluster", "gpus")):
        del gpus[0][gpus[1]]
