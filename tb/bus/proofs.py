"""What is proved of a shared bus."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from amaranth import Cat, Signal, Value

from ...rtl.bus import BusDesign
from ...rtl.common.select import lowest, named, select
from ..formal.blocks import arbiter_proof, queue_proof
from ..formal.monitor import Monitor, implies
from ..formal.order import Follower, check_soon
from ..formal.proof import SMALL, Proof
from ..formal.wishbone import replied, request_of, taken, wishbone_rules


def proofs(design: BusDesign) -> list[Proof]:
    found = [Proof("whole", partial(_properties, design), depth=6)]
    for managers, subordinates in SMALL:
        small = design.replace(
            managers=managers,
            subordinates=[{"name": f"ram{j}", "base": j, "size": 1} for j in range(subordinates)],
            weights=(design.weights * 2)[:managers],
            timeout=design.timeout and 2,
            **{"addr_width": 2, "data_width": 8, "max_burst": 2, "max_open": min(design.max_open, 2)},
        )
        found.append(
            Proof(
                f"miniature_{managers}x{subordinates}",
                partial(_properties, small),
                small.top,
                {"dat_w": 1, "dat_r": 1},
            )
        )
    return [
        *found,
        arbiter_proof(design.arbiter, design.managers, design.weights),
        queue_proof(design.max_open),
    ]


def _properties(design: BusDesign, monitor: Monitor) -> None:
    managers, subordinates = (
        [p for name, p in monitor.ports.items() if name.startswith(side)] for side in "sm"
    )
    sides = {"manager": monitor.assume, "subordinate": monitor.check}
    awaited = [wishbone_rules(monitor, port, **sides, most_open=design.max_open) for port in managers]
    sides = {"manager": monitor.check, "subordinate": monitor.assume}
    owed = [wishbone_rules(monitor, port, **sides, most_open=design.max_open) for port in subordinates]

    senders = named(monitor.m, "senders", Cat(map(taken, managers)))
    receivers = named(monitor.m, "receivers", Cat(map(taken, subordinates)))
    monitor.check("one_transfer_at_a_time", senders == lowest(senders))
    monitor.check("no_transfer_from_nowhere", implies(receivers, senders.any()))

    i = monitor.chosen("manager", len(managers))
    one = _selected(monitor, "one", i, managers)
    inside = named(
        monitor.m, "inside", Cat((one.adr >= w.base) & (one.adr < w.end) for w in design.subordinates)
    )
    given_up = (receivers == 0) & bool(design.timeout)
    intact = Cat(implies(taken(port), request_of(port) == request_of(one)) for port in subordinates).all()
    monitor.check("routed_by_address", implies(taken(one), intact & ((receivers == inside) | given_up)))

    locked = Signal(name="locked")
    monitor.m.d.sync += locked.eq(one.cyc & one.lock & (locked | taken(one)))
    monitor.check("lock_excludes", implies(locked & one.cyc & one.lock & senders.any(), taken(one)))
    monitor.cover("a_locked_cycle", locked & taken(one))

    _check_replies(design, monitor, one, subordinates)
    nothing_owed = ~Cat(tally[0] for tally in owed).any()
    waiting = named(monitor.m, "starved", select(i, awaited)[0] & one.cyc & ~replied(one) & nothing_owed)
    check_soon(monitor, "wait_for_a_reply", waiting=waiting, cycles=design.max_open)


def _selected(monitor: Monitor, name: str, index: Value, ports: Sequence[Any]) -> Any:
    pins = {pin: [getattr(port, pin) for port in ports] for pin in vars(ports[0]) if pin != "prefix"}
    return type(ports[0])(
        **{pin: named(monitor.m, f"{name}_{pin}", select(index, each)) for pin, each in pins.items()}
    )


def _check_replies(design: BusDesign, monitor: Monitor, one: Any, subordinates: Sequence[Any]) -> None:
    """Follow one transfer: its manager gets what its subordinate said, or ``err`` if that said nothing."""
    m, done = monitor.m, Signal(name="picked")
    pick = named(m, "pick", monitor.free("choose") & taken(one) & ~done)
    m.d.sync += done.eq(done | pick)

    acknowledged = Signal(name="acknowledged")
    data = Signal(len(one.dat_r), name="data_given")
    for port in subordinates:
        flow = {"push": taken(port), "pop": replied(port), "pick": pick & taken(port), "clear": ~port.cyc}
        with m.If(Follower(monitor, port.prefix, design.max_open, **flow).leaves):
            m.d.sync += [acknowledged.eq(port.ack), data.eq(port.dat_r)]
    flow = {"push": taken(one), "pop": replied(one), "pick": pick, "clear": ~one.cyc}
    answered = Follower(monitor, "one", design.max_open, **flow).leaves
    monitor.check(
        "the_right_reply", implies(answered, (one.ack == acknowledged) & implies(one.ack, one.dat_r == data))
    )
    monitor.cover("an_ack", answered & one.ack)
    monitor.cover("an_err", answered & one.err)
