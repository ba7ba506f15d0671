"""Formal proofs of some designs, as one table."""

from dataclasses import replace

from ...base.errors import InputError, check_range
from ...base.files import user_path
from ...base.parallel import map_on_cores
from ...base.sources import Overrides, Source
from ...eda.model_check import DEEPEST
from ...rtl.design import Design
from ...rtl.kinds import KINDS
from ...tb.kinds import harness_of
from ...tb.prover import run_proof
from ..results.regression import Proofs
from .selection import selected


def prove(
    *designs: Source | Design,
    only: str = "",
    depth: int | None = None,
    seconds: int = 300,
    output: Source = "build/prove",
    overrides: Overrides = (),
) -> Proofs:
    """Prove each design's properties on its exported Verilog. A failed proof is a result, not an exception.

    ``designs`` are named as for ``sim``; with none, it takes every kind that has proofs. ``only`` keeps the
    proofs whose names hold that text. ``depth`` replaces the stated depth of those that are only bounded. A
    search that is not done within ``seconds`` gives a bounded result that is marked ``out_of_time``.
    """
    check_range(seconds, 1, 3000, key="--seconds")
    if depth is not None:
        check_range(depth, 2, DEEPEST, key="--depth")
    jobs = []
    for each in selected(designs or list(KINDS), overrides):
        if not (proofs := harness_of(each.design).proofs(each.design)) and designs:
            raise InputError(f"there is no proof to run for {each.label}; use `busloom sim` for this design")
        folder = user_path(output).absolute() / each.label
        chosen = [replace(proof, depth=proof.depth and (depth or proof.depth)) for proof in proofs]
        jobs += [(each.design, proof, folder) for proof in chosen if only in proof.name]
    if not jobs:
        raise InputError(f"there is no proof to run; none has {only!r} in its name")
    if depth and not any(proof.depth for _, proof, _ in jobs):
        raise InputError(
            "each of these proofs is for all time, and has no depth; leave this out", key="--depth"
        )
    return Proofs(map_on_cores(lambda job: run_proof(*job, seconds=seconds), jobs))
