"""What each arbiter promises, as a model that a bench can hold the hardware to."""

from collections.abc import Collection, Sequence

from ..rtl.common.arbiter import PATIENCE


def next_after(last: int, among: Collection[int]) -> int:
    """Round robin."""
    return min(among, key=lambda each: (each <= last, each))


class Turns:
    """One of the built-in policies, from reset."""

    def __init__(self, policy: str, count: int, weights: Sequence[int]) -> None:
        self._policy, self._weights = policy, weights
        self._last, self._used, self._passed_over = -1, [0] * count, [0] * count

    def serve(self, asking: Collection[int], qos: Sequence[int]) -> int:
        """The one of ``asking`` whose turn it is. It takes that turn."""
        first_class = asking
        if self._policy == "weighted":
            first_class = [i for i in asking if self._used[i] < self._weights[i]]
            self._used = self._used if first_class else [0] * len(self._used)
        elif self._policy == "qos":
            highest = max(qos[i] for i in asking)
            overdue = [i for i in asking if self._passed_over[i] >= PATIENCE]
            first_class = overdue or [i for i in asking if qos[i] == highest]
        winner = next_after(self._last, first_class or asking)
        self._last = -1 if self._policy == "fixed_priority" else winner
        self._used[winner] += 1
        for i in asking:
            self._passed_over[i] = 0 if i == winner else self._passed_over[i] + 1
        return winner
