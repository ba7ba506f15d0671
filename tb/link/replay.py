"""Offers a list of packets as the compiled driver does, from the cycle after both ends came up."""

import random
from typing import Any

import cocotb
from cocotb.triggers import RisingEdge

from .. import job
from ..stream.endpoints import Endpoints
from . import clean_patience


async def bring_up(dut: Any) -> None:
    """On a clean wire."""
    for _ in range(clean_patience(job.current().design)):
        await RisingEdge(dut.aclk)
        if dut.up.value:
            return
    raise AssertionError("the link never came up")


@cocotb.test
async def replay(dut: Any) -> None:
    await job.start(dut)
    await bring_up(dut)
    endpoints = Endpoints(dut, random.Random(cocotb.RANDOM_SEED))
    endpoints.send(job.current().packets)
    await endpoints.drain()
    job.save_trips(endpoints.trips)
