"""The two design tasks. Each is set against the best that a search of the same model finds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, product, takewhile
from typing import Any

from busloom.app import load_system
from busloom.app.cluster.chain import measure_system
from busloom.base.errors import blaming
from busloom.labs import CheckError, Partial, Work
from busloom.models.cluster import planner
from busloom.models.cluster.arrays import take
from busloom.models.cluster.catalogue import NODES
from busloom.models.cluster.estimate import Workload
from busloom.models.cluster.layouts import LAYOUT_KEYS
from busloom.models.cluster.machine import Machine, stock
from busloom.models.cluster.money import Prices, bill

from .drawn import Drawn

THIN_NETWORK = {"scale_out.nics_per_node": 1, "scale_out.nic_rate": "200 Gb/s"}
SUPPLIED = ("dgx-a100", "dgx-h100", "dgx-h200", "pcie-l40s", "pcie-h100")

_LAYOUT = [f"training.{key}" for key in LAYOUT_KEYS]
_BY_HAND = ("tp", "pp", "interleave", "micro_batch", "zero", "recompute")
_HARDWARE = ["cluster.node", "cluster.nodes", "scale_out.nics_per_node"]
_FULL_MARKS, _NO_MARKS = 1.01, 1.12
"""Times the best step."""
_NICS = range(1, 9)
_LARGEST = 3
"""Of the sizes of cluster that the limits allow. The very largest may have no good layout."""


def _workload(source: Any, overrides: Any = ()) -> Workload:
    return measure_system(load_system(source, overrides)).workload


def _require_near(seconds: float, best: float, what: str) -> None:
    if (ratio := seconds / best) > _FULL_MARKS:
        share = 0.8 * (_NO_MARKS - ratio) / (_NO_MARKS - _FULL_MARKS)
        raise Partial(
            share,
            f"{what} {seconds:.2f} s, which is {ratio - 1:.1%} more than the best that the grader found",
        )


def suits_both_networks(work: Work[Drawn]) -> None:
    path = work.choices("layout.toml", _LAYOUT)
    with blaming(path):
        thick, thin = _workload(path), _workload(path, THIN_NETWORK)
        if unset := [key for key in _BY_HAND if getattr(thick.training, key) is None]:
            raise CheckError(f"layout.toml leaves training.{unset[0]} to the planner; choose it")
        chosen = planner.search(thick).best
    seconds = chosen.step_time_s + thin.estimate(chosen.layout).step_time_s
    every = planner.search(planner.freed(thick))
    layouts = take(every.layouts, every.times <= seconds)
    best = (thick.step(layouts).total + thin.step(layouts).total).min()
    _require_near(seconds, float(best), "a step on each network takes in all")


def is_the_best_buy(work: Work[Drawn]) -> None:
    drawn, path = work.drawn, work.choices("purchase.toml", [*_HARDWARE, *_LAYOUT])
    system = load_system(path)
    node, machine = NODES.named(system.cluster.node, key="cluster.node"), system.machine()
    if node not in [NODES[name] for name in SUPPLIED] or machine.nics_per_node > _NICS[-1]:
        raise CheckError(
            f"purchase.toml: the supplier has {', '.join(SUPPLIED)}, with up to {_NICS[-1]} NICs"
        )
    if not _is_allowed(drawn, machine):
        cost = bill(machine, Prices())
        limits = f"the limits are ${drawn.budget_usd:,} and {drawn.power_kw} kW"
        raise CheckError(f"it costs ${cost.price_usd:,.0f} and draws {cost.power_kw:.1f} kW; {limits}")
    with blaming(path):
        seconds = planner.search(_workload(path)).best.step_time_s
    _require_near(seconds, min(_best_steps(work)), "its step takes")


def _is_allowed(drawn: Drawn, machine: Machine) -> bool:
    cost = bill(machine, Prices())
    return cost.price_usd <= drawn.budget_usd and cost.power_kw <= drawn.power_kw


def _best_steps(work: Work[Drawn]) -> Iterator[float]:
    workload = planner.freed(_workload(work.given("purchase.toml")))
    for name, nics in product(SUPPLIED, _NICS):
        sizes = (stock(name, nodes * NODES[name].gpus, nics_per_node=nics) for nodes in count(1))
        for machine in list(takewhile(partial(_is_allowed, work.drawn), sizes))[-_LARGEST:]:
            yield from planner.try_search(replace(workload, machine=machine)).times[:1]
