"""Running jobs that each wait for an outside program, on every core."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from . import children

Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_cores(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """``work`` on each job, in order. After a failure, jobs that have not started never do."""
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(work, jobs))
    except (KeyboardInterrupt, SystemExit):
        with children.stopped():
            pool.shutdown(cancel_futures=True)
        raise
    finally:
        pool.shutdown(cancel_futures=True)
