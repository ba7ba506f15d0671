"""The designs and systems that come with busloom."""

from pathlib import Path

from ...base.errors import InputError, suggest
from ...base.files import user_path
from ...base.outputs import write_set
from ...base.schema import normal_key
from ...base.sources import EXAMPLES, Source, describe_examples, example_names
from ..results.setup import Examples

_LEFT = {"build", "__pycache__"}


def examples(name: str | None = None, *, output: Source | None = None) -> Examples:
    """List every example, or the one called ``name``, with its kind, its summary and its file.

    With ``output``, copy that example into this folder. An example that is a whole project, such as
    ``picorv32``, is not listed and can only be copied.
    """
    project = _projects().get(normal_key(name or ""))
    known = [*example_names(), *_projects()]
    if name and not project and normal_key(name) not in map(normal_key, known):
        raise InputError(f"no example is called {name!r}; {suggest(name, known)}")
    found = [] if project else describe_examples(name)
    if output is None:
        if project:
            raise InputError(f"{project.name} is a folder of files; copy it with -o DIR")
        return Examples(found, by_name=bool(name))
    if not name:
        raise InputError("name the example to copy, as in `busloom examples picorv32 -o soc`", key="--output")
    files = _files_of(project) if project else {found[0].path.name: found[0].path.read_bytes()}
    written = write_set(user_path(output).absolute(), f"example-{normal_key(name)}", files)
    return Examples(found, by_name=True, files=written)


def _projects() -> dict[str, Path]:
    return {normal_key(path.name): path for path in EXAMPLES.glob("[a-z]*") if path.is_dir()}


def _files_of(project: Path) -> dict[str, bytes]:
    """By their paths in it, less what running it or installing it has left there."""
    paths = (path.relative_to(project) for path in sorted(project.rglob("*")) if path.is_file())
    return {str(path): (project / path).read_bytes() for path in paths if not _LEFT & {*path.parts}}
