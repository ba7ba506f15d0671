"""Refusing a routing that has busloom find its routes."""

import ast
import tokenize
from contextlib import suppress
from pathlib import Path

from busloom.labs import CheckError


def require_own(file: Path) -> Path:
    """Neither the file, nor one beside it that it imports, takes anything from busloom but ``Node``."""
    files = [file] if file.suffix == ".py" else []
    for each in files:
        for name in _imported(each):
            package = name.partition(".")[0]
            if package == "busloom" and name != "busloom.rtl.noc.Node":
                raise CheckError(f"{each.name} imports {name}; work the routes out yourself, with only Node")
            if (beside := file.with_name(f"{package}.py")).is_file() and beside not in files:
                files.append(beside)
    return file


def _imported(file: Path) -> list[str]:
    names = []
    # Loading the routing reports a file that is not Python, with its line.
    with suppress(SyntaxError, ValueError), tokenize.open(file) as text:
        for node in ast.walk(ast.parse(text.read().replace("\N{NO-BREAK SPACE}", " "))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names += [prefix + alias.name for alias in node.names]
    return names
