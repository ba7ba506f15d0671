"""Running a lab's tasks in a child process, and starting another whenever the student's code ends one."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from ...base import children
from ...base.errors import ToolError
from ...eda import process
from .assignment import Assignment


class Limits(NamedTuple):
    """For each task."""

    code_s: float = 15
    """In the student's own Python."""
    cpu_s: float = 45
    """Of the grader's process: it elaborates and simulates what the student built."""
    wall_s: float = 600
    memory_bytes: int = 2 << 30
    printed_bytes: int = 1 << 20


LIMITS = Limits()
UNMARKED = "it could not be marked"
"""Starts the message of a task whose own code raised an exception."""
_LOGGED_BYTES = 1 << 14


class Verdict(NamedTuple):
    share: float
    message: str
    printed: str
    """The start of what was printed meanwhile."""
    seconds: float
    ended: bool
    """Whether the process ended with it, perhaps in the midst of writing a waveform."""


def verdicts(
    assignment: Assignment, tasks: Sequence[str], folder: Path, seed: int, output: Path
) -> Iterator[Verdict]:
    """One for each of ``tasks``, in order, whatever the code in ``folder`` does."""
    earned: dict[str, float] = {}
    job = {"lab": str(assignment.entry.folder), "student": assignment.student, "folder": str(folder)}
    job |= {"seed": seed, "output": str(output), "limits": LIMITS._asdict()}
    while left := list(tasks[len(earned) :]):
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            closing(_Child(job | {"tasks": left, "earned": earned}, Path(scratch))) as child,
        ):
            event, printed = child.next_event()
            if "ready" not in event:
                raise ToolError(f"the grader did not start: {event['message']}\n{process.tail(printed)}")
            for name in left:
                started = time.monotonic()
                event, printed = child.next_event()
                if "tool" in event:
                    raise ToolError(event["tool"])
                earned[name] = event["share"]
                seconds, ended = time.monotonic() - started, "ended" in event
                yield Verdict(event["share"], event["message"], printed, seconds, ended)
                if ended:
                    break


class _Child:
    def __init__(self, job: Mapping[str, Any], scratch: Path) -> None:
        self._events, writing = os.pipe()
        self._unread = b""
        (scratch / "job.json").write_text(json.dumps({**job, "pipe": writing}))
        # With -P and absolute paths, no file of the student's can stand in for one of the grader's modules.
        here = {Path.cwd(), Path(job["folder"])}
        paths = [str(path) for path in (Path(each).absolute() for each in sys.path) if path not in here]
        env = {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(scratch)}
        if cache := os.environ.get("BUSLOOM_CACHE"):
            env["BUSLOOM_CACHE"] = str(Path(cache).expanduser().absolute())
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.child", "job.json"],
                cwd=scratch,
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writing],
                process_group=children.group(),
            )
        finally:
            os.close(writing)

    def next_event(self) -> tuple[dict[str, Any], str]:
        """What the child reports next, or else why it never will; and what it printed until then."""
        assert self._process.stdout
        output, printed, count = self._process.stdout.fileno(), b"", 0
        pipes, deadline, problem = [output, self._events], time.monotonic() + LIMITS.wall_s, ""
        while b"\n" not in self._unread and not problem:
            status = self._process.poll()
            ready = select.select(pipes, [], [], 0.1)[0]
            for pipe in ready:
                chunk = os.read(pipe, 1 << 16)
                if not chunk:
                    pipes.remove(pipe)
                elif pipe == output:
                    printed, count = (printed + chunk)[:_LOGGED_BYTES], count + len(chunk)
                else:
                    self._unread += chunk
            if count > LIMITS.printed_bytes:
                problem = f"it printed more than {LIMITS.printed_bytes:,} bytes, so it was stopped"
            elif time.monotonic() > deadline:
                problem = f"it was still running after {LIMITS.wall_s:g} s, so it was stopped"
            elif status == -signal.SIGXCPU and not ready:
                problem = f"it was still computing after {LIMITS.cpu_s:g} s, so it was stopped"
            elif status is not None and not ready:
                problem = f"it ended the grader's process, which {process.ending(status)}"
        line, _, self._unread = self._unread.partition(b"\n")
        event = {"share": 0, "message": problem, "ended": True} if problem else json.loads(line)
        return event, printed.decode(errors="replace")

    def close(self) -> None:
        with self._process:
            self._process.kill()
        os.close(self._events)
