"""Recovering the ``If`` and ``Switch`` statements behind an assignment list, as a tree of choices."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from .graph import Bit, Word


@dataclass(eq=False)
class Choice:
    """``then`` if the net ``condition`` is 1, else ``otherwise``."""

    condition: Any
    then: "Tree"
    otherwise: "Tree"
    word: Word = field(default_factory=lambda: Word("?"))
    lowered: dict[int, Bit] = field(default_factory=dict)


Tree = Choice | tuple[Any, ...]
"""A leaf holds the nets of the value."""


class _Guarded(NamedTuple):
    branches: tuple[tuple[int, int], ...]
    """The switch (a cell) and the case within it, from the outermost in."""
    value: tuple[Any, ...]


def decision_trees(cells: Any, cell: Any) -> list[tuple[int, Tree]]:
    """For each bit of an assignment list, its tree and its position within the tree's leaves."""
    width = len(cell.default)
    spans = [(each.start, min(each.start + len(each.value), width), each) for each in cell.assignments]
    edges = sorted({0, width, *(min(edge, width) for start, stop, _ in spans for edge in (start, stop))})
    trees: list[tuple[int, Tree]] = []
    for low, high in pairwise(edges):
        guarded = [
            _Guarded(_branches(cells, each.cond), tuple(each.value)[low - start : high - start])
            for start, stop, each in spans
            if start <= low < stop
        ]
        tree = _run(cells, guarded, 0, tuple(cell.default)[low:high])
        trees += [(position, tree) for position in range(high - low)]
    return trees


def _branches(cells: Any, condition: Any) -> tuple[tuple[int, int], ...]:
    if condition.is_const:
        return ()
    return (*_branches(cells, cells[condition.cell].en), (condition.cell, condition.bit))


def _run(cells: Any, assignments: list[_Guarded], depth: int, value: Tree) -> Tree:
    """The value after ``assignments``, which all lie in one branch at ``depth``."""
    done = 0
    while done < len(assignments):
        first = assignments[done]
        if len(first.branches) == depth:
            value, done = first.value, done + 1
            continue
        switch = first.branches[depth][0]
        cases: dict[int, list[_Guarded]] = {}
        while done < len(assignments) and len((each := assignments[done]).branches) > depth:
            if each.branches[depth][0] != switch:
                break
            cases.setdefault(each.branches[depth][1], []).append(each)
            done += 1
        value = _switch(cells, cells[switch].inputs, cases, depth, value)
    return value


def _switch(cells: Any, conditions: Any, cases: dict[int, list[_Guarded]], depth: int, before: Tree) -> Tree:
    tree = before
    for case in reversed(range(max(cases) + 1)):
        if case in cases:
            tree = Choice(conditions[case], _run(cells, cases[case], depth + 1, before), tree)
        elif not all(
            _exclusive(cells, conditions[case], conditions[later]) for later in cases if later > case
        ):
            tree = Choice(conditions[case], before, tree)
    return tree


def _exclusive(cells: Any, one: Any, other: Any) -> bool:
    """Whether two cases of one switch can never match together."""
    if one.is_const or other.is_const:
        return False
    return all(
        any({a, b} == {"0", "1"} for a, b in zip(left, right, strict=True))
        for left in cells[one.cell].patterns
        for right in cells[other.cell].patterns
    )
