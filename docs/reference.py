"""Writes api.md from the code. Run ``make docs`` after a change to a public name."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from busloom.base.records import Hidden, Inline
from busloom.base.schema import Schema
from busloom.models.traffic import Traffic
from busloom.rtl.kinds import KINDS
from pydantic.fields import ComputedFieldInfo

PAGE = Path(__file__).with_name("api.md")
PACKAGES = ["app", "labs", "models", "base", "rtl", *(f"rtl.{kind.folder}" for kind in KINDS.values())]

_TYPES = """\
The types that the names above take or return, and the types of their fields. Each field is an attribute, and
in a result it is also a key of the JSON. The JSON's keys keep working in later releases. These types' names
and modules may change, as may an attribute that no other page shows."""
_MARK = "<!-- `make docs` writes the rest of this page from the code. -->"


def public_names() -> Iterator[tuple[str, str, Any]]:
    for package in PACKAGES:
        module = import_module(f"busloom.{package}")
        yield from ((module.__name__, name, getattr(module, name)) for name in module.__all__)


def arguments_of(thing: Any) -> list[inspect.Parameter]:
    """Empty for what is not called with arguments of its own: an enumeration, a design or a plain error."""
    if inspect.isclass(thing) and issubclass(thing, Enum | Schema):
        return []
    try:
        return list(inspect.signature(thing).parameters.values())
    except ValueError:
        return []


class Member(NamedTuple):
    """A field of a type, or a property that its JSON holds."""

    name: str
    annotation: Any
    about: str


def members_of(kind: type) -> list[Member]:
    """``Hidden`` fields are not public, and are left out."""
    if issubclass(kind, Schema):
        return [Member(key, each.annotation, "") for key, each in kind.model_fields.items()]
    is_dataclass = dataclasses.is_dataclass(kind)
    names = [each.name for each in dataclasses.fields(kind)] if is_dataclass else getattr(kind, "_fields", ())
    hints, about = (get_type_hints(kind, include_extras=True), _field_docstrings(kind)) if names else ({}, {})
    found = [Member(name, hints[name], about.get(name, "")) for name in names]
    for name, each in _computed(kind):
        found.append(Member(name, get_type_hints(each, include_extras=True)["return"], each.__doc__ or ""))
    return [each for each in found if not each.name.startswith("_") and not _is(Hidden, each.annotation)]


def public_types() -> dict[type, list[Member]]:
    """Each type of ours that a public name is, takes or returns, and the types of their members in turn."""
    waiting: list[Any] = [Traffic]  # the keywords ``**traffic``
    for _, _, thing in public_names():
        waiting += [thing] if inspect.isclass(thing) else []
        if arguments_of(thing) or inspect.isfunction(thing):
            waiting += get_type_hints(thing.__init__ if inspect.isclass(thing) else thing).values()
    found: dict[type, list[Member]] = {}
    while waiting:
        each = waiting.pop()
        waiting += each if isinstance(each, list) else get_args(each)
        if inspect.isclass(each) and each.__module__.startswith("busloom.") and each not in found:
            found[each] = members_of(each)
            waiting += [member.annotation for member in found[each]]
    return found


def _computed(kind: type) -> Iterator[tuple[str, Any]]:
    for owner in reversed(kind.__mro__):
        for name, each in vars(owner).items():
            if isinstance(getattr(each, "decorator_info", None), ComputedFieldInfo):
                yield name, each.wrapped.fget


def _field_docstrings(kind: type) -> dict[str, str]:
    found = {}
    for owner in (each for each in kind.__mro__ if each.__module__.startswith("busloom.")):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found.setdefault(name, text)
    return found


def _is(marker: Any, annotation: Any) -> bool:
    return any(each is marker.__metadata__[0] for each in getattr(annotation, "__metadata__", ()))


def _api_page() -> Iterator[str]:
    last, types = "", public_types()
    for package, name, thing in public_names():
        if package != last:
            yield f"## `{(last := package)}`"
        bare = [each.replace(annotation=each.empty) for each in arguments_of(thing)]
        call = f"{name}{inspect.Signature(bare)}" if bare or inspect.isfunction(thing) else name
        if inspect.isfunction(thing):
            call += f" -> {_type_text(get_type_hints(thing)['return'])}"
        yield from _entry(call, thing, types.pop(thing, []) if isinstance(thing, type) else [])
    yield f"## Types\n\n{_TYPES}"
    for kind in sorted(types, key=lambda kind: (kind.__name__, kind.__module__)):
        yield from _entry(kind.__name__, kind, types[kind])


def _entry(title: str, thing: Any, members: list[Member]) -> Iterator[str]:
    about = vars(thing).get("__doc__") if inspect.isclass(thing) else thing.__doc__
    if not about or about.startswith(f"{thing.__name__}("):
        raise SystemExit(f"{thing.__module__}.{thing.__name__} is public, so give it a docstring")
    yield f"**`{title}`**\\\n{_prose(about)}"
    if members and issubclass(thing, Schema):  # the page of each kind of file explains its keys
        yield textwrap.fill(f"Keys: {', '.join(f'`{each.name}`' for each in members)}.", 120)
    elif members:
        yield "\n".join(map(_member_text, members))


def _member_text(member: Member) -> str:
    notes = [" ".join(_prose(member.about).split())]
    notes += ["In the JSON, its keys stand in its place."] * _is(Inline, member.annotation)
    for each in getattr(member.annotation, "__metadata__", ()):
        if alias := getattr(each, "serialization_alias", None):
            notes.append(f"Its key in the JSON is `{alias}`.")
    about = " ".join(filter(None, notes))
    return f"- `{member.name}: {_type_text(member.annotation)}`" + f". {about}" * bool(about)


def _type_text(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_text(inner[0])
    if origin in (Union, UnionType, Literal):
        return " | ".join(map(repr if origin is Literal else _type_text, inner))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type_text, inner))}]" if inner else origin.__name__
    return "None" if annotation is NoneType else getattr(annotation, "__name__", "...")


def _prose(text: str | None) -> str:
    return re.sub("``", "`", inspect.cleandoc(text or ""))


def page() -> str:
    """As it should be: its own introduction, and then the reference."""
    introduction = PAGE.read_text(encoding="utf-8").partition(_MARK)[0]
    return introduction + "\n\n".join([_MARK, *_api_page()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
