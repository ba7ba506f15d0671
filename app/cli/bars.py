"""Progress bars on standard error."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...base.progress import Update

if TYPE_CHECKING:
    from rich.progress import Progress


class Bars:
    """One bar for each task of every thread. They are gone from the screen whenever no task runs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bars: Progress | None = None

    @contextmanager
    def show(self, description: str, total: float | None) -> Iterator[Update]:
        with self._lock:
            bars = self._bars = self._bars or _started()
            task = bars.add_task(description, total=total)
        try:
            yield lambda done: bars.update(task, completed=done)
        finally:
            with self._lock:
                bars.remove_task(task)
                if not bars.tasks:
                    bars.stop()
                    self._bars = None


def _started() -> "Progress":
    from rich import progress
    from rich.console import Console

    text = progress.TextColumn("{task.description}", markup=False)
    columns = text, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    bars = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bars.start()
    return bars
