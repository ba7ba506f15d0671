"""Imports go one way between the folders."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "base": set(),
    "rtl": {"base"},
    "models": {"base"},
    "eda": {"base", "rtl"},
    "tb": {"base", "rtl", "models", "eda"},
    "app": {"base", "rtl", "models", "eda", "tb"},
}


def folders_imported_by(path):
    package = ["busloom", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            names = [
                [*start, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names
            ]
        else:
            continue
        yield from (name[1] for name in names if name[0] == "busloom" and len(name) > 1)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    found = {path: set(folders_imported_by(path)) for path in (ROOT / folder).rglob("*.py")}
    assert any(found.values())
    allowed = MAY_IMPORT[folder] | {folder}
    assert {str(path): names - allowed for path, names in found.items() if names - allowed} == {}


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
