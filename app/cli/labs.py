"""The commands of coursework."""

from typing import Annotated, Any

from ... import app
from .options import Option, Shown, argument, command, flag, output

_Class = Annotated[str, argument("DIR", "A folder that holds one folder for each student.")]
_Lab = Annotated[str, argument("NAME", "The lab's name or number, or a teacher's folder.")]
_Work = Annotated[str, argument("[DIR]", "A folder made by `lab start`.")]
_SEED = Option(int, "N", "Repeat an earlier run. By default, a fresh one.")


@command()
def list_labs() -> Shown:
    """List the labs."""
    return app.list_labs()


@command(
    student=Option(str, "TEXT", "Draw your own version from this text, such as your e-mail address."),
    output=output("The new folder; by default, a name such as lab1-bus."),
)
def start(name: _Lab, **options: Any) -> Shown:
    """Copy out a lab's handout and starter. It never overwrites a file."""
    return app.start_lab(name, **options)


@command(
    seed=_SEED,
    tasks=Option(list[str], "NAME", "Only this task. May repeat.", flags="--task"),
    output=output("Where waveforms and JUnit XML go; by default build/check."),
    lab=Option(str, "NAME", "The lab or teacher's folder that was set, whatever lab.toml says."),
    student=Option(str, "TEXT", "Mark it as this student's version, whatever lab.toml says."),
    gradescope=Option(str, "FILE", "Also write Gradescope's results.json."),
)
def check(folder: _Work = ".", **options: Any) -> Shown:
    """Mark one lab folder, by running the code in it. It exits 1 below full marks."""
    return app.check_lab(folder, **options)


@command(
    lab=Option(str, "NAME", "The lab or teacher's folder that was set; else the one that most hold."),
    by_folder=flag("Draw each student's version from their folder's name, whatever lab.toml says."),
    seed=_SEED,
    output=output("Where the CSV, JUnit XML and waveforms go.", "build/grades"),
)
def grade(folder: _Class, **options: Any) -> Shown:
    """Mark a class, and flag copies. This runs the students' code with your rights: use a container."""
    return app.grade_labs(folder, **options)


COMMANDS = {"list": list_labs, "start": start, "check": check, "grade": grade}
