"""Records whose fields are numbers or arrays of them, so that one formula prices one case or a million."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

Values: TypeAlias = Any
"""A number, or a NumPy array of them."""

Record = TypeVar("Record", bound=tuple[Any, ...])


def stack(records: Sequence[Record]) -> Record:
    """Named tuples of numbers, as one named tuple of arrays."""
    columns = zip(*records, strict=True)
    fields = (stack(column) if isinstance(column[0], tuple) else np.array(column) for column in columns)
    return type(records[0])(*fields)


def take(record: Record, index: Values) -> Record:
    """``field[index]`` of each field that is an array."""

    def pick(field: Values) -> Values:
        if isinstance(field, tuple):
            return take(field, index)
        return field[index] if np.ndim(field) else field

    return type(record)(*map(pick, record))
