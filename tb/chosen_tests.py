"""The module that cocotb is given: the tests of the job's bench, less those that its design skips.

Given a filter, cocotb would run a skipped test too, on a design that lacks what it tests.
"""

from importlib import import_module

import cocotb
from cocotb.regression import Test, TestGenerator

from . import job

globals().update(
    (name, test)
    for name, test in vars(import_module(job.current().module)).items()
    if isinstance(test, Test | TestGenerator) and not test.skip
)


@cocotb.test(skip=True)
async def _placeholder(dut: object) -> None:
    """cocotb refuses a module with no test, and a design may skip them all."""
