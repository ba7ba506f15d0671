"""Imports go one way, and load no more than they must. `make lint-python` runs import-linter."""

import json
import re
import shutil
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
from busloom.rtl.kinds import KINDS

ROOT = Path(__file__).parent.parent
FOLDERS = "|".join(kind.folder for kind in KINDS.values())
LOADED_BY_NAME = {
    "busloom.rtl.kinds": rf"busloom\.rtl\.({FOLDERS})",
    "busloom.tb.kinds": rf"busloom\.tb\.({FOLDERS})",
    "busloom.tb.protocols": r"busloom\.tb\.protocols\.\w+",
    "busloom.app.render.views": r"busloom\.app\.render\.views\.\w+",
}
"""What each registry imports with ``import_module``."""


@pytest.fixture
def tree(tmp_path):
    """The modules as they are installed, in a folder of their own."""
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "busloom", tmp_path / "busloom", ignore=ignored)
    for folder in ("app", "base", "eda", "models", "rtl", "tb"):
        shutil.copytree(ROOT / folder, package / folder, ignore=ignored)
    return package


def add_import(module, statement):
    module.write_text(f"{module.read_text()}\n\ndef later():\n    {statement}\n")


def imports_in(tree):
    script = (
        "import grimp, json; graph = grimp.build_graph('busloom', cache_dir=None); "
        "print(json.dumps({m: [*graph.find_modules_directly_imported_by(m)] for m in graph.modules}))"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tree.parent))


def test_import_linter_finds_an_import_against_the_layers_and_a_cycle(tree):
    add_import(tree / "models/traffic.py", "from ..rtl import design")
    add_import(tree / "rtl/top.py", "from ..eda import cache")
    add_import(tree / "app/results/fpga.py", "from ..render import text")
    add_import(tree / "base/errors.py", "if TYPE_CHECKING: from . import records")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=tree.parent, capture_output=True, text=True)
    assert done.returncode == 1
    for words in (
        "busloom.models.traffic -> busloom.rtl.design",
        "busloom.rtl.top -> busloom.eda.cache",
        "busloom.app.results.fpga -> busloom.app.render.text",
        "No cycles are allowed in busloom.base.",
    ):
        assert words in done.stdout


def test_no_cycle_hides_in_the_init_of_a_package_or_behind_import_module(tree):
    """import-linter compares only siblings, and so misses a cycle between a package and its own module."""
    graph = imports_in(tree)
    for importer, pattern in LOADED_BY_NAME.items():
        loaded = [module for module in graph if re.fullmatch(pattern, module)]
        assert loaded
        graph[importer] += loaded
    TopologicalSorter(graph).prepare()
    add_import(tree / "base/errors.py", "from . import InputError")
    with pytest.raises(CycleError):
        TopologicalSorter(imports_in(tree)).prepare()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "busloom", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"amaranth", "cocotb", "matplotlib", "numpy", "pydantic", "scipy"}


@pytest.mark.parametrize("package", ["app", "models", "rtl"])
def test_every_public_name_is_there_and_is_no_module(package):
    import busloom

    module = getattr(busloom, package)
    assert all(callable(getattr(module, name)) for name in module.__all__)
    assert not {path.stem for path in (ROOT / package).iterdir()} & set(module.__all__)
