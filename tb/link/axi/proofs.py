"""What is proved of a tunnel, layer by layer: its credits, and the rest in reduced configurations."""

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring

from ....rtl.common.select import named
from ....rtl.link.axi.carrier import Carrier
from ....rtl.link.axi.framing import LINGER, Deserialiser, Serialiser
from ....rtl.link.axi.messages import GRANTS, KIND_BITS, Format, Kind
from ....rtl.link.axi.runs import RunReceiver, RunSender
from ....rtl.link.axi.tunnel import Tunnel
from ....rtl.protocols.axi4 import AXI4, PAGE_BITS, Widths
from ....rtl.top import SIGNALS, Pin, Port, Top
from ...formal.accesses import Queue
from ...formal.monitor import Monitor, PortPins, implies, sender_rules
from ...formal.order import Order, check_soon
from ...formal.proof import Proof
from ...protocols.axi4.rules import TAG, ReadRules, WriteRules
from ...protocols.transactions import SLVERR

_RUNS = Format(Widths(PAGE_BITS, 8), beat_bits=16, max_open=1, depth=4)
"""Runs of up to two beats, which share a word."""
_FRAMES = Format(Widths(PAGE_BITS, 64), beat_bits=32, max_open=1, depth=8)
"""Words and addresses of two beats, in runs of up to two words."""
_PORTS = Format(Widths(PAGE_BITS, 8), beat_bits=8, max_open=1, depth=4)
_DEPTHS = {"runs": 14, "reads": 22, "writes": 16}
"""Cycles that are searched where no invariant is found in reasonable time."""


def _fires(port: Any) -> Value:
    return port.valid & port.ready


def _inputs(**values: Value) -> Port:
    return Port.of_pins("", SIGNALS, [Pin(name, value, False) for name, value in values.items()])


def _runs(form: Format, channel: str) -> Top:
    """Chunks and grants each cross in the cycles that the prover picks."""
    m, chunk_crosses, grant_crosses = Module(), Signal(name="chunk_crosses"), Signal(name="grant_crosses")
    m.submodules.sender, m.submodules.receiver = sender, receiver = (
        RunSender(form, channel),
        RunReceiver(form, channel),
    )
    m.d.comb += [
        sender.o.ready.eq(chunk_crosses),
        receiver.chunk.eq(sender.o.payload),
        receiver.arrives.eq(_fires(sender.o)),
        receiver.grants.ready.eq(grant_crosses),
        sender.granted.eq(_fires(receiver.grants)),
    ]
    crossings = _inputs(chunk_crosses=chunk_crosses, grant_crosses=grant_crosses)
    return Top(m, [Port("i", SIGNALS, sender.i), Port("o", SIGNALS, receiver.o), crossings])


def _check_runs(monitor: Monitor) -> None:
    """Each beat comes out as it went in, once and in order, and soon if nothing holds it back."""
    i, o, pins = monitor.ports["i"], monitor.ports["o"], monitor.pins
    sent, got = (Cat(port.data, port.strb, port.last) for port in (i, o))
    sender_rules(monitor, monitor.assume, "i", i.valid, i.ready, sent)
    sender_rules(monitor, monitor.check, "o", o.valid, o.ready, got)
    order = Order(monitor, "beat", 20, push=_fires(i), sent=sent, pop=_fires(o), got=got)
    is_free = pins.chunk_crosses & pins.grant_crosses & o.ready
    check_soon(monitor, "deadlock", waiting=is_free & order.held[0] & ~o.valid, cycles=7)
    monitor.cover("the_sender_fills", ~i.ready)


def _check_credits(form: Format, monitor: Monitor) -> None:
    """At the design's sizes, each word of the buffer is full or is a credit somewhere. So none is refused."""

    def count(register: str, most: int) -> Value:
        return monitor.inside(register, most.bit_length())

    credits, left = count("sender_credits", form.depth), count("sender_words_left", form.run_words - 1)
    head, tail = (count(f"receiver_buffer_{name}", form.depth - 1) for name in ("head", "tail"))
    in_ram, is_offered = (tail - head)[: len(head)], monitor.inside("receiver_buffer_o_valid")
    stored = in_ram + is_offered
    monitor.check("offers_its_oldest_word", implies(in_ram > 1, is_offered))
    freed, due = count("receiver_freed", form.grant_words - 1), count("receiver_grants_due", GRANTS)
    monitor.check("conserves_credits", credits + stored + freed + due * form.grant_words == form.depth)
    monitor.check("has_credit_for_its_run", implies(monitor.inside("sender_sending"), credits > left))
    monitor.cover("a_word_is_stored", stored.any())


def _frames() -> Top:
    m = Module()
    m.submodules.sender, m.submodules.receiver = sender, receiver = Serialiser(_FRAMES), Deserialiser(_FRAMES)
    wiring.connect(m, sender.o, receiver.i)
    ends = Port.of_pins(
        "frame", SIGNALS, [Pin("ends", named(m, "ends", _fires(sender.o) & sender.o.payload.last), True)]
    )
    ports = [Port("i", SIGNALS, sender.i), Port("o", SIGNALS, receiver.o)]
    return Top(m, [*ports, ends, _inputs(backlog=sender.backlog)])


