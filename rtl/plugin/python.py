"""Running a user's Python so that an edit always counts, and a failure names its file and line."""

import importlib
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from amaranth.hdl import DriverConflict

from ...base.errors import InputError, suggest
from .reference import source_of, split

_lock = threading.RLock()
"""``sys.path``, ``sys.modules`` and ``sys.stdout`` belong to every thread."""


def load(reference: str, fits: Callable[[Any], bool] = callable, what: str = "function") -> Any:
    """Run the file afresh, and give what ``reference`` names: with no name, the one thing that ``fits``."""
    path, name = split(reference)
    module = ModuleType(f"busloom_plugin_{path.stem}")
    module.__file__ = str(path)
    source = source_of(reference).replace("\N{NO-BREAK SPACE}", " ")
    with running(reference):
        sys.modules[module.__name__] = module  # dataclasses look their module up
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))

    fitting = {key: value for key, value in vars(module).items() if fits(value)}
    own = [key for key, value in fitting.items() if getattr(value, "__module__", "") == module.__name__]
    if name in fitting or (not name and len(own) == 1):
        return fitting[name or own[0]]
    if not own:
        raise InputError(f"it defines no {what}; write one", file=path)
    if name:
        raise InputError(f"it has no {what} called {name}; {suggest(name, own)}", file=path)
    raise InputError(f"it defines {' and '.join(own)}; name one, like {path.name}:{own[-1]}", file=path)


@contextmanager
def running(reference: str) -> Iterator[None]:
    """Around any call of a plug-in's code: whatever that raises becomes an ``InputError``.

    It may import the modules beside it, which are forgotten afterwards. It prints to standard error.
    """
    path, _ = split(reference)
    folder = path.absolute().parent
    with _lock, redirect_stdout(sys.stderr):
        known, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.path.append(str(folder))
        sys.dont_write_bytecode = True  # it would hide an edit made within a second
        importlib.invalidate_caches()
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if isinstance(error, InputError) and error.file:
                raise
            raise _blamed(error, path) from None
        finally:
            sys.dont_write_bytecode = wrote_bytecode
            sys.path[:] = _without_last(sys.path, str(folder))
            for name in set(sys.modules) - known:
                if _is_beside(getattr(sys.modules[name], "__file__", None), folder):
                    del sys.modules[name]


def _without_last(items: list[str], item: str) -> list[str]:
    last = max((index for index, each in enumerate(items) if each == item), default=len(items))
    return items[:last] + items[last + 1 :]


def _is_beside(file: str | None, folder: Path) -> bool:
    """Installed packages are not, even where a virtual environment or busloom lies within ``folder``."""
    if not file or not (path := Path(file).absolute()).is_relative_to(folder):
        return False
    libraries = [Path(entry).absolute() for entry in (*sys.path, sys.prefix, sys.base_prefix)]
    libraries += [Path(__file__).parents[2] / name for name in ("base", "rtl", "models", "eda", "tb", "app")]
    return not any(path.is_relative_to(each) and not folder.is_relative_to(each) for each in libraries)


def _blamed(error: BaseException, path: Path) -> InputError:
    """The error, at the innermost line that is the user's. Amaranth puts some places in its messages."""
    folder = path.absolute().parent
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    places = [(file, int(line)) for file, line in re.findall(r"(/[^\n:]+):(\d+)", str(error))][::-1] + places
    problem = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        problem = f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SystemExit):
        problem = "it ends the program; remove the call of exit"
    elif isinstance(error, DriverConflict) and (signal := re.search(r"\(sig (\S+)\)", problem)):
        problem = f"{signal[1]} is driven from two places; assign it in one module, and never assign an input"
    elif isinstance(error, InputError):
        problem = error.problem
    own = [(file, line) for file, line in places if file.endswith(path.suffix) and _is_beside(file, folder)]
    file, line = own[-1] if own else (path, None)
    return InputError(problem, key=f"line {line}" if line else "", file=file)
