"""The manual is true: its examples run, its links lead somewhere, and its references are whole."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pkgutil import resolve_name
from typing import get_type_hints

import pytest
import typer.main
from busloom import app
from busloom.app.cli import application
from manual import PAGES, ROOT, blocks, follow
from pydantic import BaseModel, TypeAdapter
from support import slow

LONG = {
    "axi.md",
    "channel.md",
    "choosing.md",
    "cluster-data.md",
    "cluster.md",
    "crossbar.md",
    "fpga.md",
    "frameworks.md",
    "labs.md",
    "teaching.md",
    "link-axi.md",
    "links.md",
    "measuring.md",
    "noc.md",
    "pod.md",
    "reduction.md",
    "regressions.md",
    "serdes.md",
    "synthesis.md",
    "topologies.md",
    "trust.md",
}
"""Pages whose commands take long: only `make soak` follows them."""
LONG_COMMANDS = {"address-maps.md": "busloom sim "}
"""Of the guides: `make test` leaves these commands out, and `make soak` does not."""
KEYS_ARE_IN = {
    "bus": ["bus.md", "address-maps.md"],
    "crossbar": ["crossbar.md", "stream-ports.md"],
    "axi": ["axi.md", "address-maps.md", "your-rtl.md"],
    "mesh": ["noc.md", "topologies.md", "address-maps.md", "stream-ports.md"],
    "serdes": ["serdes.md"],
    "link": ["link.md", "serdes.md", "link-axi.md"],
    "pod": ["pod.md", "link.md", "serdes.md", "link-axi.md", "crossbar.md", "stream-ports.md"],
    "system": ["systems.md", "serving.md", "models.md"],
}


def has_examples(page):
    return page.name != "adding-a-block.md" and any(b.language in ("sh", "python") for b in blocks(page))


def ways_to_follow(page):
    if page.name not in LONG:
        yield pytest.param(page, LONG_COMMANDS.get(page.name), id=page.stem)
    if page.name in LONG or page.name in LONG_COMMANDS:
        yield slow(page, None, id=f"{page.stem}-whole")


@pytest.mark.parametrize(
    ("page", "skip"), [way for page in filter(has_examples, PAGES) for way in ways_to_follow(page)]
)
def test_the_examples_run(page, skip, tmp_path):
    assert "Traceback" not in follow(page, tmp_path, skip=skip)


def test_a_wrong_example_is_noticed(tmp_path):
    for wrong in (
        "sh\nbusloom examples nothing",
        "sh\nbusloom examples  # exits 1",
        "python\nimport nothing",
    ):
        (tmp_path / "page.md").write_text(f"```{wrong}\n```\n\n```sh\ntrue\n```\n")
        with pytest.raises(AssertionError, match="stopped here"):
            follow(tmp_path / "page.md", tmp_path)


@pytest.mark.soak
def test_a_new_kind_of_block_or_protocol_needs_only_what_its_page_says(tmp_path):
    page, package = ROOT / "docs/adding-a-block.md", tmp_path / "busloom"
    shutil.copytree(ROOT / "busloom", package)
    for folder in ("app", "base", "eda", "examples", "models", "rtl", "tb"):
        shutil.copytree(ROOT / folder, package / folder)
    patches = (block.text for block in blocks(page) if block.language == "diff")
    for patch, name in zip(patches, ("rtl/kinds.py", "rtl/protocols/__init__.py"), strict=True):
        before, after = (re.sub(r"(?m)^.", "", text) for text in (re.sub(r"(?m)^\+.*\n", "", patch), patch))
        (package / name).write_text((package / name).read_text().replace(before, after))
    (protocol,) = (block for block in blocks(page) if block.file == "rtl/protocols/obi.py")
    (package / protocol.file).write_text(protocol.text)  # once it is registered, every command imports it

    printed = follow(page, package, env={"PYTHONPATH": str(tmp_path)})
    assert re.search(r"[1-9]\d* passed, 0 failed", printed)
    assert "0.333" in printed
    assert "s02_axis_tdata" in (package / "rtl_out/merge_3.v").read_text()
    assert "module gateway_2x2__mesh__router " in (package / "rtl_out/gateway_2x2.v").read_text()
    assert re.search(r"\b0\.25 ", printed.rpartition("measure gateway")[2])
    assert "m01_obi_rvalid" in (package / "rtl_out/obi_soc.v").read_text()
    assert any("s00_obi answer" in view.read_text() for view in package.rglob("*.gtkw"))
    assert '"obi"' in (package / "schema.json").read_text()

    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    subprocess.run(
        [sys.executable, docs / "reference.py"], env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True
    )
    assert "MergeDesign" in (docs / "api.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_that_is_shown_or_quoted_has_those_options(page):
    shown = [line for block in blocks(page) for line in block.text.replace("\\\n", " ").splitlines()]
    quoted = re.findall(r"`(busloom [a-z][^`]*)`", page.read_text())
    for line in (line for line in shown + quoted if re.match(r"busloom [a-z]", line)):
        command, words = typer.main.get_command(application()), shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands") and words:
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
        given = {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}
        assert given <= known, line
        needed = [each.opts for each in command.params if each.required and each.param_type_name == "option"]
        assert line in quoted or all(given.intersection(names) for names in needed), line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        other = page.parent / target if target else page
        assert other.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", other.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_is_as_the_code_is():
    written = runpy.run_path(str(ROOT / "docs/reference.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text() == written, "run `make docs`"


@pytest.mark.parametrize("name", app.__all__)
def test_the_reference_has_each_type_that_a_function_takes_or_returns(name):
    page, function = (ROOT / "docs/api.md").read_text(), getattr(app, name)
    hints = " ".join(map(repr, get_type_hints(function).values()))
    types = [resolve_name(path) for path in re.findall(r"busloom\.[\w.]+", hints)]
    assert types or name == "Sweep"
    for kind in types:
        (entry,) = re.findall(rf"(?ms)^\*\*`{kind.__name__}[`(].*?(?=^\*\*`|^## |\Z)", page)
        # pydantic's own list of the fields, and not that of the code that wrote the page.
        for key in keys_of(kind):
            assert re.search(rf"`{key}[`:]", entry), (kind, key)


def keys_of(kind):
    if issubclass(kind, BaseModel):
        return list(kind.model_fields)
    schema = TypeAdapter(kind).core_schema
    while schema["type"] != "dataclass-args":
        schema = schema["schema"]
    fields = [each["name"] for each in schema["fields"] if not each.get("serialization_exclude")]
    return fields + [each["property_name"] for each in schema["computed_fields"]]


@pytest.mark.parametrize("kind", KEYS_ARE_IN)
def test_every_key_is_in_the_manual(kind):
    text = "".join((ROOT / "docs" / name).read_text() for name in ["files.md", *KEYS_ARE_IN[kind]])
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", text))))
    schema = app.schema(kind).to_json()
    tables = [schema, *schema["definitions"].values()]
    if kind == "system":  # less the tables of the designs inside it
        of_designs = designs_tables()
        tables = [t for t in tables if t.get("title") not in of_designs]
    assert {key for table in tables for key in table.get("properties", ())} - quoted == set()


def designs_tables():
    definitions = (app.schema(kind)["definitions"] for kind in KEYS_ARE_IN if kind != "system")
    return {table.get("title") for tables in definitions for table in tables.values()}
