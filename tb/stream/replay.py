"""Offers a list of packets as the compiled driver does: at once, to sinks that never stall."""

import random
from typing import Any

import cocotb

from .. import job
from .endpoints import Endpoints


@cocotb.test
async def replay(dut: Any) -> None:
    await job.start(dut)
    endpoints = Endpoints(dut, random.Random(cocotb.RANDOM_SEED))
    endpoints.send(job.current().packets)
    await endpoints.drain()
    job.save_trips(endpoints.trips)
