"""What this version offers to programs and to stored files. At a release: python tests/surface.py"""

import hashlib
import json
import runpy
from importlib.metadata import version
from pathlib import Path

import typer.main
from busloom import app
from busloom.app.cli import application
from busloom.eda.verilog import export
from busloom.rtl import load_design

RELEASED = Path(__file__).parent / "released"
_REFERENCE = runpy.run_path(str(Path(__file__).parent.parent / "docs/reference.py"))


def each_command(group=None, lead=""):
    """With its whole name, such as ``lab check``."""
    for name, command in (group or typer.main.get_command(application())).commands.items():
        if hasattr(command, "commands"):
            yield from each_command(command, f"{lead}{name} ")
        else:
            yield lead + name, command


def commands():
    """For each command, its arguments by position and its options by name; `!` marks one that is required."""
    found = {}
    for name, command in each_command():
        places = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in places]
        words = [f"#{place}" + "!" * each.required for place, each in enumerate(places)]
        words += [flag + "!" * each.required for each in options for flag in each.opts + each.secondary_opts]
        found[name] = " ".join(words)
    return found


def names():
    """The same for each public name. An argument that may be given by position has its place after `#`."""
    found = {}
    for package, name, thing in _REFERENCE["public_names"]():
        words = []
        for place, each in enumerate(_REFERENCE["arguments_of"](thing)):
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                words.append("*" if each.kind == each.VAR_POSITIONAL else "**")
            else:
                word = each.name if each.kind == each.KEYWORD_ONLY else f"{each.name}#{place}"
                words.append(word + "!" * (each.default is each.empty))
        found[f"{package}.{name}"] = " ".join(words)
    return found


def keys():
    """The same for each table of a design or system file."""
    schema = app.schema().to_json()
    return {
        table["title"]: " ".join(
            key + "!" * (key in table.get("required", ())) for key in table["properties"]
        )
        for table in (*schema["anyOf"], *schema["definitions"].values())
        if "properties" in table
    }


def pins(design, without=()):
    """A hash of the pins' names, widths and directions. It omits ``without``, which must all exist."""
    verilog = export(load_design(design))
    listed = [(pin.verilog_name, pin.width, pin.is_output) for pin in verilog.pins]
    for pin in without:
        listed.remove(pin)
    listed += [(clock.name, clock.reset, clock.reset_active_low) for clock in verilog.clocks]
    return hashlib.sha256(json.dumps(sorted(listed)).encode()).hexdigest()[:16]


if __name__ == "__main__":
    files = {
        each.name: {"text": each.path.read_text(), "pins": None if each.kind == "system" else pins(each.path)}
        for each in app.examples().examples
    }
    record = {"commands": commands(), "names": names(), "keys": keys(), "files": files}
    RELEASED.mkdir(exist_ok=True)
    (RELEASED / f"surface-{version('busloom')}.json").write_text(json.dumps(record, indent=1) + "\n")
