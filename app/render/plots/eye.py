"""The eye before and after equalisation, beside the bathtub curve."""

from typing import Any

import numpy as np

from ....models.channel import Lane
from ....models.channel.eye import EYE_PROBABILITY, PHASES_UI, Eye
from ..figures import new_figure, render

_COLUMNS, _ROWS, _TRACES = 257, 240, 6000
_FLOOR = -15
"""The bathtub's lowest power of ten. A lower error rate is drawn there."""


def draw_eyes(name: str, lane: Lane, before: Eye, after: Eye, bathtub: np.ndarray) -> bytes:
    """As a PNG."""
    figure = new_figure(13, 4.2)
    figure.suptitle(f"{name}: lane 0, with {lane.path.loss_db:.1f} dB of loss at Nyquist")
    left, middle, right = figure.subplots(1, 3)
    _draw_eye(left, lane, before, "Before equalisation")
    _draw_eye(middle, lane, after, "After FFE, CTLE and DFE")

    inside = np.abs(PHASES_UI) <= 0.5
    right.semilogy(PHASES_UI[inside], np.maximum(bathtub[inside], 10.0**_FLOOR))
    right.axhline(EYE_PROBABILITY, color="0.5", linestyle=":", label="Where the eye is measured")
    powers = range(_FLOOR, 1, 3)
    right.set_yticks([10.0**n for n in powers], [f"{'≤ ' * (n == _FLOOR)}1e{n}" for n in powers])
    right.minorticks_off()
    right.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), fontsize=9, frameon=False)
    right.set(
        title="Bathtub",
        xlabel="Sampling phase (UI)",
        ylabel="Bit error rate",
        ylim=(10.0 ** (_FLOOR - 0.5), 1),
        xlim=(-0.5, 0.5),
    )
    right.grid(alpha=0.3)
    return render(figure, "png")


def _draw_eye(axes: Any, lane: Lane, eye: Eye, title: str) -> None:
    random, channel = np.random.default_rng(0), lane.path.channel
    traces, phases = eye.traces[:, :_TRACES], np.linspace(-1, 1, _COLUMNS)
    count = traces.shape[1]
    jitter = channel.jitter_ui * random.standard_normal(count)
    jitter += channel.bounded_jitter_ui * (random.integers(2, size=count) - 0.5)
    volts = np.array(
        [np.interp(phases + late, PHASES_UI, trace) for late, trace in zip(jitter, traces.T, strict=True)]
    )
    volts += eye.noise * random.standard_normal(volts.shape)
    top = 1.05 * np.abs(volts).max()
    density = np.array([np.histogram(column, _ROWS, (-top, top))[0] for column in volts.T])
    axes.set_xticks([-1, -0.5, 0, 0.5, 1])
    axes.imshow(np.sqrt(density.T), origin="lower", extent=(-1, 1, -top, top), aspect="auto", cmap="inferno")
    axes.set(
        title=f"{title}: height {eye.height:.3f}",
        xlabel="Time (UI)",
        ylabel="Level (transmitter's peak is 1)",
    )
