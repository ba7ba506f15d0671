"""A cocotb module that runs another bench once for each fault, in forks of this simulator.

Starting Python and importing a bench costs more than most faults take to catch. The forks are made while
cocotb imports this module, which is before time zero, when the netlist reads the number of its fault.
"""

import atexit
import os
import re
import resource
from importlib import import_module
from pathlib import Path
from typing import Any

import cocotb

from ...eda.mutants import CHOICE_FILE
from .. import job


def _fork_for(number: int, cpu_s: int) -> bool:
    """Gives True in the fork. The parent waits for it, and notes how it ended."""
    folder = Path(str(number))
    folder.mkdir()
    if child := os.fork():
        (folder / "status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
        return False
    os.chdir(folder)
    Path(CHOICE_FILE).write_text(f"{number:x}\n")
    log = os.open("sim.log", os.O_WRONLY | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(log, stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_s, cpu_s + 1))
    atexit.register(os._exit, 0)  # or Verilator would wait for threads that the fork does not have
    return True


def _tests() -> dict[str, Any]:
    batch = job.current().options["batch"]
    tests = vars(import_module(batch["module"]))
    if any(_fork_for(number, batch["cpu_s"]) for number in batch["faults"]):
        if batch["only"]:
            os.environ["COCOTB_TEST_FILTER"] = f"\\.{re.escape(batch['only'])}$"
        return {name: test for name, test in tests.items() if not name.startswith("__")}
    Path(CHOICE_FILE).write_text("0\n")

    @cocotb.test
    async def every_fork_has_ended(dut: Any) -> None:
        """cocotb writes its results only if it has run a test."""

    return {"every_fork_has_ended": every_fork_has_ended}


globals().update(_tests())
