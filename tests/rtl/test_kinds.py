import ast
import re
import subprocess
import sys

import pytest
from busloom.base import InputError
from busloom.rtl import Design, load_design
from busloom.rtl.kinds import KINDS, design_class
from manual import ROOT

TYPED = """
Kind = "BUS"
name = "bus_4x4"
Managers = "4"
data-width = 32.0
Pipelined = "True"
ARBITER = "Round-Robin"
"""


def test_a_design_as_people_type_it_is_the_same_design(tmp_path):
    sizes = ['"16MiB"', "0x100_0000", '"16 mib"', '"0x1000000"']
    windows = [
        f'[[Subordinates]]\nname = "ram{i}"\nbase = "{16 * i}M"\nsize = {size}\n'
        for i, size in enumerate(sizes)
    ]
    (tmp_path / "typed.toml").write_text(TYPED + "".join(windows))
    assert load_design(tmp_path / "typed.toml").model_dump() == load_design("bus_4x4").model_dump()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "kind: missing; a design is one of: bus"),
        ('kind = "crosbar"', "kind: .* did you mean 'crossbar'"),
    ],
)
def test_the_kind_must_be_known(text, words, tmp_path):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=f"a.toml: {words}"):
        load_design(tmp_path / "a.toml")


def kind_branches(tree):
    """Each line on which code tells one kind from another, by its name, its class or a probe for its keys."""
    classes = {
        each.__name__ for kind in KINDS for each in design_class(kind).__mro__ if issubclass(each, Design)
    }
    for node in ast.walk(tree):
        words = ast.unparse(node) if isinstance(node, ast.Call | ast.Compare | ast.Subscript) else ""
        by_class = re.match(rf"(isinstance|issubclass)\(.*\b({'|'.join(classes - {'Design'})})\b", words)
        by_probe = re.match(r"hasattr\(.*design|getattr\([\w.()]*design, '", words)
        by_name = isinstance(node, ast.Compare) and re.search(rf"kind\b.*'({'|'.join(KINDS)})'", words)
        if by_class or by_probe or by_name:
            yield node.lineno
    for node in ast.walk(tree):
        items = (
            node.keys
            if isinstance(node, ast.Dict)
            else node.elts
            if isinstance(node, ast.List | ast.Tuple | ast.Set)
            else ()
        )
        if sum(isinstance(item, ast.Constant) and item.value in KINDS for item in items) > 1:
            yield node.lineno


def test_no_command_or_shared_bench_tells_kinds_apart():
    """A kind's own folder may, and so may a lab, which is about one kind."""
    exempt = [*(ROOT / "tb" / kind.folder for kind in KINDS.values())]
    files = [
        file
        for top in ("app", "tb", "eda")
        for file in (ROOT / top).rglob("*")
        if not any(map(file.is_relative_to, exempt))
    ]
    code = [file for file in files if file.suffix == ".py"]
    assert [f"{file}:{line}" for file in code for line in kind_branches(ast.parse(file.read_text()))] == []
    assert [
        file
        for file in files
        if file.suffix == ".jinja" and re.search(r"design\.kind *(==|!=|in )", file.read_text())
    ] == []


@pytest.mark.parametrize(
    "line",
    [
        "design.kind != 'mesh'",
        "isinstance(d, PhyDesign)",
        "hasattr(design, 'inputs')",
        "getattr(each.design, 'external', 0)",
        "{'bus': 1, 'axi': 2}",
    ],
)
def test_such_code_would_be_noticed(line):
    assert list(kind_branches(ast.parse(line))) == [1]


def test_no_harness_imports_the_module_that_finds_it():
    """import-linter cannot see that circle, since a harness is imported by its name."""
    imports = "; ".join(f"import busloom.tb.{kind.folder}" for kind in KINDS.values())
    subprocess.run(
        [sys.executable, "-c", f"import sys; {imports}; sys.exit('busloom.tb.kinds' in sys.modules)"],
        check=True,
    )
