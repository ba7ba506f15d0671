"""Quick questions about a system: one collective, a training step, serving, and the best layouts.

They simulate only the designs that differ from the defaults.
"""

import re
import time
from dataclasses import asdict, dataclass
from typing import Any

from ...base.errors import InputError, suggest
from ...base.schema import normal_key
from ...base.sources import Overrides
from ...base.units import parse_size
from ...models.cluster import budget, collectives, planner, validity
from ...models.cluster.catalogue import LIBRARIES, Library
from ...models.cluster.estimate import Estimate, Workload
from ...models.cluster.groups import place
from ...models.cluster.layouts import LAYOUT_KEYS
from ...models.cluster.machine import obstacle
from ...models.cluster.money import Bill, bill
from ...models.cluster.serving import TIERS, Tail, replica
from ..system import SystemSource, blaming, load_system
from .advice import Advice, advise
from .chain import Chain, measure_system

MAX_COLLECTIVE_BYTES = 1 << 50
USUAL_LOAD = 0.7


@dataclass(frozen=True)
class CollectiveTime:
    operation: str
    size_bytes: int
    ranks: int
    time_us: float
    algbw_gbs: float
    busbw_gbs: float
    algorithm: str
    protocol: str
    limited_by: str
    """``latency``, ``scale_up`` or ``scale_out``."""
    algorithms_us: dict[str, float]
    """Every algorithm that the hardware could run, whether or not the library has it."""
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class TrainingStep:
    workload: Workload
    estimate: Estimate
    advice: Advice
    bill: Bill
    warnings: list[str]

    @property
    def step_time_s(self) -> float:
        return self.estimate.step_time_s

    @property
    def run_days(self) -> float:
        return self.workload.training.tokens / self.estimate.tokens_per_s / 86_400

    @property
    def run_usd(self) -> float:
        return self.run_days * 24 * self.bill.usd_per_hour

    @property
    def usd_per_million_tokens(self) -> float:
        return self.run_usd / self.workload.training.tokens * 1e6

    def to_json(self) -> dict[str, Any]:
        run = {
            name: getattr(self, name)
            for name in ("run_days", "run_usd", "usd_per_million_tokens", "warnings")
        }
        job = {"model": self.workload.model.name, "gpus": self.workload.machine.gpus}
        return self.estimate.to_json() | job | asdict(self.advice) | run | {"cost": self.bill.to_json()}


@dataclass(frozen=True)
class Service:
    model: str
    tp: int
    pp: int
    replicas: int
    batch: int
    ttft_ms: float
    tpot_ms: float
    ttft_traffic_ms: float
    tpot_traffic_ms: float
    tokens_per_s: float
    """Of output, from the whole cluster at full load."""
    usd_per_million_tokens: float
    capacity_requests_per_s: float
    request_rate: float
    tail: Tail | None
    """``None`` if requests come faster than they are served."""
    weights_gb: float
    """On each GPU, as is ``offloaded_gb``."""
    offloaded_gb: float
    load_s: dict[str, float]
    """To read the weights from each tier. A token pays this for the share of them that is offloaded there."""
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "tail"}
        return fields | (self.tail._asdict() if self.tail else dict.fromkeys(Tail._fields))


@dataclass(frozen=True)
class Plans:
    plans: list[Estimate]
    why: list[str]
    searched: int
    fitting: int
    cpu_s: float
    offers: list[budget.Offer]
    """With a budget: the cluster of each plan."""
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("why", "searched", "fitting", "cpu_s", "warnings")}
        return {"plans": [each.to_json() for each in self.offers or self.plans]} | counts


@dataclass(frozen=True)
class Libraries:
    obstacles: list[tuple[Library, str]]
    """Each library, with why it does not run; empty if it does."""

    def to_json(self) -> dict[str, Any]:
        listed = [
            {
                "name": library.name,
                "runs": not why,
                "why_not": why or None,
                "fitted": library.fitted,
                "latency": library.latency,
            }
            for library, why in self.obstacles
        ]
        return {"libraries": listed}


