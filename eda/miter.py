"""Miters: an and-inverter graph beside a copy of itself in which some inputs are tied otherwise.

Literals are AIGER's: twice a node's number, plus 1 if inverted. 0 and 1 are the constants.
"""

from collections.abc import Collection, Iterable, Sequence


class Miters:
    """Of a graph in ASCII AIGER. The inputs in ``selector`` are 0 in the first copy."""

    def __init__(self, text: str, selector: Sequence[int]) -> None:
        header, *lines = text.splitlines()
        _, self._inputs, self.latches, outputs, gates = map(int, header.split()[1:6])
        rows = [[*map(int, line.split())] for line in lines[self._inputs :][: self.latches + outputs + gates]]
        self._next = [row[1] for row in rows[: self.latches]]
        self._starts = [sum(row[2:]) for row in rows[: self.latches]]
        self._outputs = [row[0] for row in rows[self.latches : self.latches + outputs]]
        self._gates, self._selector = [row[1:] for row in rows[self.latches + outputs :]], selector

        self._built = _Gates(first_node=1 + self._inputs + 2 * self.latches)
        self._first = self._sources(0, ())
        for a, b in self._gates:
            both = self._built.both(self._first[a], self._first[b])
            self._first += (both, both ^ 1)

    def write(self, number: int, apart: Collection[int]) -> tuple[bytes, list[int | None]]:
        """Binary AIGER whose second copy has ``number`` at its selector, and what each output stands for.

        The copies have latches of their own only for those in ``apart``. They share each other latch, and an
        output rises if they would give it different values. The last output, None, is for the graph's own.
        """
        gates, first, second = self._built.fork(), self._first, self._sources(number, apart)
        for a, b in self._gates:
            is_shared = second[a] == first[a] and second[b] == first[b]
            both = first[len(second)] if is_shared else gates.both(second[a], second[b])
            second += (both, both ^ 1)

        def differ(literals: Iterable[int]) -> int:
            same = 1
            for a, b in ((first[each], second[each]) for each in literals):
                same = gates.both(same, gates.both(gates.both(a, b ^ 1) ^ 1, gates.both(a ^ 1, b) ^ 1))
            return same ^ 1

        shared = {at: differ([each]) for at, each in enumerate(self._next) if at not in apart}
        alarms = {at: alarm for at, alarm in shared.items() if alarm} | {None: differ(self._outputs)}
        counts = (
            self._inputs,
            2 * self.latches,
            len(alarms),
            gates.nodes - 1 - self._inputs - 2 * self.latches,
        )
        lines = [f"aig {gates.nodes - 1} {' '.join(map(str, counts))}"]
        for copy in (first, second):
            lines += [f"{copy[each]} {start}" for each, start in zip(self._next, self._starts, strict=True)]
        return "\n".join([*lines, *map(str, alarms.values()), ""]).encode() + gates.encoded, list(alarms)

    def _sources(self, number: int, apart: Collection[int]) -> list[int]:
        """What each literal of an input or latch becomes in a copy."""
        nodes = [2 * node for node in range(1 + self._inputs + self.latches)]
        for bit, at in enumerate(self._selector):
            nodes[1 + at] = number >> bit & 1
        for at in apart:
            nodes[1 + self._inputs + at] += 2 * self.latches
        return [literal ^ inverted for literal in nodes for inverted in (0, 1)]


class _Gates:
    def __init__(self, first_node: int, encoded: bytes = b"") -> None:
        self.nodes, self.encoded = first_node, bytearray(encoded)

    def fork(self) -> "_Gates":
        return _Gates(self.nodes, bytes(self.encoded))

    def both(self, a: int, b: int) -> int:
        a, b = (a, b) if a > b else (b, a)
        if b == 0 or a == b ^ 1:
            return 0
        if b in (1, a):
            return a
        for step in (2 * self.nodes - a, a - b):
            while step > 127:
                self.encoded.append(step & 127 | 128)
                step >>= 7
            self.encoded.append(step)
        self.nodes += 1
        return 2 * self.nodes - 2
