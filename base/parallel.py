"""Running jobs that each wait for an outside program, on every core."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import Empty, SimpleQueue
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
        try:
            yield threads
        except Exception:
            threads.shutdown(cancel_futures=True)
            raise
        threads.shutdown(cancel_futures=True)
    except (KeyboardInterrupt, SystemExit):  # also while we wait for the jobs that had started
        with children.stopped():
            threads.shutdown(cancel_futures=True)
        raise


def as_they_end(futures: Collection[Future[Result]]) -> Iterator[Future[Result]]:
    """As ``as_completed``, but it wakes now and then.

    The system may hand a signal to any thread, and Python acts on it only once the main thread runs.
    """
    ended: SimpleQueue[Future[Result]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    while left:
        try:
            future = ended.get(timeout=0.2)
        except Empty:
            continue
        left -= 1
        yield future


def map_on_cores(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """``work`` on each job, in order. After a failure, jobs that have not started never do."""
    with pool() as threads:
        futures = [threads.submit(work, job) for job in jobs]
        return [next(as_they_end([future])).result() for future in futures]
