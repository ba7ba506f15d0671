"""The RTL's symbols through a model of the channel, and the model's decisions back into the RTL."""

import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, cast

import numpy as np

from ...base import progress
from ...base.errors import CheckError, ToolError
from ...eda import cxx, process
from ...eda.verilog import export
from ...rtl.link import LinkDesign
from ...rtl.serdes.settings import PhyDesign
from ..harness import default_prefixes
from ..native.driver import setting_lines
from ..native.program import model_units

Carry = Callable[[np.ndarray], np.ndarray]

_TB = Path(__file__).parent.parent
_BATCH_BITS = 8192


def exchange(design: PhyDesign, lanes: Sequence[Carry], symbols: int) -> dict[str, list[int]]:
    """Sends at least so many symbols through each of ``lanes``. Returns the counters, as [near, far].

    The way back is clean. A batch of symbols is in flight at any time, and stands for the wire's delay.
    """
    step, batch = design.signalling.symbol_bits, _BATCH_BITS // design.word_width
    settings = {"batch": batch, "symbol_bits": step}
    if isinstance(design, LinkDesign):
        design = design.replace(wire_delay=batch, replay_timeout=None)
        settings["flits"] = design.rows
    shifts = np.arange(0, design.word_width, step, dtype=np.uint64)
    program = build(design, _TB / design.kind / "exchange.cpp")
    pipe, size = subprocess.PIPE, 8 * batch * design.lanes
    with (
        progress.task(f"Sending {design.name} through the channel", symbols) as advance,
        process.start(program, setting_lines(settings), stdin=pipe, stderr=pipe) as ends,
    ):
        to_ends = cast(IO[bytes], ends.stdin)
        try:
            for done in range(0, symbols, batch * len(shifts)):
                if len(sent := process.read(ends, size)) < size:
                    break
                words = np.frombuffer(sent, np.uint64).reshape(batch, design.lanes).copy()
                for lane, carry in enumerate(lanes):
                    levels = words[:, lane, None] >> shifts & (1 << step) - 1
                    decided = carry(levels.ravel().astype(np.uint32))
                    words[:, lane] = (decided.reshape(batch, -1).astype(np.uint64) << shifts).sum(axis=1)
                to_ends.write(words.tobytes())
                to_ends.flush()
                advance(done)
            message = ends.communicate(timeout=process.time_limit_s())[1].decode(errors="replace").strip()
        except subprocess.TimeoutExpired as error:
            raise process.hung("the compiled driver", error.timeout) from None
        finally:
            ends.kill()  # if it has not ended
    if ends.returncode == 1:
        raise CheckError(f"{design.name} failed behind the channel: {message}")
    if ends.returncode:
        raise ToolError(f"the compiled driver {process.ending(ends.returncode)}:\n{process.tail(message)}")
    return json.loads(message.splitlines()[-1])


def build(design: PhyDesign, source: Path) -> Path:
    """A program of two ends, whose ``main`` is in ``source``."""
    with progress.task(f"Compiling {design.name}"):
        units = model_units(export(design, default_prefixes(design)))
        folders = (_TB / name for name in ("native", "serdes", "link"))
        headers = [header for folder in folders for header in sorted(folder.glob("*.h"))]
        return cxx.program([cxx.Unit([source], ["-O2"], headers), *units])
