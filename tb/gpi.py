"""Reading and writing a signal as a plain number, below cocotb's ``handle.value``.

That makes a ``LogicArray`` at each read and checks each write, which takes several times as long as the
simulator does. This is the only use of cocotb's private names.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from cocotb.handle import _GPISetAction, _schedule_write

_INT_BITS = 32


def reader(handle: Any) -> Callable[[], str]:
    """Gives the signal's bits, highest first, each as 0, 1, X or Z."""
    return handle._handle.get_signal_val_binstr


def writer(handle: Any) -> Callable[[int], None]:
    """Does what ``handle.value = number`` does, for a number that fits and is not negative."""
    if len(handle) <= _INT_BITS:
        return partial(_schedule_write, handle, handle._handle.set_signal_val_int, _GPISetAction.DEPOSIT)
    write = partial(_schedule_write, handle, handle._handle.set_signal_val_binstr, _GPISetAction.DEPOSIT)
    digits = f"0{len(handle)}b"
    return lambda number: write(format(number, digits))
