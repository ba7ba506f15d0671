"""A network's routers and links: the load on each link, and one packet's path."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ....tb.network import Floorplan, LinkLoad, Wire
from ...results.measuring import PacketPath
from ..figures import new_figure

_RADIUS, _GAP = 0.19, 0.23
"""Of a router, and from its centre to the end of an arrow."""
_STUB = 0.8
"""How far a link that wraps round reaches out."""
_MOST_NUMBERED = 24
"""Units across a picture in which the routers still have room for their numbers."""
_STEPS = 12
_THERE, _BACK = "C3", "C2"


def heat_map(plan: Floorplan, loads: Sequence[LinkLoad], title: str) -> Any:
    """A panel for each of the design's networks that ``loads`` names."""
    names = list(dict.fromkeys(load.network for load in loads)) or [""]
    (width, height), wires = _inches(plan), {(wire.source, wire.side): wire for wire in plan.wires}
    figure = new_figure(len(names) * width + 1.2, height + 0.4 * min(2, len(names)) + 0.3)
    panels, arrows = figure.subplots(1, len(names), squeeze=False)[0], None
    for axes, name in zip(panels, names, strict=True):
        shown = sorted((load for load in loads if load.network == name), key=lambda load: load.utilisation)
        _draw_routers(axes, plan)
        arrows = _draw_links(axes, plan, [wires[load.source, load.side] for load in shown], cmap="inferno_r")
        arrows.set(array=[load.utilisation for load in shown], clim=(0, 1))
        axes.set_title(name and f"The {name} network", size=10)
    figure.colorbar(arrows, ax=panels, label="Share of cycles with a flit", shrink=0.8)
    figure.suptitle(title)
    _explain(figure, plan)
    return figure


def path_figure(plan: Floorplan, name: str, found: PacketPath, ends: Collection[int]) -> Any:
    """``ends`` are the routers to mark."""
    (width, height), wires = _inches(plan), {(wire.source, wire.side): wire for wire in plan.wires}
    figure = new_figure(width + 6, max(height, 4))
    layout, timeline = figure.subplots(1, 2, width_ratios=[width, 5])
    _draw_routers(layout, plan, ends)
    _draw_links(layout, plan, [wire for wire in plan.wires if not wire.failed], facecolor="white")
    colours = [_BACK if hop.network == "response" else _THERE for hop in found.hops]
    _draw_links(layout, plan, [wires[hop.node, hop.side] for hop in found.hops], facecolor=colours)

    rows = [[found.injected], *(hop.cycles for hop in found.hops), sorted({found.first, found.latency})]
    heads, colours = [cycles[0] for cycles in rows], [_THERE, *colours, *(colours[-1:] or [_THERE])]
    timeline.plot(heads, range(len(rows)), color="0.6", zorder=1)
    for colour, label in ((_THERE, "head"), (_BACK, "head of the response")):
        if chosen := [row for row, each in enumerate(colours) if each == colour]:
            timeline.plot([heads[row] for row in chosen], chosen, "s", color=colour, label=label)
    if behind := [(cycle, row) for row, cycles in enumerate(rows) for cycle in cycles[1:]]:
        timeline.plot(*zip(*behind, strict=True), "s", color="C0", label="the flits behind it")
    labels = [found.entry, *(f"{h.node} → {h.to}, VC {h.channel}" for h in found.hops), found.exit]
    every = len(labels) // 32 + 1
    timeline.set_yticks(range(0, len(labels), every), labels[::every])
    timeline.set(
        xlabel="Cycles since the packet was created", xlim=(-0.7, None), ylim=(len(rows) - 0.4, -0.6)
    )
    timeline.xaxis.get_major_locator().set_params(integer=True)
    timeline.grid(alpha=0.3)
    timeline.legend(loc="best")
    figure.suptitle(
        f"{name}: {found.flits} flits from {found.source} to {found.dest} in {found.latency} cycles"
    )
    _explain(figure, plan, "Gold: the packet's ends.", "Coloured arrows: its path.")
    return figure


def _margin(plan: Floorplan) -> float:
    return 1 if any(wire.wraps for wire in plan.wires) else 0.65


def _size(plan: Floorplan) -> Any:
    return plan.places.max(axis=0) + 2 * _margin(plan)


def _inches_a_unit(plan: Floorplan) -> float:
    return min(1.2 if _is_dense(plan) else 0.9, (7 if _size(plan).max() < 12 else 10) / _size(plan).max())


def _inches(plan: Floorplan) -> tuple[float, float]:
    width, height = _size(plan) * _inches_a_unit(plan)
    return max(width, 4.5), max(height, 2.8)


def _is_dense(plan: Floorplan) -> bool:
    """Whether some link is longer than the closest routers are apart, and so may cross others."""
    pairs = np.array([(wire.source, wire.sink) for wire in plan.wires if not wire.wraps], int)
    ends = plan.places[pairs.reshape(-1, 2)]
    return bool((np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > 1.3).any())


