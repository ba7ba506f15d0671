import random
from collections import Counter

import pytest
from amaranth.sim import Simulator
from busloom.rtl.common.arbiter import FixedPriorityArbiter, QosArbiter, RoundRobinArbiter, WeightedArbiter

SEED = 7


def winners(arbiter, cycles, ask, *, qos=(), accepts=lambda: True):
    """The requesters and the winner of each accepted grant. ``ask`` is told the last winner."""
    served = []

    async def bench(ctx):
        for i, level in enumerate(qos):
            ctx.set(arbiter.qos[i], level)
        for _ in range(cycles):
            asking, accept = ask(served[-1][1] if served else None), accepts()
            ctx.set(arbiter.request, sum(1 << i for i in asking))
            ctx.set(arbiter.accept, accept)
            grant = ctx.get(arbiter.grant)
            assert grant in ({1 << i for i in asking} or {0})
            if accept and asking:
                served.append((set(asking), grant.bit_length() - 1))
            await (ctx.delay(1e-6) if isinstance(arbiter, FixedPriorityArbiter) else ctx.tick())

    simulator = Simulator(arbiter)
    simulator.add_clock(1e-6, if_exists=True)
    simulator.add_testbench(bench)
    simulator.run()
    return served


def at_random(count, steady=()):
    print(f"seed {SEED}")
    rng = random.Random(SEED)
    return lambda last: {i for i in range(count) if i in steady or rng.random() < 0.6}


def longest_wait(served, requester):
    return max(map(len, "".join("x" if winner == requester else "." for _, winner in served).split("x")))


def test_fixed_priority_takes_the_lowest():
    assert all(
        winner == min(asking) for asking, winner in winners(FixedPriorityArbiter(5), 200, at_random(5))
    )


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_round_robin_takes_the_next_after_the_last_served(count):
    last, accepts = count - 1, random.Random(SEED + 1)
    for asking, winner in winners(
        RoundRobinArbiter(count), 300, at_random(count), accepts=lambda: accepts.random() < 0.7
    ):
        assert winner == min(asking, key=lambda i: (i - last - 1) % count)
        last = winner


def test_weights_set_the_shares_and_an_absent_requester_wastes_nothing():
    served = winners(WeightedArbiter([1, 5, 3, 9]), 90, lambda last: {0, 1, 2})
    assert Counter(winner for _, winner in served) == {0: 10, 1: 50, 2: 30}


def test_a_weighted_requester_waits_less_than_two_rounds():
    served = winners(WeightedArbiter([1, 5, 3]), 1000, at_random(3, steady=[0]))
    assert longest_wait(served, 0) < 2 * 9


def test_the_highest_qos_wins_and_equals_take_turns():
    served = winners(QosArbiter(4), 12, lambda last: range(4), qos=[7, 9, 8, 9])
    assert [winner for _, winner in served] == [1, 3] * 6


@pytest.mark.parametrize("patience", [1, 4, 15])
def test_ageing_bounds_the_wait_of_the_lowest_qos(patience):
    served = winners(QosArbiter(4, patience=patience), 600, at_random(4, steady=[0, 2]), qos=[0, 15, 14, 1])
    assert patience <= longest_wait(served, 0) <= patience + 3
