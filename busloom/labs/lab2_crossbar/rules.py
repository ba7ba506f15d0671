"""What a matcher must do, and the requests under which it is watched."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from typing import Any

from busloom.labs import CheckError, Partial, Work
from busloom.rtl.crossbar.islip import make_matcher

from .drawn import Drawn

SIZES = ((4, 4), (3, 5))

Pairs = frozenset[tuple[int, int]]
"""Of an input and an output."""
Rule = Callable[[Pairs, Pairs], str | None]
"""Is shown each cycle's requests and match, and says what is wrong with them."""
Trial = Callable[[Work[Drawn], int, int], tuple[Iterator[Pairs], Rule]]


def exercise(work: Work[Drawn], *trials: Trial) -> None:
    """Right for the handout's 4×4 switch, and wrong for another size, earns half."""
    for size, trial in product(SIZES, trials):
        try:
            _exercise(work, *size, trial)
        except CheckError as error:
            raise Partial(0 if size == SIZES[0] else 0.5, f"at {size[0]}×{size[1]}, {error}") from None


def any_requests(work: Work[Drawn], inputs: int, outputs: int) -> tuple[Iterator[Pairs], Rule]:
    rng = work.rng
    requests = (_some(rng, inputs, outputs, rng.choice([0.05, 0.3, 0.7])) for _ in range(300))
    return requests, lambda request, match: None


def steady_requests(work: Work[Drawn], inputs: int, outputs: int) -> tuple[Iterator[Pairs], Rule]:
    """Under iSLIP an output serves each other input first, and waits for each to go round its outputs."""
    rng = work.rng
    limit, waited = 2 * inputs * outputs, dict.fromkeys(product(range(inputs), range(outputs)), 0)

    def requests() -> Iterator[Pairs]:
        for _ in range(8):
            steady, noise = _some(rng, inputs, outputs, rng.choice([0.3, 0.6])), rng.choice([0, 0.3])
            yield from (steady | _some(rng, inputs, outputs, noise) for _ in range(2 * limit))

    def rule(request: Pairs, match: Pairs) -> str | None:
        for pair in waited:
            waited[pair] = waited[pair] + 1 if pair in request - match else 0
            if waited[pair] > limit:
                return f"input {pair[0]} has asked for output {pair[1]} in vain for more than {limit} cycles"
        return None

    return requests(), rule


def all_requests(work: Work[Drawn], inputs: int, outputs: int) -> tuple[Iterator[Pairs], Rule]:
    """From whatever state a few random requests have left, the matches must become full and stay so."""
    everything, full_for = frozenset(product(range(inputs), range(outputs))), 0
    rng, settling, most = work.rng, inputs * outputs, min(inputs, outputs)

    def requests() -> Iterator[Pairs]:
        for _ in range(4):
            yield from [everything] * (2 * settling)
            yield from (_some(rng, inputs, outputs, 0.3) for _ in range(rng.randint(1, 8)))

    def rule(request: Pairs, match: Pairs) -> str | None:
        nonlocal full_for
        full_for = full_for + 1 if request == everything else 0
        if full_for > settling and len(match) < most:
            return f"all have asked for everything for {full_for} cycles, and only {len(match)} of {most} go"
        return None

    return requests(), rule


def lone_contests(work: Work[Drawn], inputs: int, outputs: int) -> tuple[Iterator[Pairs], Rule]:
    """Some pairs that share one port ask, and no other does. They must go in the student's order."""
    rng, drawn = work.rng, work.drawn
    contests: list[Sequence[tuple[int, int]]] = [
        *([(i, o) for i in drawn.input_order if i < inputs] for o in range(outputs)),
        *([(i, o) for o in drawn.output_order if o < outputs] for i in range(inputs)),
    ]
    for whole in list(contests):
        left_out = rng.choice(whole)
        contests.append([pair for pair in whole if pair != left_out])
    successors = {frozenset(each): dict(pairwise([*each, each[0]])) for each in contests}
    asked: Pairs = frozenset()
    served: Pairs = frozenset()

    def rule(request: Pairs, match: Pairs) -> str | None:
        nonlocal asked, served
        before, asked, served = served if request == asked else (), request, match
        for last in before:
            if (due := successors[request][last]) not in match:
                (i, o), (last_i, last_o) = due, last
                if o == last_o:
                    return f"in your order, output {o} serves input {i} after input {last_i}"
                return f"in your order, input {i} sends to output {o} after output {last_o}"
        return None

    return (request for request in successors for _ in range(2 * len(request))), rule


def _some(rng: random.Random, inputs: int, outputs: int, share: float) -> Pairs:
    return frozenset(pair for pair in product(range(inputs), range(outputs)) if rng.random() < share)


def _illegal(request: Pairs, match: Pairs) -> str | None:
    for i, o in sorted(match):
        if (i, o) not in request:
            return f"input {i} is matched to output {o}, for which it has no packet"
        if sum(other == i for other, _ in match) > 1:
            return f"input {i} is matched to several outputs"
        if sum(other == o for _, other in match) > 1:
            return f"output {o} is matched to several inputs"
    return "there are requests, and no match" if request and not match else None


def _exercise(work: Work[Drawn], inputs: int, outputs: int, trial: Trial) -> None:
    matcher = make_matcher(work.plugin("matcher"), inputs, outputs, 1)
    requests, rule = trial(work, inputs, outputs)

    async def bench(ctx: Any) -> None:
        for now, request in enumerate(requests, 1):
            ctx.set(matcher.request.as_value(), sum(1 << i * outputs + o for i, o in request))
            bits = ctx.get(matcher.match.as_value())
            match = frozenset(divmod(n, outputs) for n in range(inputs * outputs) if bits >> n & 1)
            if problem := _illegal(request, match) or rule(request, match):
                raise CheckError(f"in cycle {now}: {problem}")
            await ctx.tick()

    work.simulate_after_reset(matcher, bench)
