"""Routing relations: where a packet may go next, and on which virtual channels.

Each is written once, with operators that NumPy arrays and Amaranth values share. The deadlock proof
evaluates it for every router and destination, and the router turns the same lines into gates.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from .topology import DIRECTIONS, Place, Side, Topology

EAST, WEST, NORTH, SOUTH, LOCAL = Side

Bit = Any
"""An array of truth values, or one bit of hardware."""


class Query(NamedTuple):
    """What a router knows of a packet that has just come in."""

    here: Place
    dest: Place
    arrival: Side
    """The side on which it came in."""
    came_early: Bit
    """Whether it came on a channel of the class that lies before the dateline."""
    entry: Any = None
    """Its entry in the user's table: one bit for each direction."""


class Option(NamedTuple):
    """A way on: a link, and a class of its virtual channels."""

    side: Side
    channels: range


Options = dict[Option, Bit]


@dataclass(frozen=True)
class Routing(ABC):
    """Splits the virtual channels into classes, and says which of them a packet may take.

    A mesh has one class, ``late``. Wrapped links add ``early``, for packets that have yet to cross a
    dateline; with too few channels the two are one, and the proof shows the cycle.
    """

    topology: Topology
    virtual_channels: int

    name: ClassVar[str]

    @property
    def adaptive(self) -> range:
        """Channels that may form cycles, since a packet in one can always leave by an escape channel."""
        return range(0)

    @property
    def late(self) -> range:
        ordinary = self.virtual_channels - len(self.adaptive)
        return range((ordinary + 1) // 2 if self.topology.wrapped else ordinary)

    @property
    def early(self) -> range:
        return range(len(self.late), self.virtual_channels - len(self.adaptive)) or self.late

    @property
    def classes(self) -> list[range]:
        return [channels for channels in dict.fromkeys((self.late, self.early, self.adaptive)) if channels]

    @property
    def sides(self) -> tuple[Side, ...]:
        return self.topology.directions

    def options(self, query: Query) -> Options:
        """The ways on. None holds at the destination, where every packet leaves by the local port."""
        merged: Options = {}
        for side, channels, allowed in self._ways(query):
            if side in self.sides:
                option = Option(side, channels)
                merged[option] = merged[option] | allowed if option in merged else allowed
        return merged

    @abstractmethod
    def _ways(self, query: Query) -> list[tuple[Side, range, Bit]]: ...

    def _shortest(self, query: Query) -> tuple[dict[Side, Bit], dict[Side, Bit]]:
        """The sides that lead nearer: those that do so within the grid, and those over a wrapped link."""
        direct, around = {}, {}
        for up, down, here, dest in zip((EAST, NORTH), (WEST, SOUTH), query.here, query.dest, strict=True):
            direct[up], direct[down] = dest > here, dest < here
            extent = self.topology.extent(up)
            if self.topology.wrapped:
                # Half way round, even destinations go up and odd ones down, so that all links carry the same.
                around[up] = here > dest + ((extent - 1 + (dest & 1)) >> 1)
                around[down] = dest > here + ((extent - (dest & 1)) >> 1)
                direct[up], direct[down] = direct[up] & ~around[down], direct[down] & ~around[up]
        return direct, around

    def _at_edge(self, query: Query, side: Side) -> Bit:
        """Whether the link on ``side`` is a wrapped one."""
        position = query.here.x if side in (EAST, WEST) else query.here.y
        return position == (self.topology.extent(side) - 1 if side in (EAST, NORTH) else 0)

    def _still_early(self, query: Query, side: Side, allowed: Bit) -> Bit:
        """``allowed``, unless the packet goes straight on and has been late or crossed the dateline."""
        if query.arrival is not side.opposite:
            return allowed
        return allowed & query.came_early & ~self._at_edge(query, query.arrival)


class XY(Routing):
    """Along x, then along y.

    On a ring of links a packet is early up to the wrapped link and late after it. One that never crosses
    it may take either class, but does not go back from late to early.
    """

    name = "xy"
    second: ClassVar = (NORTH, SOUTH)

    def _ways(self, query: Query) -> list[tuple[Side, range, Bit]]:
        direct, around = self._in_order(query)
        ways = [(side, self.late, allowed) for side, allowed in direct.items()]
        for side, crosses in around.items():
            ways.append((side, self.early, crosses | self._still_early(query, side, direct[side])))
            ways.append((side, self.late, crosses & self._at_edge(query, side)))
        return ways

    def _in_order(self, query: Query) -> list[dict[Side, Bit]]:
        first = 0 if NORTH in self.second else 1
        aligned = query.here[first] == query.dest[first]
        return [
            {side: nearer & aligned if side in self.second else nearer for side, nearer in sides.items()}
            for sides in self._shortest(query)
        ]


class YX(XY):
    """Along y, then along x."""

    name = "yx"
    second: ClassVar = (EAST, WEST)


class MinimalAdaptive(XY):
    """Any shortest way, with XY on the lowest channel (the lowest two, with wrapped links) as the escape."""

    name = "adaptive"

    @property
    def adaptive(self) -> range:
        return range(2 if self.topology.wrapped else 1, self.virtual_channels)

    def _ways(self, query: Query) -> list[tuple[Side, range, Bit]]:
        nearer, around = self._shortest(query)
        nearer |= {side: nearer[side] | crosses for side, crosses in around.items()}
        escape, escape_around = self._in_order(query)
        return [
            *((side, self.adaptive, allowed) for side, allowed in nearer.items()),
            *((side, self.late, allowed) for side, allowed in escape.items()),
            *((side, self.early, allowed) for side, allowed in escape_around.items()),
        ]


class TurnModel(Routing):
    """Any shortest way that makes no forbidden turn.

    Forbidding turns cannot break a ring. So a packet first crosses the wrapped links on its way, x before y
    and on early channels, and then goes on as in a mesh.
    """

    def _ways(self, query: Query) -> list[tuple[Side, range, Bit]]:
        direct, around = self._shortest(query)
        turns = self._turns(query, direct)
        if not around:
            return [(side, self.late, allowed) for side, allowed in turns.items()]
        around_x, around_y = around[EAST] | around[WEST], around[NORTH] | around[SOUTH]
        return [
            *((side, self.early, around[side]) for side in (EAST, WEST)),
            *((side, self.early, around[side] & ~around_x) for side in (NORTH, SOUTH)),
            *((side, self.late, allowed & ~around_x & ~around_y) for side, allowed in turns.items()),
        ]

    @abstractmethod
    def _turns(self, query: Query, nearer: dict[Side, Bit]) -> dict[Side, Bit]: ...


class WestFirst(TurnModel):
    """No turn to the west (Glass and Ni, 1992)."""

    name = "west-first"

    def _turns(self, query: Query, nearer: dict[Side, Bit]) -> dict[Side, Bit]:
        return nearer | {side: nearer[side] & ~nearer[WEST] for side in (NORTH, SOUTH)}


class OddEven(TurnModel):
    """No turn out of the east in an even column, and none into the west in an odd one (Chiu, 2000)."""

    name = "odd-even"

    def _turns(self, query: Query, nearer: dict[Side, Bit]) -> dict[Side, Bit]:
        here, dest = query.here, query.dest
        odd = (here.x & 1) == 1
        may_turn = ~(nearer[WEST] & odd)
        if query.arrival is WEST:
            may_turn &= odd | query.came_early if self.topology.wrapped else odd
        must_turn = (dest.y != here.y) & (dest.x == here.x + 1) & odd
        return nearer | {
            EAST: nearer[EAST] & ~must_turn,
            NORTH: nearer[NORTH] & may_turn,
            SOUTH: nearer[SOUTH] & may_turn,
        }


@dataclass(frozen=True)
class TableRouting(Routing):
    """The user's own. On wrapped links a packet is early until it crosses the dateline, and after a turn."""

    entries: bytes
    """Directions as bits, by side of arrival (one for all, or five), then node, then destination."""
    block: str = ""
    """The plug-in whose truth table this is. The routers then hold that, in place of the table."""

    name = "table"

    @property
    def sides(self) -> tuple[Side, ...]:
        """All four, so that the proof can name an entry that points where there is no link."""
        return DIRECTIONS

    @property
    def tables(self) -> int:
        return len(self.entries) // self.topology.nodes**2

    def _ways(self, query: Query) -> list[tuple[Side, range, Bit]]:
        ways = []
        for side in DIRECTIONS:
            listed = (query.entry >> side & 1) == 1
            if self.topology.wrapped:
                early = self._still_early(query, side, listed)
                ways += [(side, self.early, early), (side, self.late, listed & ~early)]
            else:
                ways.append((side, self.late, listed))
        return ways


BUILT_IN = {routing.name: routing for routing in (XY, YX, WestFirst, OddEven, MinimalAdaptive)}
