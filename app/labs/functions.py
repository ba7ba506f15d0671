"""Calling a student's function in a process of its own, from which busloom's models cannot be reached.

``python -m`` this module is that process. It reads pickled calls, and answers each with a line of JSON, which
unlike a pickle can run no code in the grader.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import traceback
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from ...base.errors import CheckError, InputError
from ...eda import process
from ...rtl.plugin import load, running

_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty"}


class Function:
    """``name`` in ``file``. All of its calls together may take ``seconds``."""

    def __init__(self, file: Path, name: str, seconds: float, hidden: Path) -> None:
        self._title = f"{name} in {file.name}"
        command = [sys.executable, "-P", "-m", __name__, file, name, str(seconds), hidden]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        weakref.finalize(self, self._process.kill)
        self._answer()

    def __call__(self, *arguments: object) -> Any:
        assert self._process.stdin
        pickle.dump(arguments, self._process.stdin)
        self._process.stdin.flush()
        if (answer := self._answer()) is None:
            raise CheckError(f"{self._title} returns nothing")
        return answer

    def _answer(self) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise CheckError(f"{self._title} ended its process, which {process.ending(self._process.wait())}")
        if "error" in (reply := json.loads(line)):
            raise CheckError(reply["error"])
        return _restored(reply["answer"])


def _serve(file: Path, name: str, seconds: float, hidden: Path) -> None:
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    reference, left = f"{file}:{name}", seconds

    def stop(message: str) -> None:
        sys.stderr.flush()
        replies.write(json.dumps({"error": message}) + "\n")
        os._exit(0)

    def overdue(_: int, top: FrameType | None) -> None:
        lines = [line for frame, line in traceback.walk_stack(top) if frame.f_code.co_filename == str(file)]
        place = f"{file}: line {lines[0]}" if lines else file
        stop(f"{place}: it was still running after {seconds:g} s, so it was stopped")

    def answer(call: Callable[[], object]) -> None:
        nonlocal left
        signal.setitimer(signal.ITIMER_REAL, max(left, 0.001))
        with running(reference):
            reply = json.dumps({"answer": _plain(call())})
        left = signal.setitimer(signal.ITIMER_REAL, 0)[0]
        sys.stderr.flush()
        replies.write(reply + "\n")

    signal.signal(signal.SIGALRM, overdue)
    packages = [each.parent for each in Path(__file__).resolve().parents[2].glob("*/__init__.py")]
    sys.addaudithook(_guard([hidden, *packages], file.parent))
    loaded: list[Any] = []
    try:
        answer(lambda: loaded.append(load(reference)))
        while calls.peek():
            answer(lambda: loaded[0](*pickle.load(calls)))
    except InputError as error:
        stop(str(error))


def _guard(hidden: Sequence[Path], own: Path) -> Callable[[str, tuple[Any, ...]], None]:
    """It closes the short cuts that an honest program has. It is no sandbox."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_A_PROGRAM:
            raise PermissionError("this function may start no program; work its answer out yourself")
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            path = Path(os.fsdecode(arguments[0])).resolve()
            if not path.is_relative_to(own) and any(path.is_relative_to(each) for each in hidden):
                raise PermissionError("this function may not use busloom; work its answer out yourself")

    return audit


def _plain(value: Any) -> Any:
    """``value`` as JSON can hold it. A dictionary's keys may be tuples, so it goes as a list of pairs."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {"pairs": _plain(value.items())}
    return [_plain(each) for each in value] if isinstance(value, Iterable) else float(value)


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(_restored(value["pairs"]))
    return tuple(map(_restored, value)) if isinstance(value, list) else value


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), Path(sys.argv[4]))
    os._exit(0)  # not waiting for threads that the student's code has left
