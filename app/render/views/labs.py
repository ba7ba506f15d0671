"""The views of the coursework commands."""

import shlex
import textwrap

from ....tb.waves import how_to_open
from ...results.labs import ClassMarks, Labs, Marks, Started
from ..marks import closing_lines, printable
from .parts import Parts, Table, view


@view.register
def _labs(result: Labs) -> Parts:
    yield Table(["Lab", "Name", "Title"], [(each.number, each.name, each.title) for each in result.labs])
    yield "Begin with: busloom lab start 1"


@view.register
def _started(result: Started) -> Parts:
    for verb, files in (("Wrote", result.written), ("Kept your", result.kept)):
        if files:
            yield f"{verb} {', '.join(file.name for file in files)}."
    if result.student:
        yield f"This is the version for {result.student}."
    yield f"Read {result.handout}"
    yield f"For your marks so far: {shlex.join(['busloom', 'lab', 'check', str(result.folder)])}"


@view.register
def _marks(result: Marks) -> Parts:
    width = max(len(task.name) for task in result.tasks)
    for task in result.tasks:
        is_full = task.score == task.max_score
        lead = f"{'ok' if is_full else '--'}  {task.name:{width}}  {task.score:4g}/{task.max_score:<3} "
        lines = textwrap.wrap(task.title, 110 - len(lead), break_on_hyphens=False)
        lines += [f"> {line}" for line in task.message.splitlines()]
        lines += [f"> waves: {how_to_open(task.waves)}"] if task.waves and not is_full else []
        yield lead + f"\n{' ' * len(lead)}".join(lines)
    yield "\n".join(["", *closing_lines(result)])
    if result.log.stat().st_size:
        yield f"What your code printed is in {result.log}"


@view.register
def _class_marks(result: ClassMarks) -> Parts:
    rows = [(printable(each.student), each.score, each.error) for each in result.submissions]
    yield Table(["Student", f"Of {result.max_score}", "Not marked, because"], rows)
    for each in result.submissions:
        yield from (printable(f"Flag: {each.student}: {flag}") for flag in each.flags)
    yield f"Lab {result.lab}, seed {result.seed}.\nWrote {result.csv}\nWrote {result.junit}"
