"""A link's goodput against its credits: the knee is at the bandwidth-delay product."""

from collections.abc import Mapping
from pathlib import Path

from ..figures import new_figure, save

_SHARES_OF_THE_KNEE = (0.1, 0.4, 0.75, 1, 1.4, 2)


def credits_to_measure(needed: int, most: int) -> list[int]:
    return sorted({min(most, max(1, round(share * needed))) for share in _SHARES_OF_THE_KNEE})


def draw_knee(
    path: Path, title: str, needed: int, closed_form: Mapping[int, float], measured: Mapping[int, float]
) -> Path:
    """Both mappings are from credits to GB/s."""
    figure = new_figure(6.4, 4)
    axes = figure.subplots()
    axes.plot(list(closed_form), list(closed_form.values()), color="0.45", label="closed form")
    if measured:
        axes.plot(list(measured), list(measured.values()), "o", color="C0", label="measured from the RTL")
    if needed <= max(closed_form):
        axes.axvline(needed, color="C3", linestyle=":", label=f"bandwidth-delay product: {needed} packets")
    axes.set(title=title, xlabel="Credits (packets)", ylabel="Goodput (GB/s)", xlim=(0, None), ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="best")
    return save(figure, path)