def collective(
    system: SystemSource,
    operation: str,
    size: int | str,
    *,
    overrides: Overrides = (),
    ranks: int | None = None,
    algorithm: str = "auto",
) -> CollectiveTime:
    """One collective on the first ``ranks`` GPUs (by default all). ``size`` is as nccl-tests counts it."""
    operation = collectives.operation_named(operation)
    with blaming(key="--size"):
        size = parse_size(size)
        if not 0 <= size <= MAX_COLLECTIVE_BYTES:
            raise InputError(f"must be from 0 to 1 PiB, not {size:,} bytes")
    return collective_on(measure_system(load_system(system, overrides)), operation, size, ranks, algorithm)


def train(system: SystemSource, *, overrides: Overrides = ()) -> TrainingStep:
    """The training step. The planner fills in whatever the system leaves out of the layout."""
    with blaming(system):
        return train_on(measure_system(load_system(system, overrides)))


def serve(system: SystemSource, *, overrides: Overrides = ()) -> Service:
    """The latency and the cost of serving the system's model."""
    with blaming(system):
        return serve_on(measure_system(load_system(system, overrides)))


def plan(
    system: SystemSource,
    *,
    overrides: Overrides = (),
    top: int = 10,
    keep: tuple[str, ...] = (),
    budget_usd: float | str | None = None,
) -> Plans:
    """The best parallel layouts, holding the system's own value for each key in ``keep``.

    With a budget, node type, NIC count and topology are searched too, with the default designs.
    """
    keep = tuple(map(normal_key, keep))
    if unknown := [key for key in keep if key not in LAYOUT_KEYS]:
        raise InputError(
            f"a layout has no key {unknown[0]!r}; {suggest(unknown[0], LAYOUT_KEYS)}", key="--keep"
        )
    if not 1 <= top <= 1000:
        raise InputError(f"must be from 1 to 1,000, not {top}", key="--top")
    dollars = None if budget_usd is None else _dollars(budget_usd)
    with blaming(system):
        chain = measure_system(load_system(system, overrides))
        return plan_on(chain, top, keep) if dollars is None else _shop(chain, top, keep, dollars)


def libraries(system: SystemSource, *, overrides: Overrides = ()) -> Libraries:
    """Which collective libraries run on a system's GPUs, links and operating system."""
    loaded = load_system(system, overrides)
    machine = loaded.machine()
    return Libraries([(library, obstacle(library, machine, loaded.cluster.os)) for library in LIBRARIES])


def workload_of(chain: Chain) -> Workload:
    system = chain.system
    return Workload(chain.machine, system.model, system.training, system.constants())


