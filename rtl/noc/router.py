"""The router, with its network interface."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.fifo import Fifo
from ..common.select import any_of, named, total
from .arbitration import PacketArbiter, StarvationGuard
from .config import EJECTION_DEPTH, RouterConfig
from .counters import Counters
from .interface import Injector
from .lane import Lane
from .masks import picked
from .route import choose, route
from .topology import DIRECTIONS, Side


class Router(wiring.Component):
    """A five-port wormhole router with virtual channels and credits: two cycles a hop.

    In the first cycle a flit wins the crossbar and, if it is a head, an output channel. In the second its
    header crosses the link and is routed on its way into the next buffer. The payload follows one cycle
    behind, so the wide crossbar is steered from registers. A credit is back after four cycles.

    ``i`` takes packets with ``dest``; ``o`` gives them whole, one after another, with the sender in ``id``.
    The fields of ``cargo`` are carried unchanged. No path from an input to an output is combinational.
    """

    identity: Any
    i: Any
    o: Any
    dropped: Signal
    idle: Signal
    """It holds no flit and owes no credit, so its clock could stop until an input is valid."""

    def __init__(self, config: RouterConfig) -> None:
        self._config = config
        members: dict[str, Any] = {"identity": In(config.identity_layout), "dropped": Out(1), "idle": Out(1)}
        members |= {
            "i": In(stream.Signature(config.sent_layout)),
            "o": Out(stream.Signature(config.received_layout)),
        }
        for side in DIRECTIONS:
            members |= {f"from_{side}": In(config.link_layout), f"to_{side}": Out(config.link_layout)}
        super().__init__(members)

    def link_from(self, side: Side) -> Any:
        return getattr(self, f"from_{side}")

    def link_to(self, side: Side) -> Any:
        return getattr(self, f"to_{side}")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.injector = injector = Injector(config)
        m.submodules.ejection = ejection = Fifo(config.received_layout, EJECTION_DEPTH)
        wiring.connect(m, wiring.flipped(self.i), injector.i)
        wiring.connect(m, ejection.o, wiring.flipped(self.o))
        m.d.comb += self.dropped.eq(injector.dropped)

        lanes = [lane for side in config.sides for lane in self._add_input(m, side, injector)]
        streaming = Signal(len(DIRECTIONS))
        taken = self._add_output_channels(m, lanes, streaming)
        starving = self._add_guard(m, lanes)

        wins: list[list[Value]] = [[] for _ in lanes]
        for side in config.sides:
            rivals = [index for index, lane in enumerate(lanes) if config.reaches(lane.side, side)]
            if not rivals:
                continue
            arbiter = self._add_output(
                m, side, [lanes[i] for i in rivals], taken[config.bits(side)], ejection
            )
            for index, won in zip(rivals, arbiter.grant, strict=True):
                wins[index].append(won)
            if side is not Side.LOCAL and config.virtual_channels > 1:
                m.d.sync += streaming[side].eq(arbiter.request.any() & arbiter.stay & ~starving)
        m.d.comb += [lane.granted.eq(any_of(won)) for lane, won in zip(lanes, wins, strict=True)]

        links = [self.link_to(side) for side in DIRECTIONS]
        local = [injector.credit, injector.dropped, ejection.i.valid, self.o.valid]
        buffered = [lane.buffer.occupied for lane in lanes]
        m.d.comb += self.idle.eq(
            any_of([*buffered, *local, *(link.channel | link.credit for link in links)]) == 0
        )
        return m

    def _add_input(self, m: Module, side: Side, injector: Injector) -> list[Lane]:
        """The lanes of one side. Channel ``n`` is in lane ``n % speedup``."""
        config = self._config
        channels = config.input_channels(side)
        credit = Signal(channels, name=f"{side}_credit")
        if side is Side.LOCAL:
            channel, header = injector.channel, injector.header
            payload = Cat(*(self.i.payload[name] for name, _ in config.cargo), self.identity.node)
            m.d.comb += injector.credit.eq(credit)
        else:
            link = self.link_from(side)
            channel, header, payload = link.channel, data.View(config.header_layout, link.header), link.body
            m.d.comb += self.link_to(side).credit.eq(credit)
        new_route = named(m, f"{side}_route", route(m, config, self.identity, side, channel, header.dest))

        count = min(config.speedup, channels)
        lanes = [Lane(config, side, len(range(index, channels, count))) for index in range(count)]
        for index, lane in enumerate(lanes):
            m.submodules[f"{side}_in{index if count > 1 else ''}"] = lane
            m.d.comb += [
                lane.buffer.push.eq(channel[index::count]),
                lane.buffer.new_header.eq(header),
                lane.buffer.new_route.eq(new_route),
                lane.buffer.new_payload.eq(payload),
            ]
        m.d.sync += credit.eq(Cat(lanes[n % count].buffer.pop[n // count] for n in range(channels)))
        return lanes

    def _add_output_channels(self, m: Module, lanes: list[Lane], streaming: Value) -> Value:
        """Keep each output channel's credits and whether a packet holds it. Gives those used this cycle."""
        config, width = self._config, self._config.output_channels
        depths = [config.buffer_depth] * (width - 1) + [EJECTION_DEPTH]
        credits = Counters("credits", max(depths).bit_length(), depths)
        held, taken, free, credit = (Signal(width, name=name) for name in ("held", "taken", "free", "credit"))

        idle = named(m, "unused", ~held & credits.at_initial())
        # A head would lose a link on which a packet is streaming, so its input had better bid for another.
        barred = [streaming[side] for side in DIRECTIONS for _ in range(config.virtual_channels)]
        for channel in (config.bits(side).start + n for side in DIRECTIONS for n in config.routing.adaptive):
            barred[channel] |= ~idle[channel]  # behind another packet, it could not get to an escape channel
        sent = [lane.reach.widen(lane.sent) for lane in lanes]
        tails = [lane.reach.widen(lane.released) for lane in lanes]
        returned = Cat(*(self.link_from(side).credit for side in DIRECTIONS), self.o.valid & self.o.ready)
        m.d.comb += [
            credit.eq(credits.not_zero()),
            free.eq(~held & credit & ~named(m, "barred", Cat(barred, Const(0, 1)))),
            taken.eq(any_of(sent)),
        ]
        m.d.sync += [credits.step(returned, taken), held.eq((held | taken) & ~any_of(tails))]

        counted = config.routing.adaptive or range(config.virtual_channels)
        room = {
            side: named(m, f"{side}_room", total([idle[config.bits(side)][n] for n in counted]))
            for side in DIRECTIONS
        }
        for lane in lanes:
            m.d.comb += [lane.free.eq(lane.reach.narrow(free)), lane.credit.eq(lane.reach.narrow(credit))]
            m.d.comb += lane.bid.eq(choose(m, config, lane.side, lane.usable, room))
        return taken

    def _add_guard(self, m: Module, lanes: list[Lane]) -> Value:
        """Gives whether some channel is starving."""
        m.submodules.guard = guard = StarvationGuard(sum(len(lane.favoured) for lane in lanes))
        m.d.comb += [
            guard.occupied.eq(Cat(lane.buffer.occupied for lane in lanes)),
            guard.moved.eq(Cat(lane.buffer.pop for lane in lanes)),
            Cat(lane.favoured for lane in lanes).eq(guard.favoured),
        ]
        return guard.starving

    def _add_output(
        self, m: Module, side: Side, lanes: list[Lane], channel: Value, ejection: Fifo
    ) -> PacketArbiter:
        """One output's arbiter among ``lanes``, and its column of the crossbar."""
        config = self._config
        m.submodules[f"{side}_out"] = arbiter = PacketArbiter(len(lanes))
        winner = Signal(len(lanes), name=f"{side}_winner", reset_less=True)
        sending = Signal(len(channel), name=f"{side}_channel")
        sent_header = Signal(config.header_layout, name=f"{side}_header", reset_less=True)
        header = data.View(
            config.header_layout, picked(arbiter.grant, [lane.buffer.header for lane in lanes])
        )
        payload = picked(winner, [lane.buffer.payload for lane in lanes])

        m.d.comb += [
            arbiter.request.eq(Cat(lane.reach.widen(lane.bid)[config.bits(side)].any() for lane in lanes)),
            arbiter.favoured.eq(Cat(lane.urgent for lane in lanes)),
            arbiter.stay.eq(~header.last),
        ]
        m.d.sync += [winner.eq(arbiter.grant), sending.eq(channel), sent_header.eq(header)]
        if side is Side.LOCAL:
            beat = ejection.i.payload
            m.d.comb += [
                ejection.i.valid.eq(sending),
                beat.last.eq(sent_header.last),
                Cat(*(beat[name] for name, _ in config.cargo), beat.id).eq(payload),
            ]
        else:
            sent_payload = Signal(config.payload_width, name=f"{side}_payload", reset_less=True)
            link = self.link_to(side)
            m.d.sync += sent_payload.eq(payload)
            m.d.comb += [link.channel.eq(sending), link.header.eq(sent_header), link.body.eq(sent_payload)]
        return arbiter
