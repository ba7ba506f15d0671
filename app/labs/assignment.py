"""A lab as it is set for one student: what was drawn, the tasks, and the files to start from."""

import dataclasses
import re
import sys
import textwrap
import traceback
from collections import Counter
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import jinja2

from ...base.errors import InputError
from ...base.files import read_text
from ...rtl.plugin import running
from ..results.labs import Entry
from .answers import ANSWERS
from .catalogue import DEFINITION, MAX_BYTES, STARTER, TEMPLATE
from .draws import drawn_for, version_of
from .tasks import TOOLS, Item, Lab, Question

MARKER = "lab.toml"


class Assignment:
    """With no ``student`` it is the common version. The student's text itself goes into none of its files."""

    def __init__(self, entry: Entry, student: str | None = None) -> None:
        self.entry, self.student = entry, student
        self.lab = _load(entry.folder, tuple(file.stat().st_mtime_ns for file in entry.folder.glob("*.py")))
        with running(str(entry.folder / DEFINITION)):
            self.drawn = drawn_for(self.lab.drawn, student)
            self.tasks = list(self.lab.tasks(self.drawn))
            _check(self.tasks, list(self.lab.tasks(self.lab.drawn())))
        self.questions = [task for task in self.tasks if isinstance(task, Question)]
        self.version = version_of(self.drawn)

    def files(self) -> dict[str, bytes]:
        """The starter, with its templates filled in, and the answer sheet."""
        starter, files = self.entry.folder / STARTER, {}
        for file in sorted(starter.rglob("*")):
            name = file.relative_to(starter).as_posix()
            if file.is_file() and "__pycache__" not in name:
                if name.removesuffix(TEMPLATE) in (MARKER, ANSWERS, *files):
                    raise InputError("the student gets another file of this name; rename it", file=file)
                is_template = file.suffix == TEMPLATE
                files[name.removesuffix(TEMPLATE)] = self._filled(file) if is_template else file.read_bytes()
                if not is_template and re.search(rb"\{\{ *drawn\.", files[name]):
                    raise InputError(f"it uses drawn values; end its name with {TEMPLATE}", file=file)
        return files | {ANSWERS: self._sheet().encode()}

    def _filled(self, template: Path) -> bytes:
        environment = jinja2.Environment(
            undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True
        )
        text = read_text(template, max_bytes=MAX_BYTES)
        try:
            return environment.from_string(text).render(drawn=self.drawn).encode()
        except Exception as error:
            lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename[0] == "<"]
            fix = "write a drawn value as {{ drawn.name }}, and other double braces inside {% raw %}"
            raise InputError(f"{error}; {fix}", key=f"line {lines[-1]}", file=template) from None

    def _sheet(self) -> str:
        number = f"Lab {self.entry.number}: " if self.entry.number else ""
        sheet = [f"# {number}{self.entry.title}. Write each answer after its = sign.\n"]
        for question in self.questions:
            prompt = textwrap.fill(question.prompt, 100, initial_indent="# ", subsequent_indent="# ")
            sheet.append(f"{prompt}\n{question.name} =\n")
        return "\n".join(sheet)


@cache
def _load(folder: Path, edited: tuple[int, ...]) -> Lab[Any]:
    """The folder is run as a package, so that its definition can import the modules beside it."""
    name, file = f"busloom_lab_{hash((folder, edited)) % 2**64:x}", folder / DEFINITION
    spec = spec_from_file_location(name, file, submodule_search_locations=[str(folder)])
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    with running(str(file)):
        exec(compile(read_text(file, max_bytes=MAX_BYTES), file, "exec", dont_inherit=True), vars(module))
    lab = getattr(module, "LAB", None)
    if not isinstance(lab, Lab) or not callable(lab.tasks):
        fix = "end it with LAB = Lab(tasks, Drawn), where tasks is a function of what was drawn"
        raise InputError(f"it defines no lab; {fix}", file=file)
    if not dataclasses.is_dataclass(lab.drawn):
        raise InputError("what is drawn must be a dataclass; put @dataclass(frozen=True) above it", file=file)
    if not set(lab.tools) <= TOOLS.keys():
        raise InputError(f"give a list of some of: {', '.join(TOOLS)}", key="tools", file=file)
    return lab


def _check(tasks: list[Item], common: list[Item]) -> None:
    names = [task.name for task in tasks]
    if not tasks:
        raise InputError("it has no tasks; return a list of them")
    if [(task.name, task.marks) for task in tasks] != [(task.name, task.marks) for task in common]:
        raise InputError("its tasks' names or marks depend on what was drawn; give every student the same")
    for place, task in enumerate(tasks):
        if not re.fullmatch(r"[a-z][a-z0-9_]*", task.name) or Counter(names)[task.name] > 1:
            raise InputError(f"give the task {task.name!r} a name of its own in lower case, like share_of_4")
        if type(task.marks) is not int or task.marks < 1:
            raise InputError(f"the marks of {task.name} are {task.marks!r}; give a whole number from 1")
        if not set(task.needs) <= set(names[:place]):
            raise InputError(f"{task.name} needs {task.needs!r}; give a list of the names of earlier tasks")
