"""Seeing to it that no outside program outlives the run that started it, however that run ends."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_guard: subprocess.Popen[bytes] | None = None
_stopping = False


def group() -> int:
    """The ``process_group`` in which to start a program.

    Its leader is a shell that waits on a pipe from this process. When the pipe closes, which even a SIGKILL
    brings about, the shell kills the group: every program, and those that they started in turn.
    """
    global _guard
    with _lock:
        if _stopping:
            raise KeyboardInterrupt
        if _guard is None or _guard.poll() is not None:
            command = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
            _guard = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        return _guard.pid


@contextmanager
def stopped() -> Iterator[None]:
    """Kill every program, and start no other until the block ends."""
    global _stopping
    with _lock:
        _stopping = True
        if _guard is not None and _guard.poll() is None:
            _guard.communicate(b"stop\n")
    try:
        yield
    finally:
        _stopping = False
