"""The commands of coursework."""

import shlex
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from .common import Json, print_json, print_table

if TYPE_CHECKING:
    from ..labs.marks import Marks

GROUP = typer.Typer(help="Coursework: start a lab, and mark it.", no_args_is_help=True, rich_markup_mode=None)

Seed = Annotated[
    int | None, typer.Option(metavar="N", help="Repeat an earlier run. By default, a fresh one.")
]


@GROUP.command("list")
def list_labs(as_json: Json = False) -> None:
    """List the labs."""
    from ..labs import list_labs

    labs = list_labs()
    if as_json:
        print_json(labs.to_json())
    else:
        print_table(["Lab", "Name", "Title"], [(each.number, each.name, each.title) for each in labs.entries])
        print("\nBegin with: busloom lab start 1")


@GROUP.command()
def start(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The lab's name or number.")],
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="DIR", help="By default, such as lab1-bus.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy out a lab's handout and starter. It never overwrites a file."""
    from ..labs import start_lab

    started = start_lab(name, output)
    if as_json:
        print_json(started.to_json())
        return
    for verb, files in (("Wrote", started.written), ("Kept your", started.kept)):
        if files:
            print(f"{verb} {', '.join(file.name for file in files)}.")
    print(f"Read {started['handout']}")
    print(f"For your marks so far: {shlex.join(['busloom', 'lab', 'check', str(started.folder)])}")


@GROUP.command()
def check(
    folder: Annotated[str, typer.Argument(metavar="[DIR]", help="A folder made by `lab start`.")] = ".",
    seed: Seed = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this task. May repeat.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="DIR", help="For waveforms and JUnit XML; else build/check."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Mark one lab folder, by running the code in it. It exits 1 below full marks."""
    from ..labs import check_lab

    marks = check_lab(folder, seed=seed, tasks=task or (), output=output)
    if as_json:
        print_json(marks.to_json())
    else:
        _print(marks)
    raise typer.Exit(0 if marks.score == marks.max_score else 1)


@GROUP.command()
def grade(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="It holds one folder for each student.")],
    lab: Annotated[
        str | None, typer.Option(metavar="NAME", help="The lab that was set; else the one that most hold.")
    ] = None,
    seed: Seed = None,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="DIR", help="For the CSV, JUnit XML and waveforms.")
    ] = "build/grades",
    as_json: Json = False,
) -> None:
    """Mark a class. This runs the students' code with your rights: use a container."""
    from ..labs import grade_labs
    from ..labs.marks import printable

    marks = grade_labs(folder, lab=lab, seed=seed, output=output)
    if as_json:
        print_json(marks.to_json())
    else:
        rows = [(printable(s.student), s.marks and s.marks.score, s.problem) for s in marks.submissions]
        print_table(["Student", f"Of {marks.max_score}", "Not marked, because"], rows)
        print(f"\nLab {marks.lab}, seed {marks.seed}.\nWrote {marks['csv']}\nWrote {marks['junit']}")
    raise typer.Exit(marks.exit_status)


def _print(marks: "Marks") -> None:
    from ...tb.waves import how_to_open

    width = max(len(task.name) for task in marks.tasks)
    for task in marks.tasks:
        is_full = task.score == task.max_score
        lead = f"{'ok' if is_full else '--'}  {task.name:{width}}  {task.score:4g}/{task.max_score:<3} "
        lines = textwrap.wrap(task.title, 110 - len(lead), break_on_hyphens=False)
        lines += [f"> {line}" for line in task.message.splitlines()]
        lines += [f"> waves: {how_to_open(task.waves)}"] if task.waves and not is_full else []
        print(lead + f"\n{' ' * len(lead)}".join(lines))
    print(f"\nScore: {marks.score:g} of {marks.max_score}. To repeat this run, add --seed {marks.seed}")
    if (marks.output / marks["log"]).stat().st_size:
        print(f"What your code printed is in {marks['log']}")
