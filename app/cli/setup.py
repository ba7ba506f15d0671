"""The commands that help to get started: examples, the editor's schema, and the tools at hand."""

from typing import Annotated, Any

from ... import app
from .options import Shown, argument, command, output


@command(output=output("Copy the example there. picorv32, a whole SoC with firmware, comes only this way."))
def examples(
    name: Annotated[str | None, argument("[NAME]", "Print this example, to save and change.")] = None,
    **options: Any,
) -> Shown:
    """List the example designs and systems, or print or copy one."""
    return app.examples(name, **options)


@command()
def schema(
    kind: Annotated[
        str | None, argument("[KIND]", "A kind of design, or system. By default, any file.")
    ] = None,
) -> Shown:
    """Print a JSON Schema, by which an editor completes design and system files."""
    return app.schema(kind)


@command()
def doctor() -> Shown:
    """Say which outside tools are here, and how to get the rest."""
    return app.doctor()


COMMANDS = [examples, schema, doctor]
