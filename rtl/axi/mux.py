"""Many managers onto one subordinate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.arbiter import Policy
from ..common.hierarchy import own_module
from ..common.select import any_of, named, select
from ..design import Target
from .grant import ParkedGrant
from .lane import Direction, QueuedLane, half_signature, lane_signature
from .signature import Widths, copy_fields, fires
from .wide_select import wide_select


@dataclass(frozen=True)
class MuxConfig:
    widths: Widths
    """Those of the lanes. Their addresses hold only the bits that vary within the subordinate's window."""
    direction: Direction
    managers: tuple[int, ...]
    """The number of the manager on each lane, which goes above its IDs."""
    prefix_width: int
    arbiter: Policy
    weights: tuple[int, ...]
    queue_depth: int
    target: Target


class Multiplexer(wiring.Component):
    """One direction of one subordinate's port.

    Queues aside, its only state is the grant, which costs a cycle when it must move on an idle channel, and
    none otherwise. A write holds it until both its address and its last beat have gone, in either order.
    Each response beat goes to the manager named in the top bits of its ID. All else is combinational.
    """

    lanes: Sequence[Any]
    down: Any

    def __init__(self, config: MuxConfig) -> None:
        self._config = config
        widths, direction = config.widths, config.direction
        down = half_signature(widths.replace(id=widths.id + config.prefix_width), direction)
        lanes = In(lane_signature(widths, direction)).array(len(config.managers))
        super().__init__({"lanes": lanes, "down": Out(down)})
        self._sources: Sequence[Any] = self.lanes

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        if config.queue_depth:
            self._sources = [
                self._queued(m, platform, *each) for each in zip(config.managers, self.lanes, strict=True)
            ]
        m.submodules.grant = grant = ParkedGrant(len(self._sources), config.arbiter, config.weights)
        address = self.down.address

        chosen = self._pass(m, "address", grant.holder)
        prefix = select(grant.holder, [Const(number, config.prefix_width) for number in config.managers])
        m.d.comb += copy_fields(address.payload, chosen, id=Cat(chosen.id, prefix))
        m.d.comb += [grant.qos[i].eq(lane.address.payload.qos) for i, lane in enumerate(self._sources)]
        request = Cat(lane.address.valid for lane in self._sources)
        release = ~address.valid | address.ready

        if config.direction == "write":
            owed = Cat(lane.data_owed for lane in self._sources)
            holder_owes = named(m, "holder_owes", select(grant.holder, list(owed)))
            m.d.comb += self.down.data.payload.eq(self._pass(m, "data", grant.holder, when=holder_owes))
            release &= ~holder_owes | fires(self.down.data) & self.down.data.payload.last
            if config.arbiter != "round_robin":
                request |= owed

        m.d.comb += [grant.request.eq(request), grant.release.eq(release)]
        self._return_responses(m)
        return m

    def _queued(self, m: Module, platform: object, manager: int, lane: Any) -> Any:
        key = self._config.widths, self._config.direction, self._config.queue_depth
        queue = QueuedLane(*key)
        m.submodules[f"from_s{manager:02}"] = own_module(platform, queue, f"{key[1]}_queue", key=key)
        wiring.connect(m, wiring.flipped(lane), queue.up)
        return queue.down

    def _pass(self, m: Module, channel: str, holder: Value, when: Any = 1) -> Any:
        """Join the holder's handshake to the subordinate's, and give its payload."""
        sink, sources = getattr(self.down, channel), [getattr(lane, channel) for lane in self._sources]
        m.d.comb += sink.valid.eq(when & select(holder, [source.valid for source in sources]))
        m.d.comb += [source.ready.eq(sink.ready & (holder == i)) for i, source in enumerate(sources)]
        payloads = [source.payload for source in sources]
        return payloads[0].shape()(wide_select(m, f"{channel}_select", holder, payloads, self._config.target))

    def _return_responses(self, m: Module) -> None:
        response = self.down.response
        prefix = response.payload.id[self._config.widths.id :]
        stripped = Signal(self._sources[0].response.payload.shape())
        m.d.comb += copy_fields(stripped, response.payload)
        for number, lane in zip(self._config.managers, self._sources, strict=True):
            m.d.comb += lane.response.payload.eq(stripped)
            m.d.comb += lane.response.valid.eq(response.valid & (prefix == number))
        m.d.comb += response.ready.eq(any_of(fires(lane.response) for lane in self._sources))
