"""Routing in gates: the output channels that a packet may take, and the one that it does."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from ..common.select import any_of, index_width, lowest, select
from .config import RouterConfig
from .deadlock import analyse
from .masks import named
from .routing import Option, Query, TableRouting
from .topology import DIRECTIONS, Place, Side


def route(config: RouterConfig, identity: Any, arrival: Side, channel: Value, dest: Any) -> Value:
    """The mask of output channels for a packet to ``dest`` that comes in on the one-hot ``channel``."""
    routing, here = config.routing, identity.place
    entry = None
    if isinstance(routing, TableRouting):
        entry = identity.routes[arrival % routing.tables].word_select(dest.as_value(), len(DIRECTIONS))
    came_early = channel[routing.early.start : routing.early.stop].any() if arrival is not Side.LOCAL else 0
    query = Query(Place(here.x, here.y), Place(dest.x, dest.y), arrival, Value.cast(came_early), entry)
    turns = analyse(routing).turns[arrival]
    options = {option: allowed for option, allowed in routing.options(query).items() if option in turns}

    if config.ordered:
        masks = _one_channel(config, options, dest)
    else:
        masks = [_if(config, allowed, config.mask(option)) for option, allowed in options.items()]
    arrived = here.as_value() == dest.as_value()
    return any_of([*masks, _if(config, arrived, 1 << config.bits(Side.LOCAL).start)])


def choose(
    m: Module, config: RouterConfig, arrival: Side, usable: Value, room: Mapping[Side, Value]
) -> Value:
    """Of the ``usable`` output channels that ``arrival`` can reach, those of one side.

    An escape channel is the last resort. Of two sides the one with more ``room`` (idle channels) wins, and
    then the one that goes straight on.
    """
    routing, reach = config.routing, config.reach(arrival)
    sides = [side for side in config.topology.directions if config.reaches(arrival, side)]
    if not sides or not (config.has_choice or routing.adaptive):
        return usable
    sides.sort(key=lambda side: side is not arrival.opposite)
    first = routing.adaptive.start if routing.adaptive else 0
    wide = reach.widen(usable)
    open_sides = named(m, f"{arrival}_open", Cat(wide[config.bits(side)][first:].any() for side in sides))

    kept: list[Value] = [Const(1)] * config.output_channels
    escapes = named(m, f"{arrival}_escapes", open_sides == 0)
    for rank, side in enumerate(sides):
        beaten = any_of(
            open_sides[other] & (room[rival] >= room[side] if other < rank else room[rival] > room[side])
            for other, rival in enumerate(sides)
            if rival is not side
        )
        wins = named(m, f"{arrival}_picks_{side}", ~beaten)
        kept[config.bits(side)] = [escapes] * first + [wins] * (config.virtual_channels - first)
    return usable & reach.narrow(Cat(kept))


def _one_channel(config: RouterConfig, options: Mapping[Option, Value], dest: Any) -> list[Value]:
    """One channel that the destination fixes, so that packets between two nodes share every queue."""
    count = config.virtual_channels
    key = (dest.x + dest.y)[: index_width(count)] if count > 1 else Const(0, 0)

    def spread(channels: range) -> Value:
        if channels == range(1 << len(key)):
            return (Const(1) << key)[:count]
        return select(key, [Const(1 << channels[k % len(channels)], count) for k in range(1 << len(key))])

    masks = []
    for side in config.topology.directions:
        classes = {option.channels: allowed for option, allowed in options.items() if option.side is side}
        chosen = any_of(spread(channels) & allowed.replicate(count) for channels, allowed in classes.items())
        if len(classes) > 1:
            chosen = Mux(Cat(classes.values()).all(), spread(range(count)), lowest(chosen))
        masks.append(chosen.shift_left(config.bits(side).start))
    return masks


def _if(config: RouterConfig, condition: Value, mask: int) -> Value:
    return condition.replicate(config.output_channels) & mask
