"""What is proved of a link: its credits, and the SerDes under it."""

from functools import partial

from amaranth import Const, Mux, Signal, Value

from ...rtl.common.select import index_width, named
from ...rtl.link import LinkDesign
from ...rtl.link.receive_buffer import ReceiveBuffer
from ...rtl.link.replay import ReplayBuffer
from ...rtl.link.tokens import SEQUENCE_BITS
from ..formal.blocks import alone
from ..formal.monitor import Monitor, implies
from ..formal.proof import Proof
from ..serdes.proofs import proofs as serdes_proofs


def proofs(design: LinkDesign) -> list[Proof]:
    by_induction = partial(Proof, induction=4 if design.is_wide else 1, forgetful=True)
    return [
        by_induction(
            "credits_granted", partial(_check_granted, design), lambda: alone(ReceiveBuffer(design))
        ),
        by_induction("credits_spent", partial(_check_spent, design), lambda: alone(ReplayBuffer(design))),
        *serdes_proofs(design),
    ]


def _gap(monitor: Monitor, name: str, later: Value, earlier: Value) -> Value:
    """How far one sequence number is ahead of another. They wrap."""
    return named(monitor.m, name, (later - earlier)[:SEQUENCE_BITS])


def _check_granted(design: LinkDesign, monitor: Monitor) -> None:
    """Whatever comes off the wire, each slot is either free and on offer, or holds one accepted packet."""
    pins, slots = monitor.pins, design.credits
    count = "waiting" if slots > 1 else "any_waiting"  # nothing reads a count of one, so it is not built
    free, waiting = (monitor.inside(name, slots.bit_length()) for name in ("free", count))
    offered = _gap(monitor, "offered", pins.credit_limit, pins.expected)
    monitor.check("offers_the_free_slots", offered == free)
    monitor.check("knows_whether_any_waits", monitor.inside("any_waiting") == waiting.any())
    monitor.check("conserves_credits", free + pins.verdict_accepted + waiting + pins.freed == slots)

    limit = monitor.past("limit_before", pins.credit_limit)
    steady, freed = monitor.past("steady", ~pins.renumber), monitor.past("freed_before", pins.freed)
    monitor.check(
        "grants_each_freed_slot", implies(steady, _gap(monitor, "granted", pins.credit_limit, limit) == freed)
    )
    ends = monitor.past("sound_end", pins.valid & pins.roles_lcrc.any() & pins.intact & pins.trusted)
    due, room = ends & pins.verdict_was_expected, monitor.past("had_room", offered != 0)
    monitor.check("takes_just_what_it_offered", pins.verdict_accepted == (due & room))

    if slots > 1:
        read, write = (monitor.inside(name, index_width(slots)) for name in ("slot", "slot_2"))
        after_held = read + waiting + pins.verdict_accepted
        monitor.check("reads_a_slot", read < slots)
        monitor.check(
            "writes_behind_what_it_holds", write == Mux(after_held >= slots, after_held - slots, after_held)
        )
    monitor.cover("a_slot_is_granted_again", steady & freed)
    if slots <= 32:
        monitor.cover("a_packet_finds_no_slot", due & ~room)


def _check_spent(design: LinkDesign, monitor: Monitor) -> None:
    """Against any Acks and replays, and a far end that offers at most its slots beyond what was sent."""
    m, pins, slots = monitor.m, monitor.pins, design.credits + 1
    held, sent = (monitor.inside(name, slots.bit_length()) for name in ("held", "sent"))
    oldest, unwritten = (monitor.inside(name, SEQUENCE_BITS) for name in ("oldest", "unwritten"))
    was_added = monitor.inside("was_added")
    take = pins.packets_valid & pins.packets_ready

    # After a reset of either end the limit may be anything, until flow control has been initialised.
    was_active = Signal(name="was_active")
    active = named(m, "active", (was_active | monitor.free("fc_initialised")) & ~pins.renumber)
    m.d.sync += was_active.eq(active)
    monitor.assume("nothing_goes_before_initialisation", implies(pins.packets_ready, active))
    room = _gap(monitor, "room", pins.credit_limit, oldest)
    before = monitor.past("limit_before", pins.credit_limit)
    room_before = _gap(monitor, "room_before", before, oldest)
    monitor.assume("the_limit_is_near", implies(active, room <= design.credits + sent))
    monitor.assume("the_limit_only_grows", implies(active & was_active, room_before <= room))

    ahead = _gap(monitor, "ahead", pins.packets_sequence, oldest)
    behind = _gap(monitor, "behind", oldest, pins.packets_sequence)
    just_freed: Value = Const(0)
    if design.is_wide:
        just_freed = _check_retimed(monitor, sent, ahead, behind)
        monitor.assume("it_rewinds_while_down", was_active | pins.rewind)
        monitor.check(
            "offers_only_on_credit", implies(pins.packets_valid, (ahead < room_before) | just_freed)
        )
    monitor.check("sends_only_on_credit", implies(take, (ahead < room) | just_freed))
    monitor.check(
        "sends_only_what_it_holds", implies(pins.packets_valid, (ahead + was_added < held) | just_freed)
    )
    monitor.check("skips_no_packet", (ahead <= sent) | (behind <= slots))
    monitor.check("never_overflows", held <= slots)
    monitor.check("refuses_just_when_full", pins.i_ready == (held != slots))
    monitor.check("has_sent_on_credit", Mux(was_active, sent <= room_before, sent == 0))
    monitor.check("remembers_a_near_limit", implies(was_active, room_before <= design.credits + sent))
    monitor.check("keeps_what_it_has_sent", sent + was_added <= held)
    monitor.check("numbers_each_packet", _gap(monitor, "numbered", unwritten, oldest) + was_added == held)
    monitor.cover("the_credits_run_out", pins.starved & (sent != 0) & (held > sent))
    monitor.cover("a_packet_is_replayed", take & (ahead < sent))
    monitor.cover("a_packet_is_acknowledged", pins.progress)


def _check_retimed(monitor: Monitor, sent: Value, ahead: Value, behind: Value) -> Value:
    """The further registers of a wide link are up to date whenever they count.

    Returns whether a packet's Ack took effect in the last cycle. It may then be sent once more, and the far
    end drops it as a duplicate.
    """
    pins, acknowledged = monitor.pins, monitor.inside("acknowledged", len(sent))
    claimed = monitor.inside("claimed", SEQUENCE_BITS)
    monitor.check("frees_only_what_was_sent", acknowledged <= sent)
    monitor.check("takes_one_ack_at_a_time", (acknowledged == 0) | (claimed == 0))
    monitor.check("marks_a_claim", implies(claimed != 0, monitor.inside("claiming")))
    monitor.check(
        "knows_a_new_packet", implies(pins.packets_valid, monitor.inside("is_new") == (ahead == sent))
    )
    return (behind != 0) & (behind <= monitor.past("freed_before", acknowledged))
