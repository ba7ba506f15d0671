"""Running an outside program, and turning its failure into a message."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..base import children
from ..base.errors import ToolError

Command = Sequence[str | Path]


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout_s: float = 3600,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run ``command`` with no shell. ``env`` adds to ours; ``stdout`` holds both of its outputs."""
    name = Path(command[0]).name
    try:
        result = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout_s,
            process_group=children.group(),
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"{name} had not finished after {timeout_s:.0f} s, and was stopped") from None
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}; see `busloom doctor`") from None
    if check and result.returncode:
        raise ToolError(f"{name} failed with status {result.returncode}:\n{tail(result.stdout)}")
    return result


def tail(output: str, lines: int = 25) -> str:
    """The end of a program's output, where the cause of its failure usually stands."""
    return "\n".join(line[:300] for line in output.strip().splitlines()[-lines:])
