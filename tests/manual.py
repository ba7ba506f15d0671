"""Reading the manual's pages, and doing what their examples say."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")
_EXITS = re.compile(r"^(.*\S) +#.*\bexits (?:with )?(\d)\b.*$", re.MULTILINE)

# `make` runs the checkout's targets with this Python. Those that are test runs only show their commands.
_SHELL = """
set -euo pipefail
make() {
    case $1 in test|soak|bench|lint|mutate|prove|docs) set -- -n "$@";; esac
    command make -f "$CHECKOUT/Makefile" -o .venv/run.stamp -o .venv/dev.stamp BIN="$BIN" "$@"
}
"""


class Block(NamedTuple):
    language: str
    text: str

    @property
    def file(self):
        """The name that the first line gives, if it is a file to save."""
        named = _FILE_NAME.match(self.text)
        return named[1] if named and self.language != "sh" else None


def blocks(page):
    for indent, language, text in _FENCE.findall(page.read_text()):
        yield Block(language, re.sub(f"^{indent}", "", text, flags=re.MULTILINE))


def follow(page, folder, *, bin_folder=Path(sys.executable).parent, env=None, skip=None):
    """Save the page's files and run its shell and Python, in order, in one shell. Returns what they print.

    A command whose comment says `exits 1` must end so; any other must succeed. Lines of shell that match
    ``skip`` are left out.
    """
    script = [_SHELL]
    for block in blocks(page):
        if block.file:
            text = block.text.partition("\n")[2]
            script.append(f"mkdir -p \"$(dirname {block.file})\"; cat > {block.file} <<'END'\n{text}END")
        elif block.language == "python":
            script.append(f"python - <<'END'\n{block.text}END")
        elif block.language == "sh":
            text = "\n".join(line for line in block.text.splitlines() if not (skip and re.search(skip, line)))
            script.append(_EXITS.sub(r"status=0; \1 || status=$?; test $status = \2", text))
    variables = {"CHECKOUT": str(ROOT), "BIN": str(bin_folder), "PATH": f"{bin_folder}:{os.environ['PATH']}"}
    outer = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    result = subprocess.run(
        ["bash", "-xc", "\n".join(script)],
        cwd=folder,
        env=outer | variables | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, f"{page.name} stopped here:\n{result.stdout[-3000:]}"
    return result.stdout