def _check_frames(monitor: Monitor) -> None:
    """Whole messages of any kind come out as they went in, and the last one's frame ends soon."""
    m, i, o = monitor.m, monitor.ports["i"], monitor.ports["o"]
    left = Signal(2, name="words_left")
    is_run = i.bits[:KIND_BITS].matches(Kind.W, Kind.R)
    following = named(m, "following", Mux(left.any(), left - 1, Mux(is_run, i.bits[KIND_BITS] + 1, 0))[:2])
    with m.If(_fires(i)):
        m.d.sync += left.eq(following)
    monitor.assume(
        "messages_are_whole", implies(i.valid, (i.is_word == left.any()) & (i.last == (following == 0)))
    )
    sender_rules(monitor, monitor.assume, "i", i.valid, i.ready, i.bits)

    def seen(port: Any) -> Value:
        """A bit of the second beat counts only in a chunk that has one."""
        is_long = port.is_word | port.bits[:KIND_BITS].matches(Kind.AW, Kind.AR)
        return Cat(port.bits[: KIND_BITS + 1], port.bits[32] & is_long, port.is_word, port.last)

    Order(monitor, "chunk", 3, push=_fires(i), sent=seen(i), pop=_fires(o), got=seen(o))
    unsent = monitor.flag("unsent", _fires(i), keeps=~monitor.ports["frame"].ends | _fires(i))
    is_quiet = ~i.valid & (left == 0) & ~monitor.pins.backlog & o.ready
    check_soon(monitor, "lingering", waiting=unsent & is_quiet, cycles=LINGER + 3)


class _Mirror(Carrier):
    """A far end that is this end, in sessions that the prover opens and closes."""

    def __init__(self) -> None:
        super().__init__(_PORTS)
        self.in_session = Signal(name="in_session")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [self.open.eq(self.in_session), self.up.eq(self.in_session & self.link_up)]
        m.d.comb += [self.rx.payload.eq(self.tx.payload), self.rx.valid.eq(self.tx.valid & self.up)]
        m.d.comb += self.tx.ready.eq(self.up)
        return m


def _ports() -> Top:
    m = Module()
    m.submodules.mirror = mirror = _Mirror()
    m.submodules.tunnel = tunnel = Tunnel(_PORTS, 2, mirror)
    ports = [Port("s_axi", AXI4, tunnel.s_axi), Port("m_axi", AXI4, tunnel.m_axi)]
    return Top(m, [*ports, _inputs(in_session=mirror.in_session, link_up=mirror.link_up)])


def _check_ports(rules: type[ReadRules | WriteRules], monitor: Monitor) -> None:
    """Both ports keep AXI's rules whenever sessions end, and each response is the right one or SLVERR."""
    up, down = monitor.ports["s_axi"], monitor.ports["m_axi"]
    has_ended = monitor.flag("has_ended", ~monitor.pins.in_session)
    is_refused = has_ended & (up.get("bresp" if rules is WriteRules else "rresp") == SLVERR)

    def towards_manager(name: str, holds: Any) -> None:
        monitor.check(
            name, holds | is_refused if "the_right_response" in name or "right_data" in name else holds
        )

    at = partial(rules, monitor, limit=monitor.assume, capacity=2)
    manager = at(up, manager=monitor.assume, subordinate=towards_manager)
    subordinate = at(
        _with_tagged_padding(monitor, down) if rules is WriteRules else down,
        manager=monitor.check,
        subordinate=monitor.assume,
    )
    monitor.cover("a_transaction_is_served", manager.ends & (manager.response == 0))
    monitor.cover("a_late_response_is_dropped", subordinate.ends & has_ended & ~manager.owes)


def _with_tagged_padding(monitor: Monitor, port: Any) -> PortPins:
    """A beat without strobes carries nothing, so the rules are shown the tag of its address in its place."""
    tags = Queue(monitor, "unwritten", data.StructLayout({"tag": 1}), 2 * _PORTS.max_open)
    is_new = port.awvalid & ~monitor.past("address_waited", port.awvalid & ~port.awready)
    tags.update(add=is_new, entry=port.awaddr[TAG], remove=port.wvalid & port.wready & port.wlast)
    monitor.assume("every_beat_has_a_strobe", monitor.ports["s_axi"].wstrb)
    monitor.cover("a_burst_is_padded", port.wvalid & ~port.wstrb)
    return PortPins(**vars(port) | {"wdata": Mux(port.wstrb, port.wdata, tags.oldest.tag)})


def tunnel_proofs(form: Format) -> list[Proof]:
    unused = ("size", "burst", "lock", "cache", "prot", "qos")
    live = {channel + field: 0 for channel in ("ar", "aw") for field in unused}
    live |= {"araddr": 1 << TAG, "awaddr": 1 << TAG, "arlen": 1, "awlen": 1, "wdata": 1, "rdata": 1}
    reads = live | dict.fromkeys(("s_axi_awvalid", "s_axi_wvalid", "m_axi_bvalid"), 0)
    writes = live | dict.fromkeys(("s_axi_arvalid", "m_axi_rvalid"), 0)
    return [
        *(
            Proof(
                f"tunnel_credits_{channel}",
                partial(_check_credits, form),
                partial(_runs, form, channel),
                induction=1,
                forgetful=True,
            )
            for channel in "wr"
        ),
        Proof("tunnel_frames", _check_frames, _frames, {"bits": 1 << 32 | 0b1111}),
        Proof("tunnel_runs", _check_runs, partial(_runs, _RUNS, "w"), {"data": 1}, _DEPTHS["runs"]),
        Proof("tunnel_ports_reads", partial(_check_ports, ReadRules), _ports, reads, _DEPTHS["reads"]),
        Proof("tunnel_ports_writes", partial(_check_ports, WriteRules), _ports, writes, _DEPTHS["writes"]),
    ]