def _uneven_delays(plan: Floorplan) -> bool:
    return len({wire.delay for wire in plan.wires}) > 1 and bool(_size(plan).max() <= _MOST_NUMBERED)


def _explain(figure: Any, plan: Floorplan, *more: str) -> None:
    words = ["Circles: routers.", "Arrows: links, one for each direction.", *more]
    words += ["Blue: what a router serves."] * any(plan.notes)
    words += ["+N: a link's added cycles."] * _uneven_delays(plan)
    words += ["An arrow that leaves the edge wraps round."] * any(wire.wraps for wire in plan.wires)
    words += ["Dashed: a failed link."] * any(wire.failed for wire in plan.wires)
    figure.supxlabel("  ".join(words), size=8, color="0.35", wrap=True)


def _draw_routers(axes: Any, plan: Floorplan, marked: Collection[int] = ()) -> None:
    """With the links that have failed, and the delays of the slow ones."""
    from matplotlib.patches import Circle

    size, margin = _size(plan), _margin(plan)
    points = min(9, 18 * _inches_a_unit(plan) * min(1, 2 / len(str(len(plan.places) - 1))))
    small = {"ha": "center", "va": "center", "size": max(5, 0.85 * points), "zorder": 4}
    small["bbox"] = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.85}
    for router, place in enumerate(plan.places):
        fill = "gold" if router in marked else "0.93"
        axes.add_patch(Circle(place, _RADIUS, fc=fill, ec="0.5", lw=0.5, zorder=3))
        if size.max() > _MOST_NUMBERED:
            continue
        axes.text(*place, str(router), ha="center", va="center", size=points, zorder=4)
        if plan.notes[router]:
            axes.text(*place + _note_offset(plan, router), plan.notes[router], color="C0", **small)
    shows_delays = _uneven_delays(plan)
    for wire in (wire for wire in plan.wires if wire.source < wire.sink):
        if wire.failed:
            axes.plot(*_lines(plan, [wire])[0].T, color="#b00020", linestyle="--", linewidth=1)
        elif wire.delay and shows_delays:
            axes.text(*_lines(plan, [wire])[0, _STEPS // 2], f"+{wire.delay}", **small)
    axes.set(xlim=(-margin, size[0] - margin), ylim=(-margin, size[1] - margin), aspect="equal")
    axes.set_axis_off()


def _note_offset(plan: Floorplan, router: int) -> np.ndarray:
    """Into the middle of the widest gap between the router's links."""
    wires = [wire for wire in plan.wires if wire.source == router]
    x, y = (_lines(plan, wires)[:, 1] - plan.places[router]).T
    angles = np.sort(np.arctan2(y, x)) if wires else np.array([np.pi / 2])
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi).round(3)
    angle = angles[gaps.argmax()] + gaps.max() / 2
    return 0.42 * np.array([np.cos(angle), np.sin(angle)])


def _lines(plan: Floorplan, wires: Sequence[Wire]) -> np.ndarray:
    """Points along each wire, from the edge of its source to that of its sink."""
    starts, ends = (plan.places[[getattr(wire, end) for wire in wires]] for end in ("source", "sink"))
    bends, wraps = (
        np.array([getattr(wire, name) for wire in wires]).reshape(-1, 1) for name in ("bend", "wraps")
    )
    along = _unit(ends - starts)
    ends = np.where(wraps, starts - (_STUB + _GAP) * along, ends)
    controls = (starts + ends) / 2 + 2 * bends * _right_of(along)
    trim = _GAP / 2 / np.linalg.norm(controls - starts, axis=1, keepdims=True)
    share = (trim + (1 - 2 * trim) * np.linspace(0, 1, _STEPS + 1))[..., None]
    starts, controls, ends = starts[:, None], controls[:, None], ends[:, None]
    return (1 - share) ** 2 * starts + 2 * share * (1 - share) * controls + share**2 * ends


def _draw_links(axes: Any, plan: Floorplan, wires: Sequence[Wire], **style: Any) -> Any:
    """An arrow for each, on the right of its direction of travel."""
    from matplotlib.collections import PolyCollection

    half = 0.034 if _is_dense(plan) else 0.05
    lines = _lines(plan, wires)
    ways = _unit(np.gradient(lines, axis=1))
    lines = lines + 1.8 * half * _right_of(ways)
    tip, way = lines[:, -1:], ways[:, -1:]
    neck = tip - 3.6 * half * way
    is_in_head = np.linalg.norm(tip - lines, axis=2, keepdims=True) < 3.6 * half
    shaft, right = np.where(is_in_head, neck, lines), half * _right_of(ways)
    barb = 1.8 * half * _right_of(way)
    outlines = np.concatenate(
        [shaft + right, neck + barb, tip, neck - barb, (shaft - right)[:, ::-1]], axis=1
    )
    return axes.add_collection(
        PolyCollection(list(outlines), edgecolor="0.6", linewidth=0.3, zorder=2, **style)
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def _right_of(ways: np.ndarray) -> np.ndarray:
    return ways[..., ::-1] * (1, -1)
