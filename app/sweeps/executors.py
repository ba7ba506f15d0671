"""Where the points run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from ...base import children, progress
from ...base.errors import InputError, ToolError
from ...base.parallel import cores

CONNECT_TIMEOUT_S = 10


@contextmanager
def executor_for(scheduler: str | None) -> Iterator[Executor]:
    """On leaving, points that have not started never do."""
    if scheduler is None:
        pool = ThreadPoolExecutor(cores())  # threads suffice, since compilers and simulators are processes
        try:
            yield pool
        except (KeyboardInterrupt, SystemExit):
            with children.stopped():
                pool.shutdown(cancel_futures=True)
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return

    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ToolError("--scheduler needs Dask; install it with: pip install 'busloom[cluster]'") from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{error}; write it like tcp://127.0.0.1:8786", key="--scheduler") from None
    except OSError:
        raise ToolError(
            f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler`"
        ) from None
    with client:
        if not client.nthreads():
            progress.notice(f"the scheduler has no workers yet; waiting for `dask worker {scheduler}`")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise ToolError(
                "one point killed every worker that tried it; they may need more memory"
            ) from None
