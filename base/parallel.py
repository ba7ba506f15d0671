"""Running jobs that each wait for an outside program, on every core."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from . import children

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def pool() -> Iterator[Executor]:
    """A thread for each core. On leaving, waiting jobs never start; a signal ends the running ones too."""
    threads = ThreadPoolExecutor(cores())
    try:
        yield threads
    except (KeyboardInterrupt, SystemExit):
        with children.stopped():
            threads.shutdown(cancel_futures=True)
        raise
    finally:
        threads.shutdown(cancel_futures=True)


def map_on_cores(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """``work`` on each job, in order. After a failure, jobs that have not started never do."""
    with pool() as threads:
        return list(threads.map(work, jobs))
