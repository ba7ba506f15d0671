"""Seeing to it that no outside program outlives the run that started it, however that run ends."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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
        guard = _guard if _guard is not None and _guard.poll() is None else None
    ended = threading.Event()

    def keep_killing() -> None:
        """Another thread may have asked for the group just before, and join it after the first kill."""
        while guard is not None:
            with suppress(OSError):
                os.killpg(guard.pid, signal.SIGKILL)
            if ended.wait(0.05):
                guard.communicate()  # only now, so that no other process is given the group's number
                return

    killer = threading.Thread(target=keep_killing, daemon=True)
    killer.start()
    try:
        yield
    finally:
        ended.set()
        killer.join()
        _stopping = False
