"""Lab 6: a scrambler and a PAM4 mapper in the real SerDes, and an equaliser that opens a closed eye."""

import shutil
from functools import cache
from typing import Any

from busloom.app.links.eye import eye
from busloom.app.results.links import EyeResult
from busloom.base.files import read_toml
from busloom.labs import CheckError, Lab, Number, Partial, Question, Task, Work
from busloom.models.channel import Channel

from . import benches

MOST_FFE_TAPS, MOST_DFE_TAPS = 6, 1
LEAST_HEIGHT = 0.04


def _through(work: Work, run: int = 0, **channel: Any) -> EyeResult:
    return eye(work.given("serdes.toml"), work.given("channel.toml"), seed=work.seed + run, **channel)


@cache
def _unequalised(work: Work) -> EyeResult:
    """The middle one of five runs: about one in ten has many more errors than the others."""
    return sorted((_through(work, run, loss_db=6) for run in range(5)), key=lambda found: found.ber)[2]


def _wrong_in_a_million(work: Work) -> float:
    counts = _unequalised(work).rtl
    return 1e6 * counts["wrong_bits"] / counts["bits_received"]


def _opens_the_eye(work: Work) -> None:
    path = work.choices("channel.toml", ["ffe", "dfe_taps"])
    channel = Channel.parse(read_toml(path), file=path)
    if not channel.ffe or len(channel.ffe) > MOST_FFE_TAPS or channel.dfe_taps > MOST_DFE_TAPS:
        raise CheckError(
            f"channel.toml: give 1 to {MOST_FFE_TAPS} ffe taps, and dfe_taps = 0 or {MOST_DFE_TAPS}"
        )
    found = eye(work.given("serdes.toml"), channel, seed=work.seed, output=work.scratch)
    picture = shutil.copy(str(found.picture), work.waves.with_suffix(".png"))
    if found.eye_height == 0:
        raise CheckError(f"the eye is closed, with a bit error rate of {found.ber:.2g}; see {picture}")
    if found.eye_height < LEAST_HEIGHT:
        raise Partial(0.5, f"the eye is open by {found.eye_height:.4f}, not {LEAST_HEIGHT}; see {picture}")


def tasks(drawn: object) -> list[Task | Question]:
    return [
        Task("scrambler", 15, "Step 1: the scrambler, against its equation", benches.scrambles),
        Task("descrambler", 15, "Step 1: the descrambler, from any state", benches.descrambles),
        Task("mapper", 10, "Step 2: the Gray code of IEEE 802.3", benches.maps),
        Task(
            "lane",
            10,
            "Step 2: a SerDes with all three trains with busloom's own, and carries data both ways",
            benches.interoperates,
            needs=["scrambler", "descrambler", "mapper"],
        ),
        Number(
            "ber",
            5,
            "Step 3: the bit error rate on the line, at 6 dB with no equaliser",
            lambda work: _unequalised(work).ber,
            relative=0.17,
        ),
        Number(
            "wrong_bits",
            5,
            "Step 3: the wrong bits in a million, behind the RTL's descrambler",
            _wrong_in_a_million,
            relative=0.17,
        ),
        Number(
            "ctle",
            5,
            "Step 3: the eye's height at 10 dB, with 10 dB of CTLE",
            lambda work: _through(work, loss_db=10, ctle_db=10).eye_height,
            relative=0.05,
        ),
        Number(
            "dfe",
            5,
            "Step 3: the first of 8 DFE taps at 12 dB",
            lambda work: _through(work, loss_db=12, dfe_taps=8).dfe[0],
            within=0.015,
        ),
        Task("eye", 30, f"Step 4: the eye is open by {LEAST_HEIGHT} at 16 dB", _opens_the_eye),
    ]


LAB = Lab(tasks, tools=["verilator", "c++", "yosys"])
