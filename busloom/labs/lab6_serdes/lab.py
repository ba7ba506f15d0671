"""Lab 6: a scrambler and a PAM4 mapper in the real SerDes, and an equaliser that opens a closed eye."""

import shutil
from functools import cache
from typing import Any

from busloom.app import eye
from busloom.app.results.links import EyeResult
from busloom.base.files import read_toml
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work
from busloom.models.channel import Channel

from . import benches
from .versions import Drawn

MOST_FFE_TAPS, MOST_DFE_TAPS = 6, 1


def _through(work: Work[Drawn], run: int = 0, **channel: Any) -> EyeResult:
    channel = {"ffe": [1], "ctle_db": 0, "dfe_taps": 0} | channel
    return eye(work.given("serdes.toml"), seed=work.seed + run, **channel)


@cache
def _unequalised(work: Work[Drawn]) -> EyeResult:
    """The middle one of five runs: about one in ten has many more errors than the others."""
    runs = [_through(work, run, loss_db=work.drawn.mild_db) for run in range(5)]
    return sorted(runs, key=lambda found: found.ber)[2]


def _wrong_in_a_million(work: Work[Drawn]) -> float:
    counts = _unequalised(work).rtl
    return 1e6 * counts["wrong_bits"] / counts["bits_received"]


def _opens_the_eye(work: Work[Drawn]) -> None:
    path = work.choices("channel.toml", ["ffe", "dfe_taps"])
    channel, line = Channel.parse(read_toml(path), file=path), work.drawn.line
    if not channel.ffe or len(channel.ffe) > MOST_FFE_TAPS or channel.dfe_taps > MOST_DFE_TAPS:
        raise CheckError(
            f"channel.toml: give 1 to {MOST_FFE_TAPS} ffe taps, and dfe_taps = 0 or {MOST_DFE_TAPS}"
        )
    found = eye(work.given("serdes.toml"), channel, seed=work.seed, output=work.scratch)
    picture = shutil.copy(str(found.picture), work.waves.with_suffix(".png"))
    if found.eye_height == 0:
        raise CheckError(f"the eye is closed, with a bit error rate of {found.ber:.2g}; see {picture}")
    if found.eye_height < line.height:
        problem = f"the eye is open by {found.eye_height:.4f}, not {line.height}; see {picture}"
        raise Partial(0.5 * (found.eye_height > line.half_height), problem)


def tasks(drawn: Drawn) -> list[Task | Question]:
    (loss_db, ctle_db), line = drawn.peaked, drawn.line
    # A student's own line makes more errors than the common one, so its counts are steadier.
    counts, heights, taps = (0.17, 0.05, 0.015) if drawn == Drawn() else (0.1, 0.02, 0.009)
    return [
        Task("scrambler", 15, "Step 1: the scrambler, against its equation", benches.scrambles),
        Task("descrambler", 15, "Step 1: the descrambler, from any state", benches.descrambles),
        Task("mapper", 10, "Step 2: the Gray code of IEEE 802.3", benches.maps),
        Task(
            "lane",
            10,
            "Step 2: a SerDes with all three trains with the grader's own, and carries data both ways",
            benches.interoperates,
            needs=["scrambler", "descrambler", "mapper"],
        ),
        Number(
            "ber",
            5,
            f"Step 3: the bit error rate on the line, at {drawn.mild_db:g} dB with no equaliser",
            lambda work: _unequalised(work).ber,
            relative=counts,
        ),
        Number(
            "wrong_bits",
            5,
            "Step 3: the wrong bits in a million, behind the RTL's descrambler",
            _wrong_in_a_million,
            relative=counts,
        ),
        Number(
            "ctle",
            5,
            f"Step 3: the eye's height at {loss_db:g} dB, with {ctle_db} dB of CTLE",
            lambda work: _through(work, loss_db=loss_db, ctle_db=ctle_db).eye_height,
            relative=heights,
        ),
        Number(
            "dfe",
            5,
            f"Step 3: the first of 8 DFE taps at {drawn.dfe_db:g} dB",
            lambda work: _through(work, loss_db=drawn.dfe_db, dfe_taps=8).dfe[0],
            within=taps,
        ),
        Task("eye", 30, f"Step 4: the eye is open by {line.height} at {line.loss_db:g} dB", _opens_the_eye),
    ]


LAB = Lab(tasks, Drawn, tools=["verilator", "c++", "yosys"])
