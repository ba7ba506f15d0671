"""A channel's through response, from a Touchstone file."""

import io
import re
import warnings
from pathlib import Path

import numpy as np

from ...base.errors import InputError, ToolError
from ...base.files import read_text

MAX_BYTES = 64 << 20


def through_response(path: Path, frequencies: np.ndarray, nyquist: float) -> tuple[np.ndarray, list[str]]:
    """S21, or SDD21 of a 4-port, at these frequencies, without its delay; and notes on what was assumed."""
    known, s = _read(path)
    if known[-1] < nyquist:
        problem = f"it ends at {known[-1] / 1e9:g} GHz, below Nyquist ({nyquist / 1e9:g} GHz)"
        raise InputError(f"{problem}; set channel.gbaud to at most {2 * known[-1] / 1e9:g}", file=path)
    notes = []
    through = s[:, 1, 0]
    if s.shape[1] == 4:
        low = np.abs(s[:5]).mean(axis=0)
        plus_out = 1 + int(np.argmax(low[1:, 0]))
        minus_in, minus_out = (port for port in (1, 2, 3) if port != plus_out)
        through = (
            s[:, plus_out, 0] - s[:, plus_out, minus_in] - s[:, minus_out, 0] + s[:, minus_out, minus_in]
        ) / 2
        notes.append(
            f"The pair runs from ports 1 and {minus_in + 1} to ports {plus_out + 1} and {minus_out + 1}."
        )
    if np.abs(through).max() < 1e-4:
        raise InputError("nothing passes from port 1 to the far end; is it a crosstalk file?", file=path)

    decibels = 20 * np.log10(np.maximum(np.abs(through), 1e-10))
    phase = _without_delay(known, through)
    if known[0] > 0:
        at_dc = np.polyfit(np.sqrt(known[:4]), decibels[:4], 1)[1]
        known, decibels = np.r_[0, known], np.r_[np.clip(at_dc, decibels[0], max(0, decibels[0])), decibels]
        phase = np.r_[np.pi * np.round(phase[0] / np.pi), phase]
        notes.append(f"The file has no DC point; it was extrapolated to {decibels[0]:.2f} dB.")
    notes.append(f"Resampled evenly, and rolled off above {known[-1] / 1e9:g} GHz.")
    beyond = np.maximum(frequencies / known[-1] - 1, 0)
    magnitude = 10 ** ((np.interp(frequencies, known, decibels) - 60 * beyond) / 20)
    return magnitude * np.exp(1j * (np.interp(frequencies, known, phase) - phase[0])), notes


def _without_delay(frequencies: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The unwrapped phase, less that of the line's delay. The closest points give the delay first."""
    steps, turns = np.diff(frequencies), np.angle(through[1:] * through[:-1].conj())
    close = np.flatnonzero(steps <= 1.01 * np.median(steps))[:50]
    slope = np.median(turns[close] / steps[close])
    if slope > 0 and slope * np.median(steps[close]) > 0.1:  # a delay of more than half a turn for each step
        slope -= 2 * np.pi / np.median(steps[close])
    return np.unwrap(np.angle(through * np.exp(-1j * slope * frequencies)))


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    text = read_text(path, max_bytes=MAX_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    declared = re.search(r"^\s*\[number of ports\]\s*(\d+)", text, re.IGNORECASE | re.MULTILINE)
    named = re.search(r"\.s(\d+)p(?:\.txt)?$", path.name, re.IGNORECASE)
    if not (ports := declared or named):
        raise InputError("cannot tell its number of ports; end its name in .s2p or .s4p", file=path)
    if int(ports[1]) not in (2, 4):
        raise InputError(f"it has {ports[1]} ports; a channel has 2, or 4 for a pair", file=path)
    lines = [line.strip() for line in text.split("\n")]
    numbers = [re.sub(r"!.*", "", line) for line in lines if re.match(r"[-+.\d]", line)]
    if any(re.search(r"\d,\d", line) for line in numbers):
        raise InputError(
            "its numbers hold commas; save it with decimal points, and spaces between", file=path
        )
    try:
        from skrf.io.touchstone import Touchstone
    except ImportError:
        raise ToolError("reading a Touchstone file needs scikit-rf: pip install 'busloom[channel]'") from None

    file = io.StringIO("\n".join(line for line in lines if line and not line.startswith("!")) + "\n")
    file.name = "channel.ts" if declared else f"channel.s{int(ports[1])}p"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            frequencies, s = Touchstone(file).get_sparameter_arrays()
    except Exception as error:  # the parser raises whatever its arithmetic does
        raise InputError(
            f"not a {ports[1]}-port Touchstone file, or cut short ({error})", file=path
        ) from None
    if len(frequencies) < 8 or not (np.isfinite(s).all() and np.isfinite(frequencies).all()):
        raise InputError("it needs at least 8 frequencies in rising order, all with finite values", file=path)
    if frequencies[0] < 0 or (np.diff(frequencies) <= 0).any():
        raise InputError(
            "its frequencies must rise from line to line; sort them, and drop repeats", file=path
        )
    return frequencies, s
