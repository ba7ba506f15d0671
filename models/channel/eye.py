"""Eyes and bathtubs. Interference comes from real symbols, and noise and jitter from their distributions."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy  # it loads each part on first use, so bad input is refused sooner

from .lane import Lane
from .pulse import PRECURSORS, SAMPLES_PER_UI, cursors

EYE_PROBABILITY = 1e-6
PHASES_UI = np.arange(-SAMPLES_PER_UI, SAMPLES_PER_UI + 1) / SAMPLES_PER_UI


@dataclass(frozen=True)
class Eye:
    traces: np.ndarray
    """Without noise: a row for each of ``PHASES_UI``, and a column for each symbol."""
    symbols: np.ndarray
    noise: float

    @property
    def height(self) -> float:
        """The narrowest opening at the centre, between the tails of probability ``EYE_PROBABILITY``."""
        centre = self.traces[SAMPLES_PER_UI]
        groups = [centre[self.symbols == level] for level in np.unique(self.symbols)]
        gaps = (-self._tail(-upper) - self._tail(lower) for lower, upper in pairwise(groups))
        return max(0.0, min(gaps, default=0.0))

    def _tail(self, samples: np.ndarray) -> float:
        def excess(level: float) -> float:
            return float(scipy.special.ndtr((samples - level) / self.noise).mean()) - EYE_PROBABILITY

        ends = samples.min() - 1e-9, samples.max() + 8 * self.noise + 1e-9
        return float(scipy.optimize.brentq(excess, *ends))  # pyright: ignore[reportArgumentType]


def eye_before(lane: Lane, symbols: np.ndarray) -> Eye:
    """At the receiver's pins, if the transmitter had no FFE."""
    path = lane.path
    return Eye(*_traces(path.unequalised, path.levels, symbols, 0.0, np.zeros(0)), path.input_noise)


def eye_after(lane: Lane, symbols: np.ndarray) -> Eye:
    """At the slicer, with the DFE and the clock where they have settled, and no wrong decision fed back."""
    path = lane.path
    return Eye(*_traces(path.equalised, path.levels, symbols, lane.phase_ui, lane.dfe), path.slicer_noise)


def bathtub(lane: Lane, eye: Eye) -> np.ndarray:
    """The bit error rate at each of ``PHASES_UI``, if every wrong symbol costs one bit."""
    levels, channel = lane.path.levels, lane.path.channel
    bounds = np.concatenate([[-np.inf], lane.gain * (levels[1:] + levels[:-1]) / 2, [np.inf]])
    low, high = bounds[eye.symbols], bounds[eye.symbols + 1]
    wrong = scipy.special.ndtr((low - eye.traces) / eye.noise) + scipy.special.ndtr(
        (eye.traces - high) / eye.noise
    )
    logarithms = np.log(np.maximum(wrong.mean(axis=1) / (len(levels) // 2), 1e-300))

    sigmas = np.linspace(-9, 9, 73)
    weights = np.exp(-(sigmas**2) / 2) / np.exp(-(sigmas**2) / 2).sum()
    offsets = PHASES_UI[:, None] + channel.jitter_ui * sigmas
    sides = (offsets + side * channel.bounded_jitter_ui / 2 for side in (-1, 1))
    return np.mean([np.exp(np.interp(side, PHASES_UI, logarithms)) @ weights for side in sides], axis=0)


def _traces(
    pulse: np.ndarray, levels: np.ndarray, symbols: np.ndarray, centre_ui: float, dfe: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows = []
    for phase in PHASES_UI:
        taps = cursors(pulse, centre_ui + phase)
        # The feedback is held for a UI, so at the sides of the picture it is that of the symbols next door.
        first = PRECURSORS + 1 - int(np.rint(phase))
        taps[first : first + len(dfe)] -= dfe
        rows.append(np.convolve(levels[symbols], taps, "valid"))
    return np.array(rows), symbols[-len(rows[0]) - PRECURSORS : -PRECURSORS].astype(np.int64)
