"""Writes commands.md and api.md from the code. Run ``make docs`` after a change to either interface."""

import inspect
import re
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any

import typer.main
from busloom.app.cli import application
from busloom.base.schema import Schema
from busloom.rtl.kinds import KINDS

PACKAGES = ["app", "models", "base", "rtl", *(f"rtl.{kind.folder}" for kind in KINDS.values())]

_MARK = "<!-- `make docs` writes the rest of this page from the code. -->"


def commands() -> Iterator[tuple[str, Any]]:
    """Each command with its whole name, such as ``lab check``."""

    def within(group: Any, lead: str) -> Iterator[tuple[str, Any]]:
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from within(command, f"{lead}{name} ")
            else:
                yield lead + name, command

    return within(typer.main.get_command(application()), "")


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


def _commands_page() -> Iterator[str]:
    for name, command in commands():
        shared = [each for each in command.params if each.opts[0] in ("--set", "--json")]
        places = [_label(each) for each in command.params if each.param_type_name == "argument"]
        usage = " ".join(["busloom", name, *places, *(f"[{_label(each)}]" for each in shared)])
        usage = usage.replace("\\|", "|")
        yield f"## {name}\n\n`{usage}`\n\n{_prose(command.help)}"
        rows = [
            f"| `{_label(each)}` | {_default(each)} | {' '.join(_prose(each.help).split())} |"
            for each in command.params
            if each not in shared
        ]
        if rows:
            yield "\n".join(["| Argument | Default | Meaning |", "|---|---|---|", *rows])


def _label(parameter: Any) -> str:
    value = (parameter.metavar or parameter.name.upper()).replace("|", "\\|")
    if parameter.param_type_name == "argument":
        return value if parameter.required or "[" in value else f"[{value}]"
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {value}"


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    is_shown = parameter.default not in (None, "", ()) and not isinstance(parameter.default, bool)
    return f"`{parameter.default}`" if is_shown else ""


def _api_page() -> Iterator[str]:
    last = ""
    for package, name, thing in public_names():
        if package != last:
            yield f"## `{(last := package)}`"
        bare = [each.replace(annotation=each.empty) for each in arguments_of(thing)]
        call = f"{name}{inspect.Signature(bare)}" if bare or inspect.isfunction(thing) else name
        about = thing.__doc__ if not inspect.isclass(thing) else vars(thing).get("__doc__")
        if not about or about.startswith(f"{name}("):
            raise SystemExit(f"{package}.{name} is public, so give it a docstring")
        yield f"**`{call}`**\\\n{_prose(about)}"


def _prose(text: str | None) -> str:
    return re.sub("``", "`", inspect.cleandoc(text or ""))


def pages() -> dict[Path, str]:
    """Each page as it should be: its own introduction, and then the reference."""
    made: dict[Path, str] = {}
    for name, parts in (("commands.md", _commands_page()), ("api.md", _api_page())):
        path = Path(__file__).with_name(name)
        introduction = path.read_text(encoding="utf-8").partition(_MARK)[0]
        made[path] = introduction + "\n\n".join([_MARK, *parts]) + "\n"
    return made


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
