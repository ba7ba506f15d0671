"""The module that cocotb is given: the tests of the job's bench, less those that its design skips.

Given a filter, cocotb would run a skipped test too, on a design that lacks what it tests. It also drops the
``reason`` of ``cocotb.skipif``. So the skipped tests never reach it, and go to a file with their reasons.
"""

import gc
import json
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import cocotb
from cocotb.regression import TestGenerator

from . import job

_skipif = cocotb.skipif
_reasons: dict[Callable[..., Any], str] = {}


def _skipif_keeping_reason(condition: bool, *, reason: str | None = None) -> Callable[[Any], TestGenerator]:
    """The reason that stays is the topmost one that holds."""

    def mark(function: Any) -> TestGenerator:
        test = _skipif(bool(condition))(function)
        if condition and reason:
            _reasons[test.func] = reason
        return test

    return mark


def _chosen() -> Iterator[tuple[str, TestGenerator]]:
    skipped = []
    for name, test in vars(import_module(job.current().module)).items():
        if isinstance(test, TestGenerator) and test.skip:
            reason = _reasons.get(test.func, job.NO_REASON)
            skipped += [(case.module, case.name, reason) for case in test.generate_tests()]
        elif isinstance(test, TestGenerator):
            yield name, test
    Path(job.SKIPPED_FILE).write_text(json.dumps(skipped))


cocotb.skipif = _skipif_keeping_reason
globals().update(_chosen())
gc.freeze()  # all that is imported stays, so no collection need walk it


@cocotb.test(skip=True)
async def _placeholder(dut: object) -> None:
    """cocotb refuses a module with no test, and a design may skip them all."""
