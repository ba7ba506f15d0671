"""The views of ``examples``, ``schema`` and ``doctor``."""

import json

from ...results.setup import Examples, FileSchema, Installation
from .parts import Parts, Table, view


@view.register
def _examples(found: Examples) -> Parts:
    if found.files:
        yield Table(["Copied"], [(path,) for path in found.files])
    elif found.by_name:
        yield found.examples[0].path.read_text(encoding="utf-8").removesuffix("\n")
    else:
        yield Table(["Name", "Kind", "What it is"], [(e.name, e.kind, e.summary) for e in found.examples])


@view.register
def _schema(found: FileSchema) -> Parts:
    yield json.dumps(found.schema, indent=2)


@view.register
def _installation(found: Installation) -> Parts:
    rows = [(tool.name, tool.purpose, tool.version, tool.path or "missing") for tool in found.tools]
    yield Table(["Tool", "Needed for", "Version", "Where"], rows)
    yield f"Cache: {found.cache}"
    yield f"{found.tested}."
    yield from (f"{tool.name}: {tool.remedy}." for tool in found.tools if tool.remedy)
