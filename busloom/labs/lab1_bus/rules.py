"""What an arbiter must do, and the random requests under which it is watched."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from amaranth import Signal
from busloom.labs import CheckError, Partial, Work
from busloom.rtl.common.arbiter import make_arbiter

from .drawn import MANAGERS, MOST_REQUESTERS, Drawn

COUNTS = (MANAGERS, 2, 3, 5, MOST_REQUESTERS)
PHASES = 6
"""Of random requests, between two resets."""
_OPENING = 12
"""Cycles after each reset in which everyone asks, so that the grants can be compared."""


class Cycle(NamedTuple):
    age: int
    """Cycles since power-up or the last reset."""
    request: int
    accept: bool
    grant: int


Rule = Callable[[Cycle], str | None]
"""Is shown each cycle in turn, and says what is wrong with it."""
RuleFor = Callable[[Drawn, int], Rule]
"""Makes a rule for a count of requesters."""


def exercise(work: Work[Drawn], plugin: str, rules: Sequence[RuleFor], *, stalls: bool) -> None:
    """Right for the handout's four requesters, and wrong for another count, earns half."""
    least = work.drawn.cpu + 1 if favours_cpu in rules else 1
    for count in (count for count in COUNTS if count >= least):
        try:
            _exercise(work, plugin, count, [_grants, *(rule(work.drawn, count) for rule in rules)], stalls)
        except CheckError as error:
            raise Partial(0 if count == COUNTS[0] else 0.5, f"with count = {count}, {error}") from None


def takes_turns(drawn: Drawn, count: int) -> Rule:
    return _in_order(drawn.seats(count)) if drawn.order else _waits_at_most([count - 1] * count)


def favours_cpu(drawn: Drawn, count: int) -> Rule:
    """The bounds on waiting; and while the CPU keeps asking, it has its turns between any two of others'."""
    cpu, turns, owed = 1 << drawn.cpu, drawn.cpu_turns, 0
    bounded = _waits_at_most([1 if i == drawn.cpu else (turns + 1) * (count - 1) - 1 for i in range(count)])

    def rule(cycle: Cycle) -> str | None:
        nonlocal owed
        if not cycle.age or not cycle.request & cpu:
            owed = 0
        elif cycle.accept and cycle.grant == cpu:
            owed = max(0, owed - 1)
        elif cycle.accept and owed:
            return f"the CPU gives way again after {turns - owed} of its {turns} turns"
        elif cycle.accept:
            owed = turns
        return bounded(cycle)

    return rule


def holds_still(drawn: Drawn, count: int) -> Rule:
    before = Cycle(0, 0, True, 0)

    def rule(cycle: Cycle) -> str | None:
        nonlocal before
        last, before = before, cycle
        if cycle.age and not last.accept and last.request == cycle.request and last.grant != cycle.grant:
            return "the grant has moved, though accept was low and the requests are the same"
        return None

    return rule


def restarts(drawn: Drawn, count: int) -> Rule:
    """It compares one reset with another, and not with power-up, at which Verilog's registers are unknown."""
    first: dict[int, int] = {}

    def rule(cycle: Cycle) -> str | None:
        if cycle.age < _OPENING and first.setdefault(cycle.age, cycle.grant) != cycle.grant:
            return (
                f"after the first reset, the grant here was {first[cycle.age]:0{count}b}; reset each register"
            )
        return None

    return rule


def _grants(cycle: Cycle) -> str | None:
    if cycle.grant & ~cycle.request:
        return "the grant goes to one that does not ask"
    if cycle.grant.bit_count() > 1:
        return "several are granted at once"
    return "nobody is granted" if cycle.request and not cycle.grant else None


def _in_order(seats: Sequence[int]) -> Rule:
    first = 0

    def rule(cycle: Cycle) -> str | None:
        nonlocal first
        first = first if cycle.age else 0
        due = next((i for i in (*seats[first:], *seats[:first]) if cycle.request >> i & 1), None)
        if due is None:
            return None
        if cycle.grant != 1 << due:
            since = f"after requester {seats[first - 1]}" if first else "after a reset"
            return f"in the order {' '.join(map(str, seats))}, {since} it is the turn of requester {due}"
        if cycle.accept:
            first = seats.index(due) + 1
        return None

    return rule


def _waits_at_most(limits: Sequence[int]) -> Rule:
    waited = [0] * len(limits)

    def rule(cycle: Cycle) -> str | None:
        for i, limit in enumerate(limits):
            if not cycle.age or not cycle.request >> i & 1 or (cycle.accept and cycle.grant >> i & 1):
                waited[i] = 0
            if cycle.accept and (cycle.request & ~cycle.grant) >> i & 1:
                waited[i] += 1
            if waited[i] > limit:
                return f"requester {i} is passed over {waited[i]} times in a row, and the most is {limit}"
        return None

    return rule


def _exercise(work: Work[Drawn], plugin: str, count: int, rules: Sequence[Rule], stalls: bool) -> None:
    arbiter, reset = make_arbiter(plugin, count), Signal()

    async def bench(ctx: Any) -> None:
        age = 0
        for now, inputs in enumerate(_stimulus(work.rng, count, work.drawn.cpu_turns, stalls)):
            ctx.set(reset, inputs is None)
            if inputs is None:
                age = 0
            else:
                ctx.set(arbiter.request, inputs[0])
                ctx.set(arbiter.accept, inputs[1])
                cycle, age = Cycle(age, *inputs, ctx.get(arbiter.grant)), age + 1
                if problem := next(filter(None, (rule(cycle) for rule in rules)), None):
                    pins = f"request {cycle.request:0{count}b}, grant {cycle.grant:0{count}b}"
                    raise CheckError(f"in cycle {now}: {problem} ({pins})")
            await ctx.tick()

    work.simulate(arbiter, bench, reset=reset)


def _stimulus(rng: random.Random, count: int, turns: int, stalls: bool) -> Iterator[tuple[int, bool] | None]:
    """Each cycle's ``request`` and ``accept``, or None for a reset. Some ask steadily, and others not."""
    everyone = (1 << count) - 1
    for _ in range(4):
        yield None
        yield from [(everyone, True)] * (_OPENING + (turns + 1) * count)
        for _ in range(PHASES):
            steady, request = rng.getrandbits(count) & rng.choice([0, everyone, rng.getrandbits(count)]), 0
            accepts, changes = rng.choice([0.3, 0.6, 1]) if stalls else 1, rng.choice([0.3, 1])
            for _ in range(rng.randint(20, 60)):
                if rng.random() < changes:
                    request = rng.getrandbits(count) & rng.choice([0, everyone, everyone])
                yield steady | request, rng.random() < accepts