def collective_on(
    chain: Chain, operation: str, size: int, ranks: int | None, algorithm: str = "auto"
) -> CollectiveTime:
    machine, k = chain.machine, chain.system.constants()
    count = machine.gpus if ranks is None else ranks
    if not 2 <= count <= machine.gpus:
        problem = f"a collective needs from 2 ranks up to the system's {machine.gpus:,} GPUs, not {count:,}"
        raise InputError(f"{problem}; change it, or cluster.nodes", key="--ranks")
    options = collectives.options(operation, size, place(machine, k, count), k)
    possible = sorted((option for option in options if option.possible), key=lambda option: -option.time)
    each = {option.algorithm: float(option.time) * 1e6 for option in possible}
    wanted = normal_key(algorithm)
    chosen = [
        option for option in possible if (option.offered if wanted == "auto" else option.algorithm == wanted)
    ]
    if not chosen:
        problem = (
            f"{algorithm!r} cannot run {operation} on these {count} GPUs; use one of: auto, {', '.join(each)}"
        )
        raise InputError(problem, key="--algorithm")
    best = chosen[-1]
    limits = {"latency": best.latency, "scale_up": best.scale_up, "scale_out": best.scale_out}
    algbw = size / float(best.time) / 1e9
    used = machine.but(nodes=-(-count // machine.gpus_per_node))
    return CollectiveTime(
        operation=operation,
        size_bytes=size,
        ranks=count,
        time_us=float(best.time) * 1e6,
        algbw_gbs=algbw,
        busbw_gbs=algbw * collectives.bus_factor(operation, count),
        algorithm=best.algorithm,
        protocol=best.protocol,
        limited_by=max(limits, key=limits.__getitem__),
        algorithms_us=dict(sorted(each.items(), key=lambda item: item[1])),
        warnings=validity.of_collectives(used),
    )


def train_on(chain: Chain) -> TrainingStep:
    workload = workload_of(chain)
    best = planner.search(workload).best
    cost = bill(chain.machine, chain.system.prices)
    return TrainingStep(
        workload,
        best,
        advise(chain, workload, best.layout),
        cost,
        validity.of_training(workload, best.layout),
    )


def serve_on(chain: Chain) -> Service:
    system, machine, k = chain.system, chain.machine, chain.system.constants()
    serving = system.serving
    copy = replica(machine, system.model, serving)
    replicas, times = machine.gpus // copy.gpus, copy.latency(k)
    capacity = replicas * copy.capacity(k)
    rate = serving.request_rate or USUAL_LOAD * capacity
    sizes = {"tp": copy.tp, "pp": serving.pp, "batch": serving.batch}
    warnings = validity.of_serving(
        machine, **sizes, experts=system.model.experts, offloaded=copy.spilled_bytes > 0
    )
    if rate >= capacity:
        warnings.append(
            f"{rate:.4g} requests a second is more than the {capacity:.4g} that the "
            "cluster serves, so the queue "
            "grows without end; raise serving.batch, or add nodes."
        )
    return Service(
        model=system.model.name,
        tp=copy.tp,
        pp=serving.pp,
        replicas=replicas,
        batch=serving.batch,
        ttft_ms=float(times.first_token) * 1e3,
        tpot_ms=float(times.per_token) * 1e3,
        ttft_traffic_ms=float(times.prefill_traffic) * 1e3,
        tpot_traffic_ms=float(times.decode_traffic) * 1e3,
        tokens_per_s=capacity * serving.output_tokens,
        usd_per_million_tokens=bill(machine, system.prices).usd_per_hour
        / 3600
        / (capacity * serving.output_tokens)
        * 1e6,
        capacity_requests_per_s=capacity,
        request_rate=rate,
        tail=copy.tail(k, rate / replicas) if rate < capacity else None,
        weights_gb=copy.weight_bytes / 1e9,
        offloaded_gb=copy.spilled_bytes / 1e9,
        load_s={tier: copy.weight_bytes / 1e9 / copy.tier_gbs(tier) for tier in TIERS},
        warnings=warnings,
    )


def plan_on(chain: Chain, top: int, keep: tuple[str, ...] = ()) -> Plans:
    started = time.process_time()
    found = planner.search(planner.freed(workload_of(chain), keep))
    cpu_s, plans = time.process_time() - started, found.top(top)
    warnings = validity.of_training(found.workload, plans[0].layout)
    return Plans(plans, found.reasons(), found.searched, len(found.times), cpu_s, [], warnings)


def _shop(chain: Chain, top: int, keep: tuple[str, ...], dollars: float) -> Plans:
    started, workload = time.process_time(), workload_of(chain)
    offers = budget.offers(workload, dollars, chain.system.prices, keep)
    best = offers[0]
    warnings = validity.of_training(
        Workload(best.machine, workload.model, workload.training, workload.k), best.estimate.layout
    )
    if assumed := [item.name for item in best.bill.items if item.origin == "assumed"]:
        warnings.append(f"The winner's price rests on assumed figures for: {'; '.join(assumed)}.")
    shown = budget.shortlist(offers, top)
    plans = [offer.estimate for offer in shown]
    return Plans(
        plans,
        budget.reasons(offers),
        len(offers),
        len(offers),
        time.process_time() - started,
        shown,
        warnings,
    )


def _dollars(amount: float | str) -> float:
    scales = {"": 1, "k": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
    match = re.fullmatch(
        r"\$?\s*((?:\d{1,3}(?:,\d{3})+|\d[\d_]*)(?:\.\d*)?(?:e\+?\d{1,2})?)\s*([a-z]*?)\s*(?:usd)?",
        str(amount).strip().lower(),
    )
    if (
        not match
        or match[2] not in scales
        or not 0 < (value := float(re.sub("[,_]", "", match[1])) * scales[match[2]]) <= 1e12
    ):
        raise InputError(
            f"cannot read {amount!r}; write US dollars, up to 1e12, like 5M or 2500000", key="--budget"
        )
    return value
