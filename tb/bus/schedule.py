"""When things must happen on a bus: whose request is on it in each cycle, and when each reply is due."""

from collections import deque
from collections.abc import Callable, Collection, Sequence

from ...rtl.bus import BusDesign
from ...rtl.plugin import is_plugin
from ..arbitration import Turns
from .agents import Manager, Subordinate, Transfer


class Schedule:
    """It follows from reset until a manager may abort or a subordinate hang, which the pins do not show."""

    def __init__(
        self,
        design: BusDesign,
        managers: Sequence[Manager],
        subordinates: Sequence[Subordinate],
        target: Callable[[int], int | None],
    ) -> None:
        self._design, self._managers, self._subordinates, self._target = (
            design,
            managers,
            subordinates,
            target,
        )
        self._turns = Turns(design.arbiter, design.managers, design.weights)
        self._follows = not is_plugin(design.arbiter)
        self._owner: int | None = None
        self._was_stalled, self._left_in_turn = False, 0
        self._open: deque[Transfer] = deque()
        self._held: set[int] = set()

    def check_requests(self, senders: Collection[int], qos: Sequence[int]) -> set[int] | None:
        """Gives the subordinates that a locked cycle holds, or None if that is not known."""
        self._follows &= not any(each.abort for each in self._managers)
        self._follows &= not any(each.may_be_dropped for each in self._subordinates)
        if not self._follows:
            return None
        owner = self._choose_owner(qos)
        assert set(senders) <= {owner}, f"manager {min(senders)} was served in the turn of manager {owner}"
        manager = None if owner is None else self._managers[owner]
        strobed = {j for j, each in enumerate(self._subordinates) if each.pins["stb"]}
        if manager and (manager.offering or senders):
            request = (manager.open[-1] if senders else manager.waiting[0]).request
            target, is_out = self._target(request.adr), bool(senders or strobed)
            assert strobed <= {target}, f"subordinate {min(strobed)} was offered address {request.adr:#x}"
            has_room = len(self._open) < self._design.max_open
            assert has_room or not is_out, f"more than {self._design.max_open} transfers are open"
            is_clear = all(self._target(each.request.adr) == target for each in self._open)
            assert is_out or not (has_room and is_clear), f"manager {owner} was stalled for no reason"
        else:
            assert not strobed, f"subordinate {min(strobed)} has stb, and the owner asks for nothing"
        self._was_stalled = bool(manager and manager.offering)
        self._left_in_turn -= len(senders)

        is_locked = bool(manager and manager.locking)
        for subordinate in self._subordinates:
            lock, cyc = subordinate.pins["lock"], subordinate.pins["cyc"]
            assert not cyc or lock == is_locked, f"{subordinate.pins.name} has lock={lock}"
        self._held = self._held | strobed if is_locked else set()
        return self._held

    def check_replies(self, cycle: int, sent: Transfer | None) -> None:
        """A reply passes one register, and waits only for older ones."""
        if not self._follows:
            return
        if self._open:
            oldest = self._open[0]
            is_mapped = self._target(oldest.request.adr) is not None
            replied_at = oldest.replied_at if is_mapped else oldest.sent_at
            is_due = replied_at is not None and replied_at < cycle
            assert is_due == (oldest.answered_at == cycle), (
                f"the reply for {oldest.request.adr:#x} is out of time"
            )
            if is_due:
                self._open.popleft()
        self._open += [sent] if sent else []

    def _choose_owner(self, qos: Sequence[int]) -> int | None:
        asking = [i for i, each in enumerate(self._managers) if each.pins["stb"]]
        goes_on = self._was_stalled or (self._owner in asking and self._left_in_turn > 0)
        if self._owner is None or not (goes_on or self._managers[self._owner].locking):
            self._owner = self._turns.serve(asking, qos) if asking else None
            self._left_in_turn = self._design.max_burst
        return self._owner
