"""Step 3, in Amaranth. Work on this file or on turns.v, not both."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Route(wiring.Component):
    """Raises each way that a packet may take. It has no registers, and is ignored at the destination."""

    here_x: Signal
    here_y: Signal
    dest_x: Signal
    dest_y: Signal
    east: Signal
    west: Signal
    north: Signal
    south: Signal

    def __init__(self, width: int) -> None:
        places = {name: In(width) for name in ("here_x", "here_y", "dest_x", "dest_y")}
        super().__init__(places | {name: Out(1) for name in ("east", "west", "north", "south")})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Any shortest way, with every turn allowed. It can deadlock.
        m.d.comb += [
            self.east.eq(self.dest_x > self.here_x),
            self.west.eq(self.dest_x < self.here_x),
            self.north.eq(self.dest_y > self.here_y),
            self.south.eq(self.dest_y < self.here_y),
        ]
        return m
