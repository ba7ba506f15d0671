"""Axes that hide no point. Every figure passes through here as it is rendered, whatever limits it has set."""

from typing import Any

import numpy as np

_MARGIN = 0.04
"""Of an axis's length, between the farthest point and a limit that had to move."""
_UNDER_LINES = 1.9
"""Matplotlib draws the grid at 1.5, and lines and their markers at 2."""


def show_every_point(axes: Any) -> None:
    for name in "xy":
        if np.isfinite(ends := getattr(axes.dataLim, f"interval{name}")).all():
            _widen(axes, name, *sorted(ends))
    for line in axes.get_lines():
        if line.get_marker() != "None":
            line.set(clip_on=False, in_layout=False)  # or half of a marker at zero would be cut off
    _mark_what_has_no_value(axes)
    if legend := axes.get_legend():
        legend.set_zorder(_UNDER_LINES)


def _widen(axes: Any, name: str, least: float, most: float) -> None:
    """A logarithmic axis that must hold zero becomes linear below its least positive value."""
    axis, set_limits = getattr(axes, f"{name}axis"), getattr(axes, f"set_{name}lim")
    if axis.get_scale() == "log" and least <= 0:
        smallest = axis.get_minpos() if most > 0 else 1
        base = axis.get_transform().base
        getattr(axes, f"set_{name}scale")(
            "symlog", base=base, linthresh=base ** np.floor(np.emath.logn(base, smallest)), linscale=0.5
        )
    limits = getattr(axes, f"get_{name}lim")()
    scale = axis.get_transform()
    low, high, least, most = scale.transform(np.array([*sorted(limits), least, most]))
    margin = _MARGIN * (max(high, most) - min(low, least))
    wider = [low if low <= least else least - margin, high if most <= high else most + margin]
    if wider != [low, high]:
        set_limits(*scale.inverted().transform(np.array(wider))[:: -1 if axis.get_inverted() else 1])


def _mark_what_has_no_value(axes: Any) -> None:
    """A point whose y is infinite or unknown is a cross on the top edge, in the colour of its line."""
    marked = False
    for line in axes.get_lines():
        x, y = line.get_xydata().T
        if (lacking := x[np.isfinite(x) & ~np.isfinite(y)]).size:
            on_edge = {"transform": axes.get_xaxis_transform(), "clip_on": False, "scaley": False}
            axes.plot(lacking, np.ones(lacking.size), "x", color=line.get_color(), **on_edge)
            _widen(axes, "x", lacking.min(), lacking.max())
            marked = True
    if marked:
        axes.set_xlabel(f"{axes.get_xlabel()}\n× on the top edge: no finite value")
