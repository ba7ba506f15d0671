"""Sets of channels as bit masks.

The router is written in whole-word operations with no conditions. Synthesis finds the same gates either
way, but a compiled simulator then spends one instruction on each, and mispredicts no branch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Value

from ..common.select import any_of


def gated(word: Any, condition: Value) -> Value:
    """``word`` if ``condition`` is set, else 0."""
    word = Value.cast(word)
    return word & condition.replicate(len(word))


def picked(one_hot: Value, words: Sequence[Any]) -> Value:
    """The word whose bit is set in ``one_hot``; 0 if none is."""
    return any_of(gated(word, one_hot[index]) for index, word in enumerate(words))


def negated(mask: Value) -> Value:
    """Two's complement: the lowest set bit stays, and all above it are inverted."""
    return (-mask)[: len(mask)] if len(mask) > 1 else mask


def first(mask: Value) -> Value:
    """Only the lowest set bit."""
    return mask & negated(mask)


@dataclass(frozen=True)
class Subset:
    """Some ``channels`` out of ``count``. A narrow mask has a bit for each of those alone."""

    channels: Sequence[int]
    count: int

    def narrow(self, mask: Value) -> Value:
        return Cat(mask[channel] for channel in self.channels)

    def widen(self, mask: Value) -> Value:
        bits = dict(zip(self.channels, mask, strict=True))
        return Cat(bits.get(channel, Const(0, 1)) for channel in range(self.count))
