"""Which router is wired to which. The exported mesh, the proof and the compiled driver all read this."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from amaranth.lib import data

from ..common.select import index_width


class Side(IntEnum):
    """A router's ports. East is towards greater x, and north towards greater y."""

    EAST = 0
    WEST = 1
    NORTH = 2
    SOUTH = 3
    LOCAL = 4

    @property
    def opposite(self) -> "Side":
        return self if self is Side.LOCAL else Side(self ^ 1)

    @property
    def step(self) -> tuple[int, int]:
        return ((1, 0), (-1, 0), (0, 1), (0, -1), (0, 0))[self]

    def __str__(self) -> str:
        return self.name.lower()


DIRECTIONS = (Side.EAST, Side.WEST, Side.NORTH, Side.SOUTH)


class Place(NamedTuple):
    """A router's coordinates: numbers, arrays of them, or hardware values."""

    x: Any
    y: Any


class Link(NamedTuple):
    source: int
    side: Side
    sink: int


@dataclass(frozen=True)
class Topology:
    """A grid of routers, numbered x + columns × y. A ring is a wrapped grid of one row."""

    columns: int
    rows: int
    wrapped: bool = False

    @property
    def nodes(self) -> int:
        return self.columns * self.rows

    @property
    def shape(self) -> list[int]:
        """Nodes along each dimension, as traffic patterns see them."""
        return [self.columns, self.rows] if self.rows > 1 else [self.columns]

    @property
    def directions(self) -> tuple[Side, ...]:
        """The sides on which some router has a link."""
        return tuple(side for side in DIRECTIONS if self.extent(side) > 1)

    @property
    def place_layout(self) -> data.StructLayout:
        return data.StructLayout({"x": index_width(self.columns), "y": index_width(self.rows)})

    def extent(self, side: Side) -> int:
        """Routers along the dimension of ``side``."""
        return self.columns if side in (Side.EAST, Side.WEST) else self.rows

    def place(self, node: int) -> Place:
        return Place(node % self.columns, node // self.columns)

    def place_bits(self, node: int) -> int:
        """The place of ``node`` as a header has it."""
        x, y = self.place(node)
        return x | y << index_width(self.columns)

    def neighbour(self, node: int, side: Side) -> int | None:
        (x, y), (step_x, step_y) = self.place(node), side.step
        x, y = x + step_x, y + step_y
        if self.wrapped and self.extent(side) > 1:
            x, y = x % self.columns, y % self.rows
        return x + self.columns * y if 0 <= x < self.columns and 0 <= y < self.rows else None

    def links(self) -> Iterator[Link]:
        for node in range(self.nodes):
            for side in DIRECTIONS:
                if (sink := self.neighbour(node, side)) is not None:
                    yield Link(node, side, sink)

    def label(self, node: int) -> str:
        x, y = self.place(node)
        return f"node {node} ({x},{y})" if self.rows > 1 else f"node {node}"
