"""The process in which a student's code runs: ``python -m`` this, with the file of a job.

It reports each task's mark down a pipe as soon as it has it, so that a crash loses only the task at hand.
"""

import gc
import json
import math
import os
import resource
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...base.errors import BusloomError, ToolError
from ...base.files import write_whole
from ..results.labs import Entry
from .assignment import Assignment
from .supervisor import UNMARKED
from .tasks import LabError, Partial, Question
from .work import Work

_WATCH_S = 0.1


class _Grader:
    def __init__(self, job: Mapping[str, Any]) -> None:
        self._job, self._folder = job, Path(job["folder"])
        self._pipe = os.fdopen(job["pipe"], "w", buffering=1)
        self._in_their_code_s = 0.0

    def run(self) -> None:
        job, limits = self._job, self._job["limits"]
        lab, starter, earned = Path(job["lab"]), Path("starter").absolute(), dict(job["earned"])
        assignment = Assignment(Entry(None, lab.name, "", lab), job["student"])
        for name, content in assignment.files().items():
            write_whole(starter / name, content)
        questions = [each.name for each in assignment.questions]
        _limit(resource.RLIMIT_CORE, 0)
        _limit(resource.RLIMIT_DATA, limits["memory_bytes"])
        threading.Thread(target=self._watch, daemon=True).start()
        self._report(ready=True)
        for task in (task for task in assignment.tasks if task.name in job["tasks"]):
            _limit(resource.RLIMIT_CPU, math.ceil(time.process_time() + limits["cpu_s"]))
            self._in_their_code_s, share, message = 0, 0.0, ""
            waves = Path(job["output"]) / f"{task.name}.vcd"
            try:
                if unmet := [name for name in task.needs if earned.get(name) == 0]:
                    message = f"not tried until {unmet[0]} earns marks"
                else:
                    given = job["seed"], assignment.drawn, task.name, waves, starter, lab, limits["code_s"]
                    task.attempt(Work(self._folder, *given), questions)
                    share = 1.0
            except ToolError as error:
                self._report(tool=str(error))
                return
            except BusloomError as error:
                share, message = error.share if isinstance(error, Partial) else 0, str(error)
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                own = [at for at in frames if Path(at.filename).is_relative_to(lab)]
                place = f"{own[-1].filename}: line {own[-1].lineno}" if own else str(lab)
                problem = f"{place}: {type(error).__name__}: {error}".removesuffix(": ")
                # A task may trip on odd work of the student's, but a question's function is given none.
                if isinstance(error, LabError) or isinstance(task, Question):
                    self._report(tool=f"the lab is at fault in {task.name}; tell its author: {problem}")
                    return
                message = f"{UNMARKED}: {problem}"
            earned[task.name] = share
            self._report(share=share, message=message)

    def _report(self, **event: object) -> None:
        with suppress(Exception):  # the student's code may have closed it
            sys.stderr.flush()
        self._pipe.write(json.dumps(event) + "\n")

    def _watch(self) -> None:
        """Only time spent in the student's files counts, so a slow build or a busy machine costs no marks."""
        allowed_s = self._job["limits"]["code_s"]
        while True:
            before = time.monotonic()
            time.sleep(_WATCH_S)
            if place := self._place_in_their_code():
                self._in_their_code_s += min(time.monotonic() - before, 5 * _WATCH_S)
                if self._in_their_code_s >= allowed_s:
                    message = f"{place}: it was still running after {allowed_s:g} s, so it was stopped"
                    self._report(share=0, message=message, ended=True)
                    os._exit(0)

    def _place_in_their_code(self) -> str:
        gc.disable()  # in Python 3.11, a collection within this call can deadlock
        tops = sys._current_frames()
        gc.enable()
        for top in tops.values():
            for frame, line in traceback.walk_stack(top):
                if (file := Path(frame.f_code.co_filename)).parent == self._folder:
                    return f"{file}: line {line or frame.f_code.co_firstlineno}"
        return ""


def _limit(kind: int, most: int) -> None:
    hard = resource.getrlimit(kind)[1]
    with suppress(ValueError, OSError):  # not every system has every limit
        resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))


if __name__ == "__main__":
    _Grader(json.loads(Path(sys.argv[1]).read_text())).run()
    os._exit(0)  # not waiting for threads or exit handlers that the student's code has left
